//! What a drain needs to know of a pod.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::json::{items, text};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// It prints as `shop/web-1 (ReplicaSet web)`.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: Json,
    /// The controller, which would make a replacement. Other owners do not count.
    pub owner: Option<Owner>,
    pub phase: String,
    pub ready: bool,
    /// When its grace period ends, if it is being deleted.
    pub deleted_at: Option<Timestamp>,
    /// It stands for a static pod.
    pub mirror: bool,
    pub has_empty_dir: bool,
    /// What its annotations for the cluster autoscaler say of losing that data.
    pub safe_to_evict: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

impl Pod {
    pub fn from_json(pod: &Json) -> Self {
        let metadata = &pod["metadata"];
        let controller = items(&metadata["ownerReferences"]).find(|it| it["controller"] == true);
        let annotation =
            |end: &str| metadata["annotations"][format!("{SAFE_TO_EVICT}{end}")].as_str();
        let empty_dirs = items(&pod["spec"]["volumes"]).filter(|it| !it["emptyDir"].is_null());
        let empty_dirs: Vec<_> = empty_dirs.map(|volume| text(&volume["name"])).collect();
        let lists_all = |list: &str| {
            empty_dirs.iter().all(|name| list.split(',').any(|listed| listed.trim() == name))
        };
        Self {
            safe_to_evict: annotation("").and_then(|value| value.parse().ok()).or(annotation(
                "-local-volumes",
            )
            .is_some_and(lists_all)
            .then_some(true)),
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            labels: metadata["labels"].clone(),
            owner: controller.map(|owner| Owner {
                api_version: text(&owner["apiVersion"]),
                kind: text(&owner["kind"]),
                name: text(&owner["name"]),
            }),
            phase: text(&pod["status"]["phase"]),
            ready: items(&pod["status"]["conditions"])
                .any(|condition| condition["type"] == "Ready" && condition["status"] == "True"),
            deleted_at: text(&metadata["deletionTimestamp"]).parse().ok(),
            mirror: !metadata["annotations"]["kubernetes.io/config.mirror"].is_null(),
            has_empty_dir: !empty_dirs.is_empty(),
        }
    }

    /// `shop/web-1`
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The kind and name of its controller, or of that one's Deployment, or else its own.
    fn top_owner(&self) -> (&str, &str) {
        let Some(Owner { kind, name, .. }) = &self.owner else { return ("pod", &self.name) };
        let hash = self.labels["pod-template-hash"].as_str().filter(|_| kind == "ReplicaSet");
        let deployment = hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'));
        deployment.map_or((kind, name), |name| ("Deployment", name))
    }

    /// `Deployment shop/web`
    pub fn workload(&self) -> String {
        let (kind, name) = self.top_owner();
        format!("{kind} {}/{name}", self.namespace)
    }

    /// By `NAMESPACE/NAME` of the pod or its workload; and unless it is marked as not safe to evict,
    /// by `NAMESPACE` or `LABEL=VALUE`.
    pub fn is_named_by(&self, entry: &str) -> bool {
        let is_open = self.safe_to_evict != Some(false);
        match (entry.split_once('='), entry.split_once('/')) {
            (Some((key, value)), _) => is_open && self.labels[key] == value,
            (None, Some((namespace, name))) => {
                namespace == self.namespace && [&self.name, self.top_owner().1].contains(&name)
            }
            (None, None) => is_open && entry == self.namespace,
        }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The name of the DaemonSet that controls it.
    pub fn daemon_set(&self) -> Option<&str> {
        let owner = self.owner.as_ref()?;
        (owner.kind == "DaemonSet" && owner.api_version.starts_with("apps/")).then_some(&owner.name)
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.owner {
            Some(Owner { kind, name, .. }) => write!(out, "{} ({kind} {name})", self.full_name()),
            None => write!(out, "{} (no controller)", self.full_name()),
        }
    }
}
