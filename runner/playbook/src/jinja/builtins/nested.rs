//! Reading and merging nested maps, with Salt's rules on what is shared and what is copied.

use minijinja::Value;

use crate::jinja::fault::{Outcome, Walk};
use crate::jinja::values::{self, Dict, Python, deep_copy, position, try_filter};

/// Follows a path such as `app:peers:1`, or a list of keys.
pub fn traverse(data: &Value, path: &Value, delimiter: &str) -> Outcome<Option<Value>> {
    let keys = match (path.defined()?.as_str(), path.list()) {
        (Some(text), _) => text.split(delimiter).map(Value::from).collect(),
        (_, Some(list)) => list.snapshot(),
        _ => vec![path.clone()],
    };
    Ok(keys.iter().try_fold(data.defined()?.clone(), |value, key| child(&value, key)))
}

fn child(value: &Value, key: &Value) -> Option<Value> {
    let lookup = |map: &Value, key: &Value| map.dict()?.get(key).ok().flatten();
    let Some(list) = value.list() else {
        // `80` in a path finds the key that YAML read as a number.
        let typed = || {
            let text = key.as_str().filter(|text| !text.is_empty() && value.dict().is_some())?;
            crate::load_yaml(text).ok().map(values::import)
        };
        return lookup(value, key).or_else(|| lookup(value, &typed()?));
    };
    let index = key.text().ok()?.parse::<i64>().ok();
    let key = index.map_or_else(|| key.clone(), Value::from);
    list.snapshot().iter().find_map(|item| lookup(item, &key)).or_else(|| list.get(index?.into()))
}

/// Lays `upper` over `lower`, in place. Maps merge key by key.
pub fn update(lower: &Value, upper: &Value, merge_lists: bool) -> Outcome {
    update_parts(lower.expect_dict()?, upper.expect_dict()?, merge_lists, &mut Walk::default())?;
    Ok(lower.clone())
}

fn update_parts(lower: &Dict, upper: &Dict, merge_lists: bool, walk: &mut Walk) -> Outcome<()> {
    lower.merge_each(upper, |key, new| {
        let old = lower.get(&key)?.unwrap_or_default();
        walk.descend(|walk| match (old.dict(), new.dict()) {
            (Some(old), Some(new)) => update_parts(old, new, merge_lists, walk),
            _ if merge_lists && old.list().is_some() && new.list().is_some() => {
                lower.insert(&key, extended(&old, &new)?)
            }
            _ => lower.insert(&key, new.clone()),
        })
    })
}

/// A copy of one list, followed by the items of another that it lacks.
pub fn extended(front: &Value, back: &Value) -> Outcome {
    let front = deep_copy(front)?.items()?;
    let added = try_filter(back.items()?, |item| Ok(position(&front, item)?.is_none()))?;
    Ok(values::list([front, added].concat()))
}

/// A new map, by one of Salt's merge strategies.
pub fn merge(lower: &Value, upper: &Value, strategy: &str, merge_lists: bool) -> Outcome {
    let (ours, theirs) = (lower.expect_dict()?, upper.expect_dict()?);
    match strategy {
        "list" => {
            let both = |(key, value): (Value, Value)| match theirs.get(&key)? {
                Some(other) => Ok((key, values::list([value, other]))),
                None => Ok((key, value)),
            };
            return values::dict(ours.pairs().into_iter().map(both).collect::<Outcome<Vec<_>>>()?);
        }
        "overwrite" => {
            for (key, value) in theirs.pairs() {
                if ours.get(&key)?.is_some() {
                    ours.insert(&key, value)?;
                }
            }
        }
        _ => {}
    }
    let merges_lists = match strategy {
        "smart" | "recurse" | "overwrite" => merge_lists,
        other => other == "aggregate",
    };
    update(&deep_copy(lower)?, upper, merges_lists)
}
