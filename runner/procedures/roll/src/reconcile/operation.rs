//! One of the playbook's orchestrations, run for one server: what it is told, and its place in the
//! journal.

use std::sync::Arc;

use saltern_cluster::roll::{Membership, Role};
use saltern_contract::Failure;
use saltern_engine::{Fleet, StateResult};
use saltern_journal::StepState;
use saltern_model::{Diagnostic, Map, Position, Value};
use saltern_orchestrator::{Orchestration, OrchestrationRef, RunContext, run_steps};

use crate::ROLLING;
use crate::config::{Declared, Group, SUFFIX_LENGTH};
use crate::inventory::{
    Assessed, Attachment, InstanceParams, Inventory, Leftovers, Machine, Spec, port_name,
    server_of, user_data,
};
use crate::join::JoinToken;
use crate::openstack::{Instance, InstanceStatus};
use crate::options::RollRequest;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum OperationKind {
    Create,
    Join,
    Retire,
    Sweep,
}

impl OperationKind {
    /// The argument of `roll.group` that names its files. It goes into the journal's step names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Join => "join",
            Self::Retire => "retire",
            Self::Sweep => "sweep",
        }
    }
}

pub(crate) struct Operation {
    pub kind: OperationKind,
    /// The server's name. A sweep has none.
    pub subject: String,
    /// What it adds under `rolling` in the pillar.
    pub rolling: Map,
}

/// Writes a group's operations.
#[derive(Clone, Copy)]
pub(crate) struct Operations<'a> {
    pub declared: &'a Declared,
    pub group: &'a Group,
    pub request: &'a RollRequest,
}

fn describe(machine: &Machine) -> Value {
    let Instance { name, id, is_deleting, .. } = &machine.server;
    Value::map([
        ("name", Value::from(name)),
        ("id", id.into()),
        ("status", machine.server.cloud_status().into()),
        ("is_deleting", (*is_deleting).into()),
        ("addresses", Value::list(machine.addresses())),
        ("node", machine.node.as_ref().map(|node| node.name()).into()),
    ])
}

impl Operations<'_> {
    fn operation<const N: usize>(
        &self,
        kind: OperationKind,
        subject: &str,
        told: [(&str, Value); N],
    ) -> Operation {
        let told = told.into_iter().chain([("group", self.group.to_value())]);
        Operation {
            kind,
            subject: subject.into(),
            rolling: told.map(|(key, it)| (key.into(), it)).collect(),
        }
    }

    /// A control-plane server that stays and is well. It speaks to etcd and has the CAs.
    fn peer(
        &self,
        inventory: &Inventory,
        is_needed: bool,
        except: Option<&Machine>,
    ) -> Result<Value, Diagnostic> {
        if !is_needed {
            return Ok(Value::Null);
        }
        let groups = self.declared.groups.iter().filter(|group| group.role == Role::ControlPlane);
        let is_fit = |it: &&Machine| {
            it.server.membership() == Membership::Member
                && except.is_none_or(|other| other.server.id != it.server.id)
                && it.server.status == InstanceStatus::Active
                && inventory.fault(it, Role::ControlPlane).is_none()
        };
        // The newest is the likeliest to stay.
        let fit = groups.flat_map(|group| inventory.of(group)).filter(is_fit);
        fit.max_by_key(|it| (!self.request.names(it), &it.server.created)).map(describe).ok_or_else(|| {
            self.group
                .invalid("needs another control-plane server that is Ready, and there is none")
                .hint("a roll cannot create a cluster: fix a control-plane server, or adopt one with `saltern roll adopt`")
        })
    }

    /// How the members of servers that are gone are told from the rest.
    fn departed(&self, inventory: &Inventory, names: Vec<String>, addresses: Vec<String>) -> Value {
        let living = inventory.names().filter(|name| name.starts_with(&self.group.prefix));
        Value::map([
            ("pattern", format!(r"^{}[a-z0-9]{{{SUFFIX_LENGTH}}}(\.|$)", self.group.prefix).into()),
            ("living", Value::list(living)),
            ("names", Value::list(names)),
            ("addresses", Value::list(addresses)),
        ])
    }

    /// The ids of the tokens that these servers may have had.
    fn tokens<'a>(&self, spec: &Spec, names: impl IntoIterator<Item = &'a str>) -> Value {
        let has_tokens = !self.request.cloudonly && (spec.takes_token || self.group.joins_by_ssh);
        let ids =
            names.into_iter().filter(|_| has_tokens).filter_map(|name| self.group.suffix_of(name));
        Value::list(ids.collect::<indexmap::IndexSet<_>>())
    }

    pub async fn create(
        &self,
        fleet: &Arc<Fleet>,
        inventory: &Inventory,
        spec: &Spec,
        params: &InstanceParams,
    ) -> Result<Operation, Diagnostic> {
        let name = &params.name;
        let ports = spec.ports.iter().enumerate().map(|(index, port)| {
            Value::map([
                ("name", Value::from(port_name(name, index))),
                ("network", (&port.network).into()),
                ("subnets", Value::list(&port.subnets)),
                ("allowed_address_pairs", Value::list(&port.allowed_address_pairs)),
                ("port_security", port.port_security.into()),
            ])
        });
        let server = Value::map([
            ("name", name.into()),
            ("ports", Value::list(ports)),
            ("user_data", user_data(fleet, self.group, params).await?.into()),
            ("metadata", spec.metadata(self.group, &self.request.mark, params)),
        ]);
        let join_token = params.join_token.as_ref().filter(|_| spec.takes_token);
        Ok(self.operation(
            OperationKind::Create,
            name,
            [
                ("server", server),
                ("join", join_token.map(JoinToken::for_playbook).into()),
                (
                    "peer",
                    self.peer(inventory, self.group.has_etcd || self.needs_certificates(), None)?,
                ),
                ("departed", self.departed(inventory, Vec::new(), Vec::new())),
            ],
        ))
    }

    fn needs_certificates(&self) -> bool {
        self.group.role == Role::ControlPlane && self.group.joins_by_ssh
    }

    /// With a `join_token`, saltern runs `kubeadm join`.
    pub fn join(
        &self,
        inventory: &Inventory,
        spec: &Spec,
        machine: &Machine,
        join_token: Option<JoinToken>,
    ) -> Result<Operation, Diagnostic> {
        let name = machine.server.name.as_str();
        Ok(self.operation(
            OperationKind::Join,
            name,
            [
                ("server", describe(machine)),
                ("join", join_token.as_ref().map(JoinToken::for_playbook).into()),
                (
                    "peer",
                    self.peer(
                        inventory,
                        self.group.has_etcd || self.needs_certificates(),
                        Some(machine),
                    )?,
                ),
                ("tokens", self.tokens(spec, [name])),
            ],
        ))
    }

    pub fn retire(
        &self,
        inventory: &Inventory,
        assessed: &Assessed,
    ) -> Result<Operation, Diagnostic> {
        let machine = assessed.machine;
        let is_serving = assessed.fault.is_none();
        // Only then can all of etcd be expected to be well before it goes.
        let is_sound = is_serving
            && machine.server.membership() == Membership::Member
            && machine.server.status == InstanceStatus::Active
            && !self.request.names(machine);
        let mut server = describe(machine);
        server.merge(Value::map([("is_serving", is_serving), ("is_sound", is_sound)]));
        let members = inventory.pools(self.group).flat_map(|(pool, _)| {
            let own = pool.members.iter().filter(|it| machine.addresses().contains(&it.address));
            own.map(|it| Value::map([("pool", &pool.id), ("address", &it.address)]))
        });
        let own_name = (!machine.is_twin).then(|| machine.server.name.clone());
        let names = machine.node.iter().map(|node| node.name().to_owned()).chain(own_name);
        Ok(self.operation(
            OperationKind::Retire,
            &machine.server.name,
            [
                ("server", server),
                ("pool_members", Value::list(members)),
                ("peer", self.peer(inventory, self.group.has_etcd, Some(machine))?),
                ("departed", self.departed(inventory, names.collect(), machine.addresses())),
            ],
        ))
    }

    pub fn sweep(
        &self,
        inventory: &Inventory,
        spec: &Spec,
        leftovers: &Leftovers,
        attachments: &[Attachment],
    ) -> Result<Operation, Diagnostic> {
        let nodes: Vec<_> = leftovers.nodes.iter().map(|node| node.name().to_owned()).collect();
        // No other server can have these addresses, as long as the ports exist.
        let addresses = leftovers.ports.iter().flat_map(|port| port.addresses.clone());
        let servers = leftovers.ports.iter().map(|port| server_of(port));
        let servers = servers.filter(|name| inventory.names().all(|living| living != *name));
        Ok(self.operation(
            OperationKind::Sweep,
            "",
            [
                ("ports", Value::list(leftovers.ports.iter().map(|port| &port.id))),
                (
                    "attachments",
                    Value::list(
                        attachments.iter().map(|it| Value::map([(it.state, it.arguments.clone())])),
                    ),
                ),
                ("nodes", Value::list(&nodes)),
                ("tokens", self.tokens(spec, servers)),
                ("peer", self.peer(inventory, self.group.has_etcd, None)?),
                ("departed", self.departed(inventory, nodes, addresses.collect())),
            ],
        ))
    }
}

impl Operation {
    pub fn source(
        &self,
        sls: Vec<String>,
        step: &str,
        position: Option<&Position>,
    ) -> OrchestrationRef {
        let mut source =
            OrchestrationRef::default().inner(sls, format!("{step}/"), &Position::new("", 0));
        source.position = position.cloned();
        source.pillar = Value::map([(ROLLING, self.rolling.clone())]);
        source
    }

    /// Each try has steps of its own, so that all of them look again. An admin's `--skip` or
    /// `--retry` means a step of an earlier try, so that one is taken up instead.
    pub fn step(&self, context: &RunContext, group_step: &str) -> String {
        let stem = format!(
            "{group_step}/{}",
            [self.kind.name(), &self.subject].join("-").trim_end_matches('-')
        );
        let mut step = stem.clone();
        for number in 2.. {
            let is_chosen = context.has_override_inside(&step);
            let state = context.run().step(&step).state;
            let is_fresh = !context.has_run(&step);
            if state == StepState::Waiting || (is_chosen && !state.is_finished() && is_fresh) {
                break;
            }
            step = format!("{stem}#{number}");
        }
        step
    }

    /// Says whether it came to its end. If not, the run has halted.
    pub async fn run(
        self,
        context: Arc<RunContext>,
        step: String,
        sls: Vec<String>,
        position: Position,
    ) -> Result<bool, Failure> {
        if context.run().planned(&step).is_none() {
            context.add_step(&step).await;
        }
        context.record_intent(&step, None).await?;
        let source = self.source(sls, &step, Some(&position));
        let result =
            match Orchestration::render(&context.fleet.with_own_cluster_facts(), &source).await {
                Ok(orchestration) => run_steps(&context, &orchestration).await,
                Err(error) => StateResult::failure(error.describe()),
            };
        if result.failed() {
            context.mark(&step, None, StepState::Failed, &result.comment).await;
            let subject = if self.subject.is_empty() {
                "the leftovers of deleted servers"
            } else {
                &self.subject
            };
            return Err(Failure::new(format!(
                "could not {} {subject}: {}",
                self.kind.name(),
                result.comment
            )));
        }
        let is_whole = !context.has_work_left(&step);
        if is_whole {
            context.mark(&step, None, StepState::Changed, "").await;
        }
        Ok(is_whole)
    }
}
