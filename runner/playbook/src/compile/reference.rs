//! The entries of a requisite list, as written.

use std::borrow::Cow;
use std::fmt;

use saltern_model::{Code, Diagnostic, Position};

use super::Findings;
use crate::library::Source;
use crate::yaml::{Data, Node, Scalar};

#[derive(Clone, Debug)]
pub(super) struct Reference {
    /// A module or `sls`. A bare name and `id:` have none.
    pub scope: Option<String>,
    pub pattern: String,
    pub position: Position,
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.scope.iter().try_for_each(|scope| write!(out, "{scope}: "))?;
        out.write_str(&self.pattern)
    }
}

impl Reference {
    pub fn is_sls(&self) -> bool {
        self.scope.as_deref() == Some("sls")
    }

    /// Reads the value of the requisite `key`.
    pub fn list(key: &str, list: &Node, source: &Source, findings: &mut Findings) -> Vec<Self> {
        let mut reader = Reader { key, source, findings, references: Vec::with_capacity(1) };
        match &list.data {
            Data::List(items) => items.iter().for_each(|item| reader.item(item)),
            Data::Map(map) if key.ends_with("_in") => {
                map.iter().for_each(|(scope, name)| reader.pair(scope, name));
            }
            Data::Scalar(Scalar::Null) if !is_strict(key) => {}
            _ => {
                let hint = "put each entry on a line of its own: `- pkg: nginx`";
                reader.findings.push(source.misshapen(list, &format!("`{key}`"), "a list", hint));
            }
        }
        reader.references
    }
}

/// The requisites whose form Salt checks. It lets slips in the others pass.
pub(super) fn is_strict(key: &str) -> bool {
    matches!(key, "require" | "watch" | "prereq" | "onchanges")
}

struct Reader<'a> {
    key: &'a str,
    source: &'a Source,
    findings: &'a mut Findings,
    references: Vec<Reference>,
}

impl Reader<'_> {
    fn item(&mut self, item: &Node) {
        let Data::Map(map) = &item.data else { return self.add(None, item) };
        let mut pairs = map.iter();
        if let Some((scope, name)) = pairs.next() {
            self.pair(scope, name);
        }
        for (scope, name) in pairs {
            let message = format!("`{scope}` has no effect: a requisite entry names one state");
            let warning = Diagnostic::warning(Code::IgnoredRequisite, message);
            let position = self.source.position(name.offset);
            self.findings.push(warning.at(&position).hint("give it a dash of its own"));
        }
    }

    fn pair(&mut self, scope: &Scalar, name: &Node) {
        let scope = scope.as_str().map_or_else(|| scope.to_string().into(), Cow::from);
        let module = scope.split('.').next().unwrap_or_default();
        if module != scope && (is_strict(self.key) || self.key.ends_with("_in")) {
            let message = format!("a requisite names a module, not the function `{scope}`");
            let error = Diagnostic::error(Code::BadRequisite, message);
            let position = self.source.position(name.offset);
            self.findings.push(error.at(&position).hint(format!("write `{module}:`")));
        }
        if !name.is_null() {
            self.add((module != "id").then(|| module.into()), name);
        }
    }

    fn add(&mut self, scope: Option<String>, name: &Node) {
        let Some(pattern) = name.text() else {
            let what = format!("an entry of `{}`", self.key);
            let hint = "name one state on each line: `- pkg: nginx`";
            return self.findings.push(self.source.misshapen(name, &what, "an id or a name", hint));
        };
        let position = self.source.position(name.offset);
        self.references.push(Reference { scope, pattern, position });
    }
}
