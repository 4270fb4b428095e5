//! `diff`: what differs on each host between a git revision and the working tree.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_engine::dependencies::STORE;
use saltern_engine::{
    Environment, Fleet, Host, HostReport, Project, RUNNER, Report, SavedFacts, Settings,
};
use saltern_model::{Code, Diagnostic, Severity};
use saltern_orchestrator::Procedures;
use serde::Serialize;

use crate::compare::{Difference, compare};
use crate::digest::Work;
use crate::edits::{self, Coverage, Edits, UnknownEffect};
use crate::fact_source::{FactSource, OfflineHosts};
use crate::orchestrations::orchestrations_among;
use crate::rendered_project::{Rendered, RenderedProject};
use crate::rendering::playbook_names;
use crate::revision::Revision;
use crate::{long_runs, unassigned};

#[derive(Serialize)]
pub struct DiffReport {
    #[serde(flatten)]
    pub report: Report<DiffedHost>,
    pub revision: String,
    pub facts: FactSource,
    pub groups: Vec<Group>,
    /// The SLS files that differ and that no host is given, so that they were not compared.
    pub not_compared: Vec<String>,
    #[serde(flatten)]
    pub edits: Edits,
    /// For `--expect`. There is none unless every host was rendered whole from saved facts.
    pub digest: Option<String>,
    /// What takes the digest, such as `apply web`.
    #[serde(skip)]
    pub command: String,
}

/// Hosts with the same differences. The diffs are those of the first.
#[derive(Serialize)]
pub struct Group {
    pub hosts: Vec<String>,
    pub differences: Vec<Difference>,
}

#[derive(Default, Serialize)]
pub struct DiffedHost {
    /// None if nothing differs as far as it was rendered, but some of it could not be, or an edit's
    /// effect is unknown.
    pub changed: Option<bool>,
    /// Both sides were rendered whole.
    pub complete: bool,
}

/// One host's two sides.
struct Compared {
    differences: Vec<Difference>,
    /// It has a command for the runner itself.
    runs_here: bool,
    /// Of its new states, if they are all that an apply would run.
    digest: Option<String>,
    old: Rendered,
    new: Rendered,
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
    let old_side = Arc::new(RenderedProject::of(old_fleet.clone(), sls, earlier).await);
    let new_side = Arc::new(RenderedProject::of(fleet.clone(), sls, procedures).await);
    let real_hosts: Vec<_> = hosts.iter().map(|host| host.id.clone()).collect();
    if old_side.has_long_runs() || new_side.has_long_runs() {
        hosts.insert(0, fleet.runner.clone());
    }
    let compared = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let (old_side, new_side) = (old_side.clone(), new_side.clone());
        async move {
            let (old, new) = (old_side.render(&host.id).await?, new_side.render(&host.id).await?);
            let differences =
                compare(&old.work, &new.work, new.is_complete, &fleet.project.secrets);
            let is_here = host.id == RUNNER || fleet.project.settings.local;
            let runs_here = is_here && new.work.0.iter().any(|it| it.function.starts_with("cmd."));
            let serves_the_digest = new_side.is_only_an_apply() && Project::reuses_work();
            let digest = serves_the_digest.then(|| new.digest()).flatten();
            Ok(Compared {
                differences,
                runs_here,
                digest,
                old: old.without_work(),
                new: new.without_work(),
            })
        }
    });
    let compared = compared.await;
    let [old_commands, commands] = [&old_fleet, &fleet].map(|it| it.template_commands());
    let mut coverage = Coverage {
        read: [old_project.files_read(), project.files_read()].concat(),
        is_rest_whole: true,
        runs_commands_here: compared.iter().flatten().any(|it| it.runs_here),
    };
    let (mut not_compared, mut releases) = (Vec::new(), None);
    // With SLS names, the user has chosen what to compare.
    if sls.is_empty() {
        let rest =
            unassigned::compare([&old_fleet, &fleet], &real_hosts, new_side.left_out(), procedures)
                .await;
        releases = (rest.releases_differ && is_same_upgrade).then(|| UnknownEffect {
            edit: "the steps of a release".into(),
            why: "`saltern upgrade plan` shows them",
        });
        (not_compared, coverage.is_rest_whole) = (rest.changed, rest.is_whole);
    }
    let mut edits =
        edits::account(&checkout, [&old_project, project], &coverage).map_err(|error| {
            Diagnostic::error(Code::UnreadableRevision, format!("cannot list the edits: {error}"))
                .hint("check `git status`")
        })?;
    edits.unknown_effects.extend(releases);
    let is_silent = edits.unknown_effects.is_empty()
        && not_compared.is_empty()
        && compared.iter().flatten().all(|it| it.differences.is_empty());
    if is_silent && inputs_differ([&old_fleet, &fleet], &real_hosts, sls, procedures).await {
        edits.unknown_effects.push(UnknownEffect {
            edit: "what an orchestration or a release is rendered from".into(),
            why: "its steps depend on what the hosts report at run time",
        });
    }
    if !not_compared.is_empty() || !sls.is_empty() {
        edits.read_by_nothing.clear();
    }
    let is_all_known = edits.unknown_effects.is_empty() && not_compared.is_empty();
    let mut report = Report::starting(&fleet);
    let digest_of = |(host, compared): (&Arc<Host>, &Result<Compared, _>)| {
        Some((host.id.clone(), compared.as_ref().ok()?.digest.clone()?))
    };
    let of_apply = hosts.iter().zip(&compared).map(digest_of).collect::<Option<_>>();
    let mut groups = IndexMap::new();
    for (host, compared) in hosts.iter().zip(compared) {
        let Compared { mut differences, old, new: Rendered { findings, is_complete, .. }, .. } =
            match compared {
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
        let [ran, runs] =
            [&old_commands, &commands].map(|it| it.get(&host.id).cloned().unwrap_or_default());
        let ran = if is_complete { ran } else { &ran & &runs };
        differences.extend(Difference::of_template_commands(&ran, &runs, &project.secrets));
        let changed = if differences.is_empty() {
            (complete && is_all_known).then_some(false)
        } else {
            Some(true)
        };
        report.record(
            &host.id,
            HostReport { error: None, body: DiffedHost { changed, complete } },
            false,
        );
        if !differences.is_empty() {
            let essence: Vec<_> = differences.iter().map(Difference::essence).collect();
            groups
                .entry(essence)
                .or_insert(Group { hosts: Vec::new(), differences })
                .hosts
                .push(host.id.clone());
        }
    }
    // From a fleet of its own, whose templates' commands are those of the apply alone.
    let work = match offline.facts {
        Some(_) => {
            let rendered =
                of_apply.map(|hosts| Work::of_rendered(new_side.clone(), hosts, commands));
            Work::of(&offline.fleet(project, environment), real_hosts, sls, procedures, rendered)
                .await
        }
        None => None,
    };
    let digest = work.map(|work| work.digest(project));
    Ok(DiffReport {
        report,
        not_compared,
        edits,
        revision: revision.into(),
        facts: offline.source,
        groups: groups.into_values().collect(),
        digest,
        command: new_side.command(sls),
    })
}

/// Whether an orchestration or release that may come out otherwise at its turn has other inputs.
async fn inputs_differ(
    fleets: [&Arc<Fleet>; 2],
    ids: &[String],
    sls: &[String],
    procedures: Procedures,
) -> bool {
    let procedures = if sls.is_empty() { procedures } else { Procedures(&[]) };
    let mut sides = Vec::new();
    for fleet in fleets {
        let names = if sls.is_empty() { playbook_names(&fleet.project) } else { sls.to_vec() };
        let runs =
            long_runs::of(fleet, ids, &orchestrations_among(fleet, &names).await, procedures).await;
        sides.push(Vec::from_iter(runs.into_iter().flatten().filter_map(|(_, run)| run.inputs)));
    }
    sides.first() != sides.last()
}

fn open_revision(
    project: &Project,
    mut flags: Settings,
    revision: &str,
) -> Result<(Revision, Arc<Project>), Vec<Diagnostic>> {
    let folder = &project.settings.folder;
    flags.find_in(folder);
    let mut paths: Vec<_> = project.settings.clone().paths().map(|path| path.clone()).collect();
    let others = project
        .settings
        .environments
        .values()
        .flat_map(|it| it.states.iter().chain(&it.pillar_root));
    paths.extend(
        others.filter(|root| root.exists() && !paths.contains(root)).cloned().collect::<Vec<_>>(),
    );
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
    flags.fetched.store = Some(folder.join(STORE));
    flags.renders = project.settings.renders.clone();
    let old = Project::open_untrusted(
        &old_folder,
        Settings { facts, grains, ..flags },
        project.extra_modules(),
    )
    .map_err(|errors| {
        let as_error = |old: &Diagnostic| {
            let error = Diagnostic {
                severity: Severity::Error,
                ..about_revision(old, revision, &checkout)
            };
            match old.code {
                Code::NotFetched | Code::ChecksumDiffers => Diagnostic { code: old.code, ..error }
                    .hint(format!("run `saltern fetch --revision {revision}`")),
                _ => error,
            }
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
        .hint("whatever could not be rendered in that revision is shown as added")
}
