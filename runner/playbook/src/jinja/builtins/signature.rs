//! Binding a call's arguments as Python does, from a signature such as `get(key, default='')`.

use std::borrow::Cow;

use indexmap::IndexMap;
use minijinja::Value;
use saltern_model::{Code, Diagnostic};

use crate::jinja::fault::{Fault, MAX_BYTES, Outcome};
use crate::jinja::secrecy::tracking_secrets;
use crate::jinja::session::Step;
use crate::jinja::values::{self, Dict, Missing, Python};

type Run = fn(&mut Step, &Args) -> Outcome;

pub struct Builtin {
    signature: &'static str,
    about: &'static str,
    run: Run,
}

/// Names that share one body are joined by `|`. `*rest` and `**named` take what is left over.
pub const fn builtin(signature: &'static str, about: &'static str, run: Run) -> Builtin {
    Builtin { signature, about, run }
}

#[derive(Debug)]
pub struct Prepared {
    name: &'static str,
    pub written_parameters: &'static str,
    pub about: &'static str,
    parameters: Vec<(&'static str, Option<Value>)>,
    takes_rest: bool,
    takes_named: bool,
    run: Run,
}

impl Builtin {
    pub fn prepare(&self) -> impl Iterator<Item = (&'static str, Prepared)> {
        let (names, written) = self.signature.split_once('(').unwrap_or_default();
        let written_parameters = written.strip_suffix(')').unwrap_or_default();
        let parts = move || written_parameters.split(", ").filter(|part| !part.is_empty());
        names.split('|').map(move |name| {
            let prepared = Prepared {
                name,
                written_parameters,
                about: self.about,
                parameters: parts().filter(|part| !part.starts_with('*')).map(parameter).collect(),
                takes_rest: parts().any(|part| part.starts_with('*') && !part.starts_with("**")),
                takes_named: parts().any(|part| part.starts_with("**")),
                run: self.run,
            };
            (name, prepared)
        })
    }
}

fn parameter(written: &'static str) -> (&'static str, Option<Value>) {
    match written.split_once('=') {
        None => (written, None),
        Some((name, "None")) => (name, Some(values::none())),
        Some((name, default)) => (name, crate::load_yaml(default).ok().map(values::import)),
    }
}

/// A call's arguments as written.
pub struct Given<'a> {
    pub positional: &'a [Value],
    pub named: IndexMap<String, Value>,
}

impl<'a> Given<'a> {
    pub fn new(arguments: &'a [Value]) -> Outcome<Self> {
        let (positional, named) = match arguments {
            [positional @ .., named] if named.is_kwargs() => {
                let pairs = named.as_object().and_then(|named| named.try_iter_pairs());
                let pairs = pairs.into_iter().flatten().map(|(name, it)| (name.to_string(), it));
                (positional, pairs.collect())
            }
            positional => (positional, IndexMap::new()),
        };
        let failed = |value: &Value| matches!(Missing::of(value), Some(Missing::Reported));
        if positional.iter().chain(named.values()).any(failed) {
            return Err(Fault::Reported);
        }
        Ok(Self { positional, named })
    }
}

impl Prepared {
    pub fn call(&'static self, step: &mut Step, arguments: &[Value]) -> Outcome {
        match self.name {
            // These hand on a part of a large map as it is.
            "get" | "items" | "keys" | "values" | "default" | "d" | "traverse" => {
                self.call_once(step, arguments)
            }
            _ => {
                tracking_secrets(step, arguments, |step, arguments| self.call_once(step, arguments))
            }
        }
    }

    fn call_once(&'static self, step: &mut Step, arguments: &[Value]) -> Outcome {
        let args = self.bind(Given::new(arguments)?)?;
        let result = (self.run)(step, &args).map_err(|fault| match fault {
            Fault::Error(error)
                if error.code == Code::TemplateError && error.position.is_none() =>
            {
                let message = format!("`{}`: {}", self.name, error.message);
                Diagnostic { message, ..error }.into()
            }
            other => other,
        })?;
        if !matches!(self.name, "append" | "length" | "count") {
            step.charge(arguments)?;
            step.charge(std::slice::from_ref(&result))?;
        }
        Ok(result)
    }

    fn bind<'a>(&'static self, Given { positional, mut named }: Given<'a>) -> Outcome<Args<'a>> {
        let usage = || format!("it takes ({})", self.written_parameters);
        let refuse = |problem: String| -> Fault {
            Diagnostic::error(Code::BadCall, format!("`{}` {problem}", self.name))
                .hint(usage())
                .into()
        };
        let mut given = positional.iter();
        let value = |(name, default): &(&str, Option<Value>)| {
            given.next().cloned().or_else(|| named.shift_remove(*name)).or_else(|| default.clone())
        };
        let values: Vec<_> = self.parameters.iter().map(value).collect();
        let rest = given.as_slice();
        if let Some((extra, _)) = named.first().filter(|_| !self.takes_named) {
            let message = format!("`{}` cannot take `{extra}` here", self.name);
            let known = self.parameters.iter().map(|(name, _)| *name).filter(|name| name != extra);
            return Err(Fault::unknown((Code::BadCall, message), extra, known, &usage()));
        }
        if !rest.is_empty() && !self.takes_rest {
            return Err(refuse("was given too many arguments".into()));
        }
        let required = |(value, (name, _)): (Option<Value>, &(&str, _))| {
            value.ok_or_else(|| refuse(format!("needs `{name}`")))
        };
        let values = values.into_iter().zip(&self.parameters).map(required);
        Ok(Args { builtin: self, values: values.collect::<Outcome<_>>()?, rest, named })
    }
}

/// Arguments by the names in their signature. One may be undefined until it is read as a type.
pub struct Args<'a> {
    builtin: &'static Prepared,
    values: Vec<Value>,
    pub rest: &'a [Value],
    pub named: IndexMap<String, Value>,
}

impl Args<'_> {
    /// The name that it was called by.
    pub fn called(&self) -> &'static str {
        self.builtin.name
    }

    pub fn get(&self, name: &str) -> &Value {
        static ABSENT: Value = Value::UNDEFINED;
        let index = self.builtin.parameters.iter().position(|(known, _)| *known == name);
        debug_assert!(index.is_some(), "`{}` has no parameter `{name}`", self.builtin.name);
        index.and_then(|index| self.values.get(index)).unwrap_or(&ABSENT)
    }

    /// Unless it is `None`.
    pub fn optional(&self, name: &str) -> Option<&Value> {
        Some(self.get(name)).filter(|value| !value.is_none())
    }

    pub fn text(&self, name: &str) -> Outcome<Cow<'_, str>> {
        self.get(name).text()
    }

    pub fn optional_text(&self, name: &str) -> Outcome<Option<Cow<'_, str>>> {
        self.optional(name).map(Python::text).transpose()
    }

    pub fn flag(&self, name: &str) -> Outcome<bool> {
        self.get(name).truth()
    }

    pub fn int(&self, name: &str) -> Outcome<i128> {
        self.get(name).expect_int()
    }

    /// A width or a count. One that is negative is 0, and one past every limit is just past them.
    pub fn size(&self, name: &str) -> Outcome<usize> {
        Ok(self.int(name)?.clamp(0, MAX_BYTES as i128 + 1) as usize)
    }

    /// A count where `None` or a negative number means all.
    pub fn most(&self, name: &str) -> Outcome<usize> {
        let most = self.optional(name).map(Python::expect_int).transpose()?;
        Ok(most.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX))
    }

    pub fn items(&self, name: &str) -> Outcome<Vec<Value>> {
        self.get(name).items()
    }

    pub fn dict(&self, name: &str) -> Outcome<&Dict> {
        self.get(name).expect_dict()
    }

    /// What was left over, to pass on to another call.
    pub fn leftovers(&self) -> Vec<Value> {
        let named: minijinja::value::Kwargs = self.named.clone().into_iter().collect();
        let named = (!self.named.is_empty()).then(|| named.into());
        self.rest.iter().cloned().chain(named).collect()
    }
}
