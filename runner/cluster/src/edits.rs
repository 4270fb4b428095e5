//! What a file or object has that kubeadm would not write again.

use std::collections::BTreeSet;
use std::fmt;

use jiff::SignedDuration;
use serde_json::{Map, Value as Json, json};

use crate::json::{fields, items, text};
use crate::scheduling::thousandths;
use crate::static_pod::StaticPod;

/// It prints as what follows "is about to".
#[derive(Debug)]
pub struct Edit {
    pub(crate) path: Vec<String>,
    pub(crate) now: Json,
    then: Json,
}

impl Edit {
    pub(crate) fn flag(&self) -> Option<&str> {
        self.path.first()?.strip_prefix(FLAG)
    }

    /// The flag would be given twice, and last as it is now. A patch can do no better.
    pub fn is_repeated_flag(&self) -> bool {
        let ending = format!(" {}", text(&self.now));
        self.flag().is_some() && self.now.is_string() && text(&self.then).ends_with(&ending)
    }
}

/// Where `now` differs from each of `written`, which are what several versions of kubeadm write.
/// What is the same in one of them is a version's own change, and no edit. The last is the new one.
pub fn edits(now: &Json, written: &[Json]) -> Vec<Edit> {
    let now = pruned(now);
    let mut each = written.iter().rev().map(|then| differences(&[], &now, &pruned(then)));
    let mut found = each.next().unwrap_or_default();
    for others in each {
        let overlap =
            |one: &Edit, other: &Edit| one.path.iter().zip(&other.path).all(|(a, b)| a == b);
        found.retain(|edit| others.iter().any(|other| overlap(edit, other)));
    }
    found
}

fn differences(path: &[String], now: &Json, then: &Json) -> Vec<Edit> {
    if now.is_object() && then.is_object() {
        let keys: BTreeSet<_> = fields(now).chain(fields(then)).map(|(key, _)| key).collect();
        let below = |key: &String| {
            differences(&[path, std::slice::from_ref(key)].concat(), &now[key], &then[key])
        };
        return keys.into_iter().flat_map(below).collect();
    }
    let duration = |value: &Json| value.as_str()?.parse::<SignedDuration>().ok();
    let quantity = |value: &Json| thousandths(value.to_string().trim_matches('"'));
    let is_same = now == then
        || match path.iter().any(|key| key == "resources") {
            true => quantity(now).is_some() && quantity(now) == quantity(then),
            false => duration(now).is_some() && duration(now) == duration(then),
        };
    Vec::from_iter((!is_same).then(|| Edit {
        path: path.into(),
        now: now.clone(),
        then: then.clone(),
    }))
}

/// Less the empty values, which one version writes and another leaves out.
pub fn pruned(value: &Json) -> Json {
    let is_empty =
        |it: &Json| it.is_null() || [json!(""), json!("0s"), json!([]), json!({})].contains(it);
    match value {
        Json::Object(map) => {
            let all = map.iter().map(|(key, item)| (key.clone(), pruned(item)));
            all.filter(|(_, item)| !is_empty(item)).collect()
        }
        other => other.clone(),
    }
}

const VARIABLE: &str = "the variable ";
const FLAG: &str = "the flag --";

/// Only what kubeadm sets too has its value shown, since any other may be a secret.
impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = self.path.join(".");
        let shown = |value: &Json| value.as_str().map_or(value.to_string(), String::from);
        match (&self.now, &self.then) {
            (_, Json::Null) => write!(out, "lose {name}"),
            (Json::Null, _) => write!(out, "get {name}, which it lacks now"),
            (now, then) if name.starts_with(VARIABLE) || now.is_array() || then.is_array() => {
                write!(out, "have {name} changed")
            }
            (now, then) => {
                write!(out, "have {name} changed from {} to {}", shown(now), shown(then))
            }
        }
    }
}

/// A pod or a pod template by the names that an admin has for its parts, so that neither their
/// order nor a volume's name counts. What kubeadm takes from the host as it finds it is left out.
pub fn pod_settings(pod: &Json) -> Json {
    let (spec, as_static) = (&pod["spec"], StaticPod(pod.clone()));
    let main = &spec["containers"][0];
    let is_named = |key: &str| {
        ["command", "args", "env", "volumeMounts", "volumes", "containers", "initContainers"]
            .contains(&key)
    };
    let rest = fields(spec).chain(fields(main)).filter(|(key, _)| !is_named(key));
    let mut all: Map<_, _> = rest.map(|(key, value)| (key.clone(), value.clone())).collect();
    all.insert(
        "securityContext".into(),
        json!({"pod": spec["securityContext"], "container": main["securityContext"]}),
    );
    all.insert("command".into(), json!(as_static.command_line().first()));
    // A version is not an edit, unlike a tag or digest of the admin's own.
    if let Some((name, _)) = as_static
        .image()
        .rsplit_once(':')
        .filter(|(name, tag)| is_version(tag) && !name.ends_with("coredns"))
    {
        all.insert("image".into(), name.into());
    }
    for (name, value) in
        as_static.flags().into_iter().filter(|(name, _)| !name.starts_with("initial-cluster"))
    {
        let values = all.entry(format!("{FLAG}{name}")).or_insert(Json::Null);
        *values =
            values.as_str().map_or(value.into(), |earlier| format!("{earlier} {value}")).into();
    }
    for variable in
        items(&main["env"]).filter(|it| !text(&it["name"]).to_lowercase().ends_with("_proxy"))
    {
        all.insert(format!("{VARIABLE}{}", text(&variable["name"])), variable.clone());
    }
    for mount in items(&main["volumeMounts"])
        .filter(|it| !holds_system_certificates(&text(&it["mountPath"])))
    {
        let volume =
            items(&spec["volumes"]).find(|it| it["name"] == mount["name"]).unwrap_or(&Json::Null);
        let kind =
            fields(volume).find(|(key, _)| *key != "name").map(|(kind, it)| format!("{kind} {it}"));
        let source =
            volume["hostPath"]["path"].as_str().map(String::from).or(kind).unwrap_or_default();
        let access = if mount["readOnly"] == true { " (read-only)" } else { "" };
        all.insert(format!("the mount {}", text(&mount["mountPath"])), (source + access).into());
    }
    for container in items(&spec["containers"]).skip(1).chain(items(&spec["initContainers"])) {
        all.insert(format!("the container {}", text(&container["name"])), container.clone());
    }
    for kind in ["label", "annotation"] {
        let marks = fields(&pod["metadata"][format!("{kind}s")])
            .filter(|(key, _)| !key.ends_with("/restartedAt"));
        all.extend(marks.map(|(key, value)| (format!("the {kind} {key}"), value.clone())));
    }
    all.into()
}

/// `v1.34.3`, or etcd's `3.6.5-0`.
fn is_version(tag: &str) -> bool {
    tag.trim_start_matches('v').chars().all(|it| it.is_ascii_digit() || ".-".contains(it))
}

/// kubeadm mounts whichever of these folders the host has at the time.
pub(crate) fn holds_system_certificates(path: &str) -> bool {
    path.ends_with("/ca-certificates")
        || ["/etc/pki", "/etc/pki/ca-trust", "/etc/pki/tls/certs"].contains(&path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(command: &[&str], tag: &str, volume: &str) -> Json {
        let mounts = json!([{"name": volume, "mountPath": "/data"}]);
        pod_settings(&json!({"spec": {
            "containers": [{"command": command, "image": format!("etcd:{tag}"), "volumeMounts": mounts}],
            "volumes": [{"name": volume, "hostPath": {"path": "/srv"}}],
        }}))
    }

    fn said(now: &Json, written: &[Json]) -> Vec<String> {
        edits(now, written).iter().map(Edit::to_string).collect()
    }

    #[test]
    fn order_spelling_versions_and_names_of_volumes_are_no_edits() {
        let now = pod(&["etcd", "--b", "1m", "--a=1", "--initial-cluster=x"], "3.5.9-0", "mine");
        assert!(said(&now, &[pod(&["etcd", "--a=1", "--b=1m0s"], "3.6.5-0", "own")]).is_empty());
    }

    #[test]
    fn an_edit_differs_from_every_version_and_shows_no_value_of_its_own() {
        let now = pod(&["etcd", "--old=1", "--token=secret", "--v=9"], "mine", "a");
        let written = [
            pod(&["etcd", "--old=1", "--v=1", "--gone=1"], "1", "a"),
            pod(&["etcd", "--new=1", "--v=2", "--gone=1"], "2", "a"),
        ];
        let expected = [
            "have image changed from etcd:mine to etcd",
            "get the flag --gone, which it lacks now",
            "lose the flag --token",
            "have the flag --v changed from 9 to 2",
        ];
        assert_eq!(said(&now, &written), expected);
    }
}
