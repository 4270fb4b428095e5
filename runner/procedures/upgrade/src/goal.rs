//! The release that runs now, and which hosts have it still before them.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_journal::{Plan, PlannedRelease, PlannedStep};
use saltern_model::{Code, Diagnostic};
use saltern_orchestrator::{ExecutionPlan, Matched};
use semver::Version;

use crate::catalog::Catalog;
use crate::host_versions::HostVersions;
use crate::route::Hop;

pub(crate) struct Goal {
    pub(crate) hop: Hop,
    /// The releases that follow it.
    pub(crate) next: Vec<Hop>,
    pub(crate) versions: HostVersions,
    pub(crate) matched: Matched,
}

impl Goal {
    pub(crate) fn is_reached_on(&self, hosts: &[String]) -> bool {
        let is_there = |host: &String| {
            self.versions
                .is(host, |it| it.version.as_ref() == Some(&self.hop.version) && !it.is_unsettled)
        };
        !hosts.is_empty() && hosts.iter().all(is_there)
    }

    /// `hosts` are those that some step gives the new version.
    pub(crate) fn leave_out_finished_hosts(&self, plan: &mut Plan, hosts: &[String]) {
        let is_due = |host: &String| !self.versions.is(host, |source| source.is_complete);
        let bearing =
            plan.steps.iter_mut().filter(|step| step.takes_version || step.upgrades.is_some());
        bearing.for_each(|step| step.hosts.retain(is_due));
        if let Some(release) = &mut plan.release {
            Arc::make_mut(release).hosts = self.due(hosts);
        }
    }

    /// Those of `hosts` that have the release still before them, with their versions.
    pub(crate) fn due<'a>(
        &self,
        hosts: impl IntoIterator<Item = &'a String>,
    ) -> IndexMap<String, Version> {
        let due = hosts.into_iter().filter(|host| !self.versions.is(host, |it| it.is_complete));
        due.filter_map(|host| Some((host.clone(), self.versions.version(host)?.clone()))).collect()
    }

    /// Only a plan gets past a host that does not answer. It is not one that was left out, and it
    /// goes last, so that what is checked on the first host alone still is.
    pub(crate) fn keep_silent_hosts(&self, planned: &mut PlannedRelease) {
        let is_silent = |host: &String| self.versions.0.get(host).is_some_and(Result::is_err);
        planned.nodes.sort_by_cached_key(|host, _| is_silent(host));
        let silent = planned.nodes.keys().filter(|host| is_silent(host));
        planned.hosts.extend(silent.map(|host| (host.clone(), planned.source.clone())));
    }

    pub(crate) fn why_no_source(&self, catalog: &Catalog) -> Vec<Diagnostic> {
        let hosts: Vec<_> = self.versions.0.keys().cloned().collect();
        if hosts.is_empty() {
            return Diagnostic::error(
                Code::NoHosts,
                "an upgrade acts on hosts, and no host is given",
            )
            .hint("give --roster FILE, or --local for this machine")
            .into();
        }
        self.versions.objections(&hosts, &self.hop.release, &self.hop.version, catalog)
    }
}

/// Settles which steps give hosts the new version, and returns those hosts. If the release does
/// not say, they are the steps that go in batches, or failing those, all that apply states.
pub(crate) fn choose_version_steps(execution: &mut ExecutionPlan) -> Vec<String> {
    let own = |name: &str| !name.contains("/before/") && !name.contains("/after/");
    let steps = &execution.plan.steps;
    let pick = |test: &dyn Fn(&PlannedStep) -> bool| {
        Some(steps.iter().map(test).collect::<Vec<_>>()).filter(|picks| picks.contains(&true))
    };
    let picks = pick(&|step| step.takes_version)
        .or_else(|| pick(&|step| own(&step.name) && execution.goes_in_batches(&step.name)))
        .or_else(|| pick(&|step| own(&step.name) && !step.hosts.is_empty()))
        .unwrap_or_default();
    let mut hosts = indexmap::IndexSet::new();
    for (step, is_picked) in execution.plan.steps.iter_mut().zip(picks) {
        step.takes_version = is_picked;
        hosts.extend(step.hosts.iter().filter(|_| is_picked).cloned());
    }
    hosts.into_iter().collect()
}
