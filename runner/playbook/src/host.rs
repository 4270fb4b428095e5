//! What a template can see of one host.

use std::sync::Arc;

use saltern_model::{FileTree, Functions, Value};

#[derive(Clone)]
pub struct HostView {
    pub id: String,
    pub grains: Arc<Value>,
    pub pillar: Arc<Value>,
    /// Salt's `opts`, as far as we have them: `nodegroups`, `test` and the like.
    pub config: Arc<Value>,
    /// The state tree, which `salt://` means even while a pillar file renders.
    pub states: Arc<dyn FileTree>,
    /// The environment of `states`.
    pub saltenv: String,
    pub functions: Arc<dyn Functions>,
}
