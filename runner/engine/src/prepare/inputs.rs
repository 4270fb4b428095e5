//! What went into a prepared state, so that two renderings of it can be compared.

use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use saltern_contract::{Args, Content, Context};
use saltern_model::{Diagnostic, FileTree, Map, SourceError, SourceFile, Template, Templates};

pub struct Inputs {
    pub args: Args,
    /// The files of the state tree that it used, after any templating.
    pub sources: Vec<Content>,
}

/// Stands between a state and the tree, and notes what passes.
pub(crate) struct Recorder {
    tree: Arc<dyn FileTree>,
    seen: Mutex<IndexMap<String, Option<Arc<[u8]>>>>,
}

impl Recorder {
    pub(crate) fn new(tree: Arc<dyn FileTree>) -> Arc<Self> {
        Arc::new(Self { tree, seen: Mutex::default() })
    }

    fn seen(&self) -> std::sync::MutexGuard<'_, IndexMap<String, Option<Arc<[u8]>>>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, path: &str) {
        self.seen().entry(path.into()).or_default();
    }

    pub(crate) fn sources(&self) -> Vec<Content> {
        let content = |(path, rendered): (&String, &Option<Arc<[u8]>>)| match rendered {
            Some(bytes) => Some(Content::of_bytes(String::new(), bytes.clone())),
            None => Content::of_source(String::new(), self.tree.as_ref(), path),
        };
        self.seen().iter().filter_map(content).collect()
    }

    pub(crate) fn watch<T>(
        self: &Arc<Self>,
        context: &Context,
        prepare: impl FnOnce(&Context) -> T,
    ) -> T {
        let files: Arc<dyn FileTree> = self.clone();
        let templates = Watched { recorder: self, templates: context.templates };
        prepare(&Context { files: &files, templates: &templates, ..*context })
    }
}

impl FileTree for Recorder {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        self.tree.find(path).inspect(|_| self.note(path))
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.tree.read(path).inspect(|_| self.note(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.tree.list(folder)
    }
}

struct Watched<'a> {
    recorder: &'a Recorder,
    templates: &'a dyn Templates,
}

impl Templates for Watched<'_> {
    fn render(&self, template: Template, context: &Map) -> Result<String, Diagnostic> {
        let text = self.templates.render(template, context)?;
        let (Template::File(key) | Template::Inline(key, _)) = template;
        self.recorder.seen().insert(key.into(), Some(text.as_bytes().into()));
        Ok(text)
    }

    fn reads(&self, template: Template, variable: &str) -> Result<bool, Diagnostic> {
        self.templates.reads(template, variable)
    }
}
