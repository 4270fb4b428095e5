//! How far a run has come, and what an admin can type next.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_journal::{
    Command, HistoryEntry, JournalScan, Liveness, ObservedLock, PlannedRelease, PlannedStep, Run,
    RunOutcome, StepState,
};
use serde::Serialize;

use crate::procedure::Procedure;

#[derive(Clone, Debug, Serialize)]
pub struct RunStatus {
    pub id: String,
    pub title: String,
    /// `running`, `interrupted`, `paused`, `failed`, `done`, `aborted`, or `taken-over`
    pub state: &'static str,
    /// How its last runner left it.
    pub note: String,
    pub lock: Option<LockStatus>,
    pub steps: Vec<StepStatus>,
    /// Detached commands whose end no runner has seen.
    pub commands: Vec<Command>,
    /// Each step that has started and cannot be undone, with the reason.
    pub irreversible: IndexMap<String, String>,
    pub release: Option<Arc<PlannedRelease>>,
    pub events: Vec<HistoryEntry>,
    /// The commands to choose from, as their words after `saltern`.
    pub next: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LockStatus {
    pub holder: String,
    pub epoch: u64,
    pub liveness: Liveness,
    pub renewed_seconds_ago: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepStatus {
    pub step: String,
    pub state: StepState,
    pub note: String,
    pub hosts: IndexMap<String, StepState>,
}

impl RunStatus {
    pub fn of(procedure: &dyn Procedure, run: &Run, lock: Option<&ObservedLock>) -> Self {
        let lock = lock.filter(|observed| observed.lock.run == run.id).map(|observed| LockStatus {
            holder: observed.lock.holder.to_string(),
            epoch: observed.lock.epoch,
            liveness: observed.liveness(),
            renewed_seconds_ago: observed.age.try_into().unwrap_or(0),
        });
        let liveness = lock.as_ref().map(|lock| lock.liveness);
        let state = match (liveness, run.outcome) {
            (Some(Liveness::Live), _) => "running",
            (_, None | Some(RunOutcome::Interrupted)) => "interrupted",
            (_, Some(RunOutcome::Done)) => "done",
            (_, Some(RunOutcome::Aborted)) => "aborted",
            (_, Some(RunOutcome::Paused)) => "paused",
            (_, Some(RunOutcome::Failed)) => "failed",
        };
        let step = |step: &PlannedStep| {
            let hosts =
                step.hosts.iter().map(|host| (host.clone(), run.host(&step.name, host).state));
            let progress = run.step(&step.name);
            StepStatus {
                step: step.name.clone(),
                state: progress.state,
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
                .outcome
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

    pub(crate) fn with_commands(self, scan: &JournalScan) -> Self {
        let is_open = |command: &&Command| {
            command.fate == "running" || (command.run == self.id && !self.next.is_empty())
        };
        Self { commands: scan.commands.iter().filter(is_open).cloned().collect(), ..self }
    }

    pub(crate) fn taken_over(self, note: &str) -> Self {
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
    let has_next_release = run.plan.release.as_ref().is_some_and(|it| !it.next.is_empty());
    let commands = match (liveness, run.undecided()) {
        _ if run.outcome == Some(RunOutcome::Done) && has_next_release => vec![vec!["resume"]],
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
