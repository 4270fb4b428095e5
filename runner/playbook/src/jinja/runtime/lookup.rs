//! `a.b`, `a[b]` and `a[b:c]`.

use minijinja::Value;

use super::{Module, SaltName, nth};
use crate::jinja::builtins;
use crate::jinja::fault::{Fault, Outcome};
use crate::jinja::session::Step;
use crate::jinja::values::{Dict, List, Method, Missing, Number, Python};

/// `written` names the subject in a message. A map's key wins over its method of the same name.
pub fn attribute(subject: &Value, name: &Value, written: &Value) -> Outcome {
    let method = || {
        let name = name.as_str().filter(|name| builtins::method(subject, name).is_some())?;
        Some(Value::from_object(Method { receiver: subject.clone(), name: name.into() }))
    };
    Ok(find(subject, name)?.or_else(method).unwrap_or_else(|| missing(subject, name, written)))
}

pub fn item(subject: &Value, key: &Value, written: &Value) -> Outcome {
    Ok(find(subject, key)?.unwrap_or_else(|| missing(subject, key, written)))
}

fn missing(subject: &Value, key: &Value, written: &Value) -> Value {
    let container = fields_of(subject).clone();
    Missing::Key { container, written: written.clone(), key: key.clone() }.value()
}

fn fields_of(subject: &Value) -> &Value {
    subject.downcast_object_ref::<Module>().map_or(subject, |module| &module.exports)
}

fn find(subject: &Value, key: &Value) -> Outcome<Option<Value>> {
    let index = match Number::of(key.defined()?) {
        Some(Number::Int(index)) => Some(index),
        _ => None,
    };
    Ok(if let Some(dict) = subject.downcast_object_ref::<Dict>() {
        dict.get(key).unwrap_or_default()
    } else if let Some(list) = subject.list() {
        index.or_else(|| list.field_index(key)).and_then(|index| list.get(index))
    } else if let Some(text) = subject.as_str() {
        let place = index.and_then(|index| List::place(index, text.chars().count()));
        place.and_then(|place| text.chars().nth(place)).map(Value::from)
    } else if let Some(missing) = Missing::of(subject) {
        return Err(missing.fault());
    } else if let Some(owner) = subject.downcast_object_ref::<SaltName>() {
        Some(owner.child(&key.text()?))
    } else {
        let fields = fields_of(subject);
        key.as_str().and_then(|name| fields.get_attr(name).ok()).filter(|it| !it.is_undefined())
    })
}

impl List {
    /// The pairs that `groupby` gives can be read by name.
    fn field_index(&self, name: &Value) -> Option<i128> {
        let index = ["grouper", "list"].iter().position(|field| name.as_str() == Some(field))?;
        (self.is_tuple && self.length() == 2).then_some(index as i128)
    }
}

pub fn slice(step: &mut Step, subject: &Value, bounds: &[Value]) -> Outcome {
    let bound = |index| {
        let bound = nth(bounds, index);
        (!bound.is_none()).then(|| bound.expect_int()).transpose()
    };
    let bounds = (bound(0)?, bound(1)?, bound(2)?.unwrap_or(1));
    step.charge(std::slice::from_ref(subject))?;
    if let Some(text) = subject.as_str() {
        return Ok(select(text.chars().collect(), bounds)?.into_iter().collect::<String>().into());
    }
    let list = subject.list().ok_or_else(|| subject.is_not("a list or text to slice"))?;
    Ok(Value::from_object(List::new(select(list.snapshot(), bounds)?, list.is_tuple)))
}

fn select<T>(
    mut items: Vec<T>,
    (start, stop, stride): (Option<i128>, Option<i128>, i128),
) -> Outcome<Vec<T>> {
    let length = items.len() as i128;
    let place = |bound: i128| {
        let from_start = if bound < 0 { bound + length } else { bound };
        let from_first = if stride < 0 { length - 1 - from_start.max(-1) } else { from_start };
        from_first.clamp(0, length) as usize
    };
    match stride {
        0 => return Err(Fault::invalid("a slice's step cannot be zero")),
        ..0 => items.reverse(),
        _ => {}
    }
    let (start, stop) = (start.map_or(0, place), stop.map_or(items.len(), place));
    let stride = usize::try_from(stride.unsigned_abs()).unwrap_or(usize::MAX);
    Ok(items.into_iter().take(stop).skip(start).step_by(stride).collect())
}
