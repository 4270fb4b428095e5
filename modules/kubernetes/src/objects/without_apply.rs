//! What stands in for server-side apply on a server that lacks it: a create or a merge patch.
//!
//! An annotation records which fields were set, but not to what, so that a field that leaves the
//! manifest leaves the object too. Lists are replaced whole.

use saltern_transport::kube::Edit;
use serde_json::{Value as Json, json};

use crate::json;

pub const APPLIED_FIELDS: &str = "saltern/applied-fields";

/// None if there is nothing to do.
pub fn edit(manifest: &Json, stored: Option<&Json>) -> Option<Edit> {
    let fields = shape(manifest);
    let mut sent = manifest.clone();
    let note = json!({"metadata": {"annotations": {APPLIED_FIELDS: fields.to_string()}}});
    json::merge(&mut sent, &note);
    let Some(stored) = stored else { return Some(Edit::Create(sent)) };
    let recorded = stored["metadata"]["annotations"][APPLIED_FIELDS].as_str();
    let earlier = recorded.and_then(|text| serde_json::from_str::<Json>(text).ok());
    // A patch would reset what the server has filled in inside lists, such as a Service's ports.
    if json::contains(stored, manifest) && earlier.as_ref().is_none_or(|earlier| *earlier == fields)
    {
        return None;
    }
    remove_dropped(&mut sent, &earlier.unwrap_or_default());
    Some(Edit::Patch(sent))
}

fn shape(value: &Json) -> Json {
    match value {
        Json::Object(map) => map.iter().map(|(key, item)| (key.clone(), shape(item))).collect(),
        Json::Array(list) => list.iter().map(shape).collect(),
        _ => 0.into(),
    }
}

/// A dropped map that others commonly write to loses only the keys that were ours.
fn remove_dropped(patch: &mut Json, earlier: &Json) {
    let Json::Object(patch) = patch else { return };
    for (key, below) in json::fields(earlier) {
        let is_shared = matches!(key.as_str(), "labels" | "annotations" | "data" | "spec");
        let removal = if is_shared && below.is_object() { json!({}) } else { Json::Null };
        remove_dropped(patch.entry(key).or_insert(removal), below);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_leaves_the_manifest_is_removed_and_those_of_others_stay() {
        let first = json!({"metadata": {"labels": {"a": "1"}}, "data": {"x": "s3cret", "y": "2"}});
        let Some(Edit::Create(mut stored)) = edit(&first, None) else { panic!() };
        assert!(!stored["metadata"].to_string().contains("s3cret"));
        json::merge(&mut stored, &json!({"metadata": {"labels": {"theirs": "1"}}}));
        assert!(edit(&first, Some(&stored)).is_none());

        let Some(Edit::Patch(patch)) = edit(&json!({"data": {"y": "2"}}), Some(&stored)) else {
            panic!()
        };
        json::merge(&mut stored, &patch);
        assert_eq!(stored["data"], json!({"y": "2"}));
        assert_eq!(stored["metadata"]["labels"], json!({"theirs": "1"}));
    }
}
