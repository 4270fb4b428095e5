//! `check`: every SLS for every host, with no host.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use saltern_engine::{Environment, Fleet, Host, HostReport, INTERRUPTED, Project, Report};
use saltern_model::{Code, Diagnostic, Severity, Value};
use saltern_orchestrator::Procedures;
use serde::Serialize;

use crate::checker::{Checker, Found};
use crate::fact_source::{FactSource, OfflineHosts};
use crate::lints::Lints;
use crate::orchestrations::{orchestrations_among, outermost};
use crate::rendering::{as_reviewed, playbook_names};
use crate::unread_pillar::{self, UnreadKey};
use crate::{branches, clients, silence};

#[derive(Serialize)]
pub struct CheckReport {
    #[serde(flatten)]
    pub report: Report<CheckedHost>,
    pub facts: FactSource,
    /// The SLS files that were rendered for some host.
    pub sls: BTreeSet<String>,
    /// Whether every lookup had a saved answer.
    pub complete: bool,
    /// As `file:line`, the branches that no host took.
    pub never_rendered: Vec<String>,
    /// How many findings comments have silenced.
    pub silenced: usize,
    pub unread_pillar: Vec<UnreadKey>,
    /// By host, the SLS files that the top file leads to.
    #[serde(skip)]
    pub assigned: Vec<(String, HashSet<String>)>,
}

#[derive(Default, Serialize)]
pub struct CheckedHost {
    pub states_checked: usize,
}

/// With no `sls`: each host's top file, and then every other SLS by itself.
pub async fn check(
    project: &Arc<Project>,
    procedures: Procedures,
    environment: &Environment,
    sls: &[String],
) -> Result<CheckReport, Vec<Diagnostic>> {
    let offline = OfflineHosts::read(project)?;
    let fleet = offline.fleet(project, environment);
    let hosts = offline.hosts(&fleet).await?;
    let checker = Arc::new(Checker {
        lints: Lints::new(project, offline.facts.as_ref())?,
        clients: clients::to_try(project, offline.facts.is_some())?,
    });
    let mut found = Found::default();
    found.findings.extend(unmatched_secrets(&fleet, &hosts).await.into_iter().map(|it| (None, it)));
    let unread_pillar = unread_pillar::find(&fleet, &hosts).await;
    let mut names = if sls.is_empty() { playbook_names(project) } else { sls.to_vec() };
    let (mut of_procedures, mut pillar) = (Vec::new(), Value::Null);
    for procedure in procedures.0 {
        let checked = procedure.check_offline(&fleet, &mut names, sls.is_empty()).await;
        let findings =
            checked.findings.into_iter().map(|it| as_reviewed(it, fleet.is_of_profiles()));
        found.findings.extend(findings.chain(checked.not_checked).map(|finding| (None, finding)));
        found.files.extend(checked.files);
        of_procedures.extend(checked.plans);
        if !checked.pillar.is_null() {
            pillar.merge(checked.pillar);
        }
    }
    let orchestrations = orchestrations_among(&fleet, &names).await;
    let plain: Vec<_> = names.into_iter().filter(|name| !orchestrations.contains(name)).collect();
    let plans = outermost(&fleet, &orchestrations, of_procedures).await;
    checker.long_runs(&fleet, &hosts, plans, &mut found).await;
    let mut by_host = Vec::new();
    if sls.is_empty() {
        let assigned = checker.assigned(&fleet, &hosts, &[], &mut found).await;
        by_host.extend(
            hosts
                .iter()
                .zip(&assigned)
                .filter_map(|(host, files)| Some((host.id.clone(), files.clone()?))),
        );
        let (fleet, hosts) = match pillar.is_null() {
            true => (fleet, hosts),
            false => {
                (fleet.with_pillar(&pillar), hosts.iter().map(|host| host.renewed()).collect())
            }
        };
        checker.others(&fleet, &hosts, plain, assigned, &mut found).await;
    } else if !plain.is_empty() {
        checker.assigned(&fleet, &hosts, &plain, &mut found).await;
    }
    if found.files.is_empty() && found.findings.is_empty() {
        let error = Diagnostic::error(Code::NothingToCheck, "the project has no SLS file");
        return Err(error
            .hint("give its folder with -C DIR, or its state root with --states DIR")
            .into());
    }
    if found.files.is_empty() && !found.findings.iter().any(|(_, it)| it.is_error()) {
        let error = Diagnostic::error(Code::NothingToCheck, "no SLS file could be checked");
        found.findings.push((None, error.hint("start with the warnings, which say why")));
    }
    let projects: Vec<_> =
        [project.clone()].into_iter().chain(std::mem::take(&mut found.releases)).collect();
    let mut told: HashSet<_> =
        found.findings.iter().map(|(_, found)| (found.code, found.position.clone())).collect();
    let unreached = projects.iter().flat_map(|project| branches::names_that_do_not_exist(project));
    found.findings.extend(
        unreached
            .filter(|new| told.insert((new.code, new.position.clone())))
            .map(|new| (None, new)),
    );
    let never_rendered: IndexSet<_> =
        projects.iter().flat_map(|project| branches::never_rendered(project)).collect();
    let mut report = Report::new(&project.secrets);
    let modules = projects.iter().flat_map(|project| module_findings(project)).map(|it| (None, it));
    // A host may meet the same finding by way of several playbooks.
    let all: IndexSet<_> = modules.chain(found.findings).collect();
    let complete = !all.iter().any(|(_, found)| found.code == Code::NotChecked);
    let mut silenced = HashSet::new();
    for (host, finding) in all {
        if projects.iter().any(|project| silence::is_silenced(project, &finding)) {
            silenced.insert(finding);
        } else {
            report.note(host.as_deref(), finding.into());
        }
    }
    for (id, states_checked) in found.states {
        let error = environment.stop.is_cancelled().then(|| INTERRUPTED.into());
        report.record(&id, HostReport { error, body: CheckedHost { states_checked } }, false);
    }
    let (facts, sls) = (offline.source, found.files);
    Ok(CheckReport {
        report,
        facts,
        sls,
        complete,
        never_rendered: never_rendered.into_iter().collect(),
        silenced: silenced.len(),
        unread_pillar,
        assigned: by_host,
    })
}

/// A module for a later saltern is meant to be passed over. A broken one is a mistake.
pub fn module_findings(project: &Project) -> impl Iterator<Item = Diagnostic> + use<> {
    project.module_warnings().into_iter().map(|warning| match warning.code {
        Code::ModuleTooNew | Code::SalternTooOld | Code::UnknownModule | Code::NoEffect => warning,
        _ => Diagnostic { severity: Severity::Error, ..warning },
    })
}

/// Such an entry masks nothing, and its author believes that it does.
async fn unmatched_secrets(fleet: &Arc<Fleet>, hosts: &[Arc<Host>]) -> Vec<Diagnostic> {
    let mut unmatched: Vec<_> = fleet.project.settings.secrets.iter().collect();
    for host in hosts {
        if unmatched.is_empty() {
            break;
        }
        let Ok(pillar) = host.pillar(fleet).await else { return Vec::new() };
        unmatched.retain(|path| pillar.traverse(path, ":").is_none());
    }
    let warning = |path: &String| {
        Diagnostic::warning(
            Code::InvalidSetting,
            format!("`{path}` under `secrets` matches no host's pillar, so it masks nothing"),
        )
        .at(&fleet.project.setting(&["secrets"]))
        .hint("join its keys with colons, as in `database:password`")
    };
    unmatched.into_iter().map(warning).collect()
}
