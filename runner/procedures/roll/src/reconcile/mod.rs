//! `roll.group`: observe, make the one next move, and observe again.

mod operation;
mod states;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use saltern_cluster::roll;
use saltern_cluster::roll::{Membership, Move};
use saltern_contract::{Args, Failure};
use saltern_engine::{HostError, StateResult};
use saltern_journal::StepState;
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::RunContext;
use saltern_transport::kube::{ApiError, ClusterWriter, Resource};

use crate::config::{Declared, SUFFIX_LENGTH};
use crate::inventory::{Assessed, InstanceParams, Inventory, Machine, Origin, Spec, mark};
use crate::join::{JoinToken, KeyPair, random_text};
use crate::openstack::InstanceStatus;
use crate::options::RollRequest;
use crate::wait::{Wait, advice, failure, pause, span, tell};
use operation::OperationKind;
pub(crate) use operation::{Operation, Operations};
pub(crate) use states::{module, run_state};

/// Between two validations that pass, unless the group's interval is shorter.
const BETWEEN_PASSES: Duration = Duration::from_secs(10);

pub(crate) async fn run(
    context: &Arc<RunContext>,
    step: &str,
    declared: &Declared,
    request: &RollRequest,
    args: &Args,
) -> Result<StateResult, Failure> {
    let group = declared.group(args.name()).map_err(failure)?;
    let spec =
        Spec::resolve(&context.fleet, declared.cloud().map_err(failure)?.as_ref(), group).await;
    let mut roll = Roll {
        context,
        step,
        args,
        operations: Operations { declared, group, request },
        shape: group.shape(request).map_err(failure)?,
        spec: spec.map_err(failure)?,
        expected: BTreeMap::new(),
        done: HashSet::new(),
        passes_due: 0,
    };
    let outcome = roll.converge().await;
    let count = |kind| roll.done.iter().filter(|(its, _)| *its == kind).count();
    let counts = [
        ("made", OperationKind::Create),
        ("joined", OperationKind::Join),
        ("deleted", OperationKind::Retire),
        ("sweeps", OperationKind::Sweep),
    ]
    .map(|(word, kind)| (word, count(kind)));
    let changes = counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(word, count)| (word.into(), count.into()))
        .collect();
    let summary =
        format!("{} made, {} deleted", count(OperationKind::Create), count(OperationKind::Retire));
    let result = match outcome {
        Ok(true) => {
            StateResult::unchanged(format!("{0} of {0} servers are current; {summary}", group.size))
        }
        Ok(false) => {
            context.leave(step);
            StateResult::unchanged(summary)
        }
        Err(failure) => failure.into(),
    };
    Ok(result.with_changes(changes))
}

struct Roll<'a> {
    context: &'a Arc<RunContext>,
    step: &'a str,
    args: &'a Args,
    operations: Operations<'a>,
    shape: roll::Group,
    spec: Spec,
    /// The servers that the next look should find, by name, and whether each is new.
    expected: BTreeMap<String, bool>,
    /// Each operation that has succeeded, with the id or name of what it was about.
    done: HashSet<(OperationKind, String)>,
    /// Validations that have yet to pass, beyond the next.
    passes_due: u32,
}

/// An operation, and what must not be due for it again.
type DueOperation = (Operation, String);

enum Next {
    Run(Vec<DueOperation>),
    Wait(String),
    /// All is well, and has to be so again after a pause.
    Confirm,
    Done,
}

impl Roll<'_> {
    /// Says whether it came to its end. If not, the run has halted.
    async fn converge(&mut self) -> Result<bool, Failure> {
        let (fleet, Operations { group, request, .. }) = (&self.context.fleet, self.operations);
        let interval = span(request.interval(group.role));
        let mut wait = None;
        while self.context.may_start() {
            let waiting = || {
                let next_step = "fix that, or have a server replaced with --replace NAME".into();
                let what = format!("the cluster to validate, for group {}", group.name);
                Wait::new(fleet, what, span(request.validation_timeout), next_step)
            };
            match self.observe().await {
                Err(error) => wait.get_or_insert_with(waiting).despite(error).await?,
                Ok(Next::Wait(trouble)) => {
                    self.passes_due = request.validate_count.saturating_sub(1);
                    wait.get_or_insert_with(waiting).not_yet(trouble).await?;
                }
                Ok(Next::Confirm) => {
                    self.passes_due -= 1;
                    pause(fleet, interval.min(BETWEEN_PASSES)).await?;
                }
                Ok(Next::Done) => return Ok(true),
                Ok(Next::Run(tasks)) => {
                    wait = None;
                    let has_joined =
                        tasks.iter().any(|(operation, _)| operation.kind == OperationKind::Join);
                    if self.run_all(tasks).await? && has_joined {
                        self.passes_due = request.validate_count.saturating_sub(1);
                        if !interval.is_zero() {
                            tell(fleet, &format!("pausing for {}s", interval.as_secs_f32()));
                        }
                        pause(fleet, interval).await?;
                    }
                }
            }
        }
        Ok(false)
    }

    async fn observe(&mut self) -> Result<Next, Diagnostic> {
        let Operations { declared, group, request } = self.operations;
        let inventory = Inventory::take(&self.context.fleet, declared, !request.cloudonly).await?;
        let assessed = inventory.assess(group, &self.spec, request)?;
        self.notice_losses(&assessed).await?;
        self.mark_nodes(&inventory, &assessed).await?;
        let leftovers = inventory.leftovers(declared, group);
        let attachments = inventory.attachments(group);
        let due: Vec<_> = leftovers
            .names()
            .into_iter()
            .chain(attachments.iter().map(|it| it.about.clone()))
            .collect();
        if !due.is_empty() {
            let operation =
                self.operations.sweep(&inventory, &self.spec, &leftovers, &attachments)?;
            let ids = leftovers.ports.iter().map(|port| port.id.as_str());
            return Ok(Next::Run(vec![(operation, due.join(", ") + &ids.collect::<String>())]));
        }
        let next = self.shape.next(&assessed.iter().map(Assessed::member).collect::<Vec<_>>());
        let at = |indexes: &[usize]| -> Vec<_> {
            indexes.iter().filter_map(|index| assessed.get(*index)).collect()
        };
        let going = match &next {
            Move::Join(indexes) => return self.joins(&inventory, at(indexes)).await,
            Move::Retire(indexes) => indexes.as_slice(),
            _ => &[],
        };
        let trouble = inventory.trouble(declared, group, &assessed, going);
        // With no cluster there is no validation, but a group that is short is not finished.
        if let Some(trouble) =
            trouble.filter(|_| inventory.has_nodes || matches!(next, Move::Done | Move::Blocked))
        {
            return Ok(Next::Wait(trouble));
        }
        Ok(match next {
            Move::Blocked => {
                Next::Wait("too few of its servers are in service to take one down".into())
            }
            _ if self.passes_due > 0 && inventory.has_nodes => Next::Confirm,
            Move::Create(count) => self.creates(&inventory, count).await?,
            Move::Retire(_) => {
                let task = |it: &Assessed| {
                    Ok((self.operations.retire(&inventory, it)?, it.machine.server.id.clone()))
                };
                Next::Run(at(going).into_iter().map(task).collect::<Result<_, Diagnostic>>()?)
            }
            Move::Join(_) | Move::Done => Next::Done,
        })
    }

    /// An old server that has vanished needs no replacing. A new one that vanishes or fails stops
    /// the roll, as the next might go the same way, without end.
    async fn notice_losses(&mut self, assessed: &[Assessed<'_>]) -> Result<(), Diagnostic> {
        let is_here = |name: &String| assessed.iter().any(|it| it.machine.server.name == *name);
        for (name, is_new) in self.expected.iter().filter(|(name, _)| !is_here(name)) {
            if *is_new {
                return Err(self
                    .operations
                    .group
                    .invalid(format!("has lost its new server {name}"))
                    .hint("find out what deletes servers; the next roll makes another"));
            }
            let step = format!("{}/retire-{name}", self.step);
            self.context.add_step(&step).await;
            self.context
                .mark(
                    &step,
                    None,
                    StepState::Skipped,
                    "the server vanished before the roll reached it",
                )
                .await;
            let message =
                format!("server {name} vanished before the roll reached it, and was skipped");
            let hint = "the group was recounted, and brought back to its size before another server was removed";
            self.context.warn(Diagnostic::warning(Code::ServerVanished, message).hint(hint));
        }
        let is_new = |name: &String| self.done.contains(&(OperationKind::Create, name.clone()));
        let has_failed = |it: &&Assessed| {
            it.is_stale() && !it.machine.is_twin && is_new(&it.machine.server.name)
        };
        if let Some(Assessed { machine, reasons, .. }) = assessed.iter().find(has_failed) {
            let problem = format!(
                "has a new {} that is stale already: {}",
                machine.server,
                reasons.join("; ")
            );
            return Err(self
                .operations
                .group
                .invalid(problem)
                .hint("find out why; the next roll replaces it"));
        }
        let staying =
            assessed.iter().filter(|it| it.machine.server.membership() != Membership::Leaving);
        let names = staying.map(|it| &it.machine.server.name);
        self.expected = names.map(|name| (name.clone(), is_new(name))).collect();
        Ok(())
    }

    async fn mark_nodes(
        &self,
        inventory: &Inventory,
        assessed: &[Assessed<'_>],
    ) -> Result<(), Diagnostic> {
        let cluster = ClusterWriter::new(self.context.fleet.cluster().clone());
        for it in assessed {
            let Machine { server, group, node: Some(node), .. } = it.machine else { continue };
            let origin = Origin {
                format: 1,
                cluster: self.operations.declared.cluster.clone(),
                group: group.clone(),
                project: inventory.project.clone(),
                id: server.id.clone(),
            };
            if node.origin.as_ref() != Some(&origin) || node.is_tainted != it.is_stale() {
                let id = Resource::NODE.object("", node.name());
                let marking = cluster.create_or_mutate(&id, |node| {
                    mark(node, &origin, it.is_stale());
                    Ok::<_, ApiError>(())
                });
                marking.await.map_err(|error| {
                    let code = if error.is_passing() {
                        Code::ClusterUnreachable
                    } else {
                        Code::ClusterRefused
                    };
                    Diagnostic::error(code, error.message)
                })?;
            }
        }
        Ok(())
    }

    async fn creates(&self, inventory: &Inventory, count: usize) -> Result<Next, Diagnostic> {
        let (fleet, Operations { group, request, .. }) = (&self.context.fleet, self.operations);
        let mut tasks = Vec::new();
        for _ in 0..count {
            let suffix = random_text(SUFFIX_LENGTH)?;
            let mut params = InstanceParams {
                name: group.prefix.clone() + &suffix,
                join_token: None,
                host_key: None,
            };
            params.join_token = Some(match self.spec.takes_token {
                true => JoinToken::new(fleet, &suffix, request).await?,
                false => JoinToken::sample('a'),
            });
            if group.supplies_host_key {
                params.host_key = Some(KeyPair::generate(fleet).await?);
            }
            tasks.push((
                self.operations.create(fleet, inventory, &self.spec, &params).await?,
                params.name,
            ));
        }
        Ok(Next::Run(tasks))
    }

    async fn joins(
        &self,
        inventory: &Inventory,
        newcomers: Vec<&Assessed<'_>>,
    ) -> Result<Next, Diagnostic> {
        let (fleet, Operations { group, request, .. }) = (&self.context.fleet, self.operations);
        let mut tasks = Vec::new();
        for Assessed { machine, .. } in newcomers {
            let server = &machine.server;
            match server.status {
                InstanceStatus::Active => {}
                InstanceStatus::Building => {
                    return Ok(Next::Wait(format!("{server} is still being built")));
                }
                _ => {
                    let problem = format!("has the new {server}, which is {}", server.condition());
                    return Err(group.invalid(problem).hint(advice(&server.name)));
                }
            }
            let join_token = match group.suffix_of(&server.name).filter(|_| group.joins_by_ssh) {
                Some(id) => Some(JoinToken::new(fleet, id, request).await?),
                None => None,
            };
            tasks.push((
                self.operations.join(inventory, &self.spec, machine, join_token)?,
                server.id.clone(),
            ));
        }
        Ok(Next::Run(tasks))
    }

    fn after_failed_create(&self) -> &'static str {
        match self.operations.group.server_group {
            None => "; once the cause is fixed, the next roll deletes it and creates another",
            Some(_) => {
                "; once the cause is fixed, the next roll deletes it and creates another (under anti-affinity, each server of a surge needs a spare hypervisor)"
            }
        }
    }

    /// Side by side. Says whether all came to their ends.
    async fn run_all(&mut self, tasks: Vec<DueOperation>) -> Result<bool, Failure> {
        let mut keys = Vec::new();
        for (operation, key) in &tasks {
            if self.done.contains(&(operation.kind, key.clone())) {
                let files = self.args.texts(operation.kind.name()).join(", ");
                return Err(Failure::new(format!(
                    "{files} has succeeded for {key}, but the same operation is still needed; compare your copy with the built-in file"
                )));
            }
            keys.push((operation.kind, operation.subject.clone(), key.clone()));
        }
        let outcomes = self.context.fleet.each(tasks, |_, (operation, _)| {
            let (step, sls) =
                (operation.step(self.context, self.step), self.args.texts(operation.kind.name()));
            let position = self.args.position(operation.kind.name()).clone();
            let running = operation.run(self.context.clone(), step, sls, position);
            async move { running.await.map_err(HostError::from) }
        });
        let (mut failures, mut are_whole) = (Vec::new(), true);
        for ((kind, name, key), outcome) in keys.into_iter().zip(outcomes.await) {
            match outcome {
                Ok(true) => drop(self.done.insert((kind, key))),
                Ok(false) => are_whole = false,
                Err(error) if kind == OperationKind::Create => {
                    failures.push(error.describe() + self.after_failed_create())
                }
                Err(error) => failures.push(error.describe()),
            }
            match kind {
                OperationKind::Create => drop(self.expected.insert(name, true)),
                OperationKind::Retire => {
                    self.expected.remove(&name);
                    self.context.remove_host(&name);
                }
                _ => {}
            }
        }
        if failures.is_empty() { Ok(are_whole) } else { Err(Failure::new(failures.join("\n"))) }
    }
}
