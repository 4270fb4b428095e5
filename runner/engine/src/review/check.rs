//! `check`: every SLS for every host, with no host.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use saltern_model::{Code, Diagnostic, Severity};
use serde::Serialize;

use super::basis::StandIns;
use super::checker::{Checker, Found};
use super::journey::{orchestrations_among, releases};
use super::lints::Lints;
use super::rendering::{as_reviewed, playbook_names};
use super::{Basis, branches, clients, silence};
use crate::orchestration::follow::Followed;
use crate::orchestration::roll;
use crate::project::shipped::shipped_text;
use crate::{HostReport, Project, Report, Surroundings, Wanted};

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

/// Takes out the project's copies of a shipped procedure's files, which mean nothing by themselves.
fn take_copies(project: &Project, names: &mut Vec<String>, procedure: &str) -> Vec<String> {
    let is_copy = |name: &mut String| {
        name.strip_prefix(procedure).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            && project.path_of(name).is_some_and(|path| shipped_text(&path).is_some())
    };
    names.extract_if(.., is_copy).collect()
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
    let mut names = if sls.is_empty() { playbook_names(project) } else { sls.to_vec() };
    // A roll's files make sense only with what it puts in the pillar.
    let roll = roll::review(&fleet).await;
    if sls.is_empty() || names.iter().any(|name| roll.files.contains(name)) {
        let findings = roll.findings.into_iter().map(|it| as_reviewed(it, fleet.is_of_profiles()));
        found.findings.extend(findings.map(|finding| (None, finding)));
        found.files.extend(
            roll.files.iter().filter(|name| !project.is_shipped(name) || *name == "roll").cloned(),
        );
        names.retain(|name| !roll.files.contains(name));
    }
    if roll.files.is_empty() {
        let idle = take_copies(project, &mut names, "roll").into_iter().map(|name| {
            let message = format!("`{name}` is not checked, since the pillar has no `roll:groups`");
            (None, Diagnostic::warning(Code::NotChecked, message).hint("declare the groups"))
        });
        found.findings.extend(idle);
    }
    let edits_the_upgrade = !take_copies(project, &mut names, "upgrade.kubeadm").is_empty();
    let orchestrations = orchestrations_among(&fleet, &names).await;
    let plain: Vec<_> = names.into_iter().filter(|name| !orchestrations.contains(name)).collect();
    let mut followed: Vec<_> = orchestrations.into_iter().map(Followed::Orchestration).collect();
    if sls.is_empty() {
        followed.extend(releases(project));
    }
    followed.extend(edits_the_upgrade.then(|| Followed::Release(Wanted::newest_shipped())));
    checker.long_runs(&fleet, &hosts, followed, &mut found).await;
    if sls.is_empty() {
        let assigned = checker.assigned(&fleet, &hosts, &[], &mut found).await;
        let (fleet, hosts) = match roll.pillar.is_null() {
            true => (fleet, hosts),
            false => (fleet.fork(&roll.pillar), hosts.iter().map(|host| host.renewed()).collect()),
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
    let mut report = Report::default();
    let modules =
        projects.iter().flat_map(|project| project.module_warnings()).map(|warning| match warning
            .code
        {
            // A module for a later saltern is meant to be passed over. A broken one is a mistake.
            Code::ModuleTooNew | Code::SalternTooOld | Code::UnknownModule => (None, warning),
            _ => (None, Diagnostic { severity: Severity::Error, ..warning }),
        });
    let all: Vec<_> = modules.chain(found.findings).collect();
    let complete = !all.iter().any(|(_, found)| found.code == Code::NotChecked);
    let mut silenced = HashSet::new();
    for (host, finding) in all {
        if projects.iter().any(|project| silence::is_silenced(project, &finding)) {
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
        never_rendered: never_rendered.into_iter().collect(),
        silenced: silenced.len(),
    })
}
