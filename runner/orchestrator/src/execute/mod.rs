//! One runner's work on a run: what all of its steps share, and how it ends.

mod batches;
mod dynamic_hosts;
mod grouping;
mod host_step;
mod steps;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dynamic_hosts::DynamicHosts;
use indexmap::IndexMap;
use jiff::Timestamp;
use saltern_contract::Failure;
use saltern_engine::{Applied, Fleet, Host, HostReport, INTERRUPTED, Report};
use saltern_journal::{
    Entry, Journal, Line, Override, Plan, PlannedStep, Run, RunOutcome, StepState, TAKEN_OVER,
};
use saltern_model::{Code, Diagnostic};

use crate::options::{RunOptions, covers};
use crate::plan::Orchestration;
use crate::procedure::Procedure;
use crate::report::{Checks, Orchestrated, StepReport};
use crate::run_status::RunStatus;
pub use steps::run_steps;

/// Of a note in the journal.
const MOST_CHARACTERS: usize = 300;

pub struct RunContext {
    pub fleet: Arc<Fleet>,
    pub(crate) procedure: &'static dyn Procedure,
    pub(crate) run_options: RunOptions,
    /// The run as this runner found it.
    pub(crate) earlier: Run,
    pub(crate) choices: Vec<(String, Override)>,
    /// The hosts that this runner may work on, if not all.
    pub(crate) narrowed: Option<HashSet<String>>,
    pub(crate) log: RunLog,
    pub(crate) results: Mutex<RunResults>,
}

pub(crate) enum RunLog {
    Journal(Arc<Journal>),
    /// A dry run's progress, which is kept nowhere.
    Scratch(Box<Mutex<Run>>),
}

#[derive(Default)]
pub(crate) struct RunResults {
    pub(crate) steps: Vec<StepReport>,
    pub(crate) batches: HashMap<String, Vec<Vec<String>>>,
    /// By step and host. A later try replaces an earlier one.
    pub(crate) host_reports: IndexMap<(String, String), HostReport<Applied>>,
    pub(crate) warnings: Vec<Diagnostic>,
    /// Steps that have work left for a later runner.
    pub(crate) left: HashSet<String>,
    pub(crate) halt: Option<Halt>,
    pub(crate) dynamic_hosts: DynamicHosts,
}

/// Why no further step starts.
#[derive(Clone)]
pub(crate) enum Halt {
    /// As the admin asked.
    Pause(String),
    Deadline,
    Fault(String),
}

impl RunContext {
    pub fn journal(&self) -> Option<&Arc<Journal>> {
        if let RunLog::Journal(journal) = &self.log { Some(journal) } else { None }
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        match &self.log {
            RunLog::Journal(journal) => journal.run(),
            RunLog::Scratch(run) => run.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub(crate) fn results(&self) -> MutexGuard<'_, RunResults> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The plan as this runner found it.
    pub fn plan(&self) -> &Plan {
        &self.earlier.plan
    }

    /// Whether `--retry` or `--skip` names a step inside this one.
    pub fn has_override_inside(&self, step: &str) -> bool {
        self.choices.iter().any(|(stage, _)| stage.starts_with(&format!("{step}/")))
    }

    /// Whether this runner has ended the step, or any inside it.
    pub fn has_run(&self, step: &str) -> bool {
        self.results().steps.iter().any(|done| covers(step, &done.step))
    }

    /// Journals a nested orchestration that a procedure starts by itself.
    pub async fn add_step(&self, name: &str) {
        let step = PlannedStep {
            name: name.into(),
            function: "salt.runner".into(),
            ..PlannedStep::default()
        };
        self.note(Entry::Added { step }).await;
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.results().warnings.push(warning);
    }

    pub(crate) fn choice(&self, step: &str) -> Option<Override> {
        self.choices.iter().rfind(|(stage, _)| covers(stage, step)).map(|(_, choice)| *choice)
    }

    pub(crate) fn halt(&self, halt: Halt) {
        self.results().halt.get_or_insert(halt);
    }

    /// Whether anything new may start.
    pub fn may_start(&self) -> bool {
        if self.run_options.deadline.is_some_and(|deadline| Timestamp::now() >= deadline) {
            self.halt(Halt::Deadline);
        }
        self.results().halt.is_none() && !self.fleet.stop().is_cancelled()
    }

    pub fn leave(&self, step: &str) {
        self.results().left.insert(step.into());
    }

    pub fn has_work_left(&self, step: &str) -> bool {
        self.results().left.iter().any(|left| {
            left.strip_prefix(step).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// Journals that a step, or a host in it, is about to start. If that fails, the run halts.
    pub async fn record_intent(&self, step: &str, host: Option<&str>) -> Result<(), Failure> {
        let entry = self.marked(step, host, StepState::Started, "");
        let Some(journal) = self.journal() else {
            if self.fleet.is_test() {
                self.note(entry).await;
            }
            return Ok(());
        };
        journal
            .record_intent(entry)
            .await
            .inspect_err(|failure| self.halt(Halt::Fault(failure.message.clone())))
    }

    pub async fn mark(&self, step: &str, host: Option<&str>, state: StepState, note: &str) {
        self.note(self.marked(step, host, state, note)).await;
    }

    pub(crate) async fn note(&self, entry: Entry) {
        match self.journal() {
            Some(journal) => journal.note(entry).await,
            // A test that is stopped stands for a runner that is killed.
            None if self.fleet.is_test() && self.fleet.stop().is_cancelled() => {}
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

    pub(crate) async fn execute(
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
            done @ (RunOutcome::Done, _) if self.fleet.is_test() => {
                self.procedure.simulate_finish(&self.fleet, &self.earlier.plan).await;
                done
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
            if !self.earlier.has_begun() {
                self.procedure.simulate_start(&self.fleet, &self.earlier.plan).await;
            }
            return Ok(());
        }
        self.procedure.on_start(self).await
    }

    /// Tells the procedure how far a host has come in a step.
    pub(crate) async fn on_host_step(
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
                "could not write the end of the journal to the cluster",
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
        let RunResults { mut steps, host_reports, warnings, .. } =
            std::mem::take(&mut *self.results());
        for ((step, host), done) in host_reports {
            if let Some(step) = steps.iter_mut().find(|it| it.step == step) {
                step.checks += Checks::of(&done);
            }
            report.hosts.entry(host).or_default().extend(done);
        }
        let release = self.earlier.plan.release.clone();
        let simulated = self.fleet.is_test().then(|| Box::new(self.run().clone()));
        Orchestrated { steps, run, release, simulated, ..Orchestrated::of(report) }.and(warnings)
    }
}
