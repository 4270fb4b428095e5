//! Data that many renders read, of which each copies only what it goes through or changes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use minijinja::Value;

use super::containers::Entries;
use super::convert::{export_scalar, scalar};
use super::{Dict, Flavor, Key, List, Python};
use crate::jinja::reuse::reads::{self, Aspect};
use crate::jinja::{Data, locked, recording};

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
        let whole = || Shared { root: self.clone(), path: Vec::new(), is_copy: false };
        scalar(&self.data).unwrap_or_else(|| whole().container(&self.data, flavor))
    }

    pub fn is_changed(&self) -> bool {
        self.is_changed.load(Ordering::Relaxed)
    }
}

/// A place in a [`Root`].
#[derive(Clone)]
pub struct Shared {
    root: Arc<Root>,
    path: Vec<usize>,
    /// Changes to it are not changes to the root.
    is_copy: bool,
}

impl Shared {
    fn data(&self) -> Option<&Data> {
        self.path.iter().try_fold(&*self.root.data, |data, index| match data {
            Data::Map(map) => map.get_index(*index).map(|(_, value)| value),
            other => other.as_list()?.get(*index),
        })
    }

    fn child(&self, index: usize, data: &Data, flavor: Flavor) -> Value {
        scalar(data).unwrap_or_else(|| {
            let path = [&self.path[..], &[index]].concat();
            Self { root: self.root.clone(), path, is_copy: self.is_copy }.container(data, flavor)
        })
    }

    fn container(self, data: &Data, flavor: Flavor) -> Value {
        match data.as_list() {
            Some(items) => {
                let items = items.iter().enumerate().map(|(at, it)| self.child(at, it, flavor));
                Value::from_object(List::over(items.collect(), self))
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

    pub(super) fn note_change(&self) {
        self.root.is_changed.fetch_or(!self.is_copy, Ordering::Relaxed);
    }

    /// For a deep copy, if a template has changed nothing in the data.
    pub(super) fn copy(&self) -> Option<Self> {
        let is_exact = !self.is_copy && !self.root.is_changed();
        is_exact.then(|| Self { is_copy: true, ..self.clone() })
    }
}

/// The entries of a shared map, until a dict has to have them all.
#[derive(Clone)]
pub(super) struct Uncopied {
    source: Shared,
    flavor: Flavor,
    /// The values that were looked up, which must keep their changes. A merge shares them.
    lent: Arc<Mutex<foldhash::HashMap<usize, Value>>>,
    left_out: Option<usize>,
}

impl Uncopied {
    pub fn new(source: Shared, flavor: Flavor) -> Self {
        Self { source, flavor, lent: Arc::default(), left_out: None }
    }

    pub fn without(self, key: &str) -> Self {
        Self { left_out: self.find(&key.into()).map(|(index, _)| index), ..self }
    }

    fn map(&self) -> Option<&saltern_model::Map> {
        self.source.data()?.as_map()
    }

    /// By a key that is text. With its index.
    fn find(&self, key: &Value) -> Option<(usize, &Data)> {
        self.source.note(|| Aspect::Entry(key.clone()));
        let (index, _, data) = self.map()?.get_full(key.as_str()?)?;
        (self.left_out != Some(index)).then_some((index, data))
    }

    fn lend(&self, index: usize, data: &Data) -> Value {
        scalar(data).unwrap_or_else(|| {
            let child = || self.source.child(index, data, self.flavor);
            locked(&self.lent).entry(index).or_insert_with(child).clone()
        })
    }

    /// As [`Self::find`].
    pub fn get(&self, key: &Value) -> Option<(usize, Value)> {
        self.find(key).map(|(index, data)| (index, self.lend(index, data)))
    }

    /// How many there are that `own` lacks.
    pub fn count_beyond(&self, own: &Entries) -> usize {
        self.source.note(|| Aspect::Length);
        let both = own.keys().filter(|key| self.find(&key.value).is_some()).count();
        self.map().map_or(0, |map| map.len()) - usize::from(self.left_out.is_some()) - both
    }

    /// Adds those that `own` lacks.
    pub fn copy_into(self, own: &mut Entries) {
        self.source.note(|| Aspect::Whole);
        let known = own.len();
        own.reserve(self.map().map_or(0, |map| map.len()));
        for (index, (key, data)) in self.map().into_iter().flatten().enumerate() {
            let key = scalar(key).unwrap_or_else(|| key.to_string().into());
            let is_new = |key: &Key| own.get_index_of(key).is_none_or(|place| place >= known);
            if let Some(key) = Key::new(&key).ok().filter(is_new)
                && self.left_out != Some(index)
            {
                own.insert(key, self.lend(index, data));
            }
        }
    }

    pub fn into_lent(self) -> impl Iterator<Item = Value> {
        let lent = Arc::into_inner(self.lent).and_then(|lent| lent.into_inner().ok());
        lent.unwrap_or_default().into_values()
    }
}
