//! One group's row in a preview, and what is amiss with each of its servers.

use saltern_cluster::roll::{Membership, Move};
use saltern_model::{Diagnostic, list_briefly};
use serde::Serialize;

use crate::config::{Declared, Group};
use crate::inventory::{Assessed, Inventory, Machine};
use crate::openstack::Mark;
use crate::options::RollRequest;

#[derive(Serialize)]
pub struct GroupView {
    pub name: String,
    pub role: &'static str,
    pub status: GroupStatus,
    pub need_update: usize,
    /// Current, and at work.
    pub ready: usize,
    /// The fewest that serve during a roll.
    pub min: usize,
    pub target: usize,
    /// The most that exist during a roll.
    pub max: usize,
    /// None if the cluster was not asked.
    pub nodes: Option<usize>,
    pub servers: Vec<ServerView>,
    /// What is amiss with the group as a whole.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GroupStatus {
    Ready,
    /// Some server is stale.
    NeedsUpdate,
    /// Its size is off, or an earlier roll has left work.
    Incomplete,
    /// Every server is current, and some do not serve.
    NotReady,
}

impl GroupStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::NeedsUpdate => "NeedsUpdate",
            Self::Incomplete => "Incomplete",
            Self::NotReady => "NotReady",
        }
    }
}

impl Serialize for GroupStatus {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[derive(Serialize)]
pub struct ServerView {
    pub name: String,
    pub id: String,
    pub node: Option<String>,
    pub addresses: Vec<String>,
    pub host_key: Option<String>,
    /// Why it would be replaced.
    pub stale: Vec<String>,
    /// Why it is not at work.
    pub fault: Option<String>,
}

pub(super) fn view(
    group: &Group,
    assessed: &[Assessed],
    inventory: &Inventory,
    declared: &Declared,
    request: &RollRequest,
) -> Result<GroupView, Diagnostic> {
    let shape = group.shape(request)?;
    let server = |it: &Assessed| {
        let Machine { server, node, .. } = it.machine;
        let is_joining = it.machine.server.membership() == Membership::Joining && !it.is_stale();
        ServerView {
            name: server.name.clone(),
            id: server.id.clone(),
            node: node.as_ref().map(|node| node.name().into()),
            addresses: it.machine.addresses(),
            host_key: server.mark(Mark::HostKey).map(String::from),
            stale: it.reasons.clone(),
            fault: it.fault.clone().or(is_joining.then(|| "it has not finished joining".into())),
        }
    };
    let servers: Vec<_> = assessed.iter().map(server).collect();
    let (count, size) = (servers.len(), group.size);
    let leftovers = inventory.leftovers(declared, group).names();
    let attachments: Vec<_> = inventory.attachments(group).into_iter().map(|it| it.about).collect();
    let is_tainted =
        |it: &Assessed| !it.is_stale() && it.machine.node.as_ref().is_some_and(|it| it.is_tainted);
    let remarks = [
        (count != size).then(|| format!("its size is {size}, and it has {count}")),
        (!leftovers.is_empty())
            .then(|| format!("left over from deleted servers: {}", list_briefly(&leftovers))),
        (!attachments.is_empty()).then(|| format!("a roll would {}", list_briefly(&attachments))),
        assessed
            .iter()
            .any(is_tainted)
            .then(|| "an earlier roll's taint is still on its Nodes".into()),
    ];
    let remarks: Vec<_> = remarks.into_iter().flatten().collect();
    let need_update = assessed.iter().filter(|it| it.is_stale()).count();
    let ready = servers.iter().filter(|it| it.stale.is_empty() && it.fault.is_none()).count();
    let members: Vec<_> = assessed.iter().map(Assessed::member).collect();
    let status = match () {
        () if need_update > 0 => GroupStatus::NeedsUpdate,
        () if !remarks.is_empty() || shape.next(&members) != Move::Done => GroupStatus::Incomplete,
        () if ready < size => GroupStatus::NotReady,
        () => GroupStatus::Ready,
    };
    Ok(GroupView {
        name: group.name.clone(),
        role: group.role.name(),
        status,
        need_update,
        ready,
        min: size.saturating_sub(shape.pace.unavailable),
        target: size,
        max: size + shape.pace.surge,
        nodes: inventory.has_nodes.then(|| servers.iter().filter(|it| it.node.is_some()).count()),
        servers,
        remarks,
    })
}
