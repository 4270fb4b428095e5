//! The Nodes of a roll: which server each is, and the marks that a roll puts on them.

use saltern_model::Diagnostic;
use saltern_transport::kube::{ClusterReader, Resource, Selector};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::openstack::Instance;
use crate::wait::unreadable;

/// Outlasts the server, so that its Node can be told from those that are not ours.
const ORIGIN: &str = "saltern/server";

/// Keeps evicted pods off the Nodes that go next.
const TAINT: &str = "saltern/scheduled-for-update";

#[derive(Clone)]
pub(crate) struct Node {
    pub facts: saltern_cluster::node::Node,
    pub origin: Option<Origin>,
    /// The server that its `providerID` names.
    pub provider: Option<String>,
    pub is_tainted: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub format: u32,
    pub cluster: String,
    pub group: String,
    pub project: String,
    pub id: String,
}

fn first_label(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

impl Node {
    pub async fn list(cluster: &ClusterReader) -> Result<Vec<Self>, Diagnostic> {
        let listed = cluster.list(&Resource::NODE, &Selector::default()).await;
        Ok(listed.map_err(unreadable)?.iter().map(Self::read).collect())
    }

    fn read(node: &Json) -> Self {
        let provider =
            node["spec"]["providerID"].as_str().filter(|id| id.starts_with("openstack:"));
        let origin = node["metadata"]["annotations"][ORIGIN].as_str();
        let mut taints = node["spec"]["taints"].as_array().into_iter().flatten();
        Self {
            facts: saltern_cluster::node::Node::from_json(node),
            origin: origin.and_then(|text| serde_json::from_str(text).ok()),
            provider: provider.and_then(|id| id.rsplit('/').next()).map(String::from),
            is_tainted: taints.any(|taint| taint["key"] == TAINT),
        }
    }

    pub fn name(&self) -> &str {
        &self.facts.name
    }

    pub fn short_name(&self) -> &str {
        first_label(self.name())
    }

    /// By its `providerID`, or else by name, with or without a domain.
    pub fn is(&self, server: &Instance) -> bool {
        if let Some(id) = &self.provider {
            return *id == server.id;
        }
        let name = server.name.to_lowercase();
        self.origin.as_ref().is_some_and(|origin| origin.id == server.id)
            || [self.name(), self.short_name()].contains(&name.as_str())
            || self.name() == first_label(&name)
    }

    /// For an adopted server whose Node has another name.
    pub fn has_address_of(&self, server: &Instance) -> bool {
        let is_unclaimed = self.provider.is_none() && self.origin.is_none();
        is_unclaimed && self.facts.addresses.iter().any(|(_, its)| server.addresses.contains(its))
    }

    /// The first of the pods that the Node cannot do without that is not Ready.
    pub async fn unready_pod(&self, cluster: &ClusterReader) -> Result<Option<String>, Diagnostic> {
        let here = Selector {
            fields: Some(format!("spec.nodeName={}", self.name())),
            ..Selector::default()
        };
        let is_awaited = |pod: &&Json| {
            let class = pod["spec"]["priorityClassName"].as_str().unwrap_or_default();
            let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
            ["system-node-critical", "system-cluster-critical"].contains(&class)
                && !["Succeeded", "Failed"].iter().any(|end| pod["status"]["phase"] == *end)
                && !conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        let pods = cluster.list(&Resource::POD, &here).await.map_err(unreadable)?;
        let text = |pod: &Json, key| pod["metadata"][key].as_str().unwrap_or_default().to_owned();
        Ok(pods
            .iter()
            .find(is_awaited)
            .map(|pod| format!("{}/{}", text(pod, "namespace"), text(pod, "name"))))
    }
}

/// For `create_or_mutate`. A Node that has gone meanwhile is not made again.
pub(crate) fn mark(node: &mut Json, origin: &Origin, is_stale: bool) {
    if node["metadata"]["uid"].is_null() {
        return;
    }
    node["metadata"]["annotations"][ORIGIN] = json!(origin).to_string().into();
    let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
    taints.retain(|taint| taint["key"] != TAINT);
    taints.extend(is_stale.then(|| json!({"key": TAINT, "effect": "PreferNoSchedule"})));
    node["spec"]["taints"] = taints.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is(node: Json, name: &str) -> bool {
        Node::read(&node).is(&Instance::sample("7".into(), name.into()))
    }

    #[test]
    fn a_provider_id_wins_over_a_name() {
        let node = |id| json!({"metadata": {"name": "w1"}, "spec": {"providerID": id}});
        assert!(is(node("openstack://region/7"), "other"));
        assert!(!is(node("openstack:///8"), "w1"));
    }

    #[test]
    fn a_domain_may_be_left_out_but_may_not_differ() {
        let node = |name| json!({"metadata": {"name": name}});
        assert!(is(node("w1.novalocal"), "W1") && is(node("w1"), "w1.example.test"));
        assert!(!is(node("w1.a.test"), "w1.b.test"));
    }

    #[test]
    fn the_first_format_of_the_annotation_stays_readable() {
        let origin = r#"{"format":1,"cluster":"c","group":"g","project":"p","id":"7"}"#;
        assert!(is(json!({"metadata": {"name": "x", "annotations": {ORIGIN: origin}}}), "w1"));
    }
}
