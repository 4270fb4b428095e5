//! Runs a playbook's states against the host's record of the step, so that it can be resumed.
//!
//! A command that has succeeded is never repeated. A state that can observe looks again, unless
//! what followed it has moved on. Either way it counts as changed if it ever made a change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use saltern_contract::{Change, CommandRunner, Failure, FailureKind};
use saltern_model::RequisiteKind as Kind;

use super::jobs::Jobs;
use super::step::{Line, Mark};
use super::{StepRecord, short_digest};
use crate::journal::{Choice, Journal};
use crate::prepare::Work;
use crate::run::{Ending, Escort, Overseer, Oversight, Part, Place, Turn};

const TRIGGERS: [Kind; 5] =
    [Kind::Watch, Kind::WatchAny, Kind::Onchanges, Kind::OnchangesAny, Kind::Listen];

/// What is known of earlier tries from outside the record.
#[derive(Clone, Copy, Default)]
pub(crate) struct Recovery {
    /// The admin's word on a command whose outcome is unknown.
    pub(crate) choice: Option<Choice>,
    /// The last try failed, so someone may have been at work on the host.
    pub(crate) after_failure: bool,
    /// The step was started on another machine, whose record cannot be read.
    pub(crate) started_elsewhere: bool,
}

#[derive(Clone)]
pub(crate) struct Tracker<'a> {
    pub(crate) journal: &'a Journal,
    pub(crate) record: &'a StepRecord,
    pub(crate) recovery: Recovery,
    /// Tells this playbook's states from others' in the same record.
    pub(crate) scope: String,
    /// Its commands are checks, whose earlier success proves nothing now.
    pub(crate) repeats: bool,
    /// Set when a command's outcome cannot be learned.
    pub(crate) undecided: &'a AtomicBool,
}

#[async_trait]
impl Overseer for Tracker<'_> {
    async fn oversee(&self, place: Place<'_>, turn: Turn<'_>, part: Part) -> Ending {
        let key = self.key(place);
        if let Work::Composite(_) = turn.work {
            let parts = Self { scope: key, ..self.clone() };
            let oversight = Oversight { of_parts: Some(&parts), ..Oversight::default() };
            return turn.under(oversight).take(part).await;
        }
        let line = Line {
            state: key,
            mark: Mark::Started,
            subject: short_digest(format!("{} {}", place.state.module(), place.state.name.value)),
            is_command: turn.step.is_command,
            reboots: None,
        };
        match self.judge(place, &line, part) {
            Verdict::Stands(ending) => ending,
            Verdict::Settled(ending) => self.end(line, ending, true).await,
            Verdict::Take(part) => self.take(place, turn, part, line).await,
        }
    }
}

enum Verdict {
    /// The record has it already.
    Stands(Ending),
    /// It is over, and the record does not say so yet.
    Settled(Ending),
    Take(Part),
}

impl Tracker<'_> {
    /// A name may be rendered anew, so it counts only where `names` makes it necessary.
    fn key(&self, place: Place) -> String {
        let state = place.state;
        let twins = place
            .playbook
            .states
            .iter()
            .filter(|other| other.id == state.id && other.function == state.function);
        let name = if twins.count() > 1 { state.name.value.to_string() } else { String::new() };
        short_digest(format!("{}\0{}\0{}\0{name}", self.scope, place.id(), state.function))
    }

    fn is_lost(&self, line: &Line) -> bool {
        line.is_command
            && !self.repeats
            && (self.recovery.started_elsewhere || self.record.with_lost_jobs.contains(&line.state))
    }

    fn judge(&self, place: Place, line: &Line, part: Part) -> Verdict {
        if self.is_lost(line) && self.recovery.choice == Some(Choice::Skip) {
            return Verdict::Settled(changed_earlier("taken as done, by --skip"));
        }
        let lines = &self.record.lines().all;
        let mut own = lines.iter().enumerate().filter(|(_, past)| past.state == line.state);
        let Some((at, last)) = own.next_back().filter(|_| !self.repeats) else {
            return Verdict::Take(part);
        };
        let moved_on = self.has_moved_on(lines, line);
        match last.mark {
            Mark::Started
                if last.reboots.as_ref().is_some_and(|boot| *boot != self.record.boot) =>
            {
                Verdict::Settled(changed_earlier("the host has restarted"))
            }
            Mark::Started | Mark::Failed => Verdict::Take(part),
            _ if self.is_triggered(place, lines.iter().skip(at)) => Verdict::Take(part),
            Mark::Changed if line.is_command || moved_on || part == Part::Reaction => {
                Verdict::Stands(changed_earlier("done earlier in this run"))
            }
            Mark::Unchanged if moved_on => {
                Verdict::Stands(Ending::unchanged("passed earlier in this run"))
            }
            Mark::Changed => Verdict::Take(Part::Own),
            Mark::Unchanged => Verdict::Take(part),
        }
    }

    /// Whether a later state may have undone this one on purpose. A command might have, but after
    /// a failure it is likelier that a person did.
    fn has_moved_on(&self, lines: &[Line], line: &Line) -> bool {
        let first = lines.iter().position(|past| past.state == line.state).unwrap_or(lines.len());
        let (before, after) = lines.split_at(first);
        let started =
            after.iter().filter(|other| other.mark == Mark::Started && other.state != line.state);
        started
            .filter(|other| {
                other.subject == line.subject || (other.is_command && !self.recovery.after_failure)
            })
            .any(|other| before.iter().all(|earlier| earlier.state != other.state))
    }

    /// Whether a state that it reacts to has made a change in `since`.
    fn is_triggered<'l>(&self, place: Place, mut since: impl Iterator<Item = &'l Line>) -> bool {
        let targets = TRIGGERS.iter().flat_map(|kind| place.state.targets(*kind));
        let key = |index| {
            Some(self.key(Place {
                index,
                state: place.playbook.states.get(index)?,
                listening: false,
                ..place
            }))
        };
        let keys: Vec<_> = targets.filter_map(key).collect();
        since.any(|line| line.mark == Mark::Started && keys.contains(&line.state))
    }

    async fn take(&self, place: Place<'_>, turn: Turn<'_>, part: Part, line: Line) -> Ending {
        let jobs = Arc::new(Jobs {
            records: self.record.records.clone(),
            stem: format!("{}/job.{}.", self.record.folder, line.state),
            label: self.label(place),
            in_fixed_order: line.is_command,
            reboots: false.into(),
            counts: Default::default(),
            lost_one: false.into(),
        });
        let on_cluster = turn.step.scope.is_shared();
        let intent = Intent { tracker: self, line: &line, jobs: &jobs, on_cluster };
        // A command's own effects would turn its guards, and hide how it ended.
        let unguarded =
            line.is_command && self.record.with_jobs.contains(&line.state) && !self.is_lost(&line);
        let oversight = Oversight { escort: Some(&intent), of_parts: None, unguarded };
        let ending = turn.under(oversight).take(part).await;
        if jobs.lost_one.load(Ordering::Relaxed) && line.is_command && !self.repeats {
            self.undecided.store(true, Ordering::Relaxed);
            let comment = "this command was started, and how it ended cannot be learned".into();
            return Ending { comment, ..ending };
        }
        if ending.host_lost() {
            return ending;
        }
        let last = self
            .record
            .lines()
            .all
            .iter()
            .rfind(|past| past.state == line.state)
            .map(|past| past.mark);
        let has_started = |past: &Line| past.state == line.state && past.mark == Mark::Started;
        let ending = match self.record.lines().all.iter().any(has_started) {
            true if !ending.changed() && !ending.failed() && !self.repeats => {
                changed_earlier(&ending.comment)
            }
            _ => ending,
        };
        self.end(line, ending, last == Some(Mark::Started)).await
    }

    /// Only the end of what was started has to reach the host at once.
    async fn end(&self, line: Line, ending: Ending, was_started: bool) -> Ending {
        let mark = match (ending.failed(), ending.changed()) {
            (true, _) => Mark::Failed,
            (false, true) => Mark::Changed,
            (false, false) => Mark::Unchanged,
        };
        let drop_jobs = format!("drop_jobs {} {}", self.record.folder, line.state);
        if !was_started {
            self.record.keep(Line { mark, ..line });
            return ending;
        }
        match self.record.write(Line { mark, ..line }, &drop_jobs).await {
            Ok(()) => ending,
            Err(failure) => ending.failing(Failure { kind: FailureKind::HostLost, ..failure }),
        }
    }

    fn label(&self, place: Place) -> String {
        let label = format!("{} {} in step {}", place.state.function, place.id(), self.record.step);
        self.journal.mask(&label).replace(char::is_control, " ")
    }
}

fn changed_earlier(comment: &str) -> Ending {
    let changes = [("earlier".into(), "changed by an earlier try of this run".into())].into();
    Ending::unchanged(comment).with_changes(changes)
}

/// Writes to the record before each change that one state makes.
struct Intent<'a> {
    tracker: &'a Tracker<'a>,
    line: &'a Line,
    jobs: &'a Arc<Jobs>,
    on_cluster: bool,
}

#[async_trait]
impl Escort for Intent<'_> {
    async fn intend(&self, plan: &Change) -> Result<Option<Arc<dyn CommandRunner>>, Failure> {
        let Tracker { record, recovery, journal, .. } = self.tracker;
        let is_lost = self.tracker.is_lost(self.line);
        if is_lost && recovery.choice != Some(Choice::Retry) {
            self.jobs.lost_one.store(true, Ordering::Relaxed);
            return Err(Failure::host_lost(""));
        }
        // The API cannot refuse a runner that was taken over, as a host does.
        if self.on_cluster {
            journal.confirm_lease().await?;
        }
        let reboots = plan.reboot_timeout().map(|_| record.boot.clone());
        self.jobs.reboots.store(reboots.is_some(), Ordering::Relaxed);
        let next = match is_lost || !self.line.is_command || self.tracker.repeats {
            true => format!("drop_jobs {} {} failed", record.folder, self.line.state),
            false => String::new(),
        };
        record.write(Line { reboots, ..self.line.clone() }, &next).await?;
        Ok(Some(self.jobs.clone()))
    }
}
