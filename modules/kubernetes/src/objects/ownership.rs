//! Who owns which field of an object, by its `managedFields`.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::diff::LAST_APPLIED;
use crate::json::{self, fields, items, text};

const OURS: &str = "saltern";

/// Steps such as `f:spec`, `k:{"name":"web"}` and `v:"item"`.
pub type Path = Vec<String>;
pub type Paths = BTreeSet<Path>;

fn entries(object: &Json) -> impl Iterator<Item = &Json> {
    items(&object["metadata"]["managedFields"])
}

pub fn is_ours(entry: &Json) -> bool {
    entry["manager"] == OURS && entry["operation"] == "Apply"
}

/// Whether `kubectl apply` wrote it, on the client's side or the server's.
pub fn is_kubectl_applys(entry: &Json, object: &Json) -> bool {
    let has_annotation = object["metadata"]["annotations"][LAST_APPLIED].is_string();
    entry["subresource"].is_null()
        && match text(&entry["manager"]) {
            "kubectl-client-side-apply" | "kubectl-last-applied" => true,
            "kubectl" => entry["operation"] == "Apply" || has_annotation,
            "before-first-apply" => has_annotation,
            _ => false,
        }
}

fn flatten(tree: &Json) -> Paths {
    let below = |(step, inner): (&String, &Json)| {
        let is_member = fields(inner).next().is_none() || !inner["."].is_null();
        let paths = flatten(inner).into_iter().chain(is_member.then(Vec::new));
        paths.map(|path| [vec![step.clone()], path].concat()).collect::<Vec<_>>()
    };
    fields(tree).filter(|(step, _)| *step != ".").flat_map(below).collect()
}

fn unflatten(paths: &Paths) -> Json {
    let mut tree = json!({});
    for path in paths {
        let leaf = if has_below(paths, path) { json!({".": {}}) } else { json!({}) };
        json::merge(&mut tree, &path.iter().rfold(leaf, |inner, step| json!({step: inner})));
    }
    tree
}

fn has_below(paths: &Paths, path: &Path) -> bool {
    let after = paths.range(path.clone()..).find(|other| *other != path);
    after.is_some_and(|other| other.starts_with(path))
}

pub fn owned(object: &Json, by: impl Fn(&Json) -> bool) -> Paths {
    entries(object)
        .filter(|entry| by(entry))
        .flat_map(|entry| flatten(&entry["fieldsV1"]))
        .collect()
}

/// What becomes ours of what `kubectl apply` has set: all of it the first time. Once both have
/// applied the object, only what both have set, or a field could never leave it.
pub fn kubectls(object: &Json) -> Paths {
    let (ours, mut theirs) =
        (owned(object, is_ours), owned(object, |it| is_kubectl_applys(it, object)));
    theirs.retain(|path| ours.is_empty() || ours.contains(path));
    theirs
}

/// A field such as `spec.strategy.rollingUpdate` with all below it, if only the stored object has it.
pub fn not_in_manifest(field: &str, stored: &Json, manifest: &Json) -> Paths {
    fn shape(value: &Json) -> Json {
        let inner = fields(value).map(|(key, item)| (format!("f:{key}"), shape(item)));
        inner.chain([(".".into(), json!({}))]).collect()
    }
    let pointer = format!("/{}", field.replace('.', "/"));
    let value = stored.pointer(&pointer).filter(|_| manifest.pointer(&pointer).is_none());
    let wrap = |value| {
        field.rsplit('.').fold(shape(value), |inner, key| json!({format!("f:{key}"): inner}))
    };
    value.map(|value| flatten(&wrap(value))).unwrap_or_default()
}

/// The patch that makes these fields ours, so that the next apply drops those that it lacks.
/// Only kubectl loses `from_kubectl`, and every writer `from_all`.
pub fn taking_over(object: &Json, from_kubectl: &Paths, from_all: &Paths) -> Json {
    let ours = &(&owned(object, is_ours) | from_kubectl) | from_all;
    let left = |entry: &Json| {
        let mut paths = &flatten(&entry["fieldsV1"]) - from_all;
        if is_kubectl_applys(entry, object) {
            paths = &paths - from_kubectl;
        }
        let mut entry = entry.clone();
        entry.as_object_mut()?.insert("fieldsV1".into(), unflatten(&paths));
        (!paths.is_empty()).then_some(entry)
    };
    let own = json!({
        "manager": OURS, "operation": "Apply", "apiVersion": object["apiVersion"],
        "fieldsType": "FieldsV1", "fieldsV1": unflatten(&ours),
    });
    let all: Vec<_> =
        entries(object).filter(|it| !is_ours(it)).filter_map(left).chain([own]).collect();
    json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"], "managedFields": all}})
}

/// The object without these fields, but for those that are `kept` or hold one that is.
pub fn without(object: &Json, dropped: &Paths, kept: &Paths) -> Json {
    let mut object = object.clone();
    // In this order, what is inside goes first.
    for path in dropped.iter().rev().filter(|it| !kept.contains(*it) && !has_below(kept, it)) {
        let Some((last, above)) = path.split_last() else { continue };
        // The keys of a list's item go with the item, which is known by them.
        let keys = above
            .last()
            .and_then(|step| serde_json::from_str::<Json>(step.strip_prefix("k:")?).ok());
        match (
            above.iter().try_fold(&mut object, |it, step| child(it, step)),
            last.strip_prefix("f:"),
        ) {
            (Some(Json::Object(map)), Some(key)) => {
                let is_a_key = keys.is_some_and(|keys| !keys[key].is_null());
                if !is_a_key && (!has_below(dropped, path) || map.get(key).is_some_and(is_empty)) {
                    map.shift_remove(key);
                }
            }
            (Some(Json::Array(list)), None) => list.retain(|item| !is_item(item, last)),
            _ => {}
        }
    }
    json::remove(&mut object, &["metadata", "managedFields"]);
    object
}

fn child<'a>(value: &'a mut Json, step: &str) -> Option<&'a mut Json> {
    match step.strip_prefix("f:") {
        Some(key) => value.get_mut(key),
        None => value.as_array_mut()?.iter_mut().find(|item| is_item(item, step)),
    }
}

fn is_item(item: &Json, step: &str) -> bool {
    let wanted = step.get(2..).and_then(|it| serde_json::from_str::<Json>(it).ok());
    wanted.is_some_and(|wanted| json::contains(item, &wanted))
}

fn is_empty(value: &Json) -> bool {
    [Json::Null, json!(""), json!([]), json!({})].contains(value)
}

/// Takes out of the manifest each empty value that a controller has filled in since, and returns
/// a warning for those that are not the usual placeholders. What a person did is set back.
pub fn leave_placeholders(manifest: &mut Json, stored: &Json) -> Vec<String> {
    let (ours, mut warnings) = (owned(stored, is_ours), Vec::new());
    let is_aggregated = !manifest["aggregationRule"].is_null();
    let is_controller =
        |entry: &&Json| !is_ours(entry) && !text(&entry["manager"]).starts_with("kubectl");
    let mut stored_fields = stored.clone();
    for entry in entries(stored).filter(is_controller) {
        let theirs = flatten(&entry["fieldsV1"]);
        for path in theirs.iter().filter(|it| !ours.contains(*it) && !has_below(&theirs, it)) {
            let Some((last, above)) = path.split_last() else { continue };
            let now = path.iter().try_fold(&mut stored_fields, |it, step| child(it, step));
            let parent = above.iter().try_fold(&mut *manifest, |it, step| child(it, step));
            let (Some(Json::Object(map)), Some(key)) = (parent, last.strip_prefix("f:")) else {
                continue;
            };
            if map.get(key).is_some_and(is_empty) && now.is_some_and(|it| !is_empty(it)) {
                map.shift_remove(key);
                let is_usual = key == "caBundle" || (key == "rules" && is_aggregated);
                warnings.extend((!is_usual).then(|| format!(
                    "the empty `{key}` is not applied, because {} has filled it in; remove it from the manifest",
                    text(&entry["manager"])
                )));
            }
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_of_fields_is_written_as_it_was_read_and_its_items_go_by_their_keys() {
        let item = json!({".": {}, "f:name": {}, "f:value": {}});
        let tree = json!({"f:env": {".": {}, r#"k:{"name":"a"}"#: item}});
        assert_eq!(unflatten(&flatten(&tree)), tree);
        let object = json!({"env": [{"name": "a", "value": "1"}, {"name": "b"}]});
        assert_eq!(
            without(&object, &flatten(&tree), &Paths::new()),
            json!({"env": [{"name": "b"}]})
        );
    }
}
