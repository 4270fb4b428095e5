//! One host's part in an orchestration or a release, rendered leg by leg.

use std::collections::HashSet;
use std::sync::Arc;

use saltern_model::{Map, has_errors};
use tokio::task::block_in_place;

use super::rendering::{Rendering, as_reviewed};
use crate::Fleet;
use crate::fleet::{Host, RUNNER, Setback};
use crate::orchestration::follow::Itinerary;
use crate::orchestration::stage::Body;
use crate::orchestration::{Extent, Procedures};
use crate::prepare::Preparer;

/// Those of `names` that have steps for other hosts.
pub(super) async fn orchestrations_among(fleet: &Arc<Fleet>, names: &[String]) -> Vec<String> {
    // The runner may lack the pillar of hosts, and then has no orchestration that works either.
    let Ok(preparer) = Preparer::new(fleet, &fleet.runner).await else { return Vec::new() };
    // What a playbook with no steps includes has none either, and need not be compiled again.
    let mut plain = HashSet::new();
    let has_steps = |name: &&String| {
        if plain.contains(*name) {
            return false;
        }
        let compiled =
            fleet.project.states.compile(&preparer.view, std::slice::from_ref(name), &Map::new());
        let specs =
            compiled.states.iter().map(|state| fleet.project.registry.state(&state.function));
        let has_steps = specs.flatten().any(|spec| spec.is_step);
        if !has_steps && !has_errors(&compiled.diagnostics) {
            plain.extend(compiled.files);
        }
        has_steps
    };
    block_in_place(|| names.iter().filter(has_steps).cloned().collect())
}

pub(super) async fn of_procedures(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    extent: Extent,
) -> Vec<Itinerary> {
    let mut all = Vec::new();
    for procedure in procedures.0 {
        all.extend(procedure.offline_plans(fleet, extent).await);
    }
    all
}

/// The plans of `orchestrations`, and then `others`. An orchestration that another runs is left
/// out: it counts only as part of that one, with its pillar.
pub(super) async fn outermost(
    fleet: &Arc<Fleet>,
    orchestrations: &[String],
    others: Vec<Itinerary>,
) -> Vec<Arc<Itinerary>> {
    let mut own = Vec::new();
    for name in orchestrations {
        own.push((name, Itinerary::of_orchestration(fleet, name).await));
    }
    let all = own.iter().map(|(_, itinerary)| itinerary).chain(&others);
    let inner: HashSet<_> = all.flat_map(Itinerary::inner_files).cloned().collect();
    // One that runs itself stays, or nothing would report that.
    own.retain(|(name, itinerary)| {
        !inner.contains(*name) || itinerary.inner_files().any(|file| file == *name)
    });
    let reviewed = |itinerary: Itinerary| {
        let findings = itinerary.findings.into_iter();
        let findings = findings.map(|found| as_reviewed(found, fleet.is_of_profiles())).collect();
        Arc::new(Itinerary { findings, ..itinerary })
    };
    own.into_iter().map(|(_, itinerary)| itinerary).chain(others).map(reviewed).collect()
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
