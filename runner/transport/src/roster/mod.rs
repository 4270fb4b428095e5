//! A salt-ssh roster: the hosts and how to log in to each.

mod entry;
#[cfg(test)]
mod tests;

pub use entry::roster_keys;

use indexmap::IndexMap;
use saltern_model::{Code, Diagnostic, Map, Position, Value, has_errors};
use secrecy::SecretString;

#[derive(Clone, Debug, Default)]
pub struct RosterEntry {
    pub id: String,
    /// What `ssh` is given; the id unless the roster says otherwise.
    pub host: String,
    pub login: Login,
    /// Merged over the probed grains.
    pub grains: Map,
    pub mine_functions: Map,
}

/// What is not set here is left to the user's ssh config.
#[derive(Clone, Debug, Default)]
pub struct Login {
    pub user: Option<String>,
    pub port: Option<u16>,
    /// The path of a private key.
    pub key: Option<String>,
    /// Each as for `ssh -o`.
    pub ssh_options: Vec<String>,
    pub sudo: bool,
    pub sudo_user: Option<String>,
    /// sudo needs a terminal.
    pub tty: bool,
    /// For sudo.
    pub password: Option<SecretString>,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    pub hosts: IndexMap<String, RosterEntry>,
    /// Keys that have no effect here.
    pub warnings: Vec<Diagnostic>,
}

impl Roster {
    /// `data` is the rendered roster. `locate` gives the line of a path such as `[id, "port"]`.
    pub fn from_value(
        data: &Value,
        locate: &dyn Fn(&[&str]) -> Position,
    ) -> Result<Self, Vec<Diagnostic>> {
        let invalid = |message: String, path: &[&str]| {
            let hint =
                "write each host as `ID: ADDRESS`, or as `ID:` with `host:` and `user:` below it";
            Diagnostic::error(Code::RosterInvalid, message).at(&locate(path)).hint(hint)
        };
        let listed = match data {
            Value::Map(listed) if !listed.is_empty() => listed,
            Value::Map(_) | Value::Null => {
                return Err(invalid("the roster lists no host".into(), &[]).into());
            }
            other => {
                let message = format!("a roster is a map of hosts, but this is {}", other.kind());
                return Err(invalid(message, &[]).into());
            }
        };
        let (mut hosts, mut found) = (IndexMap::new(), Vec::new());
        for (key, settings) in listed {
            let id = key.scalar_text().unwrap_or_default();
            if id.is_empty() || id.starts_with('-') || id.contains(char::is_control) {
                let message = format!("{:?} cannot be a host's id", key.to_string());
                let hint = "use a name that does not start with `-` and has no control characters";
                found.push(invalid(message, &[&id]).hint(hint));
            } else if hosts.contains_key(&id) {
                found.push(
                    invalid(format!("host `{id}` is listed twice"), &[&id]).hint("remove one"),
                );
            } else if matches!(settings, Value::List(_) | Value::Bool(_)) {
                found.push(invalid(format!("host `{id}` is {}", settings.kind()), &[&id]));
            } else {
                hosts.insert(id.clone(), entry::read(id, settings, locate, &mut found));
            }
        }
        if has_errors(&found) { Err(found) } else { Ok(Self { hosts, warnings: found }) }
    }
}
