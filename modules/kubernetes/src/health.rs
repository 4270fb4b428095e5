//! `healthy`, and what other checks ask of the Nodes and of Kubernetes' own pods.

use async_trait::async_trait;
use saltern_cluster::drain::Pod;
use saltern_cluster::node::Node;
use saltern_contract::{
    Args, Facts, Failure, Findings, LiveQuestion, Observed, Reader, Scope, Signature, StateSpec,
};
use saltern_transport::kube::{Resource, Selector};
use serde_json::Value as Json;

use crate::check;
use crate::json::text;

pub const CONTROL_PLANE_PODS: &str = "tier=control-plane";
const ADD_ON_PODS: &str = "k8s-app in (kube-proxy,kube-dns)";

pub fn healthy() -> StateSpec {
    let signature = Signature::new(
        "Checks that the API is ready, that every Node is Ready and under no pressure, and that the pods of the control plane, kube-proxy and CoreDNS are ready.",
    );
    check::spec(signature, Scope::Cluster, look)
}

fn look(_: &Args, facts: &Facts) -> Observed<Findings> {
    let nodes = facts.live(&Nodes)?;
    let mut problems = Vec::from_iter(Option::clone(&*facts.live(&Unreadiness)?));
    for Node { name, unready, pressures, .. } in nodes.iter() {
        let fix = format!("see `kubectl describe node {name}`");
        problems
            .extend(unready.iter().map(|why| format!("Node {name} is not Ready: {why}; {fix}")));
        problems.extend(pressures.iter().map(|what| format!("Node {name} has {what}; {fix}")));
    }
    for selector in [CONTROL_PLANE_PODS, ADD_ON_PODS] {
        let pods = facts.live(&SystemPods(selector))?;
        let is_down = |pod: &Pod| !pod.ready && !pod.is_finished() && pod.deleted_at.is_none();
        problems.extend(pods.iter().filter(|pod| is_down(&Pod::from_json(pod))).map(|pod| {
            let name = text(&pod["metadata"]["name"]);
            format!("pod {name} is not ready; see `kubectl -n kube-system describe pod {name}`")
        }));
    }
    Ok(Findings::fine(format!("the API and all {} Nodes are ready", nodes.len()))
        .problems(problems))
}

#[derive(Clone, Debug)]
pub struct Nodes;

#[async_trait]
impl LiveQuestion for Nodes {
    type Answer = Vec<Node>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Vec<Node>, Failure> {
        let listed = reader.cluster().list(&Resource::NODE, &Selector::default()).await?;
        Ok(listed.iter().map(Node::from_json).collect())
    }
}

/// Those in `kube-system` that a label selector matches.
#[derive(Clone, Debug)]
pub struct SystemPods(pub &'static str);

#[async_trait]
impl LiveQuestion for SystemPods {
    type Answer = Vec<Json>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Vec<Json>, Failure> {
        let (namespace, labels) = (Some("kube-system".into()), Some(self.0.into()));
        let selector = Selector { namespace, labels, fields: None };
        Ok(reader.cluster().list(&Resource::POD, &selector).await?)
    }
}

#[derive(Clone, Debug)]
struct Unreadiness;

#[async_trait]
impl LiveQuestion for Unreadiness {
    type Answer = Option<String>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Option<String>, Failure> {
        let refusal = reader.cluster().get_text("/readyz").await.err();
        Ok(refusal.map(|error| format!("the API is not ready: {}", unready_checks(&error.message))))
    }
}

/// `/readyz` lists all its checks, and only those that fail are worth a look.
pub fn unready_checks(answer: &str) -> String {
    let failing: Vec<_> = answer.split("[-]").skip(1).filter_map(|it| it.lines().next()).collect();
    let failing = failing.iter().map(|line| line.split("[+]").next().unwrap_or_default().trim());
    Some(failing.collect::<Vec<_>>().join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or(answer.into())
}
