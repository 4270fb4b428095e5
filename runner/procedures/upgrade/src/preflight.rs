//! The stage that a release names as its `check` gets a dry run before the first write, so that an
//! upgrade which cannot work leaves no lock, no record and no run to abort.

use std::sync::Arc;

use saltern_engine::{Fleet, Report, Verdict};
use saltern_journal::{JournalScan, Plan, PlannedRelease};
use saltern_model::{Code, Diagnostic, Value};
use saltern_orchestrator::{Checks, ExecutionPlan, Launch, Orchestrated, Procedures, RunOptions};

use crate::goal::Goal;
use crate::procedure::UpgradeProcedure;
use crate::route::Hop;

pub(crate) struct Checker<'a> {
    /// Under no release.
    pub(crate) fleet: &'a Arc<Fleet>,
    pub(crate) procedures: Procedures,
    pub(crate) plan: &'a Plan,
    pub(crate) goal: &'a Goal,
}

impl Checker<'_> {
    /// `fleet` is under the release that runs first.
    pub(crate) async fn before_writing(&self, fleet: &Arc<Fleet>) -> Orchestrated {
        let found = match &self.goal.hop.release.check {
            Some(stage) => self.simulate(fleet, self.plan, stage).await,
            None => Orchestrated::empty(fleet),
        };
        let mut found = self.complete(found).await;
        if found.report.verdict() != Verdict::Fine {
            found.note =
                Some("nothing was written. Fix the above, and run the same command again".into());
        }
        found
    }

    /// Adds to a dry run the checks of the releases that follow, and counts them all.
    pub(crate) async fn complete(&self, mut found: Orchestrated) -> Orchestrated {
        let Goal { hop, next, .. } = self.goal;
        for step in &mut found.steps {
            step.about = hop.release.stages.get(&step.step).cloned();
        }
        found.checks = hop.release.check.as_ref().map(|stage| count(&found, stage));
        for (before, hop) in [hop].into_iter().chain(next).zip(next) {
            let Some(stage) = &hop.release.check else { continue };
            let mut ahead = self.ahead(before, hop, stage).await;
            let mut checks = count(&ahead, stage);
            checks.unknown += usize::from(checks == Checks::default());
            *found.checks.get_or_insert_default() += checks;
            ahead.report.put_before(found.report);
            found.report = ahead.report;
        }
        found
    }

    async fn ahead(&self, before: &Hop, hop: &Hop, stage: &str) -> Orchestrated {
        let Some(first) = self.plan.release.as_deref().filter(|_| hop.release.checks_ahead) else {
            let message = format!(
                "the checks of {} cannot run until the upgrade to {} has finished",
                hop.version, before.version
            );
            let warning = Diagnostic::warning(Code::NotChecked, message)
                .hint("they run when that release starts");
            return Orchestrated::empty(self.fleet).and(warning);
        };
        let hosts = self.goal.versions.0.keys().map(|host| (host.clone(), before.version.clone()));
        let planned = PlannedRelease {
            hosts: hosts.collect(),
            nodes: first.nodes.clone(),
            options: first.options.clone(),
            next: first.next.iter().filter(|it| it.version > hop.version).cloned().collect(),
            ..hop.release.planned(&hop.version, &before.version, hop.folder.clone())
        };
        let fleet = match hop.release.enter(self.fleet, &planned) {
            Ok(fleet) => {
                fleet.with_pillar(&Value::map([("release", Value::map([("ahead", true)]))]))
            }
            Err(errors) => return Orchestrated::refused(self.fleet, errors),
        };
        let (sls, release) = (vec![hop.release.orchestration.clone()], Some(planned.into()));
        self.fleet.forget().await;
        self.simulate(&fleet, &Plan { sls, release, ..self.plan.clone() }, stage).await
    }

    async fn simulate(&self, fleet: &Arc<Fleet>, plan: &Plan, stage: &str) -> Orchestrated {
        let (dry, mut report) = (fleet.as_dry_run(), Report::empty(fleet));
        let plan = Plan { only: vec![stage.into()], ..plan.clone() };
        let found =
            match ExecutionPlan::list(&dry, &UpgradeProcedure, plan, None, &mut report).await {
                Some(execution) if report.verdict() == Verdict::Fine => {
                    Launch::new(self.procedures, execution, RunOptions::default(), report)
                        .start(&dry, JournalScan::default())
                        .await
                }
                _ => Orchestrated::of(report),
            };
        fleet.forget().await;
        found
    }
}

fn count(found: &Orchestrated, stage: &str) -> Checks {
    let mut all = Checks::default();
    let inside = found
        .steps
        .iter()
        .filter(|it| it.step.split('/').next() == Some(stage) || it.step == stage);
    inside.for_each(|step| all += step.checks);
    all
}
