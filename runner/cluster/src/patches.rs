//! Edits by hand, as the patches with which kubeadm makes them itself.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value as Json, json};

use crate::edits::{edits, holds_system_certificates, pod_settings};
use crate::json::{fields, items, text};
use crate::static_pod::StaticPod;

const COMMAND: &str = "/spec/containers/0/command";

/// The lists of a pod that a strategic merge patch merges, each with the key of its items.
const MERGE_KEYS: [(&str, &str); 8] = [
    ("containers", "name"),
    ("env", "name"),
    ("hostAliases", "ip"),
    ("imagePullSecrets", "name"),
    ("initContainers", "name"),
    ("ports", "containerPort"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
];

fn values_of<'a>(pod: &'a StaticPod, name: &str) -> Vec<&'a str> {
    pod.flags().into_iter().filter(|(its, _)| *its == name).map(|(_, value)| value).collect()
}

/// Each flag that differs from kubeadm's, with the values that it has now.
pub fn changed_flags<'a>(
    now: &'a StaticPod,
    written: &StaticPod,
) -> BTreeMap<String, Vec<&'a str>> {
    let found = edits(&pod_settings(&now.0), &[pod_settings(&written.0)]);
    found
        .iter()
        .filter_map(|it| it.flag())
        .map(|name| (name.into(), values_of(now, name)))
        .collect()
}

/// A JSON patch. A changed flag goes after kubeadm's own, whose place differs between versions.
pub fn of_flags(now: &StaticPod, written: &StaticPod) -> Option<Json> {
    let (changed, mut steps) = (changed_flags(now, written), Vec::new());
    for (index, word) in written.command_line().into_iter().enumerate().rev() {
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        if changed.get(name).is_some_and(Vec::is_empty) {
            let path = format!("{COMMAND}/{index}");
            steps.push(json!({"op": "test", "path": path, "value": word}));
            steps.push(json!({"op": "remove", "path": path}));
        }
    }
    for (name, values) in &changed {
        let added = values.strip_prefix(&values_of(written, name)[..]).unwrap_or(values);
        steps.extend(added.iter().map(|value| {
            json!({"op": "add", "path": format!("{COMMAND}/-"), "value": format!("--{name}={value}")})
        }));
    }
    (!steps.is_empty()).then(|| steps.into())
}

/// A strategic merge patch for all but the flags.
pub fn of_static_pod(now: &StaticPod, written: &StaticPod) -> Option<Json> {
    let [now, written] = [now, written].map(|pod| patchable(&pod.0, &["command", "args"]));
    difference(&now, &written)
}

/// A strategic merge patch. kubeadm keeps the number of replicas by itself.
pub fn of_deployment(now: &Json, written: &Json) -> Option<Json> {
    let [now, written] = [now, written].map(|deployment| {
        let kept = fields(&deployment["spec"]).filter(|(key, _)| *key != "replicas");
        let mut spec: Map<_, _> = kept.map(|(key, it)| (key.clone(), it.clone())).collect();
        spec.insert("template".into(), patchable(&deployment["spec"]["template"], &[]));
        json!({"spec": spec})
    });
    difference(&now, &written)
}

/// A JSON merge patch.
pub fn of_config(now: &Json, written: &Json) -> Option<Json> {
    let mut patch = Json::Null;
    for edit in edits(now, std::slice::from_ref(written)) {
        *edit.path.iter().fold(&mut patch, |below, key| &mut below[key]) = edit.now;
    }
    Some(patch).filter(Json::is_object)
}

/// Less what kubeadm takes from the host, and less the image: a patch would pin its version.
fn patchable(pod: &Json, left_out: &[&str]) -> Json {
    let marks = |kind: &str| -> Json {
        let own = fields(&pod["metadata"][kind]).filter(|(key, _)| !key.ends_with("/restartedAt"));
        own.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let mut spec = pod["spec"].clone();
    let keep = |list: Option<&mut Json>, is_kept: &dyn Fn(&Json) -> bool| {
        list.and_then(Json::as_array_mut).into_iter().for_each(|list| list.retain(is_kept));
    };
    keep(spec.get_mut("volumes"), &|it| !holds_system_certificates(&text(&it["hostPath"]["path"])));
    if let Some(Json::Object(main)) = spec.pointer_mut("/containers/0") {
        main.retain(|key, _| key != "image" && !left_out.contains(&key.as_str()));
        keep(main.get_mut("volumeMounts"), &|it| {
            !holds_system_certificates(&text(&it["mountPath"]))
        });
        keep(main.get_mut("env"), &|it| !text(&it["name"]).to_lowercase().ends_with("_proxy"));
    }
    json!({"metadata": {"labels": marks("labels"), "annotations": marks("annotations")}, "spec": spec})
}

fn difference(now: &Json, written: &Json) -> Option<Json> {
    if !now.is_object() || !written.is_object() {
        return (now != written).then(|| now.clone());
    }
    let keys: BTreeSet<_> = fields(now).chain(fields(written)).map(|(key, _)| key).collect();
    let below = |key: &String| {
        let found = match MERGE_KEYS.iter().find(|(list, _)| list == key) {
            Some((list, by)) => list_difference(&now[key], &written[key], list, by),
            None => difference(&now[key], &written[key]),
        };
        Some((key.clone(), found?))
    };
    let patch: Map<_, _> = keys.into_iter().filter_map(below).collect();
    (!patch.is_empty()).then(|| patch.into())
}

fn list_difference(now: &Json, written: &Json, list: &str, by: &str) -> Option<Json> {
    let twin = |list, item: &Json| items(list).find(|it| it[by] == item[by]);
    // As with CoreDNS's port, which is there for TCP and for UDP.
    if [now, written].iter().any(|list| items(list).any(|item| twin(list, item) != Some(item))) {
        let whole = items(now).cloned().chain([json!({"$patch": "replace"})]);
        return (now != written).then(|| whole.collect());
    }
    let named = |item: &Json, rest: Json| -> Json {
        let rest = fields(&rest).map(|(key, value)| (key.clone(), value.clone()));
        [(by.to_owned(), item[by].clone())].into_iter().chain(rest).collect()
    };
    let changed = items(now).filter_map(|item| {
        Some(named(item, difference(item, twin(written, item).unwrap_or(&Json::Null))?))
    });
    let gone = items(written).filter(|item| twin(now, item).is_none());
    let mut patch: Vec<_> =
        changed.chain(gone.map(|item| named(item, json!({"$patch": "delete"})))).collect();
    // The items of a patch go first, and the component's container has to stay there.
    if list == "containers" && patch.first()?[by] != now[0][by] {
        patch.insert(0, named(&now[0], Json::Null));
    }
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(container: Json, sidecars: &[Json]) -> StaticPod {
        StaticPod(json!({"spec": {"containers": ([&[container], sidecars].concat())}}))
    }

    #[test]
    fn flags_are_appended_or_removed_behind_a_test() {
        let with = |words: &[&str]| pod(json!({"command": words}), &[]);
        let written = with(&["etcd", "--a=1", "--b=1", "--c=1", "--d=1m0s"]);
        let now = with(&["etcd", "--b", "2", "--c=1", "--c=2", "--d=1m"]);
        let expected = json!([
            {"op": "test", "path": "/spec/containers/0/command/1", "value": "--a=1"},
            {"op": "remove", "path": "/spec/containers/0/command/1"},
            {"op": "add", "path": "/spec/containers/0/command/-", "value": "--b=2"},
            {"op": "add", "path": "/spec/containers/0/command/-", "value": "--c=2"},
        ]);
        assert_eq!(of_flags(&now, &written), Some(expected));
        assert_eq!(of_static_pod(&now, &written), None);
    }

    #[test]
    fn a_list_that_has_a_key_twice_is_replaced_whole() {
        let [udp, tcp] = ["UDP", "TCP"].map(|it| json!({"containerPort": 53, "protocol": it}));
        let with = |ports| pod(json!({"name": "a", "ports": ports}), &[]);
        let both = with(json!([udp, tcp]));
        assert_eq!(of_static_pod(&both, &both), None);
        let patch = of_static_pod(&with(json!([tcp])), &both).unwrap();
        assert_eq!(patch["spec"]["containers"][0]["ports"], json!([tcp, {"$patch": "replace"}]));
    }

    #[test]
    fn a_sidecar_stays_second_and_no_patch_has_the_image_or_the_proxy() {
        let written = pod(json!({"name": "etcd", "image": "etcd:1"}), &[]);
        let own = json!({"name": "etcd", "image": "mine:1", "env": [{"name": "HTTP_PROXY"}]});
        let sidecar = json!({"name": "shipper", "image": "a"});
        let patch = of_static_pod(&pod(own, std::slice::from_ref(&sidecar)), &written);
        assert_eq!(patch, Some(json!({"spec": {"containers": [{"name": "etcd"}, sidecar]}})));
    }
}
