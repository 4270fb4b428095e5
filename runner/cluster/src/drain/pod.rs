//! What a drain needs to know of a pod.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::json::{items, text};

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
        Self {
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
            has_empty_dir: items(&pod["spec"]["volumes"]).any(|it| !it["emptyDir"].is_null()),
        }
    }

    /// `shop/web-1`
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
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
