//! Lists and dicts that every holder sees change. No lock is held while another value is visited.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};
use saltern_model::OrderedMap;

use super::shared::{Shared, Uncopied};
use super::{Missing, Number, Python, compare, repr};
use crate::jinja::fault::{Outcome, check_items};
use crate::jinja::reuse::reads::Aspect;
use crate::jinja::{locked, recording};

pub struct List {
    items: Mutex<Vec<Value>>,
    /// If it is a copy of a list there.
    source: Option<Shared>,
    pub is_tuple: bool,
}

impl List {
    pub fn new(items: Vec<Value>, is_tuple: bool) -> Self {
        Self { items: Mutex::new(items), source: None, is_tuple }
    }

    pub(super) fn over(items: Vec<Value>, source: Shared) -> Self {
        Self { items: Mutex::new(items), source: Some(source), is_tuple: false }
    }

    pub fn edit(&self) -> MutexGuard<'_, Vec<Value>> {
        self.source.iter().for_each(Shared::note_change);
        locked(&self.items)
    }

    pub fn length(&self) -> usize {
        locked(&self.items).len()
    }

    pub fn snapshot(&self) -> Vec<Value> {
        locked(&self.items).clone()
    }

    pub fn extend(&self, more: Vec<Value>) -> Outcome<()> {
        let mut items = self.edit();
        check_items(items.len() + more.len())?;
        items.extend(more);
        Ok(())
    }

    /// The place that an index means, counting from the end if it is negative.
    pub fn place(index: i128, length: usize) -> Option<usize> {
        let from_start = if index < 0 { index + length as i128 } else { index };
        usize::try_from(from_start).ok().filter(|place| *place < length)
    }

    pub fn get(&self, index: i128) -> Option<Value> {
        let items = locked(&self.items);
        items.get(Self::place(index, items.len())?).cloned()
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.snapshot())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.length())
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(compare::for_minijinja(self.clone(), other))
    }
}

/// A dict's key. As in Python, `1`, `1.0` and `True` are the same one.
#[derive(Clone)]
pub struct Key {
    pub value: Value,
    identity: Value,
}

impl Key {
    pub fn new(value: &Value) -> Outcome<Self> {
        let identity = match (Number::of(value), value.list()) {
            (Some(number), _) => number.into(),
            (_, Some(list)) if list.is_tuple => Value::from_bytes(repr(value)?.into()),
            _ if value.as_object().is_some() => return Err(value.is_not("text or a number as key")),
            _ => value.clone(),
        };
        Ok(Self { value: value.clone(), identity })
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Salt's `yaml` filter sorts its keys.
    Plain,
    /// As Salt holds what an SLS file gave: `yaml` keeps its order.
    Ordered,
    /// What `namespace()` gives.
    Namespace,
}

pub type Entries = OrderedMap<Key, Value>;

/// One made from shared data copies a level only when it is changed or gone through, so a render
/// pays only for the part of the pillar that it reads, and its changes reach no other host.
pub struct Dict {
    entries: Mutex<Entries>,
    /// What comes after `entries`, whose keys are then all text.
    rest: Mutex<Option<Uncopied>>,
    source: Option<Shared>,
    pub flavor: Flavor,
}

impl Dict {
    pub fn from_pairs<K: Into<Value>>(
        flavor: Flavor,
        pairs: impl IntoIterator<Item = (K, Value)>,
    ) -> Outcome {
        let keyed = pairs.into_iter().map(|(key, value)| Ok((Key::new(&key.into())?, value)));
        let entries = Mutex::new(keyed.collect::<Outcome<_>>()?);
        Ok(Value::from_object(Self { entries, rest: None.into(), source: None, flavor }))
    }

    pub(super) fn over(source: Shared, flavor: Flavor) -> Self {
        let rest = Some(Uncopied::new(source.clone(), flavor)).into();
        Self { entries: Mutex::default(), rest, source: Some(source), flavor }
    }

    /// A deep copy that costs nothing yet. `why` wants to hear of each value that is copied.
    pub(super) fn copy_of_source(&self) -> Option<Self> {
        let source = self.source.as_ref().filter(|_| !recording::is_on())?;
        Some(Self::over(source.copy()?, self.flavor))
    }

    /// If it is a shared map just as that stands.
    fn uncopied(&self) -> Option<Uncopied> {
        let is_bare = locked(&self.entries).is_empty() && !recording::is_on();
        locked(&self.rest).clone().filter(|_| is_bare)
    }

    /// A shallow copy that lacks one key.
    pub fn without(&self, key: &str) -> Outcome {
        let Some(rest) = self.uncopied() else {
            let others = self.pairs().into_iter().filter(|(own, _)| own.as_str() != Some(key));
            return Self::from_pairs(self.flavor, others);
        };
        let (entries, rest) = (Mutex::default(), Some(rest.without(key)).into());
        Ok(Value::from_object(Self { entries, rest, source: None, flavor: self.flavor }))
    }

    /// Gives `merge` each entry of `upper`. If that is a larger, shared map, it gives only those
    /// whose keys are here too, and the others are taken over as they are.
    pub fn merge_each(
        &self,
        upper: &Self,
        mut merge: impl FnMut(Value, Value) -> Outcome<()>,
    ) -> Outcome<()> {
        let rest = upper.uncopied().filter(|_| upper.len() > self.len());
        let keys = rest.as_ref().map(|_| self.keys()).unwrap_or_default();
        let Some(rest) = rest.filter(|_| keys.iter().all(|key| key.as_str().is_some())) else {
            return upper.pairs().into_iter().try_for_each(|(key, value)| merge(key, value));
        };
        let mut both: Vec<_> =
            keys.into_iter().filter_map(|key| Some((rest.get(&key)?, key))).collect();
        both.sort_by_key(|((index, _), _)| *index);
        both.into_iter().try_for_each(|((_, value), key)| merge(key, value))?;
        self.note_change();
        *locked(&self.rest) = Some(rest);
        Ok(())
    }

    fn len(&self) -> usize {
        self.source.iter().for_each(|source| source.note(|| Aspect::Length));
        let entries = locked(&self.entries);
        entries.len() + locked(&self.rest).as_ref().map_or(0, |rest| rest.count_beyond(&entries))
    }

    pub fn edit(&self) -> MutexGuard<'_, Entries> {
        self.note_change();
        self.read()
    }

    fn note_change(&self) {
        self.source.iter().for_each(Shared::note_change);
    }

    fn read(&self) -> MutexGuard<'_, Entries> {
        let entries = self.entries();
        if let Some(source) = self.source.as_ref().filter(|_| recording::is_on()) {
            entries.iter().for_each(|(key, value)| source.note_read(&key.value, Some(value)));
        }
        entries
    }

    /// For work that does not read every value.
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.source.iter().for_each(|source| source.note(|| Aspect::Whole));
        let (mut entries, rest) = (locked(&self.entries), locked(&self.rest).take());
        rest.into_iter().for_each(|rest| rest.copy_into(&mut entries));
        entries
    }

    pub fn get(&self, key: &Value) -> Outcome<Option<Value>> {
        let key = Key::new(key)?;
        self.source.iter().for_each(|source| source.note(|| Aspect::Entry(key.value.clone())));
        let found = if key.value.as_str().is_some() {
            let own = locked(&self.entries).get(&key).cloned();
            own.or_else(|| Some(locked(&self.rest).as_ref()?.get(&key.value)?.1))
        } else {
            self.entries().get(&key).cloned()
        };
        self.source.iter().for_each(|source| source.note_read(&key.value, found.as_ref()));
        Ok(found)
    }

    pub fn field(&self, name: &str) -> Option<Value> {
        self.get(&name.into()).ok().flatten()
    }

    pub fn insert(&self, key: &Value, value: Value) -> Outcome<()> {
        let key = Key::new(key)?;
        self.note_change();
        let mut entries = self.entries();
        entries.insert(key, value);
        check_items(entries.len())
    }

    pub fn keys(&self) -> Vec<Value> {
        self.entries().keys().map(|key| key.value.clone()).collect()
    }

    pub fn pairs(&self) -> Vec<(Value, Value)> {
        self.read().iter().map(|(key, value)| (key.value.clone(), value.clone())).collect()
    }

    /// As `dict.update`: from a map, or from a list of pairs.
    pub fn update(&self, other: &Value) -> Outcome<()> {
        if let Some(other) = other.dict() {
            return other.pairs().into_iter().try_for_each(|(key, value)| self.insert(&key, value));
        }
        let pairs = other.list().map(List::snapshot);
        let pairs = pairs.or_else(|| (other.as_str() == Some("")).then(Vec::new));
        for pair in pairs.ok_or_else(|| other.is_not("a map"))? {
            let [key, value] = &pair.items()?[..] else { return Err(pair.is_not("a pair")) };
            self.insert(key, value.clone())?;
        }
        Ok(())
    }
}

impl Object for Dict {
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.len())
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(compare::for_minijinja(self.clone(), other))
    }
}

/// `value.name` before it is called.
#[derive(Debug)]
pub struct Method {
    pub receiver: Value,
    pub name: String,
}

impl Object for Method {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("[...]")
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("{...}")
    }
}

impl List {
    fn take(&self) -> Vec<Value> {
        std::mem::take(&mut locked(&self.items))
    }
}

impl Dict {
    fn take(&self) -> Vec<Value> {
        let entries = std::mem::take(&mut *locked(&self.entries)).into_values();
        entries.chain(locked(&self.rest).take().into_iter().flat_map(Uncopied::into_lent)).collect()
    }
}

impl Drop for List {
    fn drop(&mut self) {
        dismantle(self.take());
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        dismantle(self.take());
    }
}

/// Drops values level by level. A loop can nest them deeper than the stack would bear.
fn dismantle(mut pending: Vec<Value>) {
    fn last_owner<T: 'static>(value: Value) -> Result<Option<T>, Value> {
        let Some(shared) = value.downcast_object::<T>() else { return Err(value) };
        drop(value);
        Ok(Arc::into_inner(shared))
    }
    while let Some(value) = pending.pop() {
        let parts = last_owner::<List>(value)
            .map(|list| list.map(|list| list.take()))
            .or_else(|value| last_owner::<Dict>(value).map(|dict| dict.map(|dict| dict.take())))
            .or_else(|value| last_owner::<Method>(value).map(|it| it.map(|it| vec![it.receiver])))
            .or_else(|value| last_owner::<Missing>(value).map(|it| it.map(Missing::into_parts)));
        pending.extend(parts.ok().flatten().unwrap_or_default());
    }
}
