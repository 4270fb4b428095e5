//! `facts save`: recording what `check` and `diff` need of a fleet, and no secret.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use saltern_contract::Scope;
use saltern_engine::{
    Fleet, Host, HostError, HostReport, Preparer, RUNNER, Report, SavedCluster, SavedFacts, Schemas,
};
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_orchestrator::{Extent, Procedures};
use saltern_transport::Answers;
use serde::Serialize;
use tokio::task::block_in_place;

use crate::fact_source::today;
use crate::observe::Observing;
use crate::rendering::{Rendering, playbook_names};
use crate::{orchestrations, secrecy};

#[derive(Default, Serialize)]
pub struct SavedReport {
    pub lookups_saved: usize,
    /// Lookups that touch a secret. What needs them will be reported as not checked.
    pub lookups_left_out: usize,
    /// With `--observe`.
    #[serde(flatten)]
    pub observed: Option<Observed>,
}

#[derive(Serialize)]
pub struct Observed {
    pub answers_saved: usize,
    /// They touch a secret.
    pub answers_left_out: usize,
    pub files_saved_as_digests: Vec<String>,
}

/// The fleet must have a lookup recorder. A host that is not asked, or cannot be, keeps what the folder has of it.
pub async fn save_facts(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    folder: &Path,
    observing: Option<Observing>,
) -> Result<Report<SavedReport>, Vec<Diagnostic>> {
    let earlier = SavedFacts::exist_in(folder).then(|| SavedFacts::read(folder)).transpose()?;
    let observations = earlier.as_ref().map(|it| it.read_observations(folder)).transpose()?;
    let mut observations = observations.unwrap_or_default();
    let (mut report, secrets) = (Report::starting(fleet), &fleet.project.secrets);
    let lookups_of = |id: &str| fleet.lookup_recorder().map(|all| all.take(id)).unwrap_or_default();
    // What a dry run has looked up may rest on what it has simulated.
    fleet.hosts.keys().for_each(|id| drop(lookups_of(id)));
    let is_observing = observing.is_some();
    report.note(None, observing.map(|it| it.findings).unwrap_or_default());
    let targeted = fleet.targeted().await?;
    let uses_cluster = render_everything(fleet, &targeted, &mut report).await
        | follow_long_runs(fleet, procedures, &targeted, &mut report).await;
    // Before the schemas are read, which have a file of their own.
    let mut of_cluster = fleet.cluster().observations().take();
    let cluster = saved_cluster(fleet, uses_cluster, &mut report).await;
    let (mut hosts, mut kept_some, mut dropped) = (Vec::new(), false, Vec::new());
    for host in fleet.hosts.values() {
        let is_whole = report.hosts.get(&host.id).is_some_and(|told| told.error.is_none());
        let before = earlier.as_ref().and_then(|facts| facts.host(&host.id));
        match (host.as_saved().filter(|_| is_whole || before.is_none()), before) {
            (Some(mut saved), _) => {
                let mut answers = host.link.observations.take();
                let (withheld, answers_left_out) = secrecy::clean_answers(&mut answers, secrets);
                saved.lookups = lookups_of(&host.id);
                let body = SavedReport {
                    lookups_left_out: secrecy::clean_host(&mut saved, secrets, &withheld),
                    lookups_saved: saved.lookups.len(),
                    observed: is_observing.then_some(Observed {
                        answers_saved: answers.len(),
                        answers_left_out,
                        files_saved_as_digests: withheld,
                    }),
                };
                if is_observing {
                    observations.hosts.insert(host.id.clone(), answers);
                } else {
                    dropped.extend(observations.hosts.remove(&host.id).map(|_| host.id.clone()));
                }
                let error = report.hosts.get(&host.id).and_then(|told| told.error.clone());
                report.record(&host.id, HostReport { error, body }, false);
                hosts.push(Arc::new(saved));
            }
            (None, Some(before)) => {
                hosts.push(before.clone());
                kept_some = true;
            }
            (None, None) => {}
        }
    }
    if fleet.stop().is_cancelled() || hosts.is_empty() {
        return Ok(report);
    }
    report.note(None, dropped_warning(&dropped).into_iter().collect());
    let of_runner = observations.hosts.remove(RUNNER).unwrap_or_default();
    observations.hosts.retain(|id, _| hosts.iter().any(|host| host.id() == id));
    if !observations.hosts.is_empty() {
        let mut own = fleet.runner.link.observations.take();
        secrecy::clean_answers(&mut own, secrets);
        secrecy::clean_answers(&mut of_cluster, secrets);
        let with_earlier =
            |earlier: Answers, new| earlier.into_iter().filter(|_| kept_some).chain(new).collect();
        observations.hosts.insert(RUNNER.into(), with_earlier(of_runner, own));
        observations.cluster = with_earlier(observations.cluster, of_cluster);
    }
    // The facts are as old as their oldest part.
    let saved_on =
        earlier.as_ref().filter(|_| kept_some).map_or_else(today, |facts| facts.saved_on);
    let cluster = cluster.or_else(|| earlier.as_ref()?.cluster.clone());
    let observed = observations.hosts.keys().cloned().collect();
    SavedFacts { saved_on, cluster, hosts, observed }.write(
        folder,
        earlier.as_ref(),
        &observations,
    )?;
    Ok(report)
}

/// Old observations beside new grains would pass for new.
fn dropped_warning(hosts: &[String]) -> Option<Diagnostic> {
    let message = format!("the earlier observations of {} were dropped", list_briefly(hosts));
    let warning = Diagnostic::warning(Code::NotChecked, message);
    (!hosts.is_empty()).then(|| warning.hint("add --observe to record them again"))
}

/// Renders each host's playbook so that its lookups are made, and then the SLS files that no host
/// is given. Their mistakes are for `check` to report. Returns whether any state is the cluster's.
async fn render_everything(
    fleet: &Arc<Fleet>,
    hosts: &[Arc<Host>],
    report: &mut Report<SavedReport>,
) -> bool {
    let mut playbooks = vec![Vec::new()];
    let (mut given, mut uses_cluster) = (HashSet::new(), false);
    for is_top in [true, false] {
        let renderings = fleet.each(hosts.iter().cloned(), |fleet, host| {
            let playbooks = playbooks.clone();
            async move { fleet.unless_stopped(render(&fleet, &host, playbooks)).await }
        });
        for (host, rendered) in hosts.iter().zip(renderings.await) {
            match rendered {
                Ok((files, has_cluster_state)) => {
                    given.extend(files);
                    uses_cluster |= has_cluster_state;
                    if is_top {
                        report.record(&host.id, HostReport::default(), false);
                    }
                }
                Err(error) => report.record(
                    &host.id,
                    HostReport::failure(fleet.mask(&error.describe())),
                    true,
                ),
            }
        }
        let others =
            playbook_names(&fleet.project).into_iter().filter(|name| !given.contains(name));
        playbooks = others.map(|name| vec![name]).collect();
    }
    uses_cluster
}

async fn render(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    playbooks: Vec<Vec<String>>,
) -> Result<(Vec<String>, bool), HostError> {
    let preparer = Preparer::new(fleet, host).await?;
    let (mut files, mut uses_cluster) = (Vec::new(), false);
    for sls in playbooks {
        let rendering = block_in_place(|| {
            // Asks for the version of every program that some module requires.
            preparer.unsatisfied_modules();
            Rendering::of(&preparer, &sls)
        });
        uses_cluster |= has_cluster_state(&rendering)?;
        files.extend(rendering.files);
    }
    host.link.rest().await;
    Ok((files, uses_cluster))
}

/// As [`render_everything`], for the steps of orchestrations and releases, which have a pillar,
/// states and modules of their own.
async fn follow_long_runs(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    hosts: &[Arc<Host>],
    report: &mut Report<SavedReport>,
) -> bool {
    let is_well =
        |host: &&Arc<Host>| report.hosts.get(&host.id).is_some_and(|it| it.error.is_none());
    let hosts: Vec<_> = hosts.iter().filter(is_well).cloned().collect();
    let own = orchestrations::orchestrations_among(fleet, &playbook_names(&fleet.project)).await;
    let others = orchestrations::of_procedures(fleet, procedures, Extent::All).await;
    let mut uses_cluster = false;
    for plan in orchestrations::outermost(fleet, &own, others).await {
        let rendered = fleet.each(hosts.iter().cloned(), |_, host| {
            let plan = plan.clone();
            async move {
                let look = |_: &_, preparer: &Preparer, rendering| {
                    preparer.unsatisfied_modules();
                    has_cluster_state(&rendering)
                };
                let steps = orchestrations::render_for_host(&plan, &host, look).await;
                host.link.rest().await;
                steps?.into_iter().try_fold(false, |any, step| Ok(any | step?))
            }
        });
        for (host, result) in hosts.iter().zip(rendered.await) {
            match result {
                Ok(has_cluster_state) => uses_cluster |= has_cluster_state,
                Err(HostError::Invalid(_)) => {}
                Err(error) => {
                    let failure = HostReport::failure(fleet.mask(&error.describe()));
                    report.record(&host.id, failure, true);
                }
            }
        }
    }
    uses_cluster
}

/// Fails if the host was lost on the way, since lookups would be missing.
fn has_cluster_state(rendering: &Rendering) -> Result<bool, HostError> {
    match rendering.findings.iter().find(|found| found.code == Code::HostUnreachable) {
        Some(outage) => Err(HostError::Failed(outage.to_string())),
        None => Ok(rendering.in_order().iter().any(|(_, step)| step.scope == Scope::Cluster)),
    }
}

/// A kubeconfig that merely exists may be another cluster's, so it is asked only with a reason.
async fn saved_cluster(
    fleet: &Fleet,
    is_used: bool,
    report: &mut Report<SavedReport>,
) -> Option<SavedCluster> {
    if !is_used && !fleet.project.settings.names_a_cluster() {
        return None;
    }
    match futures::try_join!(fleet.cluster().version(), fleet.cluster().get_text("/openapi/v2")) {
        Ok((version, openapi)) => {
            let schemas =
                Schemas::from_openapi(&serde_json::from_str(&openapi).unwrap_or_default());
            Some(SavedCluster { version, schemas: Arc::new(schemas) })
        }
        Err(error) => {
            let error = Diagnostic::error(
                Code::ClusterUnreachable,
                format!("the cluster's facts were not saved: {error}"),
            );
            report.note(None, error.into());
            None
        }
    }
}
