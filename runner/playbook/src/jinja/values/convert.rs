//! Between a template's values and the data that the rest of saltern holds.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::shared::Root;
use super::{Dict, Flavor, List, Number, Python, Spelled, none, sort_by_key};
use crate::jinja::Data;
use crate::jinja::fault::{Outcome, Walk};

pub(super) fn scalar(data: &Data) -> Option<Value> {
    Some(match data {
        Data::Null => none(),
        Data::Bool(flag) => Value::from(*flag),
        Data::Int(number) if number.spelling.is_none() => Number::Int(number.value).into(),
        Data::Float(number) if number.spelling.is_none() => number.value.into(),
        Data::Int(_) | Data::Float(_) => Value::from_object(Spelled(data.clone())),
        Data::Text(text) => text.as_str().into(),
        Data::List(_) | Data::Map(_) => return None,
    })
}

/// A value that a template may change without touching `data`.
pub fn import_shared(data: &Arc<Data>, flavor: Flavor) -> Value {
    scalar(data).unwrap_or_else(|| Root::new(data.clone()).import(flavor))
}

pub fn import(data: Data) -> Value {
    import_shared(&Arc::new(data), Flavor::Plain)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyOrder {
    Kept,
    Sorted,
    /// As PyYAML dumps them.
    SortedUnlessOrdered,
}

pub fn export(value: &Value) -> Outcome<Data> {
    export_sorted(value, KeyOrder::Kept)
}

pub fn export_sorted(value: &Value, order: KeyOrder) -> Outcome<Data> {
    export_part(value, order, &mut Walk::default())
}

fn export_part(value: &Value, order: KeyOrder, walk: &mut Walk) -> Outcome<Data> {
    walk.descend(|walk| {
        walk.copy(value.as_str().unwrap_or_default())?;
        let mut part = |part: &Value| export_part(part, order, walk);
        if let Some(list) = value.list() {
            list.snapshot().iter().map(part).collect::<Outcome<_>>().map(Data::List)
        } else if let Some(dict) = value.dict() {
            let pairs = pairs_in(dict, order);
            let pairs = pairs.iter().map(|(key, value)| Ok((part(key)?, part(value)?)));
            pairs.collect::<Outcome<_>>().map(Data::Map)
        } else {
            export_scalar(value).ok_or_else(|| value.is_not("plain data"))
        }
    })
}

fn pairs_in(dict: &Dict, order: KeyOrder) -> Vec<(Value, Value)> {
    match (order, dict.flavor) {
        (KeyOrder::Kept, _) | (KeyOrder::SortedUnlessOrdered, Flavor::Ordered) => dict.pairs(),
        // Keys of mixed types have no order, and stay as they are.
        _ => sort_by_key(dict.pairs(), false, |(key, _)| Ok(key.clone()))
            .unwrap_or_else(|_| dict.pairs()),
    }
}

pub(super) fn export_scalar(value: &Value) -> Option<Data> {
    if let Some(Spelled(data)) = value.downcast_object_ref() {
        return Some(data.clone());
    }
    Some(match value.kind() {
        ValueKind::None => Data::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str()?.into(),
        _ => match Number::of(value)? {
            Number::Int(whole) => whole.into(),
            Number::Float(real) => real.into(),
        },
    })
}

pub fn deep_copy(value: &Value) -> Outcome {
    copy_part(value, &mut Walk::default())
}

fn copy_part(value: &Value, walk: &mut Walk) -> Outcome {
    walk.descend(|walk| {
        if let Some(list) = value.list() {
            let items: Outcome<_> = list.snapshot().iter().map(|it| copy_part(it, walk)).collect();
            Ok(Value::from_object(List::new(items?, list.is_tuple)))
        } else if let Some(copy) = value.dict().and_then(Dict::copy_of_source) {
            Ok(Value::from_object(copy))
        } else if let Some(dict) = value.dict() {
            let pairs = dict.pairs().into_iter().map(|(key, it)| Ok((key, copy_part(&it, walk)?)));
            Dict::from_pairs(dict.flavor, pairs.collect::<Outcome<Vec<_>>>()?)
        } else {
            Ok(value.clone())
        }
    })
}
