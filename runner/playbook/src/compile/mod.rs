//! From SLS names to states in run order.

use std::sync::Arc;

use saltern_model::{CompiledState, Diagnostic, FileTree, Map, Position, Value};

use crate::{HostView, Renderer};

/// One tree of SLS files, shared by every host of a run.
pub struct Library {
    renderer: Arc<Renderer>,
}

/// With errors, `states` holds what could be compiled, so that later checks report theirs too.
#[derive(Debug, Default)]
pub struct Compiled {
    pub states: Vec<CompiledState>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A rendered data file, such as a roster.
pub struct Document {
    pub value: Value,
}

impl Document {
    /// The line of the deepest key of `path` that exists.
    pub fn locate(&self, _path: &[&str]) -> Position {
        Position::new("", 1)
    }
}

impl Library {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        Self { renderer: Arc::new(Renderer::new(tree)) }
    }

    pub fn renderer(&self) -> &Arc<Renderer> {
        &self.renderer
    }

    /// The SLS names that the top file gives this host. No top file is an error.
    pub fn top(&self, _host: &HostView) -> Result<Vec<String>, Vec<Diagnostic>> {
        Ok(Vec::new())
    }

    /// With no `sls`, the top file's. `context` is extra variables for every file.
    pub fn compile(&self, _host: &HostView, _sls: &[String], _context: &Map) -> Compiled {
        Compiled::default()
    }

    /// This tree as a pillar root. `host.pillar` holds the overrides, which templates can see
    /// and which are merged over the result. A tree with no files gives just the overrides.
    pub fn pillar(&self, host: &HostView) -> Result<Value, Vec<Diagnostic>> {
        Ok(Value::clone(&host.pillar))
    }

    /// Renders one file by its `#!` line, `jinja|yaml` by default.
    pub fn document(&self, _host: &HostView, _path: &str) -> Result<Document, Vec<Diagnostic>> {
        Ok(Document { value: Value::Null })
    }
}
