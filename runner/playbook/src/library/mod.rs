//! One tree of SLS files: finding them by name, rendering them, and its top file and pillar.

mod document;
mod pillar;
mod sls;
mod top;

use std::sync::{Arc, OnceLock};

use saltern_model::FileTree;

use crate::Renderer;
pub use document::Document;
pub(crate) use document::Source;
pub(crate) use sls::{Sls, check_include_depth};
pub use top::ASSUME_MATCH;
pub(crate) use top::other_environment;

/// One tree of SLS files, shared by every host of a run.
pub struct Library {
    tree: Arc<dyn FileTree>,
    renderer: Arc<Renderer>,
    /// Listed only for a glob or a suggestion.
    sls_names: OnceLock<Vec<String>>,
}

impl Library {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        Self { renderer: Arc::new(Renderer::new(tree.clone())), tree, sls_names: OnceLock::new() }
    }

    pub fn renderer(&self) -> &Arc<Renderer> {
        &self.renderer
    }
}
