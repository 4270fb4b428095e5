//! A salt-ssh roster: the hosts and how to log in to each.

use indexmap::IndexMap;
use saltern_model::{Diagnostic, Map, Position, Value};

#[derive(Clone, Debug, Default)]
pub struct RosterEntry {
    pub id: String,
    /// What `ssh` is given; the id unless the roster says otherwise.
    pub host: String,
    /// Laid over the probed grains.
    pub grains: Map,
    pub mine_functions: Map,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    pub hosts: IndexMap<String, RosterEntry>,
}

impl Roster {
    /// `data` is the rendered roster. `locate` gives the line of a path such as `[id, "port"]`.
    pub fn from_value(
        _data: &Value,
        locate: &dyn Fn(&[&str]) -> Position,
    ) -> Result<Self, Vec<Diagnostic>> {
        Err(Diagnostic::error("not-built", "rosters are not built yet").at(&locate(&[])).into())
    }
}
