//! `facts save`: recording what `check` and `diff` need of a fleet, and no secret.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use saltern_contract::Scope;
use saltern_engine::{
    Fleet, Host, HostError, HostReport, Lookup, Preparer, Report, SavedCluster, SavedFacts,
    SavedHost, Schemas,
};
use saltern_model::{Code, Diagnostic, Secrets, Value};
use saltern_orchestrator::{Extent, Procedures};
use serde::Serialize;
use tokio::task::block_in_place;

use crate::fact_source::today;
use crate::orchestrations;
use crate::rendering::{Rendering, playbook_names};

#[derive(Default, Serialize)]
pub struct SavedReport {
    pub lookups_saved: usize,
    /// Lookups that touch a secret. What needs them will be reported as not checked.
    pub lookups_left_out: usize,
}

/// The fleet must have a lookup recorder. A host that is not asked, or cannot be, keeps what the folder has of it.
pub async fn save_facts(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    folder: &Path,
) -> Result<Report<SavedReport>, Vec<Diagnostic>> {
    let earlier = SavedFacts::exist_in(folder).then(|| SavedFacts::read(folder)).transpose()?;
    let mut report = Report::starting(fleet);
    let targeted = fleet.targeted().await?;
    let uses_cluster = render_everything(fleet, &targeted, &mut report).await
        | follow_long_runs(fleet, procedures, &targeted, &mut report).await;
    let cluster = saved_cluster(fleet, uses_cluster, &mut report).await;
    let (mut hosts, mut kept_some) = (Vec::new(), false);
    for host in fleet.hosts.values() {
        let is_whole = report.hosts.get(&host.id).is_some_and(|told| told.error.is_none());
        let before = earlier.as_ref().and_then(|facts| facts.host(&host.id));
        match (host.as_saved().filter(|_| is_whole || before.is_none()), before) {
            (Some(mut recorded), _) => {
                recorded.lookups = fleet
                    .lookup_recorder()
                    .map(|lookup_recorder| lookup_recorder.take(&host.id))
                    .unwrap_or_default();
                let (saved, body) = without_secrets(recorded, &fleet.project.secrets);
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
    // The facts are as old as their oldest part.
    let saved_on =
        earlier.as_ref().filter(|_| kept_some).map_or_else(today, |facts| facts.saved_on);
    let cluster = cluster.or_else(|| earlier.as_ref()?.cluster.clone());
    SavedFacts { saved_on, cluster, hosts }.write(folder, earlier.as_ref())?;
    Ok(report)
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
                let look = |preparer: &Preparer, rendering| {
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

fn without_secrets(mut host: SavedHost, secrets: &Secrets) -> (SavedHost, SavedReport) {
    let asked = host.lookups.len();
    host.lookups.retain(|call, lookup| {
        let answer = match lookup {
            Lookup::Value(value) => value.clone(),
            Lookup::Error(cause) => cause.as_str().into(),
        };
        let both = Value::list([call.into(), answer]);
        secrets.mask_value(&both) == both && !is_secret_by_nature(call, &both.to_string())
    });
    host.grains = secrets.mask_value(&host.grains);
    host.mine_functions = secrets.mask_value(&host.mine_functions);
    let report = SavedReport {
        lookups_saved: host.lookups.len(),
        lookups_left_out: asked - host.lookups.len(),
    };
    (host, report)
}

/// What is a secret whether or not the project lists it.
fn is_secret_by_nature(call: &str, call_and_answer: &str) -> bool {
    const IN_THE_CALL: [&str; 5] = ["shadow", "secret", "password", "passwd", "token"];
    const ANYWHERE: [&str; 3] = ["PRIVATE KEY", "client-key-data", "AGE-SECRET-KEY"];
    let call = call.to_lowercase().replace("/etc/passwd", "");
    IN_THE_CALL.iter().any(|word| call.contains(word))
        || ANYWHERE.iter().any(|mark| call_and_answer.contains(mark))
}
