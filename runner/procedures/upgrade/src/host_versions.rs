//! The version that each host has, and whether a release can take it from there.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::{Fleet, Host, HostError};
use saltern_journal::NextRelease;
use saltern_model::{Code, Diagnostic, list_briefly};
use semver::Version;

use crate::catalog::Catalog;
use crate::manifest::Release;
use crate::record::{Record, VersionQuery};
use crate::route::Hop;

pub(crate) struct HostVersion {
    pub(crate) version: Option<Version>,
    /// The release that an earlier run completed here, if observation agrees.
    settled_at: Option<Version>,
    /// The release has nothing to do here.
    pub(crate) is_complete: bool,
    /// An aborted run has left its state.
    pub(crate) is_unsettled: bool,
    /// It is a Node outside the control plane.
    is_worker: bool,
}

impl HostVersion {
    /// On the way to a `next` release, a host may be past this one, and a worker may stay behind.
    fn sits_out(&self, version: &Version, hop: &Hop, next: Option<&Hop>) -> bool {
        next.is_some_and(|next| {
            let lag = next.version.minor.saturating_sub(version.minor);
            let may_lag = next.release.worker_lag > 0 && lag <= next.release.worker_lag;
            *version > hop.version || (self.is_worker && may_lag)
        })
    }
}

pub(crate) struct HostVersions(pub(crate) IndexMap<String, Result<HostVersion, HostError>>);

impl HostVersions {
    /// `assumed` is for a host that tells nothing. [`Self::aim_at`] then says which are complete.
    pub(crate) async fn ask(
        fleet: &Arc<Fleet>,
        hosts: Vec<Arc<Host>>,
        query: &VersionQuery,
        assumed: Option<&Version>,
    ) -> Self {
        let answers = fleet.each(hosts.clone(), |fleet, host| {
            let query = query.clone();
            async move {
                let asking = host.settle(&fleet, |facts| {
                    Ok((query.installed(facts)?, facts.host(&query.record)?))
                });
                let answer = fleet.unless_stopped(async { Ok(asking.await?) }).await;
                host.link.rest().await;
                answer
            }
        });
        let source = |host: &Host, (version, record): (Option<Version>, Arc<Option<Record>>)| {
            // A kubelet that is installed and was never started does not count.
            let running = host.node.as_ref().and_then(|node| node.kubelet.clone());
            let version = version.into_iter().chain(running).min();
            let is_unsettled = Option::as_ref(&record).is_some_and(|it| it.state.is_some());
            // Others upgrade Nodes too, and leave no record.
            let settled_at = version.clone().filter(|version| match host.node {
                Some(_) => !is_unsettled,
                None => *record == Some(Record::settled(version.clone())),
            });
            HostVersion {
                settled_at,
                is_complete: false,
                is_unsettled,
                is_worker: host.node.as_ref().is_some_and(|node| !node.is_control_plane()),
                version: version.or(assumed.cloned()),
            }
        };
        Self(
            hosts
                .iter()
                .zip(answers.await)
                .map(|(host, answer)| (host.id.clone(), answer.map(|it| source(host, it))))
                .collect(),
        )
    }

    pub(crate) fn aim_at(&mut self, hop: &Hop, next: Option<&Hop>) {
        for host in self.0.values_mut().flatten() {
            let sits_out = host.version.as_ref().is_some_and(|it| host.sits_out(it, hop, next));
            host.is_complete = sits_out || host.settled_at.as_ref() == Some(&hop.version);
        }
    }

    /// The releases after `first`, each with the hosts that will take it.
    pub(crate) fn foresee(&self, first: &Hop, next: &[Hop]) -> Vec<NextRelease> {
        let known = self
            .0
            .iter()
            .filter_map(|(id, host)| Some((id, host.as_ref().ok()?, self.version(id)?)));
        let mut known: Vec<_> = known.collect();
        let releases = [first].into_iter().chain(next).enumerate().map(|(number, hop)| {
            let mut hosts = Vec::new();
            for (id, host, version) in &mut known {
                if **version < hop.version && !host.sits_out(version, hop, next.get(number)) {
                    *version = &hop.version;
                    hosts.push(String::clone(id));
                }
            }
            NextRelease {
                version: hop.version.clone(),
                folder: hop.folder.clone(),
                bundle: hop.release.bundle.clone(),
                hosts,
            }
        });
        releases.collect::<Vec<_>>().split_off(1)
    }

    pub(crate) fn version(&self, host: &str) -> Option<&Version> {
        self.0.get(host)?.as_ref().ok()?.version.as_ref()
    }

    /// With a host that has it. A cluster's version is its control plane's.
    pub(crate) fn oldest(&self) -> Option<(&Version, &String)> {
        let each = self.0.keys().filter_map(|host| Some((self.version(host)?, host)));
        each.min_by_key(|(version, host)| (self.is(host, |it| it.is_worker), *version))
    }

    pub(crate) fn is(&self, host: &str, test: impl Fn(&HostVersion) -> bool) -> bool {
        self.0.get(host).is_some_and(|source| source.as_ref().is_ok_and(test))
    }

    /// Every reason why `release` cannot take these hosts to `target`.
    pub(crate) fn objections(
        &self,
        hosts: &[String],
        release: &Release,
        target: &Version,
        catalog: &Catalog,
    ) -> Vec<Diagnostic> {
        let (mut found, mut by_version) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
        for host in hosts {
            match self.0.get(host) {
                Some(Err(error)) => found.push(
                    Diagnostic::error(Code::HostUnreachable, format!("cannot determine the version on {host}: {}", error.describe()))
                        .hint("an upgrade needs every host's version to start; fix this host, or leave it out with --target"),
                ),
                Some(Ok(HostVersion { is_complete: true, .. })) => {}
                // How far a kubelet may lag is for the release's own checks to say.
                Some(Ok(HostVersion { is_worker: true, version: Some(version), .. })) if version <= target => {}
                _ => by_version.entry(self.version(host)).or_default().push(host.clone()),
            }
        }
        let objection = |(version, hosts): (_, Vec<_>)| {
            objection(version, &list_briefly(&hosts), release, target, catalog)
        };
        found.extend(by_version.into_iter().filter_map(objection));
        found
    }
}

fn objection(
    version: Option<&Version>,
    hosts: &str,
    release: &Release,
    target: &Version,
    catalog: &Catalog,
) -> Option<Diagnostic> {
    let product = &release.product;
    let Some(version) = version else {
        let error = Diagnostic::error(
            Code::UnknownVersion,
            format!("no version of {product} is recorded or observed on {hosts}"),
        );
        return Some(
            error.hint(
                "say which it is with --from VERSION, or leave those hosts out with --target; for a first install, use `saltern release install`",
            ),
        );
    };
    if version > target {
        let message =
            format!("{product} is at {version} on {hosts}, so {target} would be a downgrade");
        return Some(
            Diagnostic::error(Code::Downgrade, message)
                .hint("saltern does not downgrade; choose a later release"),
        );
    }
    if version == target || release.upgrades(version) {
        return None;
    }
    let range =
        release.from.as_ref().map_or("no version".into(), |range| format!("only from {range}"));
    let message =
        format!("{product} is at {version} on {hosts}, and release {target} upgrades {range}");
    let hint = match catalog.path(version, release).as_deref() {
        Some(path @ [first, ..]) => {
            let between: Vec<_> = path.iter().map(|release| release.shown_version()).collect();
            format!(
                "the path is {version} -> {} -> {target}; upgrade to {} first",
                between.join(" -> "),
                first.shown_version()
            )
        }
        _ => {
            "no available release bridges that gap; get the intermediate releases, and put them under releases/"
                .into()
        }
    };
    Some(Diagnostic::error(Code::UnsupportedPath, message).hint(hint))
}
