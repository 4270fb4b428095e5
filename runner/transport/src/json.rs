//! Reading an API's answers, in which any field may be missing.

use serde_json::Value as Json;

/// Empty unless it is text.
pub fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

pub fn fields(map: &Json) -> impl Iterator<Item = (&String, &Json)> {
    map.as_object().into_iter().flatten()
}
