//! Choosing hosts by a target.

use std::sync::Arc;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use saltern_model::{Code, Diagnostic, did_you_mean};
use saltern_playbook::{Target, TargetKind};

use super::Fleet;
use super::host::{Host, HostError};

impl Fleet {
    /// The hosts that `target` does not rule out by name.
    pub(super) fn candidates(&self, target: &Target) -> Vec<Arc<Host>> {
        let possible = |host: &&Arc<Host>| target.matches(&host.id, None, None) != Some(false);
        self.hosts.values().filter(possible).cloned().collect()
    }

    /// Those that `--target` may name, once their grains are known.
    pub fn possibly_targeted(&self) -> Result<Vec<Arc<Host>>, Diagnostic> {
        let settings = &self.project.settings;
        let text = settings.target.as_deref().unwrap_or("*");
        Ok(self.candidates(&Target::parse(text, TargetKind::Compound, &settings.nodegroups)?))
    }

    /// The hosts that `--target` names.
    pub async fn targeted(self: &Arc<Self>) -> Result<Vec<Arc<Host>>, Diagnostic> {
        self.select(self.project.settings.target.as_deref().unwrap_or("*"), TargetKind::Compound)
            .await
    }

    /// A host that might match but cannot be asked is selected, so that its failure is reported.
    pub fn select<'a>(
        self: &'a Arc<Self>,
        text: &'a str,
        kind: TargetKind,
    ) -> BoxFuture<'a, Result<Vec<Arc<Host>>, Diagnostic>> {
        Box::pin(async move {
            self.hostless.clone().map_or(Ok(()), Err)?;
            let settings = &self.project.settings;
            if settings.target.as_deref() == Some(text)
                && !self.is_of_profiles()
                && let Some(id) =
                    settings.listed_hosts.iter().find(|id| !self.hosts.contains_key(*id))
            {
                let message = format!("--target lists `{id}`, and there is no such host");
                return Err(Diagnostic::error(Code::NoHostMatches, message)
                    .hint(which_hosts(&self.hosts, id)));
            }
            let target = Arc::new(Target::parse(text, kind, &self.project.settings.nodegroups)?);
            let candidates = self.candidates(&target);
            let matched = self.each(candidates.iter().cloned(), |fleet, host| {
                let target = target.clone();
                async move { fleet.unless_stopped(fleet.matches(&host, &target)).await }
            });
            let answers = candidates.iter().zip(matched.await);
            let chosen: Vec<_> = answers
                .filter(|(_, answer)| !matches!(answer, Ok(false)))
                .map(|(host, _)| host.clone())
                .collect();
            if chosen.is_empty() && self.is_of_profiles() {
                // The target means real hosts, and any profile may be like one of them.
                return Ok(self.hosts.values().cloned().collect());
            }
            if chosen.is_empty() {
                let message = format!("the target `{text}` matches no host");
                return Err(Diagnostic::error(Code::NoHostMatches, message)
                    .hint(which_hosts(&self.hosts, text)));
            }
            Ok(chosen)
        })
    }

    /// For a host that [`Self::select`] may have chosen only because it could not be asked.
    pub fn is_matched<'a>(
        self: &'a Arc<Self>,
        host: &'a Arc<Host>,
        text: &'a str,
        kind: TargetKind,
    ) -> BoxFuture<'a, Result<bool, HostError>> {
        Box::pin(async move {
            let target =
                Target::parse(text, kind, &self.project.settings.nodegroups).map_err(Vec::from)?;
            self.matches(host, &target).await
        })
    }

    async fn matches(
        self: &Arc<Self>,
        host: &Arc<Host>,
        target: &Target,
    ) -> Result<bool, HostError> {
        if let Some(by_name) = target.matches(&host.id, None, None) {
            return Ok(by_name);
        }
        let grains = host.grains(self).await?;
        let answer = match target.matches(&host.id, Some(&grains), None) {
            Some(by_grains) => by_grains,
            None => {
                target.matches(&host.id, Some(&grains), Some(&*host.pillar(self).await?))
                    == Some(true)
            }
        };
        host.link.rest().await;
        Ok(answer)
    }
}

pub(super) fn not_listed(hosts: &IndexMap<String, Arc<Host>>, id: &str) -> Diagnostic {
    let message = format!("--kube-via names `{id}`, which is not in the roster");
    Diagnostic::error(Code::NoHostMatches, message).hint(which_hosts(hosts, id))
}

fn which_hosts(hosts: &IndexMap<String, Arc<Host>>, typed: &str) -> String {
    const SHOWN: usize = 8;
    if !hosts.values().any(|host| host.has_machine()) {
        return "there are no hosts: give --roster FILE, --nodes for the cluster's Nodes, or --local"
            .into();
    }
    did_you_mean(typed, hosts.keys()).unwrap_or_else(|| {
        let names: Vec<_> = hosts.keys().take(SHOWN).map(String::as_str).collect();
        let more = if hosts.len() > SHOWN { " and more" } else { "" };
        format!(
            "the hosts are {}{more}; `saltern show grains` shows what else can be matched",
            names.join(", ")
        )
    })
}
