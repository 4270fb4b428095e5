//! `status` and `history`: what the journals say. They write nothing.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{Diagnostic, Severity};
use serde::Serialize;

use super::{Access, Orchestrated, Procedure, Procedures};
use crate::journal::{
    Closing, Command, Happening, Liveness, PlannedRelease, PlannedStep, Run, Sighting, Standing,
    Survey,
};
use crate::{Applied, Fleet, Report};

pub(super) const ELSEWHERE: &str = "try again, or reach a copy on one of a run's first hosts, with --roster FILE or --kube-via HOST";

#[derive(Clone, Debug, Serialize)]
pub struct RunStatus {
    pub id: String,
    pub title: String,
    /// `running`, `interrupted`, `paused`, `failed`, `done`, `aborted`, or `taken-over`
    pub state: &'static str,
    /// How its last runner left it.
    pub note: String,
    pub lock: Option<Lock>,
    pub steps: Vec<StepStatus>,
    /// Detached commands whose end no runner has seen.
    pub commands: Vec<Command>,
    /// Each step that has started and cannot be undone, with the reason.
    pub irreversible: IndexMap<String, String>,
    pub release: Option<Arc<PlannedRelease>>,
    pub events: Vec<Happening>,
    /// The commands to choose from, as their words after `saltern`.
    pub next: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lock {
    pub holder: String,
    pub epoch: u64,
    pub liveness: Liveness,
    pub renewed_seconds_ago: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepStatus {
    pub step: String,
    pub state: Standing,
    pub note: String,
    pub hosts: IndexMap<String, Standing>,
}

impl RunStatus {
    pub(crate) fn of(procedure: &dyn Procedure, run: &Run, hold: Option<&Sighting>) -> Self {
        let lock = hold.filter(|sighting| sighting.hold.run == run.id).map(|sighting| Lock {
            holder: sighting.hold.holder.to_string(),
            epoch: sighting.hold.epoch,
            liveness: sighting.liveness(),
            renewed_seconds_ago: sighting.age,
        });
        let liveness = lock.as_ref().map(|lock| lock.liveness);
        let state = match (liveness, run.closing) {
            (Some(Liveness::Live), _) => "running",
            (_, None | Some(Closing::Interrupted)) => "interrupted",
            (_, Some(Closing::Done)) => "done",
            (_, Some(Closing::Aborted)) => "aborted",
            (_, Some(Closing::Paused)) => "paused",
            (_, Some(Closing::Failed)) => "failed",
        };
        let step = |step: &PlannedStep| {
            let hosts =
                step.hosts.iter().map(|host| (host.clone(), run.host(&step.name, host).standing));
            let progress = run.step(&step.name);
            StepStatus {
                step: step.name.clone(),
                state: progress.standing,
                note: progress.note,
                hosts: hosts.collect(),
            }
        };
        let started =
            run.plan.steps.iter().filter(|step| run.step(&step.name).started_by.is_some());
        Self {
            id: run.id.clone(),
            title: procedure.title(&run.plan),
            state,
            note: run
                .closing
                .and(run.events.last())
                .map(|event| event.what.clone())
                .unwrap_or_default(),
            steps: run.plan.steps.iter().map(step).collect(),
            commands: Vec::new(),
            irreversible: started
                .filter_map(|step| Some((step.name.clone(), step.irreversible.clone()?)))
                .collect(),
            release: run.plan.release.clone(),
            events: run.events.clone(),
            next: next(run, liveness),
            lock,
        }
    }

    pub(super) fn with_commands(self, survey: &Survey) -> Self {
        let is_open = |command: &&Command| {
            command.fate == "running" || (command.run == self.id && !self.next.is_empty())
        };
        Self { commands: survey.commands.iter().filter(is_open).cloned().collect(), ..self }
    }

    pub(super) fn overtaken(self, note: &str) -> Self {
        Self {
            state: "taken-over",
            note: note.into(),
            steps: Vec::new(),
            next: vec![vec!["status".into()]],
            ..self
        }
    }
}

fn next(run: &Run, liveness: Option<Liveness>) -> Vec<Vec<String>> {
    let commands = match (liveness, run.undecided()) {
        _ if run.is_finished() => Vec::new(),
        (Some(Liveness::Live), _) => vec![vec!["status"]],
        (_, Some(step)) => {
            vec![vec!["resume", "--retry", step], vec!["resume", "--skip", step], vec!["abort"]]
        }
        (_, None) => vec![vec!["resume"], vec!["abort"]],
    };
    let take_over = (liveness == Some(Liveness::Expired)).then_some("--take-over");
    commands
        .into_iter()
        .map(|words| words.into_iter().chain(take_over).map(String::from).collect())
        .collect()
}

/// Finds the runs that these hosts, this cluster or this machine know of. A kubeconfig that was
/// not named is read only if a run had a cluster, or if there is nowhere else to look.
pub(super) async fn find_runs(
    fleet: &Arc<Fleet>,
    access: Access,
    asks_every_host: bool,
) -> Result<(Survey, Vec<Run>), Diagnostic> {
    let mut survey = Survey::default();
    let choice = access.names_cluster(fleet);
    if choice == Some(true) {
        survey.ask_cluster(fleet).await;
    }
    // With a journal in hand, only the hosts that its last run was working on can add to it.
    match survey.runs()?.last().filter(|run| !run.is_finished() && !asks_every_host) {
        Some(run) => survey.ask_hosts(fleet, &run.hosts_with_news()).await,
        None => survey.ask_all_hosts(fleet).await,
    }
    let may_have_one = survey.runs()?.last().map_or(!fleet.has_machines(), |run| run.has_cluster);
    if choice.is_none() && may_have_one {
        survey.ask_cluster(fleet).await;
    }
    let runs = survey.runs()?;
    // With no hosts, a cluster that is down may hide a run that nothing else knows of.
    let is_down = survey.cluster_error().is_some_and(|error| error.is_outage());
    if choice.is_none() && runs.is_empty() && (fleet.has_machines() || !is_down) {
        survey.cluster = None;
    }
    Ok((survey, runs))
}

/// The unfinished run, or else the last one.
pub async fn status(fleet: &Arc<Fleet>, procedures: Procedures, access: Access) -> Orchestrated {
    let (report, mut runs) = history(fleet, procedures, access).await;
    let note = (runs.is_empty() && report.verdict() == crate::Verdict::Fine)
        .then(|| "no run has been recorded".into());
    Orchestrated { run: runs.pop(), note, ..Orchestrated::of(report) }
}

/// Oldest first.
pub async fn history(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    access: Access,
) -> (Report<Applied>, Vec<RunStatus>) {
    let fleet = &recall_hosts(fleet, procedures, access).await;
    let (survey, runs) = match find_runs(fleet, access, false).await {
        Ok(found) => found,
        Err(error) => return (Report::invalid(error.into()), Vec::new()),
    };
    let mut report = Report::empty(fleet);
    report.note(None, gaps(&survey, !runs.is_empty()));
    let hold = survey.hold(&runs);
    (
        report,
        runs.iter()
            .map(|run| RunStatus::of(procedures.of(&run.plan), run, hold).with_commands(&survey))
            .collect(),
    )
}

/// With a run in hand, a copy that is out of reach is only a warning.
fn gaps(survey: &Survey, has_found_one: bool) -> Vec<Diagnostic> {
    let weigh = |gap: Diagnostic| match has_found_one {
        true => Diagnostic { severity: Severity::Warning, ..gap },
        false => gap.hint(ELSEWHERE),
    };
    survey.blind_spot().map(weigh).into_iter().collect()
}

/// With no roster: the hosts of the last run, if its plan has their addresses. This needs no API, as long as
/// this machine or the host of `--kube-via` has a copy of the journal.
pub(super) async fn recall_hosts(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    access: Access,
) -> Arc<Fleet> {
    if fleet.has_machines() {
        return fleet.clone();
    }
    let (mut survey, known) = (Survey::default(), fleet.with_hosts(fleet.via().cloned()));
    survey.ask_all_hosts(&known).await;
    if access.names_cluster(fleet) != Some(false) {
        survey.ask_cluster(fleet).await;
    }
    let last = survey.runs().unwrap_or_default().pop();
    let recalled =
        last.map(|run| procedures.of(&run.plan).recall_hosts(&run.plan)).unwrap_or_default();
    let hosts: Vec<_> =
        recalled.iter().filter_map(|(id, address)| fleet.node_host(id, address).ok()).collect();
    if hosts.is_empty() { fleet.clone() } else { fleet.with_hosts(hosts) }
}
