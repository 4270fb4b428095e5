//! One host's part in an orchestration or a release, rendered step by step.

use std::collections::HashSet;
use std::sync::Arc;

use saltern_engine::{Fleet, Host, HostError, Preparer, RUNNER};
use saltern_model::{Code, CompiledState, Map, has_errors};
use saltern_orchestrator::{Body, Extent, OfflinePlan, OfflineStep, Procedures};
use tokio::task::block_in_place;

use crate::rendering::{Rendering, as_reviewed};
use crate::together::in_groups;

/// Those of `names` that have steps for other hosts.
pub(crate) async fn orchestrations_among(fleet: &Arc<Fleet>, names: &[String]) -> Vec<String> {
    // The runner may lack the pillar of hosts, and then has no orchestration that works either.
    let Ok(preparer) = Preparer::new(fleet, &fleet.runner).await else { return Vec::new() };
    let compile =
        |sls: &[String]| fleet.project.states.compile(&preparer.view, sls, &Map::default());
    let is_step = |state: &CompiledState| {
        fleet.project.registry.state(&state.function).is_some_and(|spec| spec.is_step)
    };
    // One compile of many clears most of them.
    let without_steps = |names: &[String]| {
        let all = compile(names);
        let files: HashSet<_> = all.files.iter().collect();
        let has_one_spelling = all.inclusions.iter().all(|it| files.contains(&it.sls));
        let has_duplicates = all.diagnostics.iter().any(|it| it.code == Code::DuplicateId);
        (has_one_spelling && !all.is_entangled && !has_duplicates).then_some(())?;
        let with_steps: HashSet<_> =
            all.states.iter().filter(|it| is_step(it)).map(|it| &it.sls).collect();
        let including: HashSet<_> =
            all.inclusions.iter().filter_map(|it| it.parent.as_ref()).collect();
        let is_included = all.inclusions.iter().any(|it| with_steps.contains(&it.sls));
        let may_have_steps =
            |name: &String| with_steps.contains(name) || is_included && including.contains(name);
        Some(Vec::from_iter(all.files.iter().filter(|name| !may_have_steps(name)).cloned()))
    };
    // What a playbook with no steps includes has none either, and need not be compiled again.
    let mut plain: HashSet<_> =
        block_in_place(|| in_groups(names, &without_steps)).into_iter().flatten().collect();
    let has_steps = |name: &&String| {
        if plain.contains(*name) {
            return false;
        }
        let compiled = compile(std::slice::from_ref(name));
        let has_steps = compiled.states.iter().any(is_step);
        if !has_steps && !has_errors(&compiled.diagnostics) {
            plain.extend(compiled.files);
        }
        has_steps
    };
    block_in_place(|| names.iter().filter(has_steps).cloned().collect())
}

pub(crate) async fn of_procedures(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    extent: Extent,
) -> Vec<OfflinePlan> {
    let mut all = Vec::new();
    for procedure in procedures.0 {
        all.extend(procedure.offline_plans(fleet, extent).await);
    }
    all
}

/// The runs that `names` stand for: those of releases, or else of the project's orchestrations.
pub(crate) async fn named(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    names: &[String],
) -> Vec<OfflinePlan> {
    if let [name] = names {
        for procedure in procedures.0 {
            let plans = procedure.offline_plans_of(fleet, name).await;
            if !plans.is_empty() {
                return plans;
            }
        }
    }
    let mut plans = Vec::new();
    for name in orchestrations_among(fleet, names).await {
        plans.push(OfflinePlan::of_orchestration(fleet, &name).await);
    }
    plans
}

/// The plans of `orchestrations`, and then `others`. An orchestration that another runs is left
/// out: it counts only as part of that one, with its pillar.
pub(crate) async fn outermost(
    fleet: &Arc<Fleet>,
    orchestrations: &[String],
    others: Vec<OfflinePlan>,
) -> Vec<Arc<OfflinePlan>> {
    let mut own = Vec::new();
    for name in orchestrations {
        own.push((name, OfflinePlan::of_orchestration(fleet, name).await));
    }
    let all = own.iter().map(|(_, plan)| plan).chain(&others);
    let inner: HashSet<_> = all.flat_map(OfflinePlan::inner_files).cloned().collect();
    // One that runs itself stays, or nothing would report that.
    own.retain(|(name, plan)| {
        !inner.contains(*name) || plan.inner_files().any(|file| file == *name)
    });
    let reviewed = |plan: OfflinePlan| {
        let findings = plan.findings.into_iter();
        let findings = findings.map(|found| as_reviewed(found, fleet.is_of_profiles())).collect();
        Arc::new(OfflinePlan { findings, ..plan })
    };
    own.into_iter().map(|(_, plan)| plan).chain(others).map(reviewed).collect()
}

/// What a step provides holds for the steps after it.
pub(crate) async fn render_for_host<T>(
    plan: &OfflinePlan,
    host: &Host,
    look: impl Fn(&OfflineStep, &Preparer, Rendering) -> T,
) -> Result<Vec<T>, HostError> {
    let before = host.declared.snapshot();
    let mut declared = before.clone();
    declared.extend(plan.start.clone());
    let mut seen = Vec::new();
    for step in plan.steps.iter().filter(|step| step.hosts.contains(&host.id)) {
        let in_step = if host.id == RUNNER {
            Some(&step.fleet.runner)
        } else {
            step.fleet.hosts.get(&host.id)
        };
        let Some(in_step) = in_step else { continue };
        declared.extend(step.takes.clone());
        let preparer = step.fleet.unless_stopped(Preparer::new(&step.fleet, in_step)).await?;
        in_step.declared.restore(declared.clone());
        seen.push(block_in_place(|| {
            let mut rendering = match &step.body {
                Body::Sls(sls) => Rendering::of(&preparer, sls),
                Body::Call(state) => Rendering::of_one(&preparer, state),
            };
            for finding in &mut rendering.findings {
                finding.position = finding.position.take().or(step.position.clone());
            }
            declared.extend(
                rendering
                    .in_order()
                    .iter()
                    .flat_map(|(_, prepared)| prepared.controls.provides.clone()),
            );
            look(step, &preparer, rendering)
        }));
    }
    host.declared.restore(before);
    Ok(seen)
}
