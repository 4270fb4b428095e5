//! Reading and merging the JSON that objects are made of.

use saltern_model::{Number, Value};
pub use saltern_transport::json::{fields, items, text};
use serde_json::Value as Json;

/// Unquoted text as kubectl types it: `0644` is octal, `22:30` is text, `1e3` is a number and `n` is false.
pub fn plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        _ => number(text).map_or_else(|| text.into(), |number| number.spelled(text)),
    }
}

fn number(text: &str) -> Option<Value> {
    let plain = text.replace('_', "");
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(&plain);
    if text.starts_with('_')
        || !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
    {
        return None;
    }
    let lower = unsigned.to_lowercase();
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (digits, base) =
        prefixes.into_iter().find_map(|(it, base)| Some((lower.strip_prefix(it)?, base)))?;
    match u64::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+')) {
        Some(size) => Some((i128::from(size) * if plain.starts_with('-') { -1 } else { 1 }).into()),
        None => plain.parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from),
    }
}

/// A number from an SLS file is typed again from its spelling, as Salt's YAML reads `0644` as 644.
/// A whole number is sent without a fraction.
pub fn from_yaml(value: &Value) -> Json {
    let retyped = match value {
        Value::Int(Number { spelling: Some(written), .. })
        | Value::Float(Number { spelling: Some(written), .. }) => &plain_scalar(written),
        other => other,
    };
    match retyped {
        Value::Float(Number { value, .. }) if value.fract() == 0.0 && value.abs() < 9e18 => {
            (*value as i64).into()
        }
        Value::List(items) => items.iter().map(from_yaml).collect(),
        Value::Map(map) => map.iter().map(|(key, item)| (key_text(key), from_yaml(item))).collect(),
        other => other.to_json(),
    }
}

fn key_text(key: &Value) -> String {
    match from_yaml(key) {
        Json::String(text) => text,
        other => other.to_string(),
    }
}

/// A JSON merge patch: maps merge, null removes, and anything else replaces.
pub fn merge(target: &mut Json, patch: &Json) {
    let Json::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    let mut merged = if let Json::Object(map) = target.take() { map } else { Default::default() };
    for (key, change) in changes {
        if change.is_null() {
            merged.shift_remove(key);
        } else {
            merge(merged.entry(key).or_insert(Json::Null), change);
        }
    }
    *target = merged.into();
}

/// Whether `whole` has all that `part` says. It may have more keys, but not more list items.
pub fn contains(whole: &Json, part: &Json) -> bool {
    match part {
        Json::Object(map) => map.iter().all(|(key, value)| contains(&whole[key], value)),
        Json::Array(list) => {
            items(whole).count() == list.len()
                && items(whole).zip(list).all(|(whole, part)| contains(whole, part))
        }
        scalar => whole == scalar,
    }
}

/// Removes the key at the end of `path`, and leaves the others in their order.
pub fn remove(value: &mut Json, path: &[&str]) {
    let Some((last, parents)) = path.split_last() else { return };
    let parent = parents.iter().try_fold(value, |value, key| value.get_mut(key));
    if let Some(Json::Object(map)) = parent {
        map.shift_remove(*last);
    }
}

pub fn remove_nulls(value: &mut Json) {
    match value {
        Json::Object(map) => {
            map.retain(|_, item| !item.is_null());
            map.values_mut().for_each(remove_nulls);
        }
        Json::Array(list) => list.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

/// Each value that is not a map, with its path: `spec.replicas`.
pub fn leaves(value: &Json) -> Vec<(String, &Json)> {
    let below = |(key, item)| match Json::is_object(item) {
        true => {
            leaves(item).into_iter().map(|(path, leaf)| (format!("{key}.{path}"), leaf)).collect()
        }
        false => vec![(String::clone(key), item)],
    };
    fields(value).flat_map(below).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mode_with_a_leading_zero_is_octal() {
        assert_eq!(from_yaml(&Value::from(644).spelled("0644")), json!(420));
        assert_eq!(from_yaml(&Value::from(16).spelled("0x10")), json!(16));
    }

    #[test]
    fn a_merge_removes_by_null_and_replaces_lists() {
        let mut target = json!({"a": {"x": 1, "y": 2}, "l": [1], "s": "text"});
        merge(&mut target, &json!({"a": {"x": null}, "l": [2], "s": {"k": 1}}));
        assert_eq!(target, json!({"a": {"y": 2}, "l": [2], "s": {"k": 1}}));
    }
}
