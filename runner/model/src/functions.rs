//! The two places where a lower crate needs a higher one. The engine joins them.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::{Diagnostic, Map, Position, Secrets, Value};

/// `salt['file.read']('/etc/motd', binary=False)`
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub function: String,
    pub positional: Vec<Value>,
    pub named: IndexMap<String, Value>,
}

impl Call {
    pub fn new(function: &str, positional: impl IntoIterator<Item = Value>) -> Self {
        let positional = positional.into_iter().collect();
        Self { function: function.into(), positional, named: IndexMap::new() }
    }

    /// Adds one item of a YAML argument list, where a map holds named arguments.
    pub fn add_argument(&mut self, argument: &Value) {
        match argument {
            Value::Map(named) => {
                self.named
                    .extend(named.iter().map(|(key, value)| (key.to_string(), value.clone())));
            }
            positional => self.positional.push(positional.clone()),
        }
    }
}

#[derive(Clone, Debug)]
pub enum CallError {
    /// No such function. The caller words the message, since it knows of more functions.
    Unknown,
    /// The caller adds the position.
    Failed(Diagnostic),
}

/// The `salt[...]` functions that need more than grains, pillar and the state tree.
pub trait Functions: Send + Sync {
    /// Blocks until the host or the cluster has answered.
    fn call(&self, call: &Call) -> Result<Value, CallError>;

    /// As [`Self::call`], without a copy of an answer that many hosts get.
    fn call_shared(&self, call: &Call) -> Result<Arc<Value>, CallError> {
        self.call(call).map(Arc::new)
    }

    /// Whether a call reaches no host, so that it may be made just to compare its answer.
    fn is_offline(&self) -> bool {
        false
    }

    fn names(&self) -> Vec<String>;

    /// What a template derives from one of these joins them.
    fn secrets(&self) -> Option<&Secrets> {
        None
    }

    /// Takes a warning that came up while rendering.
    fn warn(&self, _warning: Diagnostic) {}

    /// Says where the last call stands, for any warning that it raised.
    fn place_warnings(&self, _position: &dyn Fn() -> Position) {}
}

/// For rendering with no host behind it.
pub struct NoFunctions;

impl Functions for NoFunctions {
    fn call(&self, _call: &Call) -> Result<Value, CallError> {
        Err(CallError::Unknown)
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Template<'a> {
    /// A path in the state tree.
    File(&'a str),
    /// Text from an argument, and where that argument stands.
    Inline(&'a str, &'a Position),
}

/// Jinja for states such as `file.managed`, with one host's grains, pillar and functions.
pub trait Templates: Send + Sync {
    fn render(&self, template: Template, context: &Map) -> Result<String, Diagnostic>;

    /// Whether the template, or one that it names, reads this variable in any branch.
    fn reads(&self, template: Template, variable: &str) -> Result<bool, Diagnostic>;
}
