//! The releases that lie between the hosts' version and the one that is asked for.

use std::path::PathBuf;
use std::sync::Arc;

use saltern_engine::{Fleet, Host, ReleaseSelector};
use saltern_journal::{NextRelease, PlannedRelease};
use saltern_model::{Call, Code, Diagnostic, Value};
use semver::Version;

use crate::catalog::{Catalog, choose};
use crate::manifest::Release;

/// One release on the way, which is a run of its own.
#[derive(Clone)]
pub(crate) struct Hop {
    pub(crate) release: Release,
    pub(crate) version: Version,
    /// As `--release` led to it.
    pub(crate) folder: Option<PathBuf>,
}

impl Hop {
    pub(crate) fn chosen(
        selector: &ReleaseSelector,
        fleet: &Fleet,
    ) -> Result<Self, Vec<Diagnostic>> {
        let (release, version) = choose(selector, &fleet.project)?;
        Ok(Self { release, version, folder: selector.release.clone() })
    }

    /// Those that follow a run's own.
    pub(crate) fn after(
        planned: &PlannedRelease,
        fleet: &Fleet,
    ) -> Result<Vec<Self>, Vec<Diagnostic>> {
        let hop = |NextRelease { version, folder, bundle, .. }: &NextRelease| {
            let (to, product) = (Some(version.to_string()), Some(planned.product.clone()));
            let release = folder.clone().filter(|folder| folder.exists());
            let hop = Self::chosen(&ReleaseSelector { to, product, release }, fleet)?;
            hop.release.check_same_bundle(bundle.as_ref())?;
            Ok(hop)
        };
        planned.next.iter().map(hop).collect()
    }
}

/// Settles the version of a release that serves a whole series.
pub(crate) struct Patches<'a> {
    pub(crate) fleet: &'a Arc<Fleet>,
    /// Whom to ask what is available.
    pub(crate) host: Option<&'a Arc<Host>>,
    pub(crate) options: Value,
    pub(crate) via: &'a [Version],
}

impl Patches<'_> {
    pub(crate) async fn newest(
        &self,
        release: &Release,
        flag: &str,
    ) -> Result<Version, Diagnostic> {
        let series = format!("{}.{}", release.version.major, release.version.minor);
        let offered = match release.offered.clone().zip(self.host) {
            Some((function, host)) => {
                let positional = vec![series.as_str().into(), self.options.clone()];
                host.look_up(self.fleet, &Call { function, positional, ..Call::default() }).await
            }
            None => Err("the available versions cannot be looked up".into()),
        };
        let newest = offered.and_then(|offered| {
            let versions = offered.items().iter().filter_map(|it| it.as_str()?.parse().ok());
            versions
                .filter(|it| release.offers(it))
                .max()
                .ok_or("none is in the repository or the folder".into())
        });
        newest.map_err(|cause| {
            let message =
                format!("cannot choose a version of {} {series}: {cause}", release.product);
            Diagnostic::error(Code::UnsupportedPath, message)
                .hint(format!("name one with {flag} {series}.PATCH"))
        })
    }

    /// With no way there it is the goal alone, whose objections then say why.
    pub(crate) async fn route(&self, source: &Version, goal: Hop) -> Result<Vec<Hop>, Diagnostic> {
        let project = &self.fleet.project;
        let catalog =
            Catalog::of(project, goal.folder.as_deref()).up_to(&goal.version, project.shipped());
        let mut route = Vec::new();
        for release in catalog
            .path(source, &goal.release)
            .filter(|_| *source < goal.version)
            .unwrap_or_default()
        {
            let version = match self.via.iter().find(|version| release.offers(version)) {
                Some(named) => named.clone(),
                None if release.is_series => self.newest(release, "--via").await?,
                None => release.version.clone(),
            };
            let folder = goal.folder.as_ref().and(release.folder()).cloned();
            route.push(Hop {
                release: release.clone().opened(&project.settings)?,
                version,
                folder,
            });
        }
        // One that lies behind is from the same command, run again after a stop.
        let is_passed =
            |version: &&Version| (version.major, version.minor) <= (source.major, source.minor);
        let is_taken = |version: &&Version| route.iter().any(|hop| hop.version == **version);
        if let Some(stray) = self.via.iter().find(|it| !is_passed(it) && !is_taken(it)) {
            let message = format!(
                "--via {stray} is not on the upgrade path from {source} to {}",
                goal.version
            );
            return Err(Diagnostic::error(Code::UnsupportedPath, message)
                .hint("name one patch of each minor in between, or none"));
        }
        route.push(goal);
        Ok(route)
    }
}
