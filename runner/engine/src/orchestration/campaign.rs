//! One runner's work on a run: what all of its steps share, and how it ends.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use jiff::Timestamp;
use saltern_contract::Failure;
use saltern_model::{Code, Diagnostic};

use super::script::Orchestration;
use super::{
    Orchestrated, Procedure, RunOptions, RunStatus, StepReport, conductor::run_steps, covers,
};
use crate::fleet::{Host, INTERRUPTED};
use crate::journal::{
    Entry, Journal, Line, Override, Plan, PlannedStep, Run, RunOutcome, StepState,
};
use crate::records::TAKEN_OVER;
use crate::{Applied, Fleet, HostReport, Report};

/// Of a note in the journal.
const MOST_CHARACTERS: usize = 300;

pub(crate) struct RunContext {
    pub(crate) fleet: Arc<Fleet>,
    pub(super) procedure: &'static dyn Procedure,
    pub(super) run_options: RunOptions,
    /// The run as this runner found it.
    pub(super) earlier: Run,
    pub(super) choices: Vec<(String, Override)>,
    /// The hosts that this runner may work on, if not all.
    pub(super) narrowed: Option<HashSet<String>>,
    pub(super) log: RunLog,
    pub(super) results: Mutex<RunResults>,
}

pub(super) enum RunLog {
    Journal(Arc<Journal>),
    /// A dry run's progress, which is kept nowhere.
    Scratch(Box<Mutex<Run>>),
}

#[derive(Default)]
pub(super) struct RunResults {
    pub(super) steps: Vec<StepReport>,
    pub(super) batches: HashMap<String, Vec<Vec<String>>>,
    /// By step and host. A later try replaces an earlier one.
    pub(super) host_reports: IndexMap<(String, String), HostReport<Applied>>,
    pub(super) warnings: Vec<Diagnostic>,
    /// Steps that have work left for a later runner.
    pub(super) left: HashSet<String>,
    pub(super) halt: Option<Halt>,
    pub(super) dynamic_hosts: super::guests::DynamicHosts,
}

/// Why no further step starts.
#[derive(Clone)]
pub(super) enum Halt {
    /// As the admin asked.
    Pause(String),
    Deadline,
    Fault(String),
}

impl RunContext {
    pub(crate) fn journal(&self) -> Option<&Arc<Journal>> {
        if let RunLog::Journal(journal) = &self.log { Some(journal) } else { None }
    }

    pub(crate) fn run(&self) -> MutexGuard<'_, Run> {
        match &self.log {
            RunLog::Journal(journal) => journal.run(),
            RunLog::Scratch(run) => run.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub(super) fn results(&self) -> MutexGuard<'_, RunResults> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The plan as this runner found it.
    pub(crate) fn plan(&self) -> &Plan {
        &self.earlier.plan
    }

    /// Whether `--retry` or `--skip` names a step inside this one.
    pub(crate) fn has_override_inside(&self, step: &str) -> bool {
        self.choices.iter().any(|(stage, _)| stage.starts_with(&format!("{step}/")))
    }

    /// Whether this runner has ended the step, or any inside it.
    pub(crate) fn has_run(&self, step: &str) -> bool {
        self.results().steps.iter().any(|done| covers(step, &done.step))
    }

    /// Journals a nested orchestration that a procedure starts by itself.
    pub(crate) async fn add_step(&self, name: &str) {
        let step = PlannedStep {
            name: name.into(),
            function: "salt.runner".into(),
            ..PlannedStep::default()
        };
        self.note(Entry::Added { step }).await;
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.results().warnings.push(warning);
    }

    pub(super) fn choice(&self, step: &str) -> Option<Override> {
        self.choices.iter().rfind(|(stage, _)| covers(stage, step)).map(|(_, choice)| *choice)
    }

    pub(super) fn halt(&self, halt: Halt) {
        self.results().halt.get_or_insert(halt);
    }

    /// Whether anything new may start.
    pub(super) fn may_start(&self) -> bool {
        if self.run_options.deadline.is_some_and(|deadline| Timestamp::now() >= deadline) {
            self.halt(Halt::Deadline);
        }
        self.results().halt.is_none() && !self.fleet.stop().is_cancelled()
    }

    pub(super) fn leave(&self, step: &str) {
        self.results().left.insert(step.into());
    }

    pub(super) fn has_work_left(&self, step: &str) -> bool {
        self.results().left.iter().any(|left| {
            left.strip_prefix(step).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// Journals that a step, or a host in it, is about to start. If that fails, the run halts.
    pub(super) async fn record_intent(
        &self,
        step: &str,
        host: Option<&str>,
    ) -> Result<(), Failure> {
        let entry = self.marked(step, host, StepState::Started, "");
        let Some(journal) = self.journal() else { return Ok(()) };
        journal
            .record_intent(entry)
            .await
            .inspect_err(|failure| self.halt(Halt::Fault(failure.message.clone())))
    }

    pub(crate) async fn mark(&self, step: &str, host: Option<&str>, state: StepState, note: &str) {
        self.note(self.marked(step, host, state, note)).await;
    }

    pub(super) async fn note(&self, entry: Entry) {
        match self.journal() {
            Some(journal) => journal.note(entry).await,
            None => self.run().apply(0, Line::now(entry)),
        }
    }

    fn marked(&self, step: &str, host: Option<&str>, state: StepState, note: &str) -> Entry {
        Entry::Marked {
            step: step.into(),
            host: host.map(String::from),
            state,
            note: self.brief(note),
        }
    }

    fn brief(&self, note: &str) -> String {
        self.fleet
            .mask(note)
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(MOST_CHARACTERS)
            .collect()
    }

    pub(super) async fn execute(
        self: Arc<Self>,
        orchestration: &Orchestration,
        mut report: Report<Applied>,
    ) -> Orchestrated {
        for (step, choice) in self.choices.clone() {
            self.note(Entry::Chose { step, choice }).await;
        }
        let has_failed = match self.begin().await {
            Ok(()) => run_steps(&self, orchestration).await.failed(),
            Err(failure) => {
                self.halt(Halt::Fault(failure.message));
                true
            }
        };
        let (outcome, note) = match self.outcome(has_failed) {
            (RunOutcome::Done, note) if self.journal().is_some() => {
                match self.procedure.on_finish(&self).await {
                    Ok(()) => (RunOutcome::Done, note),
                    Err(failure) => (RunOutcome::Failed, self.brief(&failure.message)),
                }
            }
            other => other,
        };
        let is_as_asked =
            outcome == RunOutcome::Paused && !matches!(self.results().halt, Some(Halt::Deadline));
        if outcome != RunOutcome::Done && !is_as_asked {
            report.fail();
        }
        self.release_dynamic_hosts(outcome.is_final()).await;
        let run = self.close(outcome, note).await;
        self.sum_up(report, run)
    }

    async fn begin(&self) -> Result<(), Failure> {
        if self.journal().is_none() {
            self.procedure.simulate_start(&self.fleet, &self.earlier.plan).await;
            return Ok(());
        }
        self.procedure.on_start(self).await
    }

    /// Tells the procedure how far a host has come in a step.
    pub(super) async fn on_host_step(
        &self,
        step: &PlannedStep,
        host: &Host,
        state: StepState,
    ) -> Result<(), Failure> {
        if self.journal().is_none() {
            self.procedure.simulate_host_step(&self.fleet, &self.earlier.plan, step, host).await;
            return Ok(());
        }
        self.procedure.on_host_step(self, step, host, state).await
    }

    fn outcome(&self, has_failed: bool) -> (RunOutcome, String) {
        let (halt, has_left) = {
            let results = self.results();
            (results.halt.clone(), !results.left.is_empty())
        };

        let until =
            self.run_options.until.as_ref().filter(|_| self.procedure.policy().has_work_at_finish);
        let halt = halt.or(until.map(|until| Halt::Pause(format!("paused after {until}"))));
        match halt {
            _ if self.fleet.stop().is_cancelled() => (RunOutcome::Interrupted, INTERRUPTED.into()),
            Some(Halt::Fault(cause)) => (RunOutcome::Failed, self.brief(&cause)),
            _ if has_failed => (RunOutcome::Failed, "failed".into()),
            Some(Halt::Deadline) => (RunOutcome::Paused, "paused at the deadline".into()),
            Some(Halt::Pause(note)) => (RunOutcome::Paused, note),
            _ if has_left => (RunOutcome::Paused, "paused, with steps left to do".into()),
            _ => (RunOutcome::Done, "finished".into()),
        }
    }

    async fn close(&self, outcome: RunOutcome, note: String) -> Option<RunStatus> {
        let journal = self.journal()?;
        if !journal.close(outcome, note).await {
            let warning = Diagnostic::warning(
                Code::JournalBehind,
                "the cluster did not get the end of the journal",
            );
            self.warn(warning.hint("the hosts have it, and `saltern status` reads it there"));
        }
        let status = RunStatus::of(self.procedure, &journal.run(), None);
        Some(if journal.fencing.taken_over.is_cancelled() {
            status.taken_over(TAKEN_OVER)
        } else {
            status
        })
    }

    fn sum_up(&self, mut report: Report<Applied>, run: Option<RunStatus>) -> Orchestrated {
        let RunResults { steps, host_reports, warnings, .. } = std::mem::take(&mut *self.results());
        for ((_, host), HostReport { error, body }) in host_reports {
            report.hosts.entry(host).or_default().extend(HostReport { error, body });
        }
        let release = self.earlier.plan.release.clone();
        Orchestrated { report, steps, run, release, note: None }.and(warnings)
    }
}
