//! Before a run: every step with its hosts, followed into the states that it calls, and checked.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use saltern_contract::Scope;
use saltern_model::{Diagnostic, Severity, closest, did_you_mean, glob_matches};

use super::script::{Script, Source, Stage};
use super::stage::{Rollout, Task};
use super::{Course, covers, is_chosen, is_entered};
use crate::fleet::{Host, LOOKUP_FAILED, Setback};
use crate::journal::{Plan, PlannedStep, Run};
use crate::prepare::{ClusterClaims, Contradictions, Playbook, Work};
use crate::{Applied, Event, Fleet, Report, release};

pub(crate) struct Outline {
    pub(super) script: Script,
    pub(crate) plan: Plan,
    /// Some state acts on the cluster.
    pub(crate) uses_cluster: bool,
    pub(super) rollouts: IndexMap<String, Arc<Rollout>>,
    /// The nested orchestrations and the hooks.
    pub(super) inner: Vec<Source>,
    /// Every stage, also those that `--only` leaves out.
    names: Vec<String>,
}

impl Outline {
    /// Renders the orchestrations and chooses each step's hosts. `plan` says what to run; the
    /// steps that `earlier` has planned keep their hosts.
    pub(crate) async fn list(
        fleet: &Arc<Fleet>,
        plan: Plan,
        earlier: Option<&Run>,
        report: &mut Report<Applied>,
    ) -> Option<Self> {
        let subject = plan
            .release
            .as_ref()
            .map_or_else(|| plan.sls.join(","), |release| release.product.clone());
        let rendered = async {
            let narrowed = narrowed(fleet, plan.target.as_deref().filter(|_| earlier.is_none()))
                .await
                .map_err(Vec::from)?;
            Ok((narrowed, Script::render(fleet, &Source::top(fleet, &plan.sls, &subject)).await?))
        };
        let (narrowed, script) =
            rendered.await.map_err(|setback| refuse(fleet, report, setback)).ok()?;
        let only = plan.only.clone();
        let mut walk = Walk { fleet, report, earlier, narrowed, only, found: Found::default() };
        walk.script(&script).await;
        let Found { steps, rollouts, inner, names, uses_cluster } = walk.found;
        let outline =
            Self { script, plan: Plan { steps, ..plan }, uses_cluster, rollouts, inner, names };
        let mut errors = outline.idle_hooks(fleet, &subject);
        errors.extend(outline.unknown_stages("--only", &outline.plan.only));
        if let Some(target) = outline
            .plan
            .target
            .as_ref()
            .filter(|_| earlier.is_none() && outline.plan.hosts().is_empty())
        {
            let message = format!("no step has a host that `{target}` matches");
            errors.push(Diagnostic::error("no-host-matches", message).hint("widen --target"));
        }
        report.note(None, errors, &fleet.project.secrets);
        Some(outline)
    }

    pub(crate) fn goes_in_batches(&self, step: &str) -> bool {
        self.rollouts
            .get(step)
            .is_some_and(|rollout| rollout.batch.is_some() || rollout.canary.is_some())
    }

    pub(crate) fn unknown_in(&self, course: &Course) -> Vec<Diagnostic> {
        let mut errors = self.unknown_stages("--only", &course.only);
        errors.extend(self.unknown_stages("--until", course.until.as_slice()));
        errors
    }

    pub(super) fn unknown_stages(&self, flag: &str, stages: &[String]) -> Vec<Diagnostic> {
        let unknown =
            stages.iter().filter(|stage| !self.names.iter().any(|name| covers(stage, name)));
        unknown.map(|stage| self.no_such_stage(flag, stage)).collect()
    }

    fn no_such_stage(&self, named_by: &str, stage: &str) -> Diagnostic {
        let hint = did_you_mean(stage, &self.names)
            .unwrap_or_else(|| format!("the stages are {}", self.names.join(", ")));
        Diagnostic::error(
            "unknown-stage",
            format!("{named_by} names `{stage}`, and there is no such stage"),
        )
        .hint(hint)
    }

    /// A hook that would silently never run is an error.
    fn idle_hooks(&self, fleet: &Fleet, subject: &str) -> Vec<Diagnostic> {
        let mut findings = Vec::new();
        for (stage, hooks) in self.script.source.hooks.iter().filter(|_| self.plan.only.is_empty())
        {
            let matches = |name: &String| name == stage || glob_matches(stage, name);
            if !self.names.iter().any(matches) {
                findings.push(self.no_such_stage("a hook in saltern.yaml", stage));
            } else if hooks.is_for_hosts() && !self.rollouts.keys().any(matches) {
                let message = format!(
                    "saltern.yaml has a host's hook for `{stage}`, which has no hosts of its own"
                );
                findings.push(
                    Diagnostic::error("unknown-stage", message)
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
                Diagnostic::warning("idle-hook", message)
                    .hint("correct the name if they were meant for it"),
            );
        }
        findings
    }

    /// Renders and checks what is left to do, on every host. What a step provides, or the version
    /// that it gives a host, holds for the steps after it.
    pub(crate) async fn check(
        &mut self,
        fleet: &Arc<Fleet>,
        earlier: Option<&Run>,
        report: &mut Report<Applied>,
    ) {
        let mut silent = HashSet::new();
        for (number, step) in self.plan.steps.iter().enumerate() {
            let is_left = |host: &&String| {
                earlier.is_none_or(|run| {
                    !run.step(&step.name).standing.is_finished()
                        && !run.host(&step.name, host).standing.is_finished()
                })
            };
            let Some(rollout) = self.rollouts.get(&step.name) else { continue };
            let fleet = fleet.fork(&rollout.pillar);
            let left = step.hosts.iter().filter(is_left).filter(|id| !silent.contains(*id));
            let hosts: Vec<_> = left.filter_map(|id| fleet.hosts.get(id)).cloned().collect();
            fleet.emit(Event::Checking { hosts: hosts.len() });
            for host in hosts.iter().filter(|_| step.takes_version) {
                release::foresee_turn(&fleet, host, self.plan.release.as_deref()).await;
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
                        findings
                            .extend(pairs.flat_map(|(seen, claims)| seen.add(&host.id, claims)));
                        findings
                    }
                    Err(setback) => {
                        silent.insert(host.id.clone());
                        let message =
                            format!("{} could not be checked: {}", host.id, setback.describe());
                        Diagnostic::warning("not-checked", message)
                            .hint("its steps fail unless it answers by then")
                            .into()
                    }
                };
                report.note(Some(&host.id), findings, &fleet.project.secrets);
            }
        }
        for host in fleet.hosts.values() {
            host.forget().await;
        }
    }
}

/// The hosts that a `--target` leaves, or None for all.
pub(super) async fn narrowed(
    fleet: &Arc<Fleet>,
    target: Option<&str>,
) -> Result<Option<HashSet<String>>, Diagnostic> {
    let Some(target) = target else { return Ok(None) };
    let mut ids = HashSet::new();
    for host in fleet.select(target, saltern_playbook::TargetKind::Compound).await? {
        if let Err(setback) =
            fleet.is_matched(&host, target, saltern_playbook::TargetKind::Compound).await
        {
            let message =
                format!("cannot tell whether --target matches {}: {}", host.id, setback.describe());
            return Err(Diagnostic::error("host-unreachable", message)
                .hint("leave it out by name: `... and not NAME`"));
        }
        ids.insert(host.id.clone());
    }
    Ok(Some(ids))
}

fn refuse(fleet: &Fleet, report: &mut Report<Applied>, setback: Setback) {
    let findings = match setback {
        Setback::Invalid(findings) => findings,
        Setback::Failed(cause) => {
            Diagnostic::error("host-unreachable", cause).hint("nothing was changed").into()
        }
    };
    report.note(None, findings, &fleet.project.secrets);
}

/// A lookup may fail only because an earlier step has yet to make what it looks for.
fn deferred(findings: Vec<Diagnostic>, may_wait: bool) -> Vec<Diagnostic> {
    let defer = |found: Diagnostic| match may_wait && found.code == LOOKUP_FAILED {
        true => Diagnostic { severity: Severity::Warning, code: "not-checked".into(), ..found }
            .hint("this is checked when its turn comes"),
        false => found,
    };
    findings.into_iter().map(defer).collect()
}

fn uses_cluster(playbook: &Playbook) -> bool {
    playbook.steps.iter().any(|step| {
        step.scope == Scope::Cluster
            || matches!(&step.work, Some(Work::Composite(inner)) if uses_cluster(inner))
    })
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
) -> Result<HostCheck, Setback> {
    let mut all = HostCheck::default();
    for (number, phase) in rollout.phases.iter().enumerate() {
        let claims = match fleet.unless_stopped(phase.check(&fleet, &host)).await {
            Ok(checked) => {
                checked
                    .playbook
                    .steps
                    .iter()
                    .for_each(|step| host.declared.add(&step.controls.provides));
                all.uses_cluster |= uses_cluster(&checked.playbook);
                all.findings.extend(checked.warnings);
                checked.claims
            }
            Err(Setback::Invalid(findings)) => {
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

#[derive(Default)]
struct Found {
    steps: Vec<PlannedStep>,
    rollouts: IndexMap<String, Arc<Rollout>>,
    inner: Vec<Source>,
    names: Vec<String>,
    uses_cluster: bool,
}

struct Walk<'a> {
    fleet: &'a Arc<Fleet>,
    report: &'a mut Report<Applied>,
    earlier: Option<&'a Run>,
    narrowed: Option<HashSet<String>>,
    only: Vec<String>,
    found: Found,
}

impl Walk<'_> {
    async fn script(&mut self, script: &Script) {
        self.report.note(None, script.warnings.clone(), &self.fleet.project.secrets);
        self.found.uses_cluster |= uses_cluster(&script.playbook);
        for (stage, state) in script.stages.iter().zip(&script.playbook.states) {
            self.found.names.push(stage.name.clone());
            if is_entered(&self.only, &stage.name) {
                self.enter(stage.before.as_ref()).await;
                self.stage(stage, &state.function).await;
                self.enter(stage.nested.as_ref()).await;
                self.enter(stage.after.as_ref()).await;
            }
        }
    }

    fn enter<'s>(&'s mut self, source: Option<&'s Source>) -> BoxFuture<'s, ()> {
        Box::pin(async move {
            let Some(source) = source else { return };
            self.found.inner.push(source.clone());
            match Script::render(self.fleet, source).await {
                Ok(script) => self.script(&script).await,
                Err(Setback::Invalid(findings)) => {
                    let findings = deferred(findings, self.found.steps.len() > 1);
                    refuse(self.fleet, self.report, Setback::Invalid(findings));
                }
                Err(failed) => refuse(self.fleet, self.report, failed),
            }
        })
    }

    async fn stage(&mut self, stage: &Stage, function: &str) {
        let planned = match self.earlier.and_then(|run| run.planned(&stage.name)) {
            Some(planned) => Ok(planned.clone()),
            None if is_chosen(&self.only, &stage.name) => {
                stage.plan(self.fleet, function, self.narrowed.as_ref()).await
            }
            None => Ok(stage.bare_plan(function)),
        };
        match planned {
            Ok(planned) => self.found.steps.push(planned),
            Err(error) => self.report.note(None, error.into(), &self.fleet.project.secrets),
        }
        if let Task::Hosts(rollout) = &stage.task {
            self.found.rollouts.insert(stage.name.clone(), rollout.clone());
        }
    }
}

impl Stage {
    fn bare_plan(&self, function: &str) -> PlannedStep {
        PlannedStep {
            name: self.name.clone(),
            function: function.into(),
            irreversible: self.irreversible.clone(),
            ..PlannedStep::default()
        }
    }

    /// With the hosts that its target matches now.
    pub(super) async fn plan(
        &self,
        fleet: &Arc<Fleet>,
        function: &str,
        narrowed: Option<&HashSet<String>>,
    ) -> Result<PlannedStep, Diagnostic> {
        let mut step = self.bare_plan(function);
        let Task::Hosts(rollout) = &self.task else { return Ok(step) };
        let hosts = match fleet.select(&rollout.target, rollout.target_kind).await {
            Err(error) if rollout.allow_empty && error.code == "no-host-matches" => Vec::new(),
            chosen => chosen.map_err(|error| error.at(&rollout.target_position))?,
        };
        for host in hosts.iter().filter(|host| narrowed.is_none_or(|ids| ids.contains(&host.id))) {
            if fleet.is_matched(host, &rollout.target, rollout.target_kind).await.is_err() {
                step.unsure.push(host.id.clone());
            }
            step.hosts.push(host.id.clone());
        }
        Ok(PlannedStep {
            takes_version: rollout.takes_version,
            upgrades: rollout.upgrades.clone(),
            ..step
        })
    }
}
