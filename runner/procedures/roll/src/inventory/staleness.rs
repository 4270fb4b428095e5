//! One group, as the inventory has it, compared with its spec.

use saltern_cluster::roll::{Fingerprint, Member, Membership, Role};
use saltern_model::Diagnostic;

use super::spec::{Spec, usage};
use super::{Inventory, Machine};
use crate::config::{Declared, Group, invalid};
use crate::openstack::{InstanceStatus, Mark};
use crate::options::RollRequest;

pub(crate) struct Assessed<'a> {
    pub machine: &'a Machine,
    /// Why it is stale. None if it is current.
    pub reasons: Vec<String>,
    /// Why it does not serve.
    pub fault: Option<String>,
}

impl Assessed<'_> {
    pub fn is_stale(&self) -> bool {
        !self.reasons.is_empty()
    }

    pub fn member(&self) -> Member {
        let Machine { server, ports, .. } = self.machine;
        Member {
            membership: self.machine.server.membership(),
            is_stale: self.is_stale(),
            is_serving: self.fault.is_none(),
            usage: usage(&server.flavor, ports.len().max(self.machine.is_adopted().into())),
        }
    }
}

impl RollRequest {
    pub(crate) fn names(&self, machine: &Machine) -> bool {
        self.replace.contains(&machine.server.name) || self.replace.contains(&machine.server.id)
    }
}

impl Inventory {
    /// Where there is a Node, it has the last word: a server in ERROR may be running well.
    pub fn fault(&self, machine: &Machine, role: Role) -> Option<String> {
        let server = &machine.server;
        let of_server = (server.status != InstanceStatus::Active || server.is_deleting)
            .then(|| format!("it is {}", server.condition()));
        match &machine.node {
            Some(node) => node
                .facts
                .unready
                .as_ref()
                .map(|why| of_server.unwrap_or_else(|| format!("its Node is not Ready: {why}"))),
            None if self.has_nodes && role != Role::Bastion => {
                of_server.or(Some("it has no Node".into()))
            }
            None => of_server,
        }
    }

    pub fn assess(
        &self,
        group: &Group,
        spec: &Spec,
        request: &RollRequest,
    ) -> Result<Vec<Assessed<'_>>, Diagnostic> {
        let assess = |machine| {
            refuse_hidden_control_plane(machine, group)?;
            let reasons = reasons(machine, group, spec, request)?;
            Ok(Assessed { machine, reasons, fault: self.fault(machine, group.role) })
        };
        self.of(group).into_iter().map(assess).collect()
    }

    /// What has to be well before `group` is touched: those of its servers that are to stay, and
    /// for nodes, the control plane. `going` are the places of those that are about to go.
    pub fn trouble(
        &self,
        declared: &Declared,
        group: &Group,
        assessed: &[Assessed],
        going: &[usize],
    ) -> Option<String> {
        let stays = |(index, it): &(usize, &Assessed)| {
            !it.is_stale()
                && it.machine.server.membership() == Membership::Member
                && !going.contains(index)
        };
        let own =
            assessed.iter().enumerate().filter(stays).map(|(_, it)| (it.machine, it.fault.clone()));
        let needed = declared
            .groups
            .iter()
            .filter(|it| group.role == Role::Node && it.role == Role::ControlPlane);
        let others =
            needed.flat_map(|it| self.of(it)).map(|it| (it, self.fault(it, Role::ControlPlane)));
        own.chain(others)
            .find_map(|(machine, fault)| Some(format!("{}: {}", machine.server, fault?)))
    }
}

/// It would be deleted with no thought for etcd.
fn refuse_hidden_control_plane(machine: &Machine, group: &Group) -> Result<(), Diagnostic> {
    let is_one = machine.node.as_ref().is_some_and(|node| node.facts.is_control_plane());
    if !is_one || group.role == Role::ControlPlane {
        return Ok(());
    }
    let problem = format!(
        "has the role {}, but {} is a control-plane Node",
        group.role.name(),
        machine.server
    );
    Err(group
        .invalid(problem)
        .hint("correct the role, or move the server with `saltern roll adopt`"))
}

fn reasons(
    machine: &Machine,
    group: &Group,
    spec: &Spec,
    request: &RollRequest,
) -> Result<Vec<String>, Diagnostic> {
    let server = &machine.server;
    let made_from = server.mark(Mark::Spec).map(str::parse::<Fingerprint>).transpose();
    let made_from = made_from
        .map_err(|error| invalid(format!("{server}: {error}")).hint("upgrade saltern first"))?;
    let has_changed =
        |part| made_from.iter().any(|it| it.differences(&spec.fingerprint).any(|its| its == part));
    let is_other_image = !server.image.is_empty() && server.image != spec.image;
    let is_other_flavor = !server.flavor.name.is_empty() && server.flavor.name != spec.flavor.name;
    let is_forced = request.force && server.mark(Mark::Roll) != Some(&request.mark);
    let observed = [
        (server.status == InstanceStatus::Failed, format!("it is {}", server.condition())),
        (machine.server.membership() == Membership::Leaving, "its removal has begun".into()),
        (machine.is_twin, "it is a duplicate: another server has the same name".into()),
        (is_other_image || has_changed("image"), format!("its image is not {}", group.image)),
        (
            is_other_flavor,
            format!("its flavor is {}, not {}", server.flavor.name, spec.flavor.name),
        ),
        (
            group.boot_volume.is_some()
                && !server.image.is_empty()
                && !machine.is_adopted()
                && !has_changed("boot_volume"),
            "it has no boot volume, which a copy of roll/create.sls may have left out".into(),
        ),
        (
            made_from.is_none(),
            "it was adopted, and the spec that it was created from is not known".into(),
        ),
        (request.names(machine), "--replace names it".into()),
        (is_forced, "--force".into()),
    ];
    let parts = made_from.iter().flat_map(|it| it.differences(&spec.fingerprint));
    let parts = parts.filter(|part| *part != "image" && !(*part == "flavor" && is_other_flavor));
    let observed = observed.into_iter().filter_map(|(holds, reason)| holds.then_some(reason));
    Ok(observed.chain(parts.map(|part| format!("`{part}` has changed"))).collect())
}
