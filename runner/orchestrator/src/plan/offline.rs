//! Following an orchestration or a release into its steps by rendering alone, for a review.

use std::sync::Arc;

use saltern_engine::{Fleet, RUNNER, Report, Versions};
use saltern_journal::Plan;
use saltern_model::{Diagnostic, Position};

use super::ExecutionPlan;
use super::render::OrchestrationRef;
use super::step::Body;
use crate::procedure::{Plain, Procedure};

/// One playbook that some hosts would run on the way.
pub struct OfflineStep {
    /// With the step's pillar, and a release's states and modules.
    pub fleet: Arc<Fleet>,
    /// The runner, for an orchestration file itself.
    pub hosts: Vec<String>,
    pub body: Body,
    /// Where it was asked for, for an error that has no better place.
    pub position: Option<Position>,
    /// The product's version from here on, if this is the hosts' turn to take it.
    pub takes: Versions,
}

#[derive(Default)]
pub struct OfflinePlan {
    /// What its first file is rendered for, even if the steps could not be listed.
    pub fleet: Option<Arc<Fleet>>,
    /// The orchestration files first, then every step in order, hooks too.
    pub steps: Vec<OfflineStep>,
    /// The product's version before a host's turn.
    pub start: Versions,
    /// What is wrong with the steps themselves.
    pub findings: Vec<Diagnostic>,
}

impl OfflinePlan {
    /// The orchestration files that the first one runs.
    pub fn inner_files(&self) -> impl Iterator<Item = &String> {
        let own = self.steps.iter().skip(1).filter(|step| step.hosts == [RUNNER]);
        own.flat_map(OfflineStep::files)
    }

    /// Every SLS that it names.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().flat_map(OfflineStep::files)
    }
}

impl OfflineStep {
    fn files(&self) -> &[String] {
        if let Body::Sls(files) = &self.body { files } else { &[] }
    }
}

impl OfflinePlan {
    pub async fn of_orchestration(fleet: &Arc<Fleet>, sls: &str) -> Self {
        let plan = Plan { sls: vec![sls.into()], ..Plan::default() };
        Self::of(fleet, &Plain, plan, |_| Default::default()).await
    }

    /// `settle` may adjust the steps. It gives the versions that hosts have before and after the
    /// step with which they take a new one.
    pub async fn of(
        fleet: &Arc<Fleet>,
        procedure: &'static dyn Procedure,
        plan: Plan,
        settle: impl FnOnce(&mut ExecutionPlan) -> [Versions; 2],
    ) -> Self {
        let mut report = Report::empty(fleet);
        let listed = ExecutionPlan::list(fleet, procedure, plan, None, &mut report).await;
        let findings =
            report.findings().into_iter().map(|found| found.diagnostic.clone()).collect();
        let entered = Some(fleet.clone());
        let Some(mut execution) = listed else {
            return Self { fleet: entered, findings, ..Self::default() };
        };
        let [start, end] = settle(&mut execution);
        let own = |source: &OrchestrationRef| OfflineStep {
            fleet: fleet.for_step(&source.project, &source.pillar),
            hosts: vec![RUNNER.into()],
            body: Body::Sls(source.sls.clone()),
            position: source.position.clone(),
            takes: Versions::new(),
        };
        let mut steps: Vec<_> = [&execution.orchestration.source]
            .into_iter()
            .chain(&execution.inner)
            .map(own)
            .collect();
        for step in &execution.plan.steps {
            let Some(rollout) = execution.rollouts.get(&step.name) else { continue };
            let fleet = fleet.for_step(&rollout.project, &rollout.pillar);
            steps.extend(rollout.phases.iter().map(|phase| OfflineStep {
                fleet: fleet.clone(),
                hosts: step.hosts.clone(),
                body: phase.body.clone(),
                position: Some(phase.position.clone()),
                takes: if step.takes_version { end.clone() } else { Versions::new() },
            }));
        }
        Self { fleet: entered, steps, start, findings }
    }
}
