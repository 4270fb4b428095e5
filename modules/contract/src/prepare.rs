//! From checked arguments to a state, before any host is changed.

use std::sync::Arc;

use saltern_model::{Call, CompiledState, Diagnostic, FileTree, Functions, Templates, Value};

use crate::{Args, Callable, State};

/// What a state may consult while it is prepared.
///
/// Preparing may block, and `check` does it with no host. If a template or `functions` asks the
/// host or the cluster something, the engine prepares that state again when its turn comes.
pub struct Context<'a> {
    pub host_id: &'a str,
    pub grains: &'a Arc<Value>,
    pub pillar: &'a Arc<Value>,
    /// What `salt://` means.
    pub files: &'a Arc<dyn FileTree>,
    pub templates: &'a dyn Templates,
    pub functions: &'a dyn Functions,
    /// Checks a call of any function, for making later.
    pub callable: &'a dyn Fn(&Call) -> Result<Callable, Vec<Diagnostic>>,
    /// Another host of the roster, by its id.
    pub peer: &'a dyn Fn(&str) -> Option<crate::Peer>,
    /// Salt's YAML loader. The error says where and why.
    pub load_yaml: fn(&str) -> Result<Value, String>,
    /// The same, with another program's types for unquoted text.
    pub load_yaml_with: fn(&str, PlainScalar) -> Result<Value, String>,
    pub state: &'a CompiledState,
    /// What the state's requisites point into.
    pub playbook: &'a [CompiledState],
}

type PlainScalar = fn(&str) -> Value;

pub type Prepared = Result<Box<dyn State>, Vec<Diagnostic>>;

/// Reads the arguments, finds the sources and renders the templates. An error is invalid input.
pub type Prepare = Arc<dyn Fn(&Args, &Context) -> Prepared + Send + Sync>;
