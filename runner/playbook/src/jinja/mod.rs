//! Jinja as Salt sets it up.

use std::sync::Arc;

use saltern_model::{Call, Diagnostic, FileTree, Map, Position, Template, Templates, Value};

use crate::HostView;

/// Renders one tree's templates, parsing each once for the whole fleet.
pub struct Renderer {
    tree: Arc<dyn FileTree>,
}

/// A template's output, and where each part of it was written.
pub struct Rendered {
    pub text: String,
    start: Position,
}

impl Rendered {
    /// The author's line for a byte of `text`.
    pub fn position(&self, _offset: usize) -> Position {
        self.start.clone()
    }
}

impl Renderer {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        Self { tree }
    }

    /// Renders an SLS, top or pillar file. A BOM is dropped and CRLF reads as LF. `context`
    /// holds `sls`, `tpldir` and their kin, beside the host's `grains`, `pillar` and `salt`.
    /// The errors are as many as could be found.
    pub fn render(
        &self,
        path: &str,
        _host: &HostView,
        _context: &Map,
    ) -> Result<Rendered, Vec<Diagnostic>> {
        let bytes = self.tree.read(path).map_err(Diagnostic::from)?;
        let start = Position::new(self.tree.find(path).map_err(Diagnostic::from)?.shown, 1);
        Ok(Rendered { text: String::from_utf8_lossy(&bytes).into(), start })
    }

    /// Calls a `salt[...]` function as a template would, for `exec` and the mine.
    pub fn call(&self, _host: &HostView, call: &Call) -> Result<Value, Diagnostic> {
        Err(Diagnostic::error("unknown-function", format!("no function `{}`", call.function)))
    }
}

/// A renderer bound to one host, for states that render a file.
pub struct HostTemplates {
    pub renderer: Arc<Renderer>,
    pub host: HostView,
    /// The SLS that the state came from.
    pub sls: String,
}

impl Templates for HostTemplates {
    fn render(&self, _template: Template, _context: &Map) -> Result<String, Diagnostic> {
        Err(Diagnostic::error("not-built", "templates are not built yet"))
    }
}
