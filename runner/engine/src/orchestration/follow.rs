//! Following an orchestration or a release into its steps by rendering alone, for a review.

use std::sync::Arc;

use saltern_model::Position;

use super::Outline;
use super::stage::Body;
use crate::fleet::{RUNNER, Versions};
use crate::journal::Plan;
use crate::{Applied, Fleet, Report, Wanted, release};

#[derive(Clone)]
pub(crate) enum Followed {
    Orchestration(String),
    Release(Wanted),
}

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

/// What is wrong with the steps themselves goes to `report`.
pub(crate) async fn follow(
    fleet: &Arc<Fleet>,
    followed: Followed,
    report: &mut Report<Applied>,
) -> Itinerary {
    let entered = match followed {
        Followed::Orchestration(sls) => {
            Ok((fleet.clone(), Plan { sls: vec![sls], ..Plan::default() }))
        }
        Followed::Release(wanted) => release::for_review(fleet, wanted),
    };
    let Ok((fleet, plan)) =
        entered.map_err(|errors| report.note(None, errors, &fleet.project.secrets))
    else {
        return Itinerary::default();
    };
    let Some(mut outline) = Outline::list(&fleet, plan, None, report).await else {
        return Itinerary::default();
    };
    let (mut start, mut end) = (Versions::new(), Versions::new());
    if let Some(release) = outline.plan.release.clone() {
        release::choose_turns(&mut outline);
        start.insert(release::declared_as(&release.product), release.source.clone());
        end.insert(release::declared_as(&release.product), release.version.clone());
    }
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
    Itinerary { legs, start }
}
