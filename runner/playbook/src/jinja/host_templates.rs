//! Templates that states render, such as the `source` of `file.managed`.

use std::collections::HashSet;

use saltern_model::{Diagnostic, Map, Template, Templates};

use super::runtime::folder_of;
use super::session::HostData;
use super::{NameKind, Outline, Purpose, Renderer, Trimming, first_error};
use crate::HostView;

/// A renderer bound to one host, for states that render a file.
pub struct HostTemplates<'a> {
    pub renderer: &'a Renderer,
    pub host: &'a HostView,
    /// The SLS that the state came from.
    pub sls: &'a str,
}

impl Templates for HostTemplates<'_> {
    fn render(&self, template: Template, context: &Map) -> Result<String, Diagnostic> {
        let mut context = context.clone();
        for (name, value) in place_of(self.sls, template) {
            context.entry(name.into()).or_insert(value.into());
        }
        let (host, purpose) = (HostData::new(self.host), Purpose::File { nesting: 0 });
        let rendered = self.renderer.run_outermost(template, &host, &context, purpose);
        rendered.map(|rendered| rendered.text).map_err(first_error)
    }

    fn reads(&self, template: Template, variable: &str) -> Result<bool, Diagnostic> {
        let first = match template {
            Template::File(path) => self.renderer.outline(path)?,
            Template::Inline(text, at) => {
                self.renderer.sources.inline(text, at, Trimming::default())?.outline.clone()
            }
        };
        let (mut waiting, mut seen) = (vec![first], HashSet::new());
        while let Some(Outline { variables, mentions, .. }) = waiting.pop() {
            if variables.contains(variable) {
                return Ok(true);
            }
            let named = mentions.into_iter().filter(|it| it.kind == NameKind::Template);
            let new = named.filter(|it| seen.insert(it.name.clone()));
            waiting.extend(new.filter_map(|it| self.renderer.outline(&it.name).ok()));
        }
        Ok(false)
    }
}

/// The variables that say where a template is. Its context may set them otherwise.
pub(super) fn place_of(sls: &str, template: Template) -> Vec<(&'static str, String)> {
    let mut place = vec![("sls", sls.into())];
    if let Template::File(path) = template {
        let folder = folder_of(path);
        place.push(("tplfile", path.into()));
        place.push(("tpldir", if folder.is_empty() { "." } else { folder }.into()));
        place.push(("tpldot", folder.replace('/', ".")));
    }
    place
}
