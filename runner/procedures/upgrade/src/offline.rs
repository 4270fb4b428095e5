//! Releases rendered with no host, for `check`, `diff` and `facts save`.

use std::path::PathBuf;
use std::sync::Arc;

use saltern_engine::{Fleet, Project, ReleaseSelector, SHIPPED_PREFIX, Versions, own_releases};
use saltern_journal::Plan;
use saltern_model::{Code, Diagnostic, Position};
use saltern_orchestrator::{Body, ExecutionPlan, Extent, OfflinePlan};
use semver::Version;

use crate::catalog::{choose, newest_shipped, or_setting};
use crate::goal::choose_version_steps;
use crate::manifest::Release;
use crate::procedure::UpgradeProcedure;
use crate::record::declared_as;
use crate::upgrade::Upgrade;

/// The one that saltern.yaml names, and for [`Extent::All`] each under `releases/`.
pub fn releases(project: &Project, extent: Extent) -> Vec<ReleaseSelector> {
    let only_installs = |place: &PathBuf| {
        Release::on_disk(place, project.shipped()).is_ok_and(|it| it.from.is_none())
    };
    let folders =
        own_releases(&project.settings.folder).into_iter().filter(|it| !only_installs(it));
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

/// The project's releases with that orchestration, or else the newest shipped one if it has it.
pub(crate) fn releases_that_run(fleet: &Fleet, sls: &str) -> Vec<ReleaseSelector> {
    let runs_it = |release: &ReleaseSelector| {
        for_review(fleet, release.clone()).is_ok_and(|(_, plan)| plan.sls == [sls])
    };
    let own: Vec<_> = releases(&fleet.project, Extent::All).into_iter().filter(runs_it).collect();
    if own.is_empty() { Some(newest_shipped()).into_iter().filter(runs_it).collect() } else { own }
}

impl Upgrade {
    /// Refuses what the flags add to the releases that a review has seen.
    pub fn confine_to_review(&self, project: &Project) -> Result<(), Vec<Diagnostic>> {
        let refuse = |why: &str, hint: &str| {
            let message = format!("this is not the work that was approved: {why}");
            Err(Diagnostic::error(Code::UnexpectedWork, message).hint(hint).into())
        };
        if !self.options.values.is_empty() {
            return refuse(
                "--set is not covered by the review",
                "put it under `options` in saltern.yaml, and review again",
            );
        }
        let wanted = or_setting(self.selector.clone(), project);
        let place =
            |it: &ReleaseSelector| it.release.as_ref().and_then(|it| it.canonicalize().ok());
        let (release, version) = choose(&wanted, project)?;
        let is_reviewed = |reviewed: ReleaseSelector| {
            let reviewed = or_setting(reviewed, project);
            let is_same_folder = wanted.release.is_none() || place(&wanted) == place(&reviewed);
            let reviewed = match reviewed.release {
                Some(_) => {
                    ReleaseSelector { to: Some(version.to_string()), product: None, ..reviewed }
                }
                None => reviewed,
            };
            is_same_folder
                && choose(&reviewed, project)
                    .is_ok_and(|(it, to)| it.product == release.product && to == version)
        };
        if releases(project, Extent::All).into_iter().any(is_reviewed) {
            return Ok(());
        }
        refuse(
            &format!("the review did not include this release of {} {version}", release.product),
            "name it under `upgrade` in saltern.yaml, and review again",
        )
    }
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
    let source = release
        .from
        .iter()
        .flat_map(|range| &range.comparators)
        .next()
        .map_or(version.clone(), |first| {
            Version::new(first.major, first.minor.unwrap_or(0), first.patch.unwrap_or(0))
        });
    let planned = release.planned(&version, &source, None);
    let fleet = release.enter(fleet, &planned)?;
    Ok((
        fleet,
        Plan { sls: vec![release.orchestration], release: Some(planned.into()), ..Plan::default() },
    ))
}
