//! Releases rendered with no host, for `check`, `diff` and `facts save`.

use std::sync::Arc;

use saltern_engine::{
    Fleet, Project, ReleaseSelector, SHIPPED_PREFIX, Versions, own_release_folders,
};
use saltern_journal::Plan;
use saltern_model::{Code, Diagnostic, Position};
use saltern_orchestrator::{Body, ExecutionPlan, Extent, OfflinePlan};
use semver::Version;

use crate::catalog::{choose, newest_shipped, or_setting};
use crate::goal::choose_version_steps;
use crate::manifest::Release;
use crate::procedure::UpgradeProcedure;
use crate::record::declared_as;

/// The one that saltern.yaml names, and for [`Extent::All`] each under `releases/`.
pub(crate) fn releases(project: &Project, extent: Extent) -> Vec<ReleaseSelector> {
    let folders = own_release_folders(&project.settings.folder).into_iter();
    let own = folders
        .map(|folder| ReleaseSelector { release: Some(folder), ..ReleaseSelector::default() });
    project
        .settings
        .upgrade
        .clone()
        .into_iter()
        .chain(own.filter(|_| extent == Extent::All))
        .collect()
}

pub(crate) async fn plans(fleet: &Fleet, releases: Vec<ReleaseSelector>) -> Vec<OfflinePlan> {
    let mut all = Vec::new();
    for selector in releases {
        all.push(match for_review(fleet, selector) {
            Ok((fleet, plan)) => OfflinePlan::of(&fleet, &UpgradeProcedure, plan, versions).await,
            Err(findings) => OfflinePlan { findings, ..OfflinePlan::default() },
        });
    }
    all
}

/// The project's hooks for the shipped upgrade. Its own steps need a cluster's answers, and are left out.
pub(crate) async fn hooks_of_shipped(fleet: &Fleet) -> Vec<OfflinePlan> {
    let (project, shipped) = (&fleet.project, newest_shipped());
    if !shipped.product.iter().any(|it| project.settings.hooks.contains_key(it)) {
        return Vec::new();
    }
    let is_own =
        |place: &Option<Position>| !place.iter().any(|it| it.file.starts_with(SHIPPED_PREFIX));
    let mut plans = plans(fleet, vec![shipped]).await;
    for plan in &mut plans {
        plan.findings.retain(|it| it.code != Code::NotChecked || is_own(&it.position));
        plan.steps.retain(|step| match &step.body {
            Body::Sls(names) => names.iter().any(|it| !project.is_shipped(it)),
            Body::Call(state) => !state.position.file.starts_with(SHIPPED_PREFIX),
        });
    }
    plans
}

fn versions(execution: &mut ExecutionPlan) -> [Versions; 2] {
    choose_version_steps(execution);
    let Some(release) = &execution.plan.release else { return Default::default() };
    [&release.source, &release.version]
        .map(|version| [(declared_as(&release.product), version.clone())].into())
}

/// The fleet under a release, and a plan with no steps yet. No host is asked, so the source is
/// taken to be the first version that `from` names.
fn for_review(
    fleet: &Fleet,
    selector: ReleaseSelector,
) -> Result<(Arc<Fleet>, Plan), Vec<Diagnostic>> {
    let mut selector = or_setting(selector, &fleet.project);
    // A series is reviewed as its first version.
    let named = selector
        .release
        .as_deref()
        .and_then(|folder| Release::on_disk(folder, fleet.project.shipped()).ok());
    selector.to = selector.to.or(named.map(|release| release.version.to_string()));
    let (release, version) = choose(&selector, &fleet.project)?;
    let source = release.from.comparators.first().map_or(version.clone(), |first| {
        Version::new(first.major, first.minor.unwrap_or(0), first.patch.unwrap_or(0))
    });
    let planned = release.planned(&version, &source, None);
    let fleet = release.enter(fleet, &planned)?;
    Ok((
        fleet,
        Plan { sls: vec![release.orchestration], release: Some(planned.into()), ..Plan::default() },
    ))
}
