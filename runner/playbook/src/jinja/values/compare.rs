//! Python's `==`, `<` and `in`.

use std::cmp::Ordering;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{DynObject, Object};

use super::{Number, Python};
use crate::jinja::fault::{Fault, Outcome, Walk};

pub fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    equal_parts(left, right, &mut Walk::default())
}

fn equal_parts(left: &Value, right: &Value, walk: &mut Walk) -> Outcome<bool> {
    let (left, right) = (left.defined()?, right.defined()?);
    if left.as_object().zip(right.as_object()).is_some() && minijinja::tests::is_sameas(left, right)
    {
        return Ok(true);
    }
    walk.descend(|walk| {
        if let (Some(left), Some(right)) = (Number::of(left), Number::of(right)) {
            return Ok(left.compare(right) == Some(Ordering::Equal));
        }
        let pairs: Vec<_> = if left.as_object().is_none() || right.as_object().is_none() {
            return Ok(left == right);
        } else if left.len() != right.len() || left.described() != right.described() {
            return Ok(false);
        } else if let (Some(ours), Some(theirs)) = (left.list(), right.list()) {
            ours.snapshot().into_iter().zip(theirs.snapshot().into_iter().map(Some)).collect()
        } else if let (Some(ours), Some(theirs)) = (left.dict(), right.dict()) {
            let matched = ours.pairs().into_iter().map(|(key, it)| Ok((it, theirs.get(&key)?)));
            matched.collect::<Outcome<_>>()?
        } else {
            return Ok(false);
        };
        for (ours, theirs) in pairs {
            if !theirs.map_or(Ok(false), |theirs| equal_parts(&ours, &theirs, walk))? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

/// For `loop.changed`, which asks only whether two values are equal.
pub(super) fn for_minijinja(ours: Arc<impl Object + 'static>, theirs: &DynObject) -> Ordering {
    match equal(&Value::from_dyn_object(ours), &Value::from_dyn_object(theirs.clone())) {
        Ok(true) => Ordering::Equal,
        _ => Ordering::Less,
    }
}

pub fn order(left: &Value, right: &Value) -> Outcome<Ordering> {
    order_parts(left, right, &mut Walk::default())
}

fn order_parts(left: &Value, right: &Value, walk: &mut Walk) -> Outcome<Ordering> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        return Ok(left.cmp(right));
    }
    if let (Some(left), Some(right)) = (Number::of(left), Number::of(right)) {
        return left.compare(right).ok_or_else(|| Fault::invalid("NaN has no order"));
    }
    let (Some(ours), Some(theirs)) = (left.defined()?.list(), right.defined()?.list()) else {
        let (left, right) = (left.described(), right.described());
        return Err(Fault::invalid(format!("cannot compare {left} with {right}")));
    };
    let (ours, theirs) = (ours.snapshot(), theirs.snapshot());
    for (left, right) in ours.iter().zip(&theirs) {
        if !equal_parts(left, right, walk)? {
            return walk.descend(|walk| order_parts(left, right, walk));
        }
    }
    Ok(ours.len().cmp(&theirs.len()))
}

/// A stable sort that stops at the first two keys that cannot be compared.
pub fn sort_by_key<T>(
    items: Vec<T>,
    reverse: bool,
    key: impl Fn(&T) -> Outcome,
) -> Outcome<Vec<T>> {
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Outcome<_>>()?;
    let later = if reverse { Ordering::Less } else { Ordering::Greater };
    Ok(merge_sort(keyed, later)?.into_iter().map(|(_, item)| item).collect())
}

// The standard sorts cannot give up, and may panic when a comparison fails.
fn merge_sort<T>(mut front: Vec<(Value, T)>, later: Ordering) -> Outcome<Vec<(Value, T)>> {
    if front.len() < 2 {
        return Ok(front);
    }
    let mut merged = Vec::with_capacity(front.len());
    let mut back = merge_sort(front.split_off(front.len() / 2), later)?.into_iter().peekable();
    for item in merge_sort(front, later)? {
        while let Some((key, _)) = back.peek()
            && order(&item.0, key)? == later
        {
            merged.extend(back.next());
        }
        merged.push(item);
    }
    merged.extend(back);
    Ok(merged)
}

pub fn position(items: &[Value], wanted: &Value) -> Outcome<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if equal(item, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub fn contains(container: &Value, item: &Value) -> Outcome<bool> {
    if let Some(text) = container.as_str() {
        Ok(text.contains(item.as_str().ok_or_else(|| item.is_not("text to look for in text"))?))
    } else if let Some(dict) = container.dict() {
        Ok(dict.get(item)?.is_some())
    } else {
        Ok(position(&container.items()?, item)?.is_some())
    }
}
