//! A state as the compiler hands it to the engine.

use serde::{Deserialize, Serialize};

use crate::{OrderedMap, Position, Value};

/// One call of one state function, after `include`, `extend`, `exclude`, `names` and `use`.
#[derive(Clone, Debug, PartialEq)]
pub struct CompiledState {
    pub id: String,
    pub sls: String,
    /// `file.managed`
    pub function: String,
    pub name: Argument,
    /// All but `name`, as written. Requisites and `order` stay in, for `show states`.
    pub args: OrderedMap<String, Argument>,
    /// With `_in` forms turned round and every target resolved. `use` is already applied.
    pub requisites: Vec<Requisite>,
    /// Of the id.
    pub position: Position,
    pub function_position: Position,
}

impl CompiledState {
    /// A state that no playbook holds, named after its function.
    pub fn lone(function: &str, position: &Position) -> Self {
        Self {
            id: function.into(),
            sls: String::new(),
            function: function.into(),
            name: Argument { value: function.into(), position: position.clone() },
            args: OrderedMap::default(),
            requisites: Vec::new(),
            position: position.clone(),
            function_position: position.clone(),
        }
    }

    pub fn module(&self) -> &str {
        self.function.split_once('.').map_or(&self.function, |(module, _)| module)
    }

    /// The states that one kind of requisite names, as indexes into the playbook.
    pub fn targets(&self, kind: RequisiteKind) -> impl Iterator<Item = usize> {
        let of_kind = self.requisites.iter().filter(move |requisite| requisite.kind == kind);
        of_kind.flat_map(|requisite| requisite.targets.iter().copied())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub value: Value,
    pub position: Position,
}

/// One entry of a requisite list.
#[derive(Clone, Debug, PartialEq)]
pub struct Requisite {
    pub kind: RequisiteKind,
    /// Indexes into the ordered playbook. Only `Prereq` and `Listen` may point forwards.
    pub targets: Vec<usize>,
    /// For `Listen`: of the entries that hear a change, the lowest reacts first.
    pub rank: usize,
    /// It was written at the other end, as an `_in` form or a `prereq` is.
    pub is_turned: bool,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequisiteKind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Onchanges,
    OnchangesAny,
    Onfail,
    OnfailAny,
    OnfailAll,
    /// Runs before its targets, and only if one of them would change something.
    Prereq,
    /// The other end of a `Prereq`. It acts as `Require`.
    Prerequired,
    Listen,
}

impl RequisiteKind {
    /// The keys that an author may write, each also with `_in`.
    pub const KEYS: [(&str, Self); 11] = [
        ("require", Self::Require),
        ("require_any", Self::RequireAny),
        ("watch", Self::Watch),
        ("watch_any", Self::WatchAny),
        ("onchanges", Self::Onchanges),
        ("onchanges_any", Self::OnchangesAny),
        ("onfail", Self::Onfail),
        ("onfail_any", Self::OnfailAny),
        ("onfail_all", Self::OnfailAll),
        ("prereq", Self::Prereq),
        ("listen", Self::Listen),
    ];

    pub fn key(self) -> &'static str {
        Self::KEYS.iter().find(|(_, kind)| *kind == self).map_or("prerequired", |(key, _)| key)
    }

    /// Whether a state with it runs only after another's change or failure.
    pub fn is_a_condition(self) -> bool {
        matches!(
            self,
            Self::Onchanges
                | Self::OnchangesAny
                | Self::Onfail
                | Self::OnfailAny
                | Self::OnfailAll
                | Self::Prereq
        )
    }

    /// Whether the compiler has dealt with this argument, so that no state function sees it.
    pub fn is_compiler_key(key: &str) -> bool {
        let base = key.strip_suffix("_in").unwrap_or(key);
        key == "order" || base == "use" || Self::KEYS.iter().any(|(name, _)| *name == base)
    }
}
