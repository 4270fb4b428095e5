//! Calls of macros, methods and functions.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use saltern_model::{Code, Diagnostic};

use super::{SaltName, Series, attribute, call_function, close, nth, open};
use crate::jinja::builtins::{self, Given, Prepared};
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Method, Missing, Python};

/// A function such as `range`, as a value.
#[derive(Debug)]
pub struct Global(pub &'static Prepared);

impl Object for Global {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// minijinja's macro, which takes every argument by position, and how Jinja would bind them.
#[derive(Debug)]
struct Macro {
    body: Value,
    name: Value,
    parameters: Vec<Value>,
    /// Those of `__caller`, `varargs` and `kwargs` that the body uses, in that order.
    implied: Vec<Value>,
}

impl Object for Macro {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "name" => Some(self.name.clone()),
            "arguments" => Some(values::tuple(self.parameters.clone())),
            _ => None,
        }
    }
}

pub fn define_macro(_: &mut Step, body: &Value, rest: &[Value]) -> Outcome {
    Ok(Value::from_object(Macro {
        body: body.clone(),
        name: nth(rest, 0).clone(),
        parameters: nth(rest, 1).try_iter()?.collect(),
        implied: nth(rest, 2).try_iter()?.collect(),
    }))
}

impl Macro {
    fn bind(&self, arguments: &[Value]) -> Outcome<Vec<Value>> {
        let Given { positional, mut named } = Given::new(arguments)?;
        let (mut positional, mut bound) = (positional.iter().cloned(), Vec::new());
        for name in &self.parameters {
            let given = positional.next().or_else(|| {
                named.shift_remove(
                    name.as_str().unwrap_or_default().replace("__caller", "caller").as_str(),
                )
            });
            let omitted =
                || Missing::Parameter { macro_name: self.name.clone(), name: name.clone() };
            bound.push(given.unwrap_or_else(|| omitted().value()));
        }
        for name in &self.implied {
            bound.push(match name.as_str() {
                Some("varargs") => values::tuple(&mut positional),
                Some("kwargs") => values::dict(named.drain(..))?,
                _ => named
                    .shift_remove("caller")
                    .unwrap_or_else(|| Missing::Variable("caller".into()).value()),
            });
        }
        let names: Vec<_> = self.parameters.iter().map(Value::to_string).collect();
        let hint = format!("it is declared as `{}({})`", self.name, names.join(", "));
        if let Some((extra, _)) = named.first() {
            let message = format!("the macro `{}` cannot take `{extra}` here", self.name);
            return Err(Fault::unknown((Code::BadCall, message), extra, &names, &hint));
        }
        if positional.next().is_some() {
            let message = format!("too many arguments for the macro `{}`", self.name);
            return Err(Diagnostic::error(Code::BadCall, message).hint(hint).into());
        }
        Ok(bound)
    }

    fn call(&self, step: &mut Step, arguments: &[Value]) -> Outcome {
        let bound = self.bind(arguments)?;
        let errors = step.session.progress().errors.len();
        open(step.session);
        let text = self.body.call(step.state, &bound).map_err(|error| step.session.abort(error))?;
        close(step.session, text.clone());
        // Text with holes in it would only cause more errors.
        if step.session.progress().errors.len() > errors { Err(Fault::Reported) } else { Ok(text) }
    }
}

pub fn is_callable(value: &Value) -> bool {
    value.downcast_object_ref::<Macro>().is_some()
        || value.downcast_object_ref::<Global>().is_some()
        || value.downcast_object_ref::<SaltName>().is_some()
        || value.downcast_object_ref::<Method>().is_some()
}

pub fn call(step: &mut Step, callee: &Value, arguments: &[Value]) -> Outcome {
    if let Some(definition) = callee.downcast_object_ref::<Macro>() {
        definition.call(step, arguments)
    } else if let Some(function) = callee.downcast_object_ref::<SaltName>() {
        call_function(step, &function.0, arguments)
    } else if let Some(Global(function)) = callee.downcast_object_ref() {
        function.call(step, arguments)
    } else if let Some(Method { receiver, name }) = callee.downcast_object_ref() {
        call_method(step, receiver, (&name.as_str().into(), &"...".into()), arguments)
    } else if let Some(series) = callee.downcast_object_ref::<Series>() {
        Ok(series.advance())
    } else {
        Err(callee.is_not("a macro or a function"))
    }
}

/// `written` names the receiver in a message.
pub fn call_method(
    step: &mut Step,
    receiver: &Value,
    (name, written): (&Value, &Value),
    arguments: &[Value],
) -> Outcome {
    let method = name.text()?;
    if let Some(builtin) = builtins::method(receiver, &method) {
        return builtin.call(step, &[std::slice::from_ref(receiver), arguments].concat());
    }
    let member = attribute(receiver, name, written)?;
    if !member.is_missing() {
        return call(step, &member, arguments);
    }
    match builtins::methods_of(receiver) {
        Some(table) => {
            let kind = receiver.described();
            let message = format!("`{written}` is {kind}, which has no method `{method}`");
            let hint = "check its type; a filter is written `value | name`";
            Err(Fault::unknown(
                (Code::UnknownMethod, message),
                &method,
                builtins::names(table),
                hint,
            ))
        }
        // Such as `loop.cycle`.
        None => receiver
            .call_method(step.state, &method, arguments)
            .map_err(|_| member.is_not("a method")),
    }
}
