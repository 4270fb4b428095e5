//! `diff`: what differs on each host between a git revision and the working tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::{Environment, HostReport, Project, Report, SavedFacts, Settings};
use saltern_model::{Code, Diagnostic, Severity};
use saltern_orchestrator::Procedures;
use serde::Serialize;

use crate::compare::{Difference, compare};
use crate::fact_source::{FactSource, OfflineHosts};
use crate::rendered_project::{Rendered, RenderedProject};
use crate::revision::Revision;
use crate::work::fleet_digest;

#[derive(Serialize)]
pub struct DiffReport {
    #[serde(flatten)]
    pub report: Report<DiffedHost>,
    pub revision: String,
    pub facts: FactSource,
    pub groups: Vec<Group>,
    /// The SLS files that differ and that no host is given, so that they were not compared.
    pub not_compared: Vec<String>,
    /// For `apply --expect`. There is none unless every host was rendered whole from saved facts.
    pub digest: Option<String>,
}

/// Hosts with the same differences. The diffs are those of the first.
#[derive(Serialize)]
pub struct Group {
    pub hosts: Vec<String>,
    pub differences: Vec<Difference>,
}

#[derive(Default, Serialize)]
pub struct DiffedHost {
    /// None if nothing differs as far as it was rendered, but some of it could not be.
    pub changed: Option<bool>,
    /// Both sides were rendered whole.
    pub complete: bool,
}

/// `flags` are the command line's, which hold for both sides.
pub async fn diff(
    project: &Arc<Project>,
    procedures: Procedures,
    flags: Settings,
    environment: &Environment,
    revision: &str,
    sls: &[String],
) -> Result<DiffReport, Vec<Diagnostic>> {
    let mut offline = OfflineHosts::read(project)?;
    let (checkout, old_project) = open_revision(project, flags, revision)?;
    if let (FactSource::Saved { edited, .. }, Some(folder)) =
        (&mut offline.source, &project.settings.facts)
    {
        *edited = Some(SavedFacts::read(&checkout.place_of(folder)).ok() != offline.facts);
    }
    let environment = &Environment { keeps_inputs: true, ..environment.clone() };
    let (old_fleet, fleet) =
        (offline.fleet(&old_project, environment), offline.fleet(project, environment));
    let mut hosts = offline.hosts(&fleet).await?;
    let is_same_upgrade = old_project.settings.upgrade == project.settings.upgrade;
    let earlier = if is_same_upgrade { procedures } else { Procedures(&[]) };
    let old_side = Arc::new(RenderedProject::of(old_fleet, sls, earlier).await);
    let new_side = Arc::new(RenderedProject::of(fleet.clone(), sls, procedures).await);
    let real_hosts = hosts.len();
    if old_side.has_long_runs() || new_side.has_long_runs() {
        hosts.insert(0, fleet.runner.clone());
    }
    let compared = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let (old_side, new_side) = (old_side.clone(), new_side.clone());
        async move {
            let (old, new) = (old_side.render(&host.id).await?, new_side.render(&host.id).await?);
            let differences =
                compare(&old.work, &new.work, new.is_complete, &fleet.project.secrets);
            Ok((differences, old.without_work(), new.without_work()))
        }
    });
    let mut report = Report::starting(&fleet);
    let (mut groups, mut digests) = (IndexMap::new(), BTreeMap::new());
    for (host, compared) in hosts.iter().zip(compared.await) {
        let (differences, old, Rendered { digest, findings, is_complete, .. }) = match compared {
            Ok(compared) => compared,
            Err(error) => {
                report.record_error(&fleet, &host.id, error);
                continue;
            }
        };
        let is_new = |old: &Diagnostic| !findings.iter().any(|found| found.message == old.message);
        let of_old = old.findings.iter().filter(|found| !old.is_complete && is_new(found));
        let of_old: Vec<_> = of_old.map(|old| about_revision(old, revision, &checkout)).collect();
        report.note(Some(&host.id), [findings, of_old].concat());
        let complete = old.is_complete && is_complete;
        let changed = if differences.is_empty() { complete.then_some(false) } else { Some(true) };
        report.record(
            &host.id,
            HostReport { error: None, body: DiffedHost { changed, complete } },
            false,
        );
        digests.extend(digest.map(|digest| (host.id.clone(), digest)));
        if !differences.is_empty() {
            let essence: Vec<_> = differences.iter().map(Difference::essence).collect();
            groups
                .entry(essence)
                .or_insert(Group { hosts: Vec::new(), differences })
                .hosts
                .push(host.id.clone());
        }
    }
    let digest =
        (offline.facts.is_some() && digests.len() == real_hosts).then(|| fleet_digest(&digests));
    Ok(DiffReport {
        report,
        not_compared: new_side.left_out(&old_project),
        revision: revision.into(),
        facts: offline.source,
        groups: groups.into_values().collect(),
        digest,
    })
}

fn open_revision(
    project: &Project,
    mut flags: Settings,
    revision: &str,
) -> Result<(Revision, Arc<Project>), Vec<Diagnostic>> {
    let folder = &project.settings.folder;
    flags.find_in(folder);
    let paths: Vec<_> = project.settings.clone().paths().map(|path| path.clone()).collect();
    let checkout = Revision::check_out(revision, folder, &paths)?;
    // The same facts serve both sides, so that only the playbooks differ.
    let (facts, grains) = (flags.facts.take(), flags.grains.take());
    flags.paths().for_each(|path| *path = checkout.place_of(path));
    let old_folder = checkout.place_of(folder);
    // A root that the revision does not have yet is an empty one.
    for root in flags.states.iter().chain(&flags.pillar_root).chain([&old_folder]) {
        if checkout.holds(root) {
            let _ = std::fs::create_dir_all(root);
        }
    }
    let old = Project::open_untrusted(
        &old_folder,
        Settings { facts, grains, ..flags },
        project.extra_modules(),
    )
    .map_err(|errors| {
        let as_error = |old| Diagnostic {
            severity: Severity::Error,
            ..about_revision(old, revision, &checkout)
        };
        errors.iter().map(as_error).collect::<Vec<_>>()
    })?;
    Ok((checkout, Arc::new(old.sharing_secrets_with(project))))
}

/// What was wrong in the revision is not the change's fault, but limits what can be compared.
fn about_revision(old: &Diagnostic, revision: &str, checkout: &Revision) -> Diagnostic {
    let place = old.position.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
    let message = checkout.unplaced(&format!("in {revision}, {place}{}", old.message));
    Diagnostic::warning(Code::RevisionIncomplete, message)
        .hint("what it could not render there counts as added")
}
