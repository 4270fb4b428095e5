//! `cluster status`: what the API, etcd and the hosts each say, whichever of them answer.

use std::sync::Arc;

use saltern_engine::{Fleet, Host};
use saltern_model::{Diagnostic, Value};
use serde::Serialize;

use crate::hosts::{field, has, installations, look_up};

#[derive(Default, Serialize)]
pub struct ClusterStatus {
    pub nodes: Vec<NodeStatus>,
    /// As `etcd.status` gives them.
    pub etcd: Vec<Value>,
    pub machines: Vec<HostStatus>,
    /// What is wrong, and what could not be looked at.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct NodeStatus {
    pub name: String,
    pub roles: Vec<String>,
    pub kubelet: Option<String>,
    pub ready: bool,
    pub cordoned: bool,
}

#[derive(Default, Serialize)]
pub struct HostStatus {
    pub id: String,
    pub reboot_due: Option<bool>,
    /// The one that expires first, with its days.
    pub certificate: Option<(String, i64)>,
}

/// The fleet has the hosts that were asked.
pub async fn status(fleet: &Arc<Fleet>) -> Result<(Arc<Fleet>, ClusterStatus), Vec<Diagnostic>> {
    let mut status = ClusterStatus::default();
    let nodes = fleet
        .list_nodes()
        .await
        .map_err(|it| status.problems.push(format!("the API does not answer: {}", it.message)));
    for node in nodes.iter().flatten() {
        let faults = node
            .unready
            .iter()
            .map(|why| format!("is not Ready: {why}"))
            .chain(node.pressures.iter().map(|it| format!("has {it}")));
        status.problems.extend(faults.map(|fault| format!("Node {} {fault}", node.name)));
        status.nodes.push(NodeStatus {
            name: node.name.clone(),
            roles: node.roles().into_iter().map(String::from).collect(),
            kubelet: node.kubelet.as_ref().map(ToString::to_string),
            ready: node.unready.is_none(),
            cordoned: node.is_cordoned,
        });
    }
    let fleet = match nodes {
        _ if fleet.has_machines() => fleet.clone(),
        Ok(nodes) => fleet.on_nodes(&nodes).await?,
        Err(()) => fleet.with_hosts(fleet.via().cloned()),
    };
    if !fleet.has_machines() {
        status
            .problems
            .push("no host is known without the API; give a --roster, or --kube-via HOST".into());
        return Ok((fleet, status));
    }
    let found = installations(&fleet, fleet.targeted().await?).await;
    let described = fleet.each(found.clone(), |fleet, (host, found)| async move {
        let described = describe(&fleet, &host, found).await;
        host.link.rest().await;
        Ok(described)
    });
    for described in described.await {
        let (host, problems) =
            described.unwrap_or_else(|error| (HostStatus::default(), vec![error.describe()]));
        status.machines.push(host);
        status.problems.extend(problems);
    }
    let mut silence = "no control-plane host answers".to_owned();
    for (host, found) in found
        .iter()
        .filter_map(|(host, it)| Some((host, it.as_ref().ok().filter(|it| has(it, "etcd"))?)))
    {
        match look_up(&fleet, host, "etcd.status", field(found, "etcd")).await {
            Ok(members) => {
                status.etcd = members.items().to_vec();
                break;
            }
            Err(cause) => silence = format!("on {}, {cause}", host.id),
        }
    }
    status
        .problems
        .extend(status.etcd.is_empty().then(|| format!("etcd could not be queried: {silence}")));
    status.problems.extend(
        status
            .etcd
            .iter()
            .filter_map(|it| Some(format!("etcd member {}", it.get("fault")?.as_str()?))),
    );
    status.problems.iter_mut().for_each(|it| *it = fleet.mask(it));
    Ok((fleet, status))
}

async fn describe(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    found: Result<Value, String>,
) -> (HostStatus, Vec<String>) {
    let (mut status, mut problems) =
        (HostStatus { id: host.id.clone(), ..HostStatus::default() }, Vec::new());
    let mut noting = |answer: Result<Value, String>| {
        answer.map_err(|cause| problems.push(format!("{}: {cause}", host.id))).ok()
    };
    let Some(found) = noting(found) else { return (status, problems) };
    status.reboot_due = noting(look_up(fleet, host, "system.reboot_due", Value::Null).await)
        .and_then(|it| it.as_bool());
    if has(&found, "control_plane") {
        let all = noting(
            look_up(
                fleet,
                host,
                "kubeadm.certificates",
                Value::map([("cert_dir", field(&found, "cert_dir"))]),
            )
            .await,
        );
        let days = |(name, it): (&Value, &Value)| {
            Some((name.to_string(), it.get("days_left")?.as_int()?.try_into().ok()?))
        };
        status.certificate = all
            .iter()
            .filter_map(Value::as_map)
            .flatten()
            .filter_map(days)
            .min_by_key(|(_, days)| *days);
    }
    let expired = status.certificate.iter().filter(|(_, days)| *days < 0);
    problems.extend(expired.map(|(name, _)| {
        format!("{}: the certificate {name} has expired; run `saltern orchestrate certs`", host.id)
    }));
    (status, problems)
}
