//! The execution plan: every step with its hosts, followed into the states that it calls, and checked.

mod inputs;
mod list;
mod offline;
mod render;
mod salt_module;
mod step;

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use saltern_engine::{
    Applied, ClusterClaims, Contradictions, Event, Fleet, Host, HostError, Report,
};
use saltern_journal::{Plan, PlannedStep, Run};
use saltern_model::{Code, Diagnostic, closest, did_you_mean, glob_matches};

use crate::options::{RunOptions, covers};
use crate::procedure::Procedure;
pub use inputs::{changed_inputs, digest_inputs, with_shipped_files_of};
pub(crate) use list::narrowed;
use list::{Found, Planner, deferred, refuse, uses_cluster};
pub use offline::{OfflinePlan, OfflineStep};
pub(crate) use render::Step;
pub use render::{Orchestration, OrchestrationRef};
pub use salt_module::RunByOrchestrator;
pub(crate) use salt_module::module;
pub use step::Body;
pub(crate) use step::{Phase, Role, Rollout, Task};

pub struct ExecutionPlan {
    pub(crate) procedure: &'static dyn Procedure,
    pub(crate) orchestration: Orchestration,
    pub plan: Plan,
    /// Some state acts on the cluster.
    pub uses_cluster: bool,
    pub(crate) rollouts: IndexMap<String, Arc<Rollout>>,
    /// The nested orchestrations and the hooks.
    pub(crate) inner: Vec<OrchestrationRef>,
    /// Every stage, also those that `--only` leaves out.
    names: Vec<String>,
}

impl ExecutionPlan {
    /// Renders the orchestrations and chooses each step's hosts. `plan` says what to run; the
    /// steps that `earlier` has planned keep their hosts.
    pub fn list<'a>(
        fleet: &'a Arc<Fleet>,
        procedure: &'static dyn Procedure,
        plan: Plan,
        earlier: Option<&'a Run>,
        report: &'a mut Report<Applied>,
    ) -> BoxFuture<'a, Option<Self>> {
        Box::pin(async move {
            let subject = procedure.hooks_key(&plan);
            let rendered =
                Orchestration::render(fleet, &OrchestrationRef::top(fleet, &plan.sls, &subject))
                    .await;
            let orchestration = rendered.map_err(|error| refuse(report, error)).ok()?;
            let mut planner =
                Planner { fleet, report, earlier, plan: &plan, found: Found::default() };
            planner.orchestration(&orchestration).await;
            let Found { steps, rollouts, inner, names, uses_cluster } = planner.found;
            let execution = Self {
                procedure,
                orchestration,
                plan: Plan { steps, ..plan },
                uses_cluster,
                rollouts,
                inner,
                names,
            };
            let mut errors = execution.idle_hooks(fleet, &subject);
            errors.extend(execution.unknown_stages("--only", &execution.plan.only));
            if let Some(target) = execution
                .plan
                .target
                .as_ref()
                .filter(|_| earlier.is_none() && execution.plan.hosts().is_empty())
            {
                let message = format!("no step has a host that `{target}` matches");
                errors.push(Diagnostic::error(Code::NoHostMatches, message).hint("widen --target"));
            }
            report.note(None, errors);
            Some(execution)
        })
    }

    pub fn goes_in_batches(&self, step: &str) -> bool {
        self.rollouts
            .get(step)
            .is_some_and(|rollout| rollout.batch.is_some() || rollout.canary.is_some())
    }

    /// Finished steps keep their order. Returns an error for each host that no other step has.
    pub fn put_last(&mut self, hosts: &[String], earlier: Option<&Run>) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for host in hosts {
            let is_open = |step: &PlannedStep| {
                step.hosts.contains(host)
                    && self.goes_in_batches(&step.name)
                    && !earlier.is_some_and(|run| run.step(&step.name).state.is_finished())
            };
            let open: Vec<_> = self.plan.steps.iter().map(is_open).collect();
            for (step, _) in self.plan.steps.iter_mut().zip(&open).filter(|(_, open)| **open) {
                step.hosts.sort_by_key(|other| other == host);
            }
            self.plan.last.retain(|other| other != host);
            self.plan.last.push(host.clone());
            if !open.contains(&true) {
                let message = format!("--last names `{host}`, which is not in any remaining batch");
                let hint = did_you_mean(host, self.plan.hosts());
                let hint = hint.unwrap_or("`saltern status` names each step's hosts".into());
                errors.push(Diagnostic::error(Code::NoHostMatches, message).hint(hint));
            }
        }
        errors
    }

    pub(crate) fn unknown_in(&self, run_options: &RunOptions) -> Vec<Diagnostic> {
        let mut errors = self.unknown_stages("--only", &run_options.only);
        errors.extend(self.unknown_stages("--until", run_options.until.as_slice()));
        errors
    }

    pub(crate) fn unknown_stages(&self, flag: &str, stages: &[String]) -> Vec<Diagnostic> {
        let unknown =
            stages.iter().filter(|stage| !self.names.iter().any(|name| covers(stage, name)));
        unknown.map(|stage| self.no_such_stage(flag, stage)).collect()
    }

    fn no_such_stage(&self, named_by: &str, stage: &str) -> Diagnostic {
        let hint = did_you_mean(stage, &self.names)
            .unwrap_or_else(|| format!("the stages are {}", self.names.join(", ")));
        Diagnostic::error(
            Code::UnknownStage,
            format!("{named_by} names `{stage}`, and there is no such stage"),
        )
        .hint(hint)
    }

    /// A hook that would silently never run is an error.
    fn idle_hooks(&self, fleet: &Fleet, subject: &str) -> Vec<Diagnostic> {
        let mut findings = Vec::new();
        for (stage, hooks) in
            self.orchestration.source.hooks.iter().filter(|_| self.plan.only.is_empty())
        {
            let matches = |name: &String| name == stage || glob_matches(stage, name);
            if !self.names.iter().any(matches) {
                findings.push(self.no_such_stage("a hook in saltern.yaml", stage));
            } else if hooks.is_for_hosts() && !self.rollouts.keys().any(matches) {
                let message = format!(
                    "saltern.yaml has a per-host hook for `{stage}`, which has no hosts of its own"
                );
                findings.push(
                    Diagnostic::error(Code::UnknownStage, message)
                        .hint("use `before` or `after`, or name a step inside it"),
                );
            }
        }
        let subjects = &fleet.project.settings.hooks;
        if let Some(near) =
            closest(subject, subjects.keys()).filter(|_| !subjects.contains_key(subject))
        {
            let message = format!("saltern.yaml has hooks for `{near}`, and none for `{subject}`");
            findings.push(
                Diagnostic::warning(Code::IdleHook, message)
                    .hint("correct the name if they were meant for it"),
            );
        }
        findings
    }

    /// Renders and checks what is left to do, on every host. What a step provides, or the version
    /// that it gives a host, holds for the steps after it.
    pub(crate) fn check<'a>(
        &'a mut self,
        fleet: &'a Arc<Fleet>,
        earlier: Option<&'a Run>,
        report: &'a mut Report<Applied>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if !earlier.is_some_and(Run::has_begun) {
                self.procedure.simulate_start(fleet, &self.plan).await;
            }
            let mut silent = HashSet::new();
            for (number, step) in self.plan.steps.iter().enumerate() {
                let is_left = |host: &&String| {
                    earlier.is_none_or(|run| {
                        !run.step(&step.name).state.is_finished()
                            && !run.host(&step.name, host).state.is_finished()
                    })
                };
                let Some(rollout) = self.rollouts.get(&step.name) else { continue };
                let fleet = fleet.for_step(&rollout.project, &rollout.pillar);
                let left = step.hosts.iter().filter(is_left).filter(|id| !silent.contains(*id));
                let hosts: Vec<_> = left.filter_map(|id| fleet.hosts.get(id)).cloned().collect();
                fleet.emit(Event::Checking { hosts: hosts.len() });
                for host in &hosts {
                    self.procedure.simulate_host_step(&fleet, &self.plan, step, host).await;
                }
                let checks = fleet.each(hosts.clone(), |fleet, host| {
                    check_host(fleet, host, rollout.clone(), number > 0)
                });
                let mut contradictions: Vec<Contradictions> =
                    rollout.phases.iter().map(|_| Default::default()).collect();
                for (host, checked) in hosts.iter().zip(checks.await) {
                    let findings = match checked {
                        Ok(HostCheck { mut findings, claims, uses_cluster }) => {
                            self.uses_cluster |= uses_cluster;
                            let pairs = contradictions.iter_mut().zip(claims);
                            findings.extend(
                                pairs.flat_map(|(seen, claims)| seen.add(&host.id, claims)),
                            );
                            findings
                        }
                        Err(error) => {
                            silent.insert(host.id.clone());
                            let message =
                                format!("{} could not be checked: {}", host.id, error.describe());
                            Diagnostic::warning(Code::NotChecked, message)
                                .hint("its steps will fail unless the host answers by the time they run")
                                .into()
                        }
                    };
                    report.note(Some(&host.id), findings);
                }
            }
            for host in fleet.hosts.values() {
                host.forget().await;
            }
        })
    }
}

#[derive(Default)]
struct HostCheck {
    findings: Vec<Diagnostic>,
    /// For each phase.
    claims: Vec<ClusterClaims>,
    uses_cluster: bool,
}

async fn check_host(
    fleet: Arc<Fleet>,
    host: Arc<Host>,
    rollout: Arc<Rollout>,
    follows_a_step: bool,
) -> Result<HostCheck, HostError> {
    let mut all = HostCheck::default();
    for (number, phase) in rollout.phases.iter().enumerate() {
        let claims = match fleet.unless_stopped(phase.check(&fleet, &host)).await {
            Ok(checked) => {
                checked
                    .playbook
                    .prepared_states
                    .iter()
                    .for_each(|state| host.declared.add(&state.controls.provides));
                all.uses_cluster |= uses_cluster(&checked.playbook);
                all.findings.extend(checked.warnings);
                checked.claims
            }
            Err(HostError::Invalid(findings)) => {
                all.findings.extend(deferred(findings, follows_a_step || number > 0));
                ClusterClaims::default()
            }
            Err(failed) => return Err(failed),
        };
        all.claims.push(claims);
    }
    host.link.rest().await;
    fleet.emit(Event::Checked { host: &host.id });
    Ok(all)
}
