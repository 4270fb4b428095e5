//! Following an orchestration or a release into its steps by rendering alone, for a review.

use std::sync::Arc;

use saltern_model::{Diagnostic, Position};

use super::stage::Body;
use super::{Outline, Plain, Procedure};
use crate::fleet::{RUNNER, Versions};
use crate::journal::Plan;
use crate::{Fleet, Report};

/// One playbook that some hosts would run on the way.
pub(crate) struct Leg {
    /// With the step's pillar, and a release's states and modules.
    pub(crate) fleet: Arc<Fleet>,
    /// The runner, for an orchestration file itself.
    pub(crate) hosts: Vec<String>,
    pub(crate) body: Body,
    /// Where it was asked for, for an error that has no better place.
    pub(crate) position: Option<Position>,
    /// The product's version from here on, if this is the hosts' turn to take it.
    pub(crate) takes: Versions,
}

#[derive(Default)]
pub(crate) struct Itinerary {
    /// The orchestration files first, then every step in order, hooks too.
    pub(crate) legs: Vec<Leg>,
    /// The product's version before a host's turn.
    pub(crate) start: Versions,
    /// What is wrong with the steps themselves.
    pub(crate) findings: Vec<Diagnostic>,
}

impl Itinerary {
    /// The orchestration files that the first one runs.
    pub(crate) fn inner_files(&self) -> impl Iterator<Item = &String> {
        let own = self.legs.iter().skip(1).filter(|leg| leg.hosts == [RUNNER]);
        own.flat_map(Leg::files)
    }

    /// Every SLS that it names.
    pub(crate) fn files(&self) -> impl Iterator<Item = &String> {
        self.legs.iter().flat_map(Leg::files)
    }
}

impl Leg {
    fn files(&self) -> &[String] {
        if let Body::Sls(files) = &self.body { files } else { &[] }
    }
}

impl Itinerary {
    pub(crate) async fn of_orchestration(fleet: &Arc<Fleet>, sls: &str) -> Self {
        let plan = Plan { sls: vec![sls.into()], ..Plan::default() };
        Self::of(fleet, &Plain, plan, |_| Default::default()).await
    }

    /// `settle` may adjust the steps. It gives the versions that hosts have before and after the
    /// step with which they take a new one.
    pub(crate) async fn of(
        fleet: &Arc<Fleet>,
        procedure: &'static dyn Procedure,
        plan: Plan,
        settle: impl FnOnce(&mut Outline) -> [Versions; 2],
    ) -> Self {
        let mut report = Report::empty(fleet);
        let listed = Outline::list(fleet, procedure, plan, None, &mut report).await;
        let findings =
            report.findings().into_iter().map(|found| found.diagnostic.clone()).collect();
        let Some(mut outline) = listed else { return Self { findings, ..Self::default() } };
        let [start, end] = settle(&mut outline);
        let own = |source: &super::script::Source| Leg {
            fleet: fleet.fork(&source.pillar),
            hosts: vec![RUNNER.into()],
            body: Body::Sls(source.sls.clone()),
            position: source.position.clone(),
            takes: Versions::new(),
        };
        let mut legs: Vec<_> =
            [&outline.script.source].into_iter().chain(&outline.inner).map(own).collect();
        for step in &outline.plan.steps {
            let Some(rollout) = outline.rollouts.get(&step.name) else { continue };
            let fleet = fleet.fork(&rollout.pillar);
            legs.extend(rollout.phases.iter().map(|phase| Leg {
                fleet: fleet.clone(),
                hosts: step.hosts.clone(),
                body: phase.body.clone(),
                position: Some(phase.position.clone()),
                takes: if step.takes_version { end.clone() } else { Versions::new() },
            }));
        }
        Self { legs, start, findings }
    }
}
