//! One host's part in an orchestration or a release, rendered leg by leg.

use std::sync::Arc;

use saltern_model::{Diagnostic, Map};
use tokio::task::block_in_place;

use super::rendering::{Rendering, as_reviewed};
use crate::fleet::{Host, RUNNER, Setback};
use crate::orchestration::follow::{Followed, Itinerary, follow};
use crate::orchestration::stage::Body;
use crate::prepare::Preparer;
use crate::{Fleet, Report};

/// Those of `names` that have steps for other hosts.
pub(super) async fn orchestrations_among(fleet: &Arc<Fleet>, names: &[String]) -> Vec<String> {
    // The runner may lack the pillar of hosts, and then has no orchestration that works either.
    let Ok(preparer) = Preparer::new(fleet, &fleet.runner).await else { return Vec::new() };
    let has_steps = |name: &&String| {
        let compiled =
            fleet.project.states.compile(&preparer.view, std::slice::from_ref(name), &Map::new());
        compiled.states.iter().any(|state| state.module() == "salt")
    };
    block_in_place(|| names.iter().filter(has_steps).cloned().collect())
}

/// The legs, and what is wrong with the steps themselves.
pub(super) async fn itinerary(
    fleet: &Arc<Fleet>,
    followed: Followed,
) -> (Arc<Itinerary>, Vec<Diagnostic>) {
    let mut report = Report::default();
    let itinerary = follow(fleet, followed, &mut report).await;
    let findings = report
        .findings()
        .into_iter()
        .map(|found| as_reviewed(found.diagnostic.clone(), fleet.is_of_profiles()));
    (Arc::new(itinerary), findings.collect())
}

/// What a leg provides holds for the legs after it.
pub(super) async fn travel<T>(
    itinerary: &Itinerary,
    host: &Host,
    look: impl Fn(&Preparer, Rendering) -> T,
) -> Result<Vec<T>, Setback> {
    let before = host.declared.snapshot();
    let mut declared = before.clone();
    declared.extend(itinerary.start.clone());
    let mut seen = Vec::new();
    for leg in itinerary.legs.iter().filter(|leg| leg.hosts.contains(&host.id)) {
        let on_leg =
            if host.id == RUNNER { Some(&leg.fleet.runner) } else { leg.fleet.hosts.get(&host.id) };
        let Some(on_leg) = on_leg else { continue };
        declared.extend(leg.takes.clone());
        let preparer = leg.fleet.unless_stopped(Preparer::new(&leg.fleet, on_leg)).await?;
        on_leg.declared.restore(declared.clone());
        seen.push(block_in_place(|| {
            let mut rendering = match &leg.body {
                Body::Sls(sls) => Rendering::of(&preparer, sls),
                Body::Call(state) => Rendering::of_one(&preparer, state),
            };
            for finding in &mut rendering.findings {
                finding.position = finding.position.take().or(leg.position.clone());
            }
            declared.extend(
                rendering.prepared().iter().flat_map(|(_, step)| step.controls.provides.clone()),
            );
            look(&preparer, rendering)
        }));
    }
    host.declared.restore(before);
    Ok(seen)
}
