//! `check`: every SLS for every host, with no host.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{Diagnostic, Severity, has_errors};
use serde::Serialize;
use tokio::task::block_in_place;

use super::basis::StandIns;
use super::lints::Lints;
use super::rendering::{Rendering, as_reviewed, playbook_names};
use super::{Basis, clients, silence};
use crate::fleet::{Host, Setback, Versions};
use crate::prepare::{self, ClusterClaims, Contradictions, Preparer};
use crate::saved::NOT_CHECKED;
use crate::{Fleet, HostReport, Project, Report, Surroundings};

/// Mistakes that no host's grains or pillar can excuse.
const ALWAYS_WRONG: [&str; 5] = [
    "unknown-state-function",
    "unknown-argument",
    "unsupported-argument",
    "unknown-function",
    "removed-api",
];

#[derive(Serialize)]
pub struct CheckReport {
    #[serde(flatten)]
    pub report: Report<CheckedHost>,
    pub facts: Basis,
    /// The SLS files that were rendered for some host.
    pub sls: BTreeSet<String>,
    /// Whether every lookup had a saved answer.
    pub complete: bool,
    /// As `file:line`, the branches that no host took.
    pub never_rendered: Vec<String>,
    /// How many findings comments have silenced.
    pub silenced: usize,
}

#[derive(Default, Serialize)]
pub struct CheckedHost {
    pub states_checked: usize,
}

/// What one playbook came to on one host.
#[derive(Default)]
struct Outcome {
    states: usize,
    files: Vec<String>,
    findings: Vec<Diagnostic>,
    claims: ClusterClaims,
}

struct Checker {
    lints: Lints,
    clients: Vec<Versions>,
}

/// With no `sls`: each host's top file, and then every other SLS by itself.
pub async fn check(
    project: &Arc<Project>,
    surroundings: &Surroundings,
    sls: &[String],
) -> Result<CheckReport, Vec<Diagnostic>> {
    let stand_ins = StandIns::read(project)?;
    let fleet = stand_ins.fleet(project, surroundings);
    let hosts = stand_ins.hosts(&fleet).await?;
    let checker = Arc::new(Checker {
        lints: Lints::new(project, stand_ins.facts.as_ref())?,
        clients: clients::to_try(project, stand_ins.facts.is_some())?,
    });
    let mut found = Found::default();
    let assigned = checker.assigned(&fleet, &hosts, sls, &mut found).await;
    if sls.is_empty() {
        let partial = if stand_ins.facts.is_some() { Severity::Warning } else { Severity::Error };
        checker.others(&fleet, &hosts, assigned, partial, &mut found).await;
    }
    if found.files.is_empty() && found.findings.is_empty() {
        let error = Diagnostic::error("nothing-to-check", "the project has no SLS file");
        return Err(error
            .hint("give its folder with -C DIR, or its state root with --states DIR")
            .into());
    }
    let mut report = Report::default();
    let modules =
        project.module_warnings().into_iter().map(|warning| match warning.code.as_ref() {
            // A module for a later saltern is meant to be passed over. A broken one is a mistake.
            "module-too-new" | "saltern-too-old" | "unknown-module" => (None, warning),
            _ => (None, Diagnostic { severity: Severity::Error, ..warning }),
        });
    let all: Vec<_> = modules.chain(found.findings).collect();
    let complete = !all.iter().any(|(_, found)| found.code == NOT_CHECKED);
    let mut silenced = HashSet::new();
    for (host, finding) in all {
        if silence::is_silenced(project, &finding) {
            silenced.insert(finding);
        } else {
            report.note(host.as_deref(), finding.into(), &project.secrets);
        }
    }
    for (id, states_checked) in found.states {
        let error = surroundings.stop.is_cancelled().then(|| crate::fleet::INTERRUPTED.into());
        report.record(&id, HostReport { error, body: CheckedHost { states_checked } }, false);
    }
    let (facts, sls) = (stand_ins.basis, found.files);
    Ok(CheckReport {
        report,
        facts,
        sls,
        complete,
        never_rendered: Vec::new(),
        silenced: silenced.len(),
    })
}

#[derive(Default)]
struct Found {
    findings: Vec<(Option<String>, Diagnostic)>,
    files: BTreeSet<String>,
    states: IndexMap<String, usize>,
}

impl Found {
    fn add(&mut self, host: &str, outcome: Outcome) {
        *self.states.entry(host.into()).or_default() += outcome.states;
        self.files.extend(outcome.files);
        self.findings
            .extend(outcome.findings.into_iter().map(|finding| (Some(host.into()), finding)));
    }
}

impl Checker {
    fn outcome(&self, preparer: &Preparer, sls: &[String]) -> Outcome {
        let mut outcome = Outcome::default();
        for versions in &self.clients {
            preparer.host.declared.restore(versions.clone());
            let mut rendering = Rendering::of(preparer, sls);
            outcome.findings.append(&mut rendering.findings);
            let prepared = rendering.prepared();
            outcome.findings.extend(self.lints.apply(&prepared));
            outcome.claims = prepare::cluster_claims(&prepared);
            outcome.states = rendering.states.len();
            outcome.files = rendering.files;
        }
        outcome
    }

    /// What each host would be given. Returns the SLS files of each, or None if its pillar failed.
    async fn assigned(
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
                    .retain(|found| !matches!(found.code.as_ref(), "no-top-file" | "no-top-match"));
                Ok(outcome)
            }
        });
        let mut contradictions = Contradictions::default();
        let note = |(host, outcome): (&Arc<Host>, Result<Outcome, Setback>)| {
            let on_profile = host.saved().is_some_and(|saved| saved.is_profile);
            let files =
                outcome.as_ref().ok().map(|outcome| outcome.files.iter().cloned().collect());
            let mut outcome = outcome.unwrap_or_else(|setback| {
                let findings = setback
                    .into_diagnostics()
                    .into_iter()
                    .map(|found| as_reviewed(found, on_profile));
                Outcome { findings: findings.collect(), ..Outcome::default() }
            });
            // Profiles are alternatives to each other, not the hosts of one cluster.
            if !on_profile {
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
    /// SLS then works on some hosts, its errors on the others have the severity `partial`.
    async fn others(
        self: &Arc<Self>,
        fleet: &Arc<Fleet>,
        hosts: &[Arc<Host>],
        assigned: Vec<Option<HashSet<String>>>,
        partial: Severity,
        found: &mut Found,
    ) {
        let names: Arc<[String]> = playbook_names(&fleet.project).into();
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
                    let is_always_wrong = ALWAYS_WRONG.contains(&finding.code.as_ref());
                    if !is_always_wrong && works_somewhere.contains(&name) {
                        finding.severity = finding.severity.max(partial);
                    }
                    is_always_wrong || !given_to_some.contains(&name)
                });
                found.add(&host.id, outcome);
            }
        }
    }

    /// An SLS that another includes is judged only as part of that one, which it may lean on.
    fn each_alone(
        &self,
        preparer: &Preparer,
        names: &[String],
        mut covered: HashSet<String>,
    ) -> IndexMap<String, Outcome> {
        let mut outcomes = IndexMap::new();
        for name in names {
            if covered.insert(name.clone()) {
                let outcome = self.outcome(preparer, std::slice::from_ref(name));
                for included in &outcome.files {
                    covered.insert(included.clone());
                    outcomes.shift_remove(included);
                }
                outcomes.insert(name.clone(), outcome);
            }
        }
        outcomes
    }
}
