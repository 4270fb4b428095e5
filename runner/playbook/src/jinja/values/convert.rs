//! Between a template's values and the data that the rest of saltern holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use minijinja::Value;
use minijinja::value::ValueKind;

use super::containers::Entries;
use super::{Dict, Flavor, Key, List, Number, Python, Spelled, none, sort_by_key};
use crate::jinja::fault::{Outcome, Walk};
use crate::jinja::reuse::reads::{self, Aspect};
use crate::jinja::{Data, recording};

/// Data that other renders read too. What a template changes is changed in its own copy.
pub struct Root {
    pub data: Arc<Data>,
    is_changed: AtomicBool,
}

impl Root {
    pub fn new(data: Arc<Data>) -> Arc<Self> {
        Arc::new(Self { data, is_changed: false.into() })
    }

    pub fn import(self: &Arc<Self>, flavor: Flavor) -> Value {
        let whole = || Shared { root: self.clone(), path: Vec::new() };
        scalar(&self.data).unwrap_or_else(|| whole().container(&self.data, flavor))
    }

    pub fn is_changed(&self) -> bool {
        self.is_changed.load(Ordering::Relaxed)
    }

    pub(super) fn note_change(&self) {
        self.is_changed.store(true, Ordering::Relaxed);
    }
}

/// A place in a [`Root`].
#[derive(Clone)]
pub struct Shared {
    pub(super) root: Arc<Root>,
    path: Vec<usize>,
}

impl Shared {
    fn data(&self) -> Option<&Data> {
        self.path.iter().try_fold(&*self.root.data, |data, index| match data {
            Data::Map(map) => map.get_index(*index).map(|(_, value)| value),
            other => other.as_list()?.get(*index),
        })
    }

    pub(super) fn child(&self, index: usize, data: &Data, flavor: Flavor) -> Value {
        scalar(data).unwrap_or_else(|| {
            let path = [&self.path[..], &[index]].concat();
            Self { root: self.root.clone(), path }.container(data, flavor)
        })
    }

    fn container(self, data: &Data, flavor: Flavor) -> Value {
        match data.as_list() {
            Some(items) => {
                let items = items.iter().enumerate().map(|(at, it)| self.child(at, it, flavor));
                Value::from_object(List::from_root(items.collect(), self.root.clone()))
            }
            None => Value::from_object(Dict::over(self, flavor)),
        }
    }

    /// A map under `key` notes its own reads.
    pub(super) fn note_read(&self, key: &Value, found: Option<&Value>) {
        if !recording::is_on() || found.is_some_and(|it| it.dict().is_some()) {
            return;
        }
        let (mut keys, mut data) = (Vec::new(), &*self.root.data);
        for index in &self.path {
            // Inside a list, which was noted whole.
            let Some((key, inner)) = data.as_map().and_then(|it| it.get_index(*index)) else {
                return;
            };
            keys.push(key.to_string());
            data = inner;
        }
        keys.push(export_scalar(key).unwrap_or_default().to_string());
        recording::note_read(&self.root.data, &keys);
    }

    pub(super) fn note(&self, aspect: impl FnOnce() -> Aspect) {
        reads::note_data(&self.root, &self.path, aspect);
    }

    /// With its index.
    pub(super) fn entry(&self, key: &str) -> Option<(usize, &Data)> {
        let (index, _, data) = self.data()?.as_map()?.get_full(key)?;
        Some((index, data))
    }

    pub(super) fn len(&self) -> usize {
        self.data().and_then(Data::as_map).map_or(0, |map| map.len())
    }

    /// `lent` are the values that a template holds already, by index.
    pub(super) fn entries(
        &self,
        flavor: Flavor,
        mut lent: foldhash::HashMap<usize, Value>,
    ) -> Entries {
        let entries = self.data().and_then(Data::as_map).into_iter().flatten().enumerate();
        let entry = |(index, (key, value)): (usize, (&Data, &Data))| {
            let key = scalar(key).unwrap_or_else(|| key.to_string().into());
            Some((
                Key::new(&key).ok()?,
                lent.remove(&index).unwrap_or_else(|| self.child(index, value, flavor)),
            ))
        };
        entries.filter_map(entry).collect()
    }
}

fn scalar(data: &Data) -> Option<Value> {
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
        } else if let Some(dict) = value.dict() {
            let pairs = dict.pairs().into_iter().map(|(key, it)| Ok((key, copy_part(&it, walk)?)));
            Dict::from_pairs(dict.flavor, pairs.collect::<Outcome<Vec<_>>>()?)
        } else {
            Ok(value.clone())
        }
    })
}
