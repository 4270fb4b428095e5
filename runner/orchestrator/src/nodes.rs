//! Which Node each host is. That is settled once, before any write, and the journal keeps it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_cluster::node::{Machine, Node, NodeIndex};
use saltern_engine::{Fleet, Host};
use saltern_journal::PlannedNode;
use saltern_model::{Code, Diagnostic, Value, list_briefly};

/// The grain that says, in the roster, which Node a host is.
const NAME_GRAIN: &str = "node_name";

#[derive(Default)]
pub struct Matched {
    pub nodes: IndexMap<String, PlannedNode>,
    /// The Nodes that no host of the run is.
    pub left_out: Vec<String>,
    /// No target has left a host out, and each is a Node.
    pub is_whole: bool,
}

/// The fleet with each host's Node among its grains.
pub async fn match_hosts(fleet: &Arc<Fleet>) -> Result<(Arc<Fleet>, Matched), Vec<Diagnostic>> {
    let nodes = fleet.list_nodes().await?;
    let fleet = if fleet.has_machines() { fleet.clone() } else { fleet.on_nodes(&nodes).await? };
    let hosts = fleet.possibly_targeted()?;
    let answers = fleet.each(hosts.clone(), |fleet, host| async move {
        let grains = fleet.unless_stopped(async { Ok(host.grains(&fleet).await?) }).await;
        host.link.rest().await;
        grains
    });
    let (mut joined, mut refusals) = (fleet.hosts.clone(), HashMap::new());
    let index = NodeIndex::new(&nodes);
    // A host that does not answer is reported with the versions.
    for (host, grains) in hosts.iter().zip(answers.await) {
        match grains.ok().map(|grains| node_of(host, &grains, &index)) {
            Some(Ok(node)) => drop(joined.insert(host.id.clone(), host.as_node(node.clone()))),
            Some(Err(refusal)) => drop(refusals.insert(host.id.clone(), refusal)),
            None => {}
        }
    }
    let fleet = fleet.with_hosts(joined.into_values());
    let targeted = fleet.targeted().await?;
    let mut errors: Vec<_> = targeted.iter().filter_map(|host| refusals.remove(&host.id)).collect();
    let planned: IndexMap<_, _> = targeted.iter().filter_map(|host| planned(host)).collect();
    errors.extend(shared_nodes(&planned));
    if !errors.is_empty() {
        return Err(errors);
    }
    let is_whole = planned.len() == targeted.len() && fleet.project.settings.target.is_none();
    let taken: HashSet<_> = planned.values().map(|node| &node.name).collect();
    let left_out: Vec<_> =
        nodes.iter().map(|it| it.name.clone()).filter(|it| !taken.contains(it)).collect();
    Ok((fleet, Matched { nodes: planned, left_out, is_whole }))
}

fn planned(host: &Host) -> Option<(String, PlannedNode)> {
    let node = host.node.as_ref()?;
    let planned = PlannedNode {
        name: node.name.clone(),
        is_control_plane: node.is_control_plane(),
        address: host.destination().map(String::from),
    };
    Some((host.id.clone(), planned))
}

fn node_of<'a>(host: &Host, grains: &Value, nodes: &NodeIndex<'a>) -> Result<&'a Node, Diagnostic> {
    let texts = |keys: &[&str]| -> Vec<String> {
        let values = keys.iter().filter_map(|key| grains.get(key)).flat_map(Value::items);
        values.filter_map(Value::scalar_text).collect()
    };
    let machine = Machine {
        names: texts(&["id", "nodename", "fqdn"]),
        ips: texts(&["ipv4", "ipv6"]).iter().filter_map(|ip| ip.parse().ok()).collect(),
    };
    let named = texts(&[NAME_GRAIN]).pop();
    let mut found = match &named {
        Some(name) => Vec::from_iter(nodes.named(name)),
        None => machine.candidates(nodes),
    };
    // A host that was made from a Node must turn out to be that Node.
    if let Some(meant) = &host.node {
        found.retain(|node| node.name == meant.name);
    }
    let (id, names) = (&host.id, found.iter().map(|node| node.name.clone()).collect::<Vec<_>>());
    let name_it = format!("name its Node in the roster, as `grains: {{{NAME_GRAIN}: NAME}}`");
    let (message, hint) = match (found.as_slice(), &host.node, named) {
        ([only], ..) => return Ok(only),
        ([], Some(_), _) => (
            format!("ssh to Node {id} reaches a machine that has none of the Node's addresses"),
            "correct the ssh config, set `nodes: {address: InternalIP}` in saltern.yaml, or give a roster".into(),
        ),
        ([], _, Some(name)) => (format!("{id} names the Node {name}, which does not exist"), name_it),
        ([], ..) => (
            format!("{id} is not a Node of this cluster: no Node has any of its addresses"),
            format!("check the kubeconfig; {name_it}; or leave it out with --target"),
        ),
        _ => (format!("{id} could be any of the Nodes {}", list_briefly(&names)), name_it),
    };
    Err(Diagnostic::error(Code::UnknownNode, message).hint(hint))
}

fn shared_nodes(planned: &IndexMap<String, PlannedNode>) -> Vec<Diagnostic> {
    let mut hosts = IndexMap::<_, Vec<_>>::new();
    planned.iter().for_each(|(id, node)| hosts.entry(&node.name).or_default().push(id.clone()));
    let shared = hosts.iter().filter(|(_, ids)| ids.len() > 1).map(|(node, ids)| {
        Diagnostic::error(
            Code::UnknownNode,
            format!("{} all map to the same Node, {node}", list_briefly(ids)),
        )
        .hint("keep one of them in the roster")
    });
    shared.collect()
}
