//! Putting a release on hosts that have no version of its product.

use std::sync::Arc;

use saltern_engine::{Applied, ApplyOptions, Fleet, Report, apply_to};
use saltern_model::{Code, Diagnostic, list_briefly};
use semver::Version;

use crate::host_versions::HostVersions;
use crate::manifest::Release;
use crate::record::VersionQuery;

/// The same hosts, where `release.version` gives `version` whatever they have.
pub fn installing(
    fleet: &Fleet,
    product: &str,
    version: &Version,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let installs = Some((product.into(), version.clone()));
    Ok(fleet.with_project(fleet.project.with_settings(|it| it.installs = installs)?))
}

impl Release {
    /// The same hosts under this release, for its `install` to be applied to.
    pub fn installing(
        &self,
        fleet: &Fleet,
        version: &Version,
    ) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
        self.enter(
            &*installing(fleet, &self.product, version)?,
            &self.planned(version, version, None),
        )
    }
}

pub async fn install(
    fleet: &Arc<Fleet>,
    release: &Release,
    version: &Version,
) -> Result<Report<Applied>, Vec<Diagnostic>> {
    let sls = release.install.clone().ok_or_else(|| {
        Diagnostic::error(Code::NothingToRun, "this release names no SLS that installs it")
            .at(&release.place_of("version"))
            .hint("add `install: SLS`; for hosts that have an earlier version, use `saltern upgrade apply`")
    })?;
    let query = VersionQuery::new(
        &fleet.project.settings,
        &release.product,
        release.observe.clone(),
        false,
    );
    let versions = HostVersions::ask(fleet, fleet.targeted().await?, &query, None).await;
    let unasked = versions.0.iter().find_map(|(host, it)| Some((host, it.as_ref().err()?)));
    if let Some((host, error)) = unasked {
        let message = format!("cannot determine the version on {host}: {}", error.describe());
        return Err(Diagnostic::error(Code::HostUnreachable, message)
            .hint("leave it out with --target")
            .into());
    }
    let has_other = |host: &&String| versions.version(host).is_some_and(|it| it != version);
    let others: Vec<_> = versions.0.keys().filter(has_other).cloned().collect();
    if !others.is_empty() {
        let message =
            format!("another version of {} is on {}", release.product, list_briefly(&others));
        return Err(Diagnostic::error(Code::UnsupportedPath, message)
            .hint("run `saltern upgrade apply` for those, or leave them out with --target")
            .into());
    }
    let fleet = release.installing(fleet, version)?;
    let options = ApplyOptions { sls: vec![sls], ..ApplyOptions::default() };
    Ok(apply_to(&fleet, &fleet.targeted().await?, options).await)
}
