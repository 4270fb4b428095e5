//! The declaration of a state's or function's arguments, and the check of a call against it.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use saltern_model::{Argument, Call, Code, Diagnostic, Position, Value, did_you_mean, has_errors};
use semver::Version;

use super::args::{Defaults, Variable};
use super::{Args, Kind};

pub const FIRST_RELEASE: Version = Version::new(0, 1, 0);

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub about: String,
    pub required: bool,
    pub default: Option<Value>,
    /// The version of saltern that brought it.
    pub since: Version,
    /// Other names that are just as good.
    pub aliases: Vec<String>,
    /// Old names, which work with a warning.
    pub renamed_from: Vec<String>,
    /// What to do instead.
    pub deprecated: Option<String>,
}

impl Parameter {
    pub fn new(name: &str, kind: Kind, about: &str) -> Self {
        Self {
            name: name.into(),
            kind,
            about: about.into(),
            required: false,
            default: None,
            since: FIRST_RELEASE,
            aliases: Vec::new(),
            renamed_from: Vec::new(),
            deprecated: None,
        }
    }

    pub fn alias(mut self, name: &str) -> Self {
        self.aliases.push(name.into());
        self
    }

    fn answers_to(&self, key: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == key);
        self.name == key || is_in(&self.aliases) || is_in(&self.renamed_from)
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub about: String,
    pub parameters: Vec<Parameter>,
    /// Salt's arguments that we lack. Using one is an error that says so.
    pub unsupported: Vec<String>,
    /// Arguments that mean nothing to it, though trees pass them. Using one gives a warning.
    pub without_effect: Vec<String>,
    /// With `template`, undeclared arguments are set aside as [`Args::variables`].
    pub takes_variables: bool,
    /// What undeclared named arguments are for, if they are taken at all.
    pub extra: Option<String>,
    /// The parameter, a list, that takes the rest of a call's positional arguments.
    pub variadic: Option<String>,
    /// It is a stub, and this is what is left to do. Using it is an error.
    pub todo: Option<String>,
    /// The version of saltern that brought it.
    pub since: Version,
    /// What to do instead.
    pub deprecated: Option<String>,
    pub summary: LazySummary,
}

/// Made at the first call, so that no call has to go through all parameters.
#[derive(Debug, Default)]
pub struct LazySummary(OnceLock<Summary>);

impl Clone for LazySummary {
    /// The copy's parameters may be about to change.
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Debug)]
struct Summary {
    defaults: &'static Defaults,
    required: Vec<Parameter>,
}

impl Summary {
    fn of(parameters: &[Parameter]) -> Self {
        let defaults =
            parameters.iter().filter_map(|it| Some((it.name.clone(), it.default.clone()?)));
        let required = parameters.iter().filter(|it| it.required && it.default.is_none());
        Self { defaults: kept(defaults.collect()), required: required.cloned().collect() }
    }
}

/// Each distinct set is kept for good. With a count of its users, which every state of every host
/// would touch, processors would wait for each other.
fn kept(defaults: Defaults) -> &'static Defaults {
    static ALL: Mutex<BTreeMap<String, &Defaults>> = Mutex::new(BTreeMap::new());
    let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
    all.entry(format!("{defaults:?}")).or_insert_with(|| Box::leak(defaults.into()))
}

impl Signature {
    pub fn new(about: &str) -> Self {
        Self {
            about: about.into(),
            parameters: Vec::new(),
            unsupported: Vec::new(),
            without_effect: Vec::new(),
            takes_variables: false,
            extra: None,
            variadic: None,
            todo: None,
            since: FIRST_RELEASE,
            deprecated: None,
            summary: LazySummary::default(),
        }
    }

    pub fn with(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    pub fn optional(self, name: &str, kind: Kind, about: &str) -> Self {
        self.with(Parameter::new(name, kind, about))
    }

    pub fn required(self, name: &str, kind: Kind, about: &str) -> Self {
        self.with(Parameter { required: true, ..Parameter::new(name, kind, about) })
    }

    pub fn default(self, name: &str, kind: Kind, default: impl Into<Value>, about: &str) -> Self {
        self.with(Parameter { default: Some(default.into()), ..Parameter::new(name, kind, about) })
    }

    pub fn flag(self, name: &str, default: bool, about: &str) -> Self {
        self.default(name, Kind::Bool, default, about)
    }

    pub fn unsupported(mut self, names: &[&str]) -> Self {
        self.unsupported.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn without_effect(mut self, names: &[&str]) -> Self {
        self.without_effect.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn extra(self, about: &str) -> Self {
        Self { extra: Some(about.into()), ..self }
    }

    pub fn variadic(self, name: &str, about: &str) -> Self {
        Self { variadic: Some(name.into()), ..self.optional(name, Kind::list_of(Kind::Any), about) }
    }

    pub fn parameter(&self, key: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.answers_to(key))
    }

    /// Checks named arguments. Every finding goes to `findings`; with an error there are no args.
    pub fn bind<'a>(
        &self,
        function: &str,
        position: &Position,
        given: impl IntoIterator<Item = (&'a str, &'a Argument)>,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<Args> {
        let first_finding = findings.len();
        if let Some(advice) = &self.deprecated {
            let warning =
                Diagnostic::warning(Code::Deprecated, format!("`{function}` is deprecated"));
            findings.push(warning.at(position).hint(advice));
        }
        if let Some(todo) = &self.todo {
            let error = Diagnostic::error(
                Code::UnsupportedFunction,
                format!("`{function}` is a stub: {todo}"),
            );
            findings.push(
                error.at(position).hint("in its module.yaml, replace `todo` with how it works"),
            );
        }
        let mut values: Vec<(String, Argument)> = Vec::new();
        let (mut refused, mut variables) = (Vec::new(), Vec::new());
        for (key, argument) in given {
            let parameter = self.parameter(key);
            let name = parameter.map_or(key, |parameter| &parameter.name);
            let earlier =
                parameter.and_then(|_| values.iter().position(|(given, _)| given == name));
            let position = argument.position.clone();
            let mut report = |finding: Diagnostic| findings.push(finding.at(&position));
            match self.read(function, (key, parameter), &argument.value, &mut report) {
                Ok(None) => {}
                Ok(Some(value))
                    if earlier
                        .and_then(|at| values.get(at))
                        .is_some_and(|(_, it)| it.value != value) =>
                {
                    report(
                        Diagnostic::error(
                            Code::DuplicateArgument,
                            format!("`{function}` is given `{name}` twice"),
                        )
                        .hint("keep one of them"),
                    )
                }
                Ok(Some(value)) => {
                    let new = (name.to_owned(), Argument { value, position });
                    match earlier.and_then(|at| values.get_mut(at)) {
                        Some(same) => *same = new,
                        None => values.push(new),
                    }
                }
                Err(unknown) if self.takes_variables && unknown.code == Code::UnknownArgument => {
                    let (value, unknown) = (argument.value.clone(), unknown.at(&position));
                    variables.push(Variable { name: key.into(), value, unknown });
                }
                Err(error) => {
                    report(error);
                    refused.push(name);
                }
            }
        }
        let Summary { defaults, required } =
            self.summary.0.get_or_init(|| Summary::of(&self.parameters));
        for Parameter { name, about, .. } in required {
            if !values.iter().any(|(given, _)| given == name) && !refused.contains(&name.as_str()) {
                let error = Diagnostic::error(
                    Code::MissingArgument,
                    format!("`{function}` needs `{name}`"),
                );
                findings.push(error.at(position).hint(format!("add `{name}`. {about}")));
            }
        }
        let declared = (cfg!(debug_assertions) && self.extra.is_none())
            .then(|| self.parameters.iter().map(|parameter| parameter.name.clone()).collect());
        let mut args =
            Args { given: values, defaults, variables, position: position.clone(), declared };
        if !args.variables.is_empty() && !args.flag_if_declared("template") {
            findings.extend(args.variables.drain(..).map(|variable| variable.unknown));
        }
        (!has_errors(&findings[first_finding..])).then_some(args)
    }

    /// As [`Self::bind`], with positional arguments filling the parameters in order.
    pub fn bind_call(
        &self,
        call: &Call,
        position: &Position,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<Args> {
        let mut positional = call.positional.clone();
        let variadic =
            self.parameters.iter().position(|it| Some(&it.name) == self.variadic.as_ref());
        if let Some(start) = variadic.filter(|start| *start < positional.len()) {
            let rest = positional.split_off(start);
            positional.push(rest.into());
        }
        let (most, count) = (self.parameters.len(), positional.len());
        if count > most {
            let message =
                format!("`{}` takes at most {most} arguments, and got {count}", call.function);
            let error = Diagnostic::error(Code::TooManyArguments, message);
            findings.push(error.at(position).hint(self.list_arguments()));
            return None;
        }
        let names = self.parameters.iter().map(|parameter| &parameter.name);
        let given: Vec<_> = names
            .zip(&positional)
            .chain(&call.named)
            .map(|(key, value)| {
                (key, Argument { value: value.clone(), position: position.clone() })
            })
            .collect();
        let given = given.iter().map(|(key, argument)| (key.as_str(), argument));
        self.bind(&call.function, position, given, findings)
    }

    fn read(
        &self,
        function: &str,
        (key, parameter): (&str, Option<&Parameter>),
        value: &Value,
        warn: &mut impl FnMut(Diagnostic),
    ) -> Result<Option<Value>, Diagnostic> {
        let Some(parameter) = parameter else {
            if !self.without_effect.iter().any(|name| name == key) {
                return self.read_undeclared(function, key, value);
            }
            let message = format!("`{key}` has no effect on `{function}`");
            warn(Diagnostic::warning(Code::NoEffect, message).hint("it can be left out"));
            return Ok(None);
        };
        if parameter.renamed_from.iter().any(|old| old == key) {
            let message = format!("`{key}` of `{function}` is now `{}`", parameter.name);
            warn(
                Diagnostic::warning(Code::Renamed, message)
                    .hint(format!("write `{}`", parameter.name)),
            );
        }
        if let Some(advice) = &parameter.deprecated {
            let message = format!("`{key}` of `{function}` is deprecated");
            warn(Diagnostic::warning(Code::Deprecated, message).hint(advice));
        }
        if value.is_null() && parameter.kind != Kind::Any {
            return Ok(None);
        }
        parameter.kind.coerce(value).map(Some).ok_or_else(|| {
            let found = value.scalar_text().map_or(value.kind().into(), |text| format!("`{text}`"));
            let message = format!(
                "`{key}` of `{function}` must be {}, not {found}",
                parameter.kind.describe()
            );
            let hint = match (&parameter.kind, value) {
                (Kind::Text | Kind::Command, Value::Map(_)) => {
                    "put quotes around text that contains `: `"
                }
                _ => &parameter.about,
            };
            Diagnostic::error(Code::ArgumentType, message).hint(hint)
        })
    }

    fn read_undeclared(
        &self,
        function: &str,
        key: &str,
        value: &Value,
    ) -> Result<Option<Value>, Diagnostic> {
        if self.unsupported.iter().any(|name| name == key) {
            // Null is how formulas write "not set", and it asks for nothing.
            if value.is_null() {
                return Ok(None);
            }
            let message = format!("saltern does not implement Salt's `{key}` for `{function}`");
            let hint = format!("remove it; {}", self.list_arguments());
            return Err(Diagnostic::error(Code::UnsupportedArgument, message).hint(hint));
        }
        if self.extra.is_some() {
            return Ok(Some(value.clone()));
        }
        let names = self.parameters.iter().map(|parameter| &parameter.name);
        let hint = did_you_mean(key, names).unwrap_or_else(|| self.list_arguments());
        Err(Diagnostic::error(
            Code::UnknownArgument,
            format!("`{function}` has no argument `{key}`"),
        )
        .hint(hint))
    }

    fn list_arguments(&self) -> String {
        let names: Vec<_> =
            self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        if names.is_empty() {
            "it takes no arguments".into()
        } else {
            format!("it takes {}", names.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bind(given: &[(&str, Value)]) -> (Option<Args>, Vec<String>) {
        let text = Parameter {
            renamed_from: vec!["body".into()],
            ..Parameter::new("text", Kind::Text, "")
        };
        let signature = Signature::new("")
            .with(text)
            .required("path", Kind::Path, "")
            .flag("force", true, "")
            .unsupported(&["selinux"]);
        let named = given.iter().map(|(key, value)| (key.to_string(), value.clone())).collect();
        let call = Call { function: "f.g".into(), positional: Vec::new(), named };
        let mut findings = Vec::new();
        let args = signature.bind_call(&call, &Position::new("a.sls", 1), &mut findings);
        (args, findings.iter().map(|finding| finding.code.to_string()).collect())
    }

    #[test]
    fn an_old_name_works_with_a_warning_and_defaults_fill_in() {
        let (args, codes) = bind(&[("body", "hi".into()), ("path", "/a".into())]);
        let args = args.unwrap();
        assert_eq!((args.text("text"), args.flag("force")), (Some("hi"), true));
        assert_eq!(codes, ["renamed"]);
    }

    #[test]
    fn every_mistake_is_reported_once() {
        let (args, codes) =
            bind(&[("forse", true.into()), ("selinux", 1.into()), ("path", "a".into())]);
        assert!(args.is_none());
        assert_eq!(codes, ["unknown-argument", "unsupported-argument", "argument-type"]);
        assert_eq!(bind(&[]).1, ["missing-argument"]);
    }
}
