//! Following an orchestration or a release into its steps by rendering alone, for a review.

use std::sync::Arc;

use super::Outline;
use super::stage::Phase;
use crate::journal::{Plan, PlannedStep};
use crate::{Applied, Fleet, Report, Wanted, release};

pub(crate) enum Followed {
    Orchestration(Vec<String>),
    Release(Wanted),
}

pub(crate) struct FollowedStep {
    pub(crate) step: PlannedStep,
    /// With the step's pillar, and a release's states and modules.
    pub(crate) fleet: Arc<Fleet>,
    /// What each host runs, hooks included. Empty for a step that runs on the runner.
    pub(crate) phases: Vec<Phase>,
}

/// Every step in order, nested ones and hooks too. What is wrong with them goes to `report`.
pub(crate) async fn follow(
    fleet: &Arc<Fleet>,
    followed: Followed,
    report: &mut Report<Applied>,
) -> Vec<FollowedStep> {
    let entered = match followed {
        Followed::Orchestration(sls) => Ok((fleet.clone(), Plan { sls, ..Plan::default() })),
        Followed::Release(wanted) => release::for_review(fleet, wanted),
    };
    let Ok((fleet, plan)) =
        entered.map_err(|errors| report.note(None, errors, &fleet.project.secrets))
    else {
        return Vec::new();
    };
    let Some(mut outline) = Outline::list(&fleet, plan, None, report).await else {
        return Vec::new();
    };
    if outline.plan.release.is_some() {
        release::choose_turns(&mut outline);
    }
    let follow = |step: &PlannedStep| {
        let (fleet, phases) = match outline.rollouts.get(&step.name) {
            Some(rollout) => (fleet.fork(&rollout.pillar), rollout.phases.clone()),
            None => (fleet.clone(), Vec::new()),
        };
        FollowedStep { step: step.clone(), fleet, phases }
    };
    outline.plan.steps.iter().map(follow).collect()
}
