//! The servers, ports and Nodes that exist, read from the cloud and the cluster.

mod attachments;
mod nodes;
mod spec;
mod staleness;

use std::collections::HashSet;

use saltern_cluster::roll::Membership;
use saltern_engine::Fleet;
use saltern_model::{Code, Diagnostic};

use crate::config::{Declared, Group, invalid};
use crate::openstack::{Instance, InstanceStatus, Mark, Port};
pub(crate) use attachments::Attachment;
use attachments::Named;
pub(crate) use nodes::{Node, Origin, mark};
pub(crate) use spec::{InstanceParams, Spec, user_data};
pub(crate) use staleness::Assessed;

pub(crate) struct Inventory {
    pub project: String,
    /// The servers of the cluster's groups, oldest first.
    pub machines: Vec<Machine>,
    /// The project's other servers.
    pub others: Vec<Instance>,
    /// Whether the cluster was asked.
    pub has_nodes: bool,
    named: Named,
    /// Ports of ours, and Nodes, that have no server.
    spare_ports: Vec<Port>,
    spare_nodes: Vec<Node>,
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub server: Instance,
    pub group: String,
    pub ports: Vec<Port>,
    pub node: Option<Node>,
    /// Another server has its name: a create was repeated, and both came through.
    pub is_twin: bool,
}

/// What servers that are gone have left.
#[derive(Default)]
pub(crate) struct Leftovers<'a> {
    pub ports: Vec<&'a Port>,
    pub nodes: Vec<&'a Node>,
}

/// A roll names a port after its server.
pub(crate) fn port_name(server: &str, index: usize) -> String {
    format!("{server}-{index}")
}

pub(crate) fn server_of(port: &Port) -> &str {
    port.name.rsplit_once('-').map_or("", |(server, _)| server)
}

impl Machine {
    pub fn is_adopted(&self) -> bool {
        self.server.mark(Mark::Roll).is_none()
    }

    /// That on the first network comes first.
    pub fn addresses(&self) -> Vec<String> {
        let of_ports = self.ports.iter().flat_map(|port| &port.addresses);
        let all: indexmap::IndexSet<_> = of_ports.chain(&self.server.addresses).collect();
        all.into_iter().cloned().collect()
    }
}

impl Inventory {
    pub async fn take(
        fleet: &Fleet,
        declared: &Declared,
        has_nodes: bool,
    ) -> Result<Self, Diagnostic> {
        let cloud = declared.cloud()?;
        let project = cloud.project().await?;
        let (ours, others): (Vec<_>, Vec<_>) =
            Instance::list(&cloud).await?.into_iter().partition(|server| {
                server.owner() == Some(&declared.cluster) && server.mark(Mark::Group).is_some()
            });
        let mut inventory = Self {
            project,
            machines: machines(ours),
            others,
            has_nodes,
            named: Named::read(&cloud, declared).await?,
            spare_ports: cloud.ports_of(&declared.cluster).await?,
            spare_nodes: if has_nodes { Node::list(fleet.cluster()).await? } else { Vec::new() },
        };
        inventory.refuse_other_project(declared)?;
        inventory.hand_out();
        inventory
            .spare_nodes
            .retain(|node| declared.groups.iter().any(|group| was_of(node, declared, group)));
        inventory.spare_ports.retain(|port| {
            declared.groups.iter().any(|group| group.suffix_of(server_of(port)).is_some())
        });
        // A list may be behind, or short. Only a 404 shows that a server is gone.
        let named = inventory.spare_ports.iter().map(|port| Some(port.device.clone()));
        let named = named.chain(inventory.spare_nodes.iter().map(server_id)).flatten();
        for id in named.filter(|id| !id.is_empty()).collect::<HashSet<_>>() {
            if let Some(server) = Instance::get(&cloud, &id).await? {
                let message =
                    format!("{server} exists, but is missing from the cloud's server list");
                return Err(Diagnostic::error(Code::CloudUnreachable, message)
                    .hint("try again once `openstack server list` shows it"));
            }
        }
        Ok(inventory)
    }

    /// With the wrong credentials, every server would seem to be lost.
    fn refuse_other_project(&self, declared: &Declared) -> Result<(), Diagnostic> {
        for (node, origin) in
            self.spare_nodes.iter().filter_map(|it| Some((it, it.origin.as_ref()?)))
        {
            if origin.cluster == declared.cluster && origin.project != self.project {
                let message = format!(
                    "the server of Node {} is in project {}, and the cloud's credentials are for {}",
                    node.name(),
                    origin.project,
                    self.project
                );
                return Err(
                    invalid(message).hint("correct `roll:cloud` or OS_CLOUD, or the kubeconfig")
                );
            }
        }
        Ok(())
    }

    /// Gives each server its ports and its Node.
    fn hand_out(&mut self) {
        let (ports, nodes) = (&mut self.spare_ports, &mut self.spare_nodes);
        ports.sort_by(|one, other| one.name.cmp(&other.name));
        for machine in &mut self.machines {
            let (server, is_twin) = (&machine.server, machine.is_twin);
            // A port is bound only at the end of the build.
            let is_promised = |port: &Port| {
                port.device.is_empty()
                    && server.status != InstanceStatus::Active
                    && !is_twin
                    && server_of(port) == server.name
            };
            machine.ports = ports
                .extract_if(.., |port| port.device == server.id || is_promised(port))
                .collect();
            let is_its = |node: &Node| node.is(server) && (!is_twin || node.provider.is_some());
            machine.node = nodes.iter().position(is_its).map(|index| nodes.remove(index));
        }
        ports.retain(|port| {
            port.is_for_a_server() && self.others.iter().all(|it| it.id != port.device)
        });
        nodes.retain(|node| !self.others.iter().any(|server| node.is(server)));
        for machine in self.machines.iter_mut().filter(|it| it.node.is_none() && it.is_adopted()) {
            let index = nodes.iter().position(|node| node.has_address_of(&machine.server));
            machine.node = index.map(|index| nodes.remove(index));
        }
        nodes.retain(|node| !self.machines.iter().any(|machine| node.is(&machine.server)));
    }

    pub fn of<'a>(&'a self, group: &Group) -> Vec<&'a Machine> {
        self.machines.iter().filter(|machine| machine.group == group.name).collect()
    }

    pub fn leftovers(&self, declared: &Declared, group: &Group) -> Leftovers<'_> {
        let is_its = |port: &&Port| group.suffix_of(server_of(port)).is_some();
        Leftovers {
            ports: self.spare_ports.iter().filter(is_its).collect(),
            nodes: self.spare_nodes.iter().filter(|node| was_of(node, declared, group)).collect(),
        }
    }

    /// Of every server of the project.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let ours = self.machines.iter().map(|machine| &machine.server);
        ours.chain(&self.others).map(|server| server.name.as_str())
    }
}

fn machines(servers: Vec<Instance>) -> Vec<Machine> {
    let machine = |server: &Instance| {
        let is_same =
            |other: &&Instance| other.name == server.name && other.mark(Mark::Roll).is_some();
        let rank = |it: &&Instance| {
            (it.status == InstanceStatus::Failed, !it.is_marked(Membership::Member))
        };
        let first = servers.iter().filter(is_same).min_by_key(rank);
        Machine {
            group: server.mark(Mark::Group).unwrap_or_default().into(),
            is_twin: is_same(&server) && first.is_some_and(|first| first.id != server.id),
            server: server.clone(),
            ports: Vec::new(),
            node: None,
        }
    };
    servers.iter().map(machine).collect()
}

fn server_id(node: &Node) -> Option<String> {
    node.provider.clone().or_else(|| node.origin.as_ref().map(|origin| origin.id.clone()))
}

/// A Node that no roll has marked is known by its name, and is left alone while it is Ready.
fn was_of(node: &Node, declared: &Declared, group: &Group) -> bool {
    match &node.origin {
        Some(origin) => origin.cluster == declared.cluster && origin.group == group.name,
        None => group.suffix_of(node.short_name()).is_some() && node.facts.unready.is_some(),
    }
}

impl Leftovers<'_> {
    /// "port a-0", "Node a"
    pub fn names(&self) -> Vec<String> {
        let nodes = self.nodes.iter().map(|node| format!("Node {}", node.name()));
        nodes.chain(self.ports.iter().map(ToString::to_string)).collect()
    }
}

impl Inventory {
    /// A made-up server of this name, and a control plane beside it.
    pub fn sample(declared: &Declared, group: &Group, name: &str) -> Self {
        let machine = |(number, group): (usize, &Group)| Machine {
            server: Instance::sample(
                format!("00000000-0000-0000-0000-{number:012}"),
                if number == 0 { name.into() } else { format!("{}yyyyyy", group.prefix) },
            ),
            group: group.name.clone(),
            ports: Vec::new(),
            node: None,
            is_twin: false,
        };
        Self {
            project: String::new(),
            machines: [group]
                .into_iter()
                .chain(&declared.groups)
                .enumerate()
                .map(machine)
                .collect(),
            others: Vec::new(),
            has_nodes: false,
            named: Named::default(),
            spare_ports: Vec::new(),
            spare_nodes: Vec::new(),
        }
    }
}
