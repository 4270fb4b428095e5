//! Listing an orchestration's steps, nested ones and hooks too, and choosing each one's hosts.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use saltern_contract::Scope;
use saltern_engine::{Applied, Fleet, HostError, Playbook, Report, Work};
use saltern_journal::{Plan, PlannedStep, Run};
use saltern_model::{Code, Diagnostic, Severity};
use saltern_playbook::TargetKind;

use super::render::{Orchestration, OrchestrationRef, Step};
use super::step::{Rollout, Task};
use crate::options::{is_chosen, is_entered};

/// The hosts that a `--target` leaves, or None for all.
pub(crate) async fn narrowed(
    fleet: &Arc<Fleet>,
    target: Option<&str>,
) -> Result<Option<HashSet<String>>, Diagnostic> {
    let Some(target) = target else { return Ok(None) };
    let mut ids = HashSet::new();
    for host in fleet.select(target, TargetKind::Compound).await? {
        if let Err(error) = fleet.is_matched(&host, target, TargetKind::Compound).await {
            let message =
                format!("cannot tell whether --target matches {}: {}", host.id, error.describe());
            return Err(Diagnostic::error(Code::HostUnreachable, message)
                .hint("leave it out by name: `... and not NAME`"));
        }
        ids.insert(host.id.clone());
    }
    Ok(Some(ids))
}

pub(super) fn refuse(report: &mut Report<Applied>, error: HostError) {
    let findings = match error {
        HostError::Invalid(findings) => findings,
        HostError::Failed(cause) => {
            Diagnostic::error(Code::HostUnreachable, cause).hint("nothing was changed").into()
        }
    };
    report.note(None, findings);
}

/// A lookup may fail only because an earlier step has yet to make what it looks for.
pub(super) fn deferred(findings: Vec<Diagnostic>, may_wait: bool) -> Vec<Diagnostic> {
    let defer = |found: Diagnostic| match may_wait && found.code == Code::LookupFailed {
        true => Diagnostic { severity: Severity::Warning, code: Code::NotChecked, ..found }
            .hint("this is checked when the step starts"),
        false => found,
    };
    findings.into_iter().map(defer).collect()
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) steps: Vec<PlannedStep>,
    pub(super) rollouts: IndexMap<String, Arc<Rollout>>,
    pub(super) inner: Vec<OrchestrationRef>,
    pub(super) names: Vec<String>,
    pub(super) uses_cluster: bool,
}

pub(super) struct Planner<'a> {
    pub(super) fleet: &'a Arc<Fleet>,
    pub(super) report: &'a mut Report<Applied>,
    pub(super) earlier: Option<&'a Run>,
    pub(super) plan: &'a Plan,
    pub(super) found: Found,
}

impl Planner<'_> {
    pub(super) async fn orchestration(&mut self, orchestration: &Orchestration) {
        self.report.note(None, orchestration.warnings.clone());
        self.found.uses_cluster |= uses_cluster(&orchestration.playbook);
        for (step, state) in orchestration.steps.iter().zip(&orchestration.playbook.states) {
            self.found.names.push(step.name.clone());
            if is_entered(&self.plan.only, &step.name) {
                self.enter(step.before.as_ref()).await;
                self.add(step, &state.function).await;
                self.enter(step.nested.as_ref()).await;
                self.enter(step.after.as_ref()).await;
            }
        }
    }

    fn enter<'s>(&'s mut self, source: Option<&'s OrchestrationRef>) -> BoxFuture<'s, ()> {
        Box::pin(async move {
            let Some(source) = source else { return };
            self.found.inner.push(source.clone());
            match Orchestration::render(self.fleet, source).await {
                Ok(orchestration) => self.orchestration(&orchestration).await,
                Err(HostError::Invalid(findings)) => {
                    let findings = deferred(findings, self.found.steps.len() > 1);
                    refuse(self.report, HostError::Invalid(findings));
                }
                Err(failed) => refuse(self.report, failed),
            }
        })
    }

    async fn add(&mut self, step: &Step, function: &str) {
        let planned = match self.earlier.and_then(|run| run.planned(&step.name)) {
            Some(planned) => Ok(planned.clone()),
            None if is_chosen(&self.plan.only, &step.name) => {
                step.plan(self.fleet, function, self.plan.target.as_deref()).await
            }
            None => Ok(step.bare_plan(function)),
        };
        match planned {
            Ok(planned) => self.found.steps.push(planned),
            Err(error) => self.report.note(None, error.into()),
        }
        if let Task::Hosts(rollout) = &step.task {
            self.found.rollouts.insert(step.name.clone(), rollout.clone());
        }
    }
}

impl Step {
    fn bare_plan(&self, function: &str) -> PlannedStep {
        PlannedStep {
            name: self.name.clone(),
            function: function.into(),
            irreversible: self.irreversible.clone(),
            ..PlannedStep::default()
        }
    }

    /// With the hosts that its target matches now.
    pub(crate) async fn plan(
        &self,
        fleet: &Arc<Fleet>,
        function: &str,
        only_hosts: Option<&str>,
    ) -> Result<PlannedStep, Diagnostic> {
        let mut step = self.bare_plan(function);
        let Task::Hosts(rollout) = &self.task else { return Ok(step) };
        let hosts = match fleet.select(&rollout.target, rollout.target_kind).await {
            Err(error) if rollout.allow_empty && error.code == Code::NoHostMatches => Vec::new(),
            chosen => chosen.map_err(|error| error.at(&rollout.target_position))?,
        };
        let narrowed = narrowed(fleet, only_hosts).await?;
        for host in
            hosts.iter().filter(|host| narrowed.as_ref().is_none_or(|ids| ids.contains(&host.id)))
        {
            if fleet.is_matched(host, &rollout.target, rollout.target_kind).await.is_err() {
                step.unsure.push(host.id.clone());
            }
            step.hosts.push(host.id.clone());
        }
        Ok(PlannedStep {
            takes_version: rollout.takes_version,
            upgrades: rollout.upgrades.clone(),
            restarts: rollout.restarts.as_ref().map(|what| fleet.mask(what)),
            ..step
        })
    }
}

pub(super) fn uses_cluster(playbook: &Playbook) -> bool {
    playbook.prepared_states.iter().any(|state| {
        state.scope == Scope::Cluster
            || matches!(&state.work, Some(Work::Composite(inner)) if uses_cluster(inner))
    })
}
