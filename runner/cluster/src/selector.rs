//! Label selectors, and finding those that match a pod without trying them all.

use std::collections::HashMap;

use serde_json::Value as Json;

use crate::json::{fields, items, text};

pub(crate) fn selects(selector: &Json, labels: &Json) -> bool {
    fields(&selector["matchLabels"]).all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).all(|it| holds(it, &labels[key_of(it)]))
}

pub(crate) fn key_of(expression: &Json) -> &str {
    expression["key"].as_str().unwrap_or_default()
}

/// `label` is the value of the expression's key, or null.
pub(crate) fn holds(expression: &Json, label: &Json) -> bool {
    let is_listed = || items(&expression["values"]).any(|value| value == label);
    let number = |value: &Json| value.as_str()?.parse::<i64>().ok();
    let numbers = || number(label).zip(number(&expression["values"][0]));
    match expression["operator"].as_str() {
        Some("In") => is_listed(),
        Some("NotIn") => !is_listed(),
        Some("Exists") => !label.is_null(),
        Some("DoesNotExist") => label.is_null(),
        Some("Gt") => numbers().is_some_and(|(label, bound)| label > bound),
        Some("Lt") => numbers().is_some_and(|(label, bound)| label < bound),
        _ => false,
    }
}

/// Numbered selectors, each filed under one label that it demands, or else under its namespace.
#[derive(Default)]
pub(crate) struct SelectorIndex(HashMap<String, Vec<usize>>);

/// In place of a namespace: any.
pub(crate) const ANY_NAMESPACE: &str = "*";

impl SelectorIndex {
    pub(crate) fn insert(&mut self, namespace: &str, selector: &Json, number: usize) {
        let labels = fields(&selector["matchLabels"]).map(|(key, it)| (key.as_str(), it));
        let only_values = items(&selector["matchExpressions"])
            .filter(|it| it["operator"] == "In" && it["values"][1].is_null())
            .map(|it| (key_of(it), &it["values"][0]));
        let keys =
            labels.chain(only_values).map(|(key, it)| format!("{namespace} {key}={}", text(it)));
        // Many selectors share a label such as the chart's name, so the least used one is taken.
        let key = keys.min_by_key(|key| self.0.get(key).map_or(0, Vec::len));
        self.0.entry(key.unwrap_or(namespace.into())).or_default().push(number);
    }

    /// Every selector that matches is among these.
    pub(crate) fn candidates(&self, namespace: &str, labels: &Json) -> Vec<usize> {
        let keys = [namespace, ANY_NAMESPACE].into_iter().flat_map(|namespace| {
            let key = move |(key, value)| format!("{namespace} {key}={}", text(value));
            fields(labels).map(key).chain([namespace.into()])
        });
        keys.filter_map(|key| self.0.get(&key)).flatten().copied().collect()
    }
}
