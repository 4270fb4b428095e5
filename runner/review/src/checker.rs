//! Rendering playbooks for many hosts, and deciding which of their errors are real.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::{
    ClusterClaims, Contradictions, Fleet, Host, HostError, Preparer, Project, RUNNER, Versions,
    cluster_claims,
};
use saltern_model::{Code, Diagnostic, Lack, Severity, has_errors};
use saltern_orchestrator::OfflinePlan;
use tokio::task::block_in_place;

use crate::lints::Lints;
use crate::orchestrations;
use crate::rendering::{Rendering, as_reviewed};
use crate::together::{Alone, Together, in_groups};

/// Mistakes that no host's grains or pillar can excuse.
const ALWAYS_WRONG: [Code; 6] = [
    Code::UnknownStateFunction,
    Code::UnknownArgument,
    Code::UnsupportedArgument,
    Code::UnknownFunction,
    Code::UnknownFilter,
    Code::RemovedApi,
];

/// What one playbook came to on one host.
#[derive(Default)]
struct Outcome {
    states: usize,
    files: Vec<String>,
    findings: Vec<Diagnostic>,
    claims: ClusterClaims,
}

impl Outcome {
    fn of_error(fleet: &Fleet, error: HostError) -> Self {
        let findings = error.into_diagnostics().into_iter();
        Self {
            findings: findings.map(|found| as_reviewed(found, fleet.is_of_profiles())).collect(),
            ..Self::default()
        }
    }
}

pub(crate) struct Checker {
    pub(crate) lints: Lints,
    pub(crate) clients: Vec<Versions>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) findings: Vec<(Option<String>, Diagnostic)>,
    pub(crate) files: BTreeSet<String>,
    /// The project as each release that was followed sees it.
    pub(crate) releases: Vec<Arc<Project>>,
    pub(crate) states: IndexMap<String, usize>,
}

impl Found {
    fn add(&mut self, host: &str, outcome: Outcome) {
        let host = Some(host).filter(|id| *id != RUNNER);
        host.iter().for_each(|id| *self.states.entry((*id).into()).or_default() += outcome.states);
        self.files.extend(outcome.files);
        self.findings
            .extend(outcome.findings.into_iter().map(|finding| (host.map(String::from), finding)));
    }
}

impl Checker {
    fn judge(&self, mut rendering: Rendering) -> Outcome {
        let mut findings = std::mem::take(&mut rendering.findings);
        let prepared = rendering.in_order();
        findings.extend(self.lints.apply(&prepared));
        let claims = cluster_claims(&prepared);
        Outcome { states: rendering.states.len(), files: rendering.files, findings, claims }
    }

    /// Under each set of client versions.
    fn outcome(&self, preparer: &Preparer, sls: &[String]) -> Outcome {
        self.clients.iter().fold(Outcome::default(), |mut earlier, versions| {
            preparer.host.declared.restore(versions.clone());
            let mut outcome = self.judge(Rendering::of(preparer, sls));
            outcome.findings.append(&mut earlier.findings);
            outcome
        })
    }

    pub(crate) async fn long_runs(
        self: &Arc<Self>,
        fleet: &Arc<Fleet>,
        hosts: &[Arc<Host>],
        plans: Vec<Arc<OfflinePlan>>,
        found: &mut Found,
    ) {
        for plan in plans {
            let projects = plan.steps.iter().take(1).map(|step| step.fleet.project.clone());
            found.releases.extend(projects.filter(|project| !Arc::ptr_eq(project, &fleet.project)));
            found.findings.extend(plan.findings.iter().map(|finding| (None, finding.clone())));
            let all_hosts: Vec<_> = hosts.iter().chain([&fleet.runner]).cloned().collect();
            let outcomes = fleet.each(all_hosts.clone(), |_, host| {
                let (checker, plan) = (self.clone(), plan.clone());
                async move {
                    host.declared.restore(checker.clients.first().cloned().unwrap_or_default());
                    orchestrations::render_for_host(&plan, &host, |_, _, rendering| {
                        checker.judge(rendering)
                    })
                    .await
                }
            });
            for (host, outcomes) in all_hosts.iter().zip(outcomes.await) {
                let outcomes =
                    outcomes.unwrap_or_else(|error| vec![Outcome::of_error(fleet, error)]);
                outcomes.into_iter().for_each(|outcome| found.add(&host.id, outcome));
            }
        }
    }

    /// What each host would be given. Returns the SLS files of each, or None if its pillar or top file failed.
    pub(crate) async fn assigned(
        self: &Arc<Self>,
        fleet: &Arc<Fleet>,
        hosts: &[Arc<Host>],
        sls: &[String],
        found: &mut Found,
    ) -> Vec<Option<HashSet<String>>> {
        let outcomes = fleet.each(hosts.iter().cloned(), |fleet, host| {
            let (checker, sls) = (self.clone(), sls.to_vec());
            async move {
                let preparer = fleet.unless_stopped(Preparer::new(&fleet, &host)).await?;
                let mut outcome = block_in_place(|| checker.outcome(&preparer, &sls));
                outcome
                    .findings
                    .retain(|found| !matches!(found.code, Code::NoTopFile | Code::NoTopMatch));
                Ok(outcome)
            }
        });
        let mut contradictions = Contradictions::default();
        let note = |(host, outcome): (&Arc<Host>, Result<Outcome, HostError>)| {
            // Files that lean on each other cannot be judged until the top file says which go together.
            let has_top = |it: &&Outcome| !it.files.is_empty() || !has_errors(&it.findings);
            let files =
                outcome.as_ref().ok().filter(has_top).map(|it| it.files.iter().cloned().collect());
            let mut outcome = outcome.unwrap_or_else(|error| Outcome::of_error(fleet, error));
            // Profiles are alternatives to each other, not the hosts of one cluster.
            if !fleet.is_of_profiles() {
                outcome
                    .findings
                    .extend(contradictions.add(&host.id, std::mem::take(&mut outcome.claims)));
            }
            found.add(&host.id, outcome);
            files
        };
        hosts.iter().zip(outcomes.await).map(note).collect()
    }

    /// Each SLS on the hosts that are not given it. They may lack its pillar with good reason, so
    /// an error counts only if it is always wrong, or if no host at all is given that SLS. If the
    /// SLS then works on some hosts, its errors on other real hosts are only warnings.
    pub(crate) async fn others(
        self: &Arc<Self>,
        fleet: &Arc<Fleet>,
        hosts: &[Arc<Host>],
        names: Vec<String>,
        assigned: Vec<Option<HashSet<String>>>,
        found: &mut Found,
    ) {
        let names: Arc<[String]> = names.into();
        let partial = if fleet.is_of_profiles() { Severity::Error } else { Severity::Warning };
        let unfinished = hosts
            .iter()
            .cloned()
            .zip(assigned)
            .filter_map(|(host, covered)| Some((host, covered?)));
        let unfinished: Vec<_> = unfinished
            .filter(|(_, covered)| names.iter().any(|name| !covered.contains(name)))
            .collect();
        let outcomes = fleet.each(unfinished, |fleet, (host, covered)| {
            let (checker, names) = (self.clone(), names.clone());
            async move {
                let preparer = fleet.unless_stopped(Preparer::new(&fleet, &host)).await?;
                Ok((host, block_in_place(|| checker.each_alone(&preparer, &names, covered))))
            }
        });
        let outcomes: Vec<_> = outcomes.await.into_iter().flatten().collect();
        let given_to_some = found.files.clone();
        let clean = outcomes
            .iter()
            .flat_map(|(_, each)| each)
            .filter(|(_, outcome)| !has_errors(&outcome.findings));
        let works_somewhere: HashSet<_> = clean.map(|(name, _)| name.clone()).collect();
        for (host, each) in outcomes {
            for (name, mut outcome) in each {
                outcome.findings.retain_mut(|finding| {
                    let is_always_wrong = ALWAYS_WRONG.contains(&finding.code);
                    if !is_always_wrong && works_somewhere.contains(&name) {
                        finding.severity = finding.severity.max(partial);
                    }
                    // That is no mistake in an SLS that no host is given.
                    if finding.lack == Some(Lack::OfSalts) {
                        finding.severity = Severity::Warning;
                    }
                    is_always_wrong || !given_to_some.contains(&name)
                });
                found.add(&host.id, outcome);
            }
        }
    }

    fn together(&self, preparer: &Preparer, names: &[String]) -> Vec<Together> {
        let [versions] = self.clients.as_slice() else { return Vec::new() };
        in_groups(names, &|names| {
            preparer.host.declared.restore(versions.clone());
            let all = Rendering::of(preparer, names);
            Some(Together::of(&all)?.doubting(self.judge(all).findings))
        })
    }

    /// An SLS that another includes is judged only as part of that one, which it may lean on.
    fn each_alone(
        &self,
        preparer: &Preparer,
        names: &[String],
        mut covered: HashSet<String>,
    ) -> IndexMap<String, Outcome> {
        let left: Vec<_> = names.iter().filter(|name| !covered.contains(*name)).cloned().collect();
        let (mut outcomes, mut all) = (IndexMap::new(), self.together(preparer, &left));
        for name in names {
            if covered.insert(name.clone()) {
                // The outcome of a file that it includes is about to be dropped.
                let has_findings = |file: &String| {
                    outcomes.get(file).is_some_and(|it: &Outcome| !it.findings.is_empty())
                };
                let cleared = all.iter().find_map(|all| all.clears(name));
                let outcome = match cleared.filter(|it| !it.files.iter().any(has_findings)) {
                    Some(Alone { files, states, errors }) => {
                        Outcome { files, states, findings: errors, ..Outcome::default() }
                    }
                    None => self.outcome(preparer, std::slice::from_ref(name)),
                };
                all.iter_mut().for_each(|all| all.confirm(&outcome.findings));
                for included in &outcome.files {
                    covered.insert(included.clone());
                    outcomes.shift_remove(included);
                }
                outcomes.insert(name.clone(), outcome);
            }
        }
        let mut together = None;
        for (name, outcome) in &mut outcomes {
            for finding in
                outcome.findings.iter_mut().filter(|it| it.code == Code::UnknownRequisite)
            {
                let together = together.get_or_insert_with(|| Rendering::of(preparer, names));
                if let Some(other) = other_end(together, finding, &outcome.files) {
                    finding.severity = Severity::Warning;
                    finding.message =
                        format!("this requisite needs `{other}`, which `{name}` does not include");
                    finding.hint = Some(format!(
                        "add `{other}` to its `include`, or always apply the two together"
                    ));
                }
            }
        }
        outcomes
    }
}

/// The SLS outside `files` that the requisite at this finding's place leads to.
fn other_end<'a>(all: &'a Rendering, finding: &Diagnostic, files: &[String]) -> Option<&'a str> {
    let requisites =
        all.states.iter().flat_map(|state| state.requisites.iter().map(move |it| (state, it)));
    requisites
        .filter(|(_, requisite)| finding.position.as_ref() == Some(&requisite.position))
        .flat_map(|(state, requisite)| {
            requisite.targets.iter().filter_map(|at| all.states.get(*at)).chain([state])
        })
        .map(|state| &state.sls)
        .find(|sls| !files.contains(sls))
        .map(String::as_str)
}
