//! Macros and call blocks, and the variables that they take from around them.

use std::collections::BTreeSet;

use minijinja::machinery::ast::{self, Expr};

use super::{Translator, quoted};

/// minijinja misses some of the outer variables that a macro needs, so we list them for it.
#[derive(Default)]
pub struct Names {
    /// By the macro that is being translated.
    used: BTreeSet<String>,
    /// Anywhere in the file so far.
    assigned: BTreeSet<String>,
}

impl Names {
    pub fn read(&mut self, name: &str) -> String {
        // minijinja has a `caller` of its own.
        let name = if name == "caller" { "__caller" } else { name };
        self.used.insert(name.into());
        name.into()
    }

    pub fn assign(&mut self, name: &str) -> String {
        let name = self.read(name);
        self.assigned.insert(name.clone());
        name
    }

    pub fn assigns(&self, name: &str) -> bool {
        self.assigned.contains(name)
    }

    /// Another file runs here, and may read any variable.
    pub fn share_all(&mut self) {
        self.used.extend(self.assigned.iter().cloned());
    }
}

impl Translator<'_> {
    /// Defines a macro under `variable`. The runtime binds its arguments.
    pub(super) fn define_macro(&mut self, definition: &ast::Macro, variable: &str, site: u64) {
        let variable = self.names.assign(variable);
        let outer_names = std::mem::take(&mut self.names.used);
        let outer_code = std::mem::take(&mut self.out);
        let outer_silence = std::mem::take(&mut self.silent);
        let parameters: Vec<_> = definition.args.iter().map(|name| self.target(name)).collect();
        self.defaults(&parameters, &definition.defaults, site);
        let in_loop_body = std::mem::take(&mut self.in_loop_body);
        self.statements(&definition.body);
        self.in_loop_body = in_loop_body;
        self.silent = outer_silence;
        let body = std::mem::replace(&mut self.out, outer_code);
        let used = std::mem::replace(&mut self.names.used, outer_names);

        let implied = ["__caller", "varargs", "kwargs"].map(String::from).into_iter();
        let implied = implied.filter(|name| used.contains(name) && !parameters.contains(name));
        let implied: Vec<_> = implied.collect();
        let all = [&parameters[..], &implied].concat();
        let outer: Vec<_> = used.into_iter().filter(|name| !all.contains(name)).collect();
        let listed = |names: &[String]| names.iter().map(|it| quoted(it) + ",").collect::<String>();
        self.out += &format!(
            "{{% macro {variable}({}) %}}{{% if false %}}{{{{ [{}] }}}}{{% endif %}}{body}\
             {{% endmacro %}}{{% set {variable} = {variable}|_macro({site}, {}, [{}], [{}]) %}}",
            all.join(", "),
            outer.join(", "),
            quoted(definition.name),
            listed(&parameters),
            listed(&implied),
        );
        self.names.used.extend(outer);
    }

    /// In order, since a default may use an earlier parameter.
    fn defaults(&mut self, parameters: &[String], defaults: &[Expr], site: u64) {
        let optional = parameters.iter().skip(parameters.len().saturating_sub(defaults.len()));
        for (name, default) in optional.zip(defaults) {
            let default = self.expression(default);
            self.out += &format!(
                "{{% if {name}|_omitted({site}) %}}{{% set {name} = {default} %}}{{% endif %}}"
            );
        }
    }

    pub(super) fn call_block(&mut self, block: &ast::CallBlock) {
        let site = self.site(block.call.span());
        self.define_macro(&block.macro_decl, "__body", site);
        let call = self.call(&block.call, site, ", caller=__body");
        self.print(&call, site);
    }
}
