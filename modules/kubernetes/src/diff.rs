//! Showing how an object changes, without the server's bookkeeping and without a Secret's values.

use std::time::Duration;

use serde_json::Value as Json;
use similar::TextDiff;

use crate::objects::APPLIED_FIELDS;
use crate::{json, yaml};

pub const BOOKKEEPING: [&str; 6] =
    ["managedFields", "resourceVersion", "generation", "creationTimestamp", "uid", "selfLink"];
/// It holds a copy of the whole object, a Secret's values too.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const HIDDEN: &str = "(hidden)";
pub const HIDDEN_AND_CHANGED: &str = "(hidden, changed)";
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// What counts when two objects are compared.
pub fn essence(object: &Json) -> Json {
    let mut object = object.clone();
    BOOKKEEPING.iter().for_each(|key| json::remove(&mut object, &["metadata", key]));
    for key in [LAST_APPLIED, APPLIED_FIELDS] {
        json::remove(&mut object, &["metadata", "annotations", key]);
    }
    if json::fields(&object["metadata"]["annotations"]).next().is_none() {
        json::remove(&mut object, &["metadata", "annotations"]);
    }
    object
}

/// Any other kind is returned as it is. Values that differ from those in `before` are marked.
pub fn hide_secret(mut object: Json, before: Option<&Json>) -> Json {
    if object["kind"] != "Secret" {
        return object;
    }
    json::remove(&mut object, &["metadata", "annotations", LAST_APPLIED]);
    for (key, value) in object.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten() {
        let old = before.and_then(|before| before["data"].get(key));
        *value =
            if old.is_some_and(|old| old != value) { HIDDEN_AND_CHANGED } else { HIDDEN }.into();
    }
    object
}

pub fn of_objects(name: &str, before: Option<&Json>, after: &Json) -> String {
    let show = |object, before| {
        let mut shown = hide_secret(essence(object), before);
        shown.sort_all_objects();
        yaml::write(&shown)
    };
    let old = before.map(|before| show(before, None)).unwrap_or_default();
    of_texts(name, &old, &show(after, before))
}

pub fn of_texts(name: &str, before: &str, after: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(before, after);
    diff.unified_diff().header(name, name).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secrets_diff_names_the_key_that_changed_and_no_value() {
        let secret = |value: &str| {
            let metadata = json!({"annotations": {LAST_APPLIED: value}});
            json!({"kind": "Secret", "metadata": metadata, "data": {"a": value, "b": "c2FtZQ"}})
        };
        let diff = of_objects("s", Some(&secret("b2xk")), &secret("bmV3"));
        assert!(diff.contains("+  a: \"(hidden, changed)\"\n   b: \"(hidden)\""), "{diff}");
        assert!(["b2xk", "bmV3", "c2FtZQ"].iter().all(|value| !diff.contains(value)));
    }
}
