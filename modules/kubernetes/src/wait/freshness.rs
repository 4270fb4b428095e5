//! A Node stays Ready for most of a minute after its kubelet has gone, and so do its pods. After a
//! restart, only what was reported since counts.

use async_trait::async_trait;
use jiff::Timestamp;
use saltern_cluster::node::{Machine, Node, NodeIndex};
use saltern_contract::{Failure, LiveQuestion, Reader, Started, WhenStarted};
use serde_json::Value as Json;

use crate::json::{items, text};

/// The starts of the hosts that this run has restarted, the latest first, and then the state's own.
#[derive(Clone, Debug)]
pub struct Starts;

#[async_trait]
impl LiveQuestion for Starts {
    type Answer = Vec<(Started, bool)>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        let mut starts: Vec<_> =
            reader.notes().restarts().into_iter().rev().map(|it| (it, true)).collect();
        if reader.has_host() {
            starts.push((reader.ask(&WhenStarted).await?, false));
        }
        Ok(starts)
    }
}

/// Why what the object says is from before a restart, if it is. Each start comes with whether this
/// run has caused it.
pub fn staleness(object: &Json, starts: &[(Started, bool)]) -> Option<String> {
    let is_node = object["kind"] == "Node";
    let node = match is_node {
        true => Node::from_json(object),
        false => Node::from_json(&serde_json::json!({
            "metadata": {"name": object["spec"]["nodeName"]},
            "status": {"addresses": [{"type": "InternalIP", "address": object["status"]["hostIP"]}]},
        })),
    };
    let is_its_host = |(started, _): &&(Started, bool)| {
        let ips = started.names.iter().filter_map(|name| name.parse().ok()).collect();
        let machine = Machine { names: started.names.iter().take(1).cloned().collect(), ips };
        !machine.candidates(&NodeIndex::new(std::slice::from_ref(&node))).is_empty()
    };
    let (started, is_ours) = starts.iter().find(is_its_host)?;
    let is_before =
        |time: Option<Timestamp>, since| time.map_or(*is_ours, |it| it.as_second() < since);
    let is_stale = if is_node {
        let boot_id = text(&object["status"]["nodeInfo"]["bootID"]);
        let has_old_boot = if boot_id.is_empty() {
            is_before(node.heartbeat, started.boot)
        } else {
            boot_id != started.boot_id
        };
        has_old_boot || started.kubelet.is_some_and(|since| is_before(node.heartbeat, since))
    } else {
        let mut containers = items(&object["status"]["containerStatuses"]);
        containers.any(|it| {
            text(&it["state"]["running"]["startedAt"])
                .parse()
                .is_ok_and(|at| is_before(Some(at), started.boot))
        })
    };
    is_stale.then(|| "its status is from before the restart".into())
}
