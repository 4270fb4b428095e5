//! One tree of SLS files: finding them by name, rendering them, and its top file and pillar.

mod document;
mod pillar;
mod sls;
mod top;

use std::sync::{Arc, OnceLock};

use saltern_model::{BASE, Diagnostic, FileTree, SourceError, Within};

use crate::HostView;

use crate::Renderer;
pub use document::Document;
pub(crate) use document::Source;
pub use pillar::{Merging, PillarFile};
pub use sls::sls_name;
pub(crate) use sls::{Sls, check_include_depth};
pub use top::ASSUME_MATCH;
pub(crate) use top::Assignment;

/// One tree of SLS files, shared by every host of a run.
pub struct Library {
    /// Of its environment.
    name: String,
    others: Vec<Library>,
    /// The run has named its environment, so the others' top files do not count.
    is_chosen: bool,
    tree: Arc<dyn FileTree>,
    renderer: Arc<Renderer>,
    /// Listed only for a glob or a suggestion.
    sls_names: OnceLock<Vec<String>>,
}

impl Library {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        Self::named(BASE, tree)
    }

    fn named(name: &str, tree: Arc<dyn FileTree>) -> Self {
        let (renderer, sls_names) = (Arc::new(Renderer::new(tree.clone())), OnceLock::new());
        Self { name: name.into(), others: Vec::new(), is_chosen: false, tree, renderer, sls_names }
    }

    /// `tree` holds the environments of these names, and a plain path in it is in `chosen`.
    pub fn of_environments<'a>(
        tree: Arc<dyn FileTree>,
        names: impl Iterator<Item = &'a String>,
        chosen: Option<&str>,
    ) -> Self {
        let own = Self::named(chosen.unwrap_or(BASE), tree.clone());
        let other = |name: &String| Self::named(name, Arc::new(Within(name.clone(), tree.clone())));
        let others = names.filter(|name| **name != own.name).map(other).collect();
        Self { others, is_chosen: chosen.is_some(), ..own }
    }

    /// This one, and then the others.
    pub fn environments(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    pub fn environment(&self, name: &str) -> Result<&Self, Diagnostic> {
        let found = self.environments().find(|library| library.name == name);
        found.ok_or_else(|| SourceError::NoEnvironment(name.into()).into())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn tree(&self) -> &Arc<dyn FileTree> {
        &self.tree
    }

    /// The host, with this environment behind `salt://`.
    pub fn view(&self, host: &HostView) -> HostView {
        HostView { states: self.tree.clone(), saltenv: self.name.clone(), ..host.clone() }
    }

    pub fn renderer(&self) -> &Arc<Renderer> {
        &self.renderer
    }
}
