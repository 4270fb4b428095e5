//! `diff`: what differs on each host between a git revision and the working tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{Diagnostic, Severity};
use serde::Serialize;
use tokio::task::block_in_place;

use super::Basis;
use super::basis::StandIns;
use super::compare::{Difference, Side, compare};
use super::rendering::{Rendering, as_reviewed, playbook_names};
use super::revision::Revision;
use super::work::{HostWork, fleet_digest};
use crate::fleet::{Host, Setback};
use crate::prepare::Preparer;
use crate::saved::SavedFacts;
use crate::{Fleet, HostReport, Project, Report, Settings, Surroundings};

#[derive(Serialize)]
pub struct DiffReport {
    #[serde(flatten)]
    pub report: Report<DiffedHost>,
    pub revision: String,
    pub facts: Basis,
    pub groups: Vec<Group>,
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

/// One side of one host.
struct Rendered {
    work: HostWork,
    is_complete: bool,
    findings: Vec<Diagnostic>,
}

/// `flags` are the command line's, which hold for both sides.
pub async fn diff(
    project: &Arc<Project>,
    flags: Settings,
    surroundings: &Surroundings,
    revision: &str,
    sls: &[String],
) -> Result<DiffReport, Vec<Diagnostic>> {
    let mut stand_ins = StandIns::read(project)?;
    let (checkout, old_project) = open_revision(project, flags, revision)?;
    if let (Basis::Saved { edited, .. }, Some(folder)) =
        (&mut stand_ins.basis, &project.settings.facts)
    {
        *edited = Some(SavedFacts::read(&checkout.place_of(folder)).ok() != stand_ins.facts);
    }
    let surroundings = &Surroundings { keeps_inputs: true, ..surroundings.clone() };
    let (old_fleet, fleet) =
        (stand_ins.fleet(&old_project, surroundings), stand_ins.fleet(project, surroundings));
    let hosts = stand_ins.hosts(&fleet).await?;
    let compared = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let (old_fleet, sls) = (old_fleet.clone(), sls.to_vec());
        async move {
            let old_host = old_fleet.hosts.get(&host.id).unwrap_or(&host);
            let (old, new) =
                (render(&old_fleet, old_host, &sls).await?, render(&fleet, &host, &sls).await?);
            let [before, after] =
                [&old, &new].map(|side| Side { work: &side.work, is_complete: side.is_complete });
            let differences = compare(&before, &after, &fleet.project.secrets);
            let digest = new.is_complete.then(|| new.work.digest());
            Ok((differences, digest, old.is_complete, old.findings, new.findings))
        }
    });
    let mut report = Report::starting(&fleet);
    let (mut groups, mut digests) = (IndexMap::new(), BTreeMap::new());
    for (host, compared) in hosts.iter().zip(compared.await) {
        let (differences, digest, was_complete, old_findings, findings) = match compared {
            Ok(compared) => compared,
            Err(setback) => {
                report.set_back(&fleet, &host.id, setback);
                continue;
            }
        };
        let is_new = |old: &Diagnostic| !findings.iter().any(|found| found.message == old.message);
        let of_old = old_findings.iter().filter(|old| !was_complete && is_new(old));
        let of_old: Vec<_> = of_old.map(|old| about_revision(old, revision, &checkout)).collect();
        report.note(Some(&host.id), [findings, of_old].concat(), &project.secrets);
        let complete = was_complete && digest.is_some();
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
        (stand_ins.facts.is_some() && digests.len() == hosts.len()).then(|| fleet_digest(&digests));
    Ok(DiffReport {
        report,
        revision: revision.into(),
        facts: stand_ins.basis,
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
    let old = Project::open_untrusted(&old_folder, Settings { facts, grains, ..flags }).map_err(
        |errors| {
            let as_error = |old| Diagnostic {
                severity: Severity::Error,
                ..about_revision(old, revision, &checkout)
            };
            errors.iter().map(as_error).collect::<Vec<_>>()
        },
    )?;
    Ok((checkout, Arc::new(old.sharing_secrets_with(project))))
}

/// What was wrong in the revision is not the change's fault, but limits what can be compared.
fn about_revision(old: &Diagnostic, revision: &str, checkout: &Revision) -> Diagnostic {
    let place = old.position.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
    let message = checkout.unplaced(&format!("in {revision}, {place}{}", old.message));
    Diagnostic::warning("revision-incomplete", message)
        .hint("what it could not render there counts as added")
}

async fn render(fleet: &Arc<Fleet>, host: &Arc<Host>, sls: &[String]) -> Result<Rendered, Setback> {
    let on_profile = host.saved().is_some_and(|saved| saved.is_profile);
    let preparer = match fleet.unless_stopped(Preparer::new(fleet, host)).await {
        Ok(preparer) => preparer,
        Err(Setback::Invalid(errors)) => {
            let findings = errors.into_iter().map(|found| as_reviewed(found, on_profile)).collect();
            return Ok(Rendered { work: HostWork(Vec::new()), is_complete: false, findings });
        }
        Err(stopped) => return Err(stopped),
    };
    let mut whole =
        Rendered { work: HostWork(Vec::new()), is_complete: true, findings: Vec::new() };
    block_in_place(|| {
        let mut covered = Vec::new();
        let mut add = |sls: &[String], covered: &mut Vec<String>| {
            let mut rendering = Rendering::of(&preparer, sls);
            let has_top = !rendering.findings.iter().any(|found| found.code == "no-top-file");
            rendering
                .findings
                .retain(|found| !matches!(found.code.as_ref(), "no-top-file" | "no-top-match"));
            whole.is_complete &= rendering.is_complete();
            whole.work.append(HostWork::of(
                &preparer,
                rendering.states.iter().zip(rendering.steps.iter().map(Option::as_ref)),
            ));
            whole.findings.extend(rendering.findings);
            covered.extend(rendering.files);
            has_top
        };
        // With no top file to go by, or no real host for it to name, any SLS may be applied.
        if (!add(sls, &mut covered) || on_profile) && sls.is_empty() {
            for name in playbook_names(&fleet.project) {
                if !covered.contains(&name) {
                    add(&[name], &mut covered);
                }
            }
        }
    });
    Ok(whole)
}
