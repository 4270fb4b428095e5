//! What a lookup gives when it finds nothing. Only using it is an error.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use saltern_model::{Code, Diagnostic, Lack, did_you_mean};

use super::{Python, repr};
use crate::jinja::fault::Fault;

#[derive(Debug)]
pub enum Missing {
    Variable(String),
    /// `written` is how the author named the container.
    Key {
        container: Value,
        written: Value,
        key: Value,
    },
    /// A macro's parameter that its caller left out.
    Parameter {
        macro_name: Value,
        name: Value,
    },
    /// Says in words what was looked for.
    Item(&'static str),
    /// `a if b` with no `else`. It prints as nothing.
    Blank,
    /// The result of a step that failed.
    Reported,
}

impl Missing {
    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    pub fn value(self) -> Value {
        Value::from_object(self)
    }

    pub fn fault(&self) -> Fault {
        let undefined = |message: String, hint: &str| {
            Diagnostic::error(Code::UndefinedVariable, message).hint(hint).into()
        };
        match self {
            Self::Variable(name) => Fault::Variable(name.clone()),
            Self::Key { container, written, key } => missing_key(container, written, key),
            Self::Parameter { macro_name, name } => undefined(
                format!("the macro `{macro_name}` was called without `{name}`"),
                "pass it, or give the parameter a default",
            ),
            Self::Item(what) => undefined((*what).into(), "add `| default(...)`"),
            Self::Blank => undefined("an `if` expression gave no value".into(), "add `else`"),
            Self::Reported => Fault::Reported,
        }
    }

    pub(super) fn into_parts(self) -> Vec<Value> {
        match self {
            Self::Key { container, key, .. } => vec![container, key],
            _ => Vec::new(),
        }
    }
}

fn missing_key(container: &Value, written: &Value, key: &Value) -> Fault {
    let key = key.as_str().map_or_else(|| repr(key).unwrap_or_default(), String::from);
    let (kind, length) = (container.described(), container.len().unwrap_or(0));
    let has_keys = container.kind() == minijinja::value::ValueKind::Map;
    let message = if has_keys {
        format!("`{written}` has no key `{key}`")
    } else if container.list().is_some() {
        format!("`{written}` is {kind} of {length}, and has no item `{key}`")
    } else {
        format!("`{written}` is {kind}, and has no `{key}`")
    };
    let keys = container.try_iter().into_iter().flatten().filter(|_| has_keys);
    let slip = did_you_mean(&key, keys.filter_map(|key| key.to_str()));
    let lack = match written.as_str() {
        Some("grains") if slip.is_none() => Some(Lack::Grain),
        Some("opts") => Some(Lack::OfSalts),
        _ => None,
    };
    let hint = slip.unwrap_or_else(|| "set it, or give a default with `| default(...)`".into());
    Diagnostic { lack, ..Diagnostic::error(Code::UndefinedVariable, message).hint(hint) }.into()
}

impl Object for Missing {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }
}
