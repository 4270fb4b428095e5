//! Runs a playbook's states against the host's record of the step, so that it can be resumed.
//!
//! A command that has succeeded is never repeated. A state that can observe looks again, unless
//! what followed it has moved on. Either way it counts as changed if it ever made a change.

mod jobs;
mod record;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use saltern_contract::{Change, CommandRunner, Failure, FailureKind};
use saltern_engine::{
    ChangeHooks, Hooks, StateHooks, StateRef, StateResult, StateRun, Trigger, Work,
};
use saltern_model::RequisiteKind as Kind;

use crate::digest::short_digest;
use crate::format::{Override, StateLine, StateMark};
use crate::log::Journal;
use jobs::Jobs;
pub use record::StepRecord;

const TRIGGERS: [Kind; 5] =
    [Kind::Watch, Kind::WatchAny, Kind::Onchanges, Kind::OnchangesAny, Kind::Listen];

/// What is known of earlier tries from outside the record.
#[derive(Clone, Copy, Default)]
pub struct Recovery {
    /// The admin's word on a command whose outcome is unknown.
    pub choice: Option<Override>,
    /// The last try failed, so someone may have been at work on the host.
    pub after_failure: bool,
    /// The step was started on another machine, whose record cannot be read.
    pub started_elsewhere: bool,
}

#[derive(Clone)]
pub struct Checkpointer<'a> {
    pub journal: &'a Journal,
    pub record: &'a StepRecord,
    pub recovery: Recovery,
    /// Tells this playbook's states from others' in the same record.
    pub scope: String,
    /// Its commands are checks, whose earlier success proves nothing now.
    pub repeats: bool,
    /// Set when a command's outcome cannot be learned.
    pub undecided: &'a AtomicBool,
}

#[async_trait]
impl StateHooks for Checkpointer<'_> {
    async fn around(
        &self,
        state_ref: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
    ) -> StateResult {
        let key = self.key(state_ref);
        if let Work::Composite(_) = state_run.work {
            let parts = Self { scope: key, ..self.clone() };
            let hooks = Hooks { of_parts: Some(&parts), ..Hooks::default() };
            return state_run.with_hooks(hooks).run(trigger).await;
        }
        let line = StateLine {
            state: key,
            mark: StateMark::Started,
            subject: short_digest(format!(
                "{} {}",
                state_ref.state.module(),
                state_ref.state.name.value
            )),
            is_command: state_run.prepared.is_command,
            reboots: None,
        };
        match self.judge(state_ref, &line, trigger) {
            Verdict::Recorded(result) => result,
            Verdict::Unrecorded(result) => self.end(line, result, true).await,
            Verdict::Run(trigger) => self.run(state_ref, state_run, trigger, line).await,
        }
    }
}

enum Verdict {
    /// The record has it already.
    Recorded(StateResult),
    /// It is over, and the record does not say so yet.
    Unrecorded(StateResult),
    Run(Trigger),
}

impl Checkpointer<'_> {
    /// A name may be rendered anew, so it counts only where `names` makes it necessary.
    fn key(&self, state_ref: StateRef) -> String {
        let state = state_ref.state;
        let twins = state_ref
            .playbook
            .states
            .iter()
            .filter(|other| other.id == state.id && other.function == state.function);
        let name = if twins.count() > 1 { state.name.value.to_string() } else { String::new() };
        short_digest(format!("{}\0{}\0{}\0{name}", self.scope, state_ref.id(), state.function))
    }

    fn is_lost(&self, line: &StateLine) -> bool {
        line.is_command
            && !self.repeats
            && (self.recovery.started_elsewhere || self.record.with_lost_jobs.contains(&line.state))
    }

    fn judge(&self, state_ref: StateRef, line: &StateLine, trigger: Trigger) -> Verdict {
        if self.is_lost(line) && self.recovery.choice == Some(Override::Skip) {
            return Verdict::Unrecorded(changed_earlier("treated as done because of --skip"));
        }
        let lines = &self.record.lines().all;
        let mut own = lines.iter().enumerate().filter(|(_, past)| past.state == line.state);
        let Some((at, last)) = own.next_back().filter(|_| !self.repeats) else {
            return Verdict::Run(trigger);
        };
        let moved_on = self.has_moved_on(lines, line);
        match last.mark {
            StateMark::Started
                if last.reboots.as_ref().is_some_and(|boot| *boot != self.record.boot) =>
            {
                Verdict::Unrecorded(changed_earlier("the host has restarted"))
            }
            StateMark::Started | StateMark::Failed => Verdict::Run(trigger),
            _ if self.is_triggered(state_ref, lines.iter().skip(at)) => Verdict::Run(trigger),
            StateMark::Changed if line.is_command || moved_on || trigger == Trigger::Reaction => {
                Verdict::Recorded(changed_earlier("done earlier in this run"))
            }
            StateMark::Unchanged if moved_on => {
                Verdict::Recorded(StateResult::unchanged("passed earlier in this run"))
            }
            StateMark::Changed => Verdict::Run(Trigger::Own),
            StateMark::Unchanged => Verdict::Run(trigger),
        }
    }

    /// Whether a later state may have undone this one on purpose. A command might have, but after
    /// a failure it is likelier that a person did.
    fn has_moved_on(&self, lines: &[StateLine], line: &StateLine) -> bool {
        let first = lines.iter().position(|past| past.state == line.state).unwrap_or(lines.len());
        let (before, after) = lines.split_at(first);
        let started = after
            .iter()
            .filter(|other| other.mark == StateMark::Started && other.state != line.state);
        started
            .filter(|other| {
                other.subject == line.subject || (other.is_command && !self.recovery.after_failure)
            })
            .any(|other| before.iter().all(|earlier| earlier.state != other.state))
    }

    /// Whether a state that it reacts to has made a change in `since`.
    fn is_triggered<'l>(
        &self,
        state_ref: StateRef,
        mut since: impl Iterator<Item = &'l StateLine>,
    ) -> bool {
        let targets = TRIGGERS.iter().flat_map(|kind| state_ref.state.targets(*kind));
        let key = |index| {
            Some(self.key(StateRef {
                index,
                state: state_ref.playbook.states.get(index)?,
                listening: false,
                ..state_ref
            }))
        };
        let keys: Vec<_> = targets.filter_map(key).collect();
        since.any(|line| line.mark == StateMark::Started && keys.contains(&line.state))
    }

    async fn run(
        &self,
        state_ref: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
        line: StateLine,
    ) -> StateResult {
        let jobs = Arc::new(Jobs {
            records: self.record.records.clone(),
            stem: format!("{}/job.{}.", self.record.folder, line.state),
            label: self.label(state_ref),
            in_fixed_order: line.is_command,
            reboots: false.into(),
            counts: Default::default(),
            lost_one: false.into(),
        });
        let on_cluster = state_run.prepared.scope.is_shared();
        let intent = Intent { checkpointer: self, line: &line, jobs: &jobs, on_cluster };
        // A command's own effects would turn its guards, and hide how it ended.
        let unguarded =
            line.is_command && self.record.with_jobs.contains(&line.state) && !self.is_lost(&line);
        let hooks = Hooks { change_hooks: Some(&intent), of_parts: None, unguarded };
        let result = state_run.with_hooks(hooks).run(trigger).await;
        if jobs.lost_one.load(Ordering::Relaxed) && line.is_command && !self.repeats {
            self.undecided.store(true, Ordering::Relaxed);
            let comment = "this command was started, and its outcome is unknown".into();
            return StateResult { comment, ..result };
        }
        if result.host_lost() {
            return result;
        }
        let last = self
            .record
            .lines()
            .all
            .iter()
            .rfind(|past| past.state == line.state)
            .map(|past| past.mark);
        let has_started =
            |past: &StateLine| past.state == line.state && past.mark == StateMark::Started;
        let result = match self.record.lines().all.iter().any(has_started) {
            true if !result.changed() && !result.failed() && !self.repeats => {
                changed_earlier(&result.comment)
            }
            _ => result,
        };
        self.end(line, result, last == Some(StateMark::Started)).await
    }

    /// Only the end of what was started has to reach the host at once.
    async fn end(&self, line: StateLine, result: StateResult, was_started: bool) -> StateResult {
        let mark = match (result.failed(), result.changed()) {
            (true, _) => StateMark::Failed,
            (false, true) => StateMark::Changed,
            (false, false) => StateMark::Unchanged,
        };
        let drop_jobs = format!("drop_jobs {} {}", self.record.folder, line.state);
        if !was_started {
            self.record.keep(StateLine { mark, ..line });
            return result;
        }
        match self.record.write(StateLine { mark, ..line }, &drop_jobs).await {
            Ok(()) => result,
            Err(failure) => result.failing(Failure { kind: FailureKind::HostLost, ..failure }),
        }
    }

    fn label(&self, state_ref: StateRef) -> String {
        let label =
            format!("{} {} in step {}", state_ref.state.function, state_ref.id(), self.record.step);
        self.journal.mask(&label).replace(char::is_control, " ")
    }
}

fn changed_earlier(comment: &str) -> StateResult {
    let changes = saltern_model::Map::from_iter([(
        "earlier".into(),
        "changed by an earlier try of this run".into(),
    )]);
    StateResult::unchanged(comment).with_changes(changes)
}

/// Writes to the record before each change that one state makes.
struct Intent<'a> {
    checkpointer: &'a Checkpointer<'a>,
    line: &'a StateLine,
    jobs: &'a Arc<Jobs>,
    on_cluster: bool,
}

#[async_trait]
impl ChangeHooks for Intent<'_> {
    async fn before_change(
        &self,
        plan: &Change,
    ) -> Result<Option<Arc<dyn CommandRunner>>, Failure> {
        let Checkpointer { record, recovery, journal, .. } = self.checkpointer;
        let is_lost = self.checkpointer.is_lost(self.line);
        if is_lost && recovery.choice != Some(Override::Retry) {
            self.jobs.lost_one.store(true, Ordering::Relaxed);
            return Err(Failure::host_lost(""));
        }
        // The API cannot refuse a runner that was taken over, as a host does.
        if self.on_cluster {
            journal.confirm_lease().await?;
        }
        let reboots = plan.reboot_timeout().map(|_| record.boot.clone());
        self.jobs.reboots.store(reboots.is_some(), Ordering::Relaxed);
        let next = match is_lost || !self.line.is_command || self.checkpointer.repeats {
            true => format!("drop_jobs {} {} failed", record.folder, self.line.state),
            false => String::new(),
        };
        record.write(StateLine { reboots, ..self.line.clone() }, &next).await?;
        Ok(Some(self.jobs.clone()))
    }
}
