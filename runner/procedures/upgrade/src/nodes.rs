//! For a release whose hosts are the cluster's Nodes.

use std::collections::HashMap;
use std::sync::Arc;

use saltern_engine::Fleet;
use saltern_journal::PlannedRelease;
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_orchestrator::Matched;
use saltern_transport::json::{items, text};
use saltern_transport::kube::{ApiError, ClusterWriter, Resource, Selector};
use serde_json::Value as Json;

/// What the kubeadm upgrade puts on the Nodes that wait for their turn.
const WAITING_TAINT: &str = "saltern/awaiting-upgrade";

pub(crate) fn without_a_host(
    Matched { left_out: left, is_whole, .. }: &Matched,
) -> Option<Diagnostic> {
    let message = format!(
        "these Nodes match no host of this run, and keep their version: {}",
        list_briefly(left)
    );
    (*is_whole && !left.is_empty()).then(|| {
        Diagnostic::warning(Code::NodesLeftOut, message)
            .hint("add them to the roster; upgrade Windows Nodes yourself")
    })
}

/// Each host as the Node that the run has recorded for it. The labels are today's.
pub(crate) async fn rejoin(fleet: &Arc<Fleet>, release: &PlannedRelease) -> Arc<Fleet> {
    if release.nodes.is_empty() {
        return fleet.clone();
    }
    let listed = fleet.list_nodes().await.unwrap_or_default().into_iter();
    let mut listed: HashMap<_, _> = listed.map(|node| (node.name.clone(), node)).collect();
    let hosts = fleet.hosts.values().map(|host| match release.nodes.get(&host.id) {
        Some(planned) => {
            let node = listed.remove(&planned.name);
            host.as_node(node.unwrap_or_default().known_as(&planned.name, planned.is_control_plane))
        }
        None => host.clone(),
    });
    fleet.with_hosts(hosts.collect::<Vec<_>>())
}

/// At a run's end, for the Nodes whose turn never came.
pub(crate) async fn untaint(fleet: &Fleet, release: Option<&PlannedRelease>) -> Option<Diagnostic> {
    release.filter(|release| !release.nodes.is_empty())?;
    let (api, is_ours) = (fleet.cluster(), |taint: &Json| taint["key"] == WAITING_TAINT);
    let all = async {
        let listed = api.list(&Resource::NODE, &Selector::default()).await?;
        for node in listed.iter().filter(|node| items(&node["spec"]["taints"]).any(is_ours)) {
            let id = Resource::NODE.object("", text(&node["metadata"]["name"]));
            let without_ours = |node: &mut Json| {
                // A Node that is gone has no taints, and so is not made anew.
                if let Some(Json::Array(taints)) = node.pointer_mut("/spec/taints") {
                    taints.retain(|taint| !is_ours(taint));
                }
                Ok::<_, ApiError>(())
            };
            ClusterWriter::new(api.clone()).create_or_mutate(&id, without_ours).await?;
        }
        Ok::<_, ApiError>(())
    };
    let message = format!("Nodes may still have the taint {WAITING_TAINT}: {}", all.await.err()?);
    let hint = format!("remove it with `kubectl taint nodes --all {WAITING_TAINT}-`");
    Some(Diagnostic::warning(Code::StateKept, message).hint(hint))
}
