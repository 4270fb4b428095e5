//! Templates that states render, such as the `source` of `file.managed`.

use std::sync::Arc;

use saltern_model::{Diagnostic, Map, Template, Templates};

use super::runtime::folder_of;
use super::session::{HostData, Variables, variables};
use super::{Purpose, Renderer, first_error};
use crate::HostView;

/// A renderer bound to one host, for states that render a file.
pub struct HostTemplates {
    pub renderer: Arc<Renderer>,
    pub host: HostView,
    /// The SLS that the state came from.
    pub sls: String,
}

impl Templates for HostTemplates {
    fn render(&self, template: Template, context: &Map) -> Result<String, Diagnostic> {
        let mut variables = variables(context);
        offer_place(&mut variables, &self.sls, template);
        let (host, purpose) = (HostData::new(&self.host), Purpose::File { nesting: 0 });
        let run = self.renderer.run(template, &host, variables, purpose);
        run.map(|run| run.rendered.text).map_err(first_error)
    }
}

/// Adds the variables that say where a template is, unless they are set.
pub(super) fn offer_place(variables: &mut Variables, sls: &str, template: Template) {
    let mut offer = |name: &str, value: &str| {
        variables.entry(name.into()).or_insert_with(|| value.into());
    };
    offer("sls", sls);
    if let Template::File(path) = template {
        let folder = folder_of(path);
        offer("tplfile", path);
        offer("tpldir", if folder.is_empty() { "." } else { folder });
        offer("tpldot", &folder.replace('/', "."));
    }
}
