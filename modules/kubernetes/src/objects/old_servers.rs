//! Spelling a request so that old servers take it as new ones do. It means the same to all.

use saltern_cluster::node::version_of;
use saltern_transport::kube::{ApiError, ClusterReader, Resource};
use serde_json::Value as Json;

/// In a custom resource, the same keys may mean anything.
const GROUPS: [&str; 5] = ["", "apps", "autoscaling", "batch", "extensions"];
const QUANTITY_MAPS: [&str; 8] =
    ["requests", "limits", "hard", "capacity", "min", "max", "default", "defaultRequest"];
const QUANTITIES: [&str; 3] = ["sizeLimit", "divisor", "averageValue"];

/// Early server-side apply refuses `cpu: 1`, which is not text, and a port with no `protocol`.
pub fn spell_out(manifest: &mut Json, resource: &Resource) {
    if GROUPS.contains(&resource.group()) {
        manifest.get_mut("spec").into_iter().for_each(|spec| spell_out_below("spec", spec));
    }
}

fn spell_out_below(key: &str, value: &mut Json) {
    match value {
        Json::Array(list) => list.iter_mut().for_each(|item| spell_out_below(key, item)),
        Json::Object(map) => {
            for (inner, item) in map.iter_mut() {
                let is_quantity =
                    QUANTITY_MAPS.contains(&key) || QUANTITIES.contains(&inner.as_str());
                if is_quantity && item.is_number() {
                    *item = item.to_string().into();
                }
                spell_out_below(inner, item);
            }
            if key == "ports" && (map.contains_key("containerPort") || map.contains_key("port")) {
                map.entry("protocol").or_insert("TCP".into());
            }
        }
        _ => {}
    }
}

/// Before 1.22 server-side apply was in beta, and could refuse a null.
pub async fn drop_nulls(manifest: &mut Json, cluster: &ClusterReader) -> Result<(), ApiError> {
    let mut without = manifest.clone();
    crate::json::remove_nulls(&mut without);
    if without != *manifest && version_of(&cluster.version().await?).is_some_and(|it| it.minor < 22)
    {
        *manifest = without;
    }
    Ok(())
}

/// Asked to remove a key from a map that is not there, an old server makes both.
pub fn drop_idle_removals(patch: &mut Json, stored: &Json) {
    let Json::Object(changes) = patch else { return };
    changes.retain(|key, change| {
        let is_empty = |value: &Json| value.as_object().is_some_and(|map| map.is_empty());
        let was_empty = is_empty(change);
        drop_idle_removals(change, &stored[key]);
        let only_removes = change.is_null() || (is_empty(change) && !was_empty);
        !(only_removes && stored[key].is_null())
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_quantities_become_text_and_only_a_missing_protocol_is_added() {
        let pod = |cpu: Json, first_port: Json| {
            let ports = json!([first_port, {"containerPort": 53, "protocol": "UDP"}]);
            json!({"spec": {"priority": 1, "containers": [{"resources": {"limits": {"cpu": cpu}}, "ports": ports}]}})
        };
        let mut manifest = pod(json!(0.5), json!({"containerPort": 80}));
        spell_out(&mut manifest, &Resource::POD);
        assert_eq!(manifest, pod(json!("0.5"), json!({"containerPort": 80, "protocol": "TCP"})));
    }

    #[test]
    fn a_patch_removes_only_what_is_there() {
        let mut patch = json!({"a": {"x": null}, "b": {"x": null, "y": null}, "c": {}});
        drop_idle_removals(&mut patch, &json!({"b": {"x": 1}}));
        assert_eq!(patch, json!({"b": {"x": null}, "c": {}}));
    }
}
