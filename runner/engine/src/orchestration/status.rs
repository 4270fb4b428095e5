//! `status` and `history`: what the journals say. They write nothing.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{Code, Diagnostic, Severity};
use serde::Serialize;

use super::rollout::some;
use super::{Access, Orchestrated};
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

impl Run {
    /// The first step with a command whose outcome cannot be learned.
    pub(super) fn undecided(&self) -> Option<&str> {
        let is_undecided = |step: &&PlannedStep| {
            let hosts = step.hosts.iter().map(|host| self.host(&step.name, host));
            hosts
                .chain([self.step(&step.name)])
                .any(|progress| progress.standing == Standing::Undecided)
        };
        self.plan.steps.iter().find(is_undecided).map(|step| step.name.as_str())
    }
}

impl RunStatus {
    pub(crate) fn of(run: &Run, hold: Option<&Sighting>) -> Self {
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
            title: run.plan.title(),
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

impl Survey {
    /// Why there may be a run that this has not found.
    pub(super) fn blind_spot(&self) -> Option<Diagnostic> {
        let silent = self.silent_hosts();
        let hosts = silent.first_key_value().filter(|_| !matches!(self.cluster, Some(Ok(_)))).map(
            |(_, cause)| {
                let ids: Vec<_> = silent.keys().map(ToString::to_string).collect();
                Diagnostic::error(
                    Code::HostUnreachable,
                    format!("cannot read the records on {}: {cause}", some(&ids)),
                )
            },
        );
        self.cluster_error()
            .or(hosts)
            .map(|error| error.hint("what is shown comes from the copies that could be read"))
    }

    /// With a run in hand, a copy that is out of reach is only a warning.
    fn gaps(&self, has_found_one: bool) -> Vec<Diagnostic> {
        let weigh = |gap: Diagnostic| match has_found_one {
            true => Diagnostic { severity: Severity::Warning, ..gap },
            false => gap.hint(ELSEWHERE),
        };
        self.blind_spot().map(weigh).into_iter().collect()
    }
}

/// The unfinished run, or else the last one.
pub async fn status(fleet: &Arc<Fleet>, access: Access) -> Orchestrated {
    let (report, mut runs) = history(fleet, access).await;
    let note = (runs.is_empty() && report.verdict() == crate::Verdict::Fine)
        .then(|| "no run has been recorded".into());
    Orchestrated { run: runs.pop(), note, ..Orchestrated::of(report) }
}

/// Oldest first.
pub async fn history(fleet: &Arc<Fleet>, access: Access) -> (Report<Applied>, Vec<RunStatus>) {
    let fleet = &crate::release::recall_hosts(fleet, access).await;
    let (survey, runs) = match find_runs(fleet, access, false).await {
        Ok(found) => found,
        Err(error) => return (Report::invalid(error.into()), Vec::new()),
    };
    let mut report = Report::default();
    report.note(None, survey.gaps(!runs.is_empty()), &fleet.project.secrets);
    let hold = survey.hold(&runs);
    (report, runs.iter().map(|run| RunStatus::of(run, hold).with_commands(&survey)).collect())
}
