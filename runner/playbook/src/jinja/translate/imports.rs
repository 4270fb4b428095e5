//! Tags that run another file.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, Expr, Spanned};

use super::{Translator, literal_text, quoted};
use crate::jinja::outline::NameKind;

/// A file that runs inside this macro sees none of the variables of the file that asked for it.
pub const IMPORT_ALONE: &str = "{% macro __alone(__name, __site, tplfile, tpldir, tpldot) %}\
    {% import __name as __module %}{% set __ = __module|_leave(__site) %}{% endmacro %}";

impl Translator<'_> {
    pub(super) fn template_name(&mut self, name: &Expr) -> String {
        if let Some(path) = literal_text(name) {
            self.mention(NameKind::Template, path, name.span());
        }
        self.expression(name)
    }

    /// Runs another file, and gives the code for its module.
    fn module(&mut self, name: &Expr, span: Span) -> String {
        let (name, site) = (self.template_name(name), self.site(span));
        if self.written_tag(span).context == Some(true) {
            self.names.share_all();
            self.tag(&format!("import {name}|_locate({site})|_open({site}) as __module"));
            return format!("__module|_leave({site})");
        }
        self.imports_alone = true;
        let loads = self.written_tag(span).keyword.starts_with("import_");
        let hook = if loads { "_import_text" } else { "_import" };
        format!("{name}|_locate({site})|{hook}({site}, {})", self.names.read("__alone"))
    }

    pub(super) fn import(&mut self, import: &Spanned<ast::Import>) {
        let module = self.module(&import.expr, import.span());
        let value = self.loaded(module, "import_", import.span());
        self.assign(&import.name, &value, import.span());
    }

    pub(super) fn import_names(&mut self, import: &Spanned<ast::FromImport>) {
        let (module, site) = (self.module(&import.expr, import.span()), self.site(import.span()));
        self.tag(&format!("set __module = {module}"));
        let file = quoted(literal_text(&import.expr).unwrap_or("the imported file"));
        for (name, alias) in &import.names {
            let Expr::Var(variable) = name else { continue };
            let value = format!("__module|_attribute({site}, {}, {file})", quoted(variable.id));
            self.assign(alias.as_ref().unwrap_or(name), &value, import.span());
        }
    }

    pub(super) fn include(&mut self, include: &Spanned<ast::Include>) {
        let site = self.site(include.span());
        if self.written_tag(include.span()).context == Some(false) && !include.ignore_missing {
            let module = self.module(&include.name, include.span());
            return self.print(&module, site);
        }
        self.names.share_all();
        let name = if include.ignore_missing {
            format!("{}|_locate({site}, true)", self.expression(&include.name))
        } else {
            format!("{}|_locate({site})", self.template_name(&include.name))
        };
        // In Jinja, what an included file sets stays inside it.
        self.tag(&format!("with %}}{{% include {name} %}}{{% endwith"));
    }
}
