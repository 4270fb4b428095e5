//! What a pod demands of a Node, apart from room and from the other pods.

use serde_json::Value as Json;

use crate::json::{fields, items};
use crate::selector::{holds, key_of};

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub(super) struct Constraints {
    tolerations: Json,
    node_selector: Json,
    node_affinity: Json,
    /// A rule of its own that the forecast does not follow.
    pub(super) unknown: Option<&'static str>,
    /// None of kube-scheduler's rules need hold for it.
    pub(super) has_other_scheduler: bool,
}

impl Constraints {
    pub(super) fn of(spec: &Json) -> Self {
        let any = |list: &str, test: fn(&Json) -> bool| items(&spec[list]).any(test);
        let has_host_port = |it: &Json| items(&it["ports"]).any(|port| port["hostPort"].is_u64());
        let is_hard = |spread: &Json| spread["whenUnsatisfiable"] == "DoNotSchedule";
        let unknown = [
            (any("topologySpreadConstraints", is_hard), "it has a topology spread constraint"),
            (any("containers", has_host_port), "it has a host port"),
            (any("resourceClaims", |_| true), "it has a resource claim"),
            (any("volumes", |it| it["ephemeral"].is_object()), "it has an ephemeral volume"),
        ];
        Self {
            tolerations: spec["tolerations"].clone(),
            node_selector: spec["nodeSelector"].clone(),
            node_affinity: spec["affinity"]["nodeAffinity"][REQUIRED].clone(),
            unknown: unknown.into_iter().find(|(has, _)| *has).map(|(_, what)| what),
            has_other_scheduler: spec["schedulerName"]
                .as_str()
                .is_some_and(|it| it != "default-scheduler"),
        }
    }

    pub(super) fn tolerates(&self, taint: &Json) -> bool {
        items(&self.tolerations).any(|toleration| {
            let fits =
                |field: &str| toleration[field].is_null() || toleration[field] == taint[field];
            let is_any_value = toleration["operator"] == "Exists";
            fits("key") && fits("effect") && (is_any_value || toleration["value"] == taint["value"])
        })
    }

    pub(super) fn selects(&self, name: &Json, labels: &Json) -> bool {
        fields(&self.node_selector).all(|(key, value)| labels[key] == *value)
            && admits(&self.node_affinity, name, labels)
    }
}

/// Whether a NodeSelector, if there is one, has a term that a Node meets. An empty term meets none.
pub(super) fn admits(selector: &Json, name: &Json, labels: &Json) -> bool {
    selector.is_null()
        || items(&selector["nodeSelectorTerms"]).any(|term| {
            let on_labels =
                items(&term["matchExpressions"]).map(|it| holds(it, &labels[key_of(it)]));
            let mut all = on_labels.chain(items(&term["matchFields"]).map(|it| holds(it, name)));
            all.next() == Some(true) && all.all(|is_met| is_met)
        })
}
