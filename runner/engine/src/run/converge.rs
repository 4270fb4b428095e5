//! Observe, decide, change: the loop that applies one state, or simulates it.

use std::time::Duration;

use saltern_contract::{
    Change, Decision, Facts, Failure, FailureKind, Observed, Reader, Wait, Writer,
};
use saltern_transport::Deadline;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::hooks::ChangeHooks;
use super::reactions::Cause;
use super::reboot;
use super::result::{StateResult, Status};
use crate::events::Event;
use crate::fleet::{Fleet, Host};

/// How often a state decides again because someone else changed its subject meanwhile.
const MOST_CONFLICTS: u32 = 20;

/// However near a wait's deadline is, its last poll gets this long.
const LAST_POLL: Duration = Duration::from_secs(10);

pub(super) type Decide<'a> = &'a (dyn Fn(&Facts) -> Observed<Decision> + Sync);

/// Where a state is brought about.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) host: &'a Host,
    /// The host's, or the cluster's.
    pub(super) facts: &'a Mutex<Facts>,
    pub(super) cause: Cause<'a>,
    pub(super) change_hooks: Option<&'a dyn ChangeHooks>,
}

impl Target<'_> {
    pub(super) async fn converge(self, decide: Decide<'_>) -> StateResult {
        match self.host.reader(self.fleet).await {
            Ok(reader) if self.fleet.dry_run() => self.simulate(&reader, decide).await,
            Ok(_) => self.apply(decide).await,
            Err(failure) => failure.into(),
        }
    }

    /// What the state would do now, with no effect even on the facts.
    pub(super) async fn predict(self, reader: &Reader, decide: Decide<'_>) -> StateResult {
        let mut facts = self.facts.lock().await;
        facts.take_uncertainty();
        let result = match facts.settle(reader, decide).await {
            Ok(Decision::Done(comment)) => StateResult::unchanged(comment),
            Ok(Decision::Change(_) | Decision::Wait(_)) => {
                StateResult::new(Status::WouldChange, "")
            }
            Err(failure) => failure.into(),
        };
        result.on_facts(facts.take_uncertainty())
    }

    async fn simulate(self, reader: &Reader, decide: Decide<'_>) -> StateResult {
        let mut facts = self.facts.lock().await;
        facts.take_uncertainty();
        let unknown_effects = facts.unknown_effects();
        let result = match facts.settle(reader, decide).await {
            Ok(Decision::Done(comment)) => StateResult::unchanged(comment),
            Ok(Decision::Change(plan)) => {
                let status = if plan.is_notice() { Status::Unchanged } else { Status::WouldChange };
                let outcome = plan.simulate(&mut facts);
                let may_fail = facts.unknown_effects() > unknown_effects;
                StateResult { may_fail, ..StateResult::new(status, outcome.comment) }
                    .with_changes(outcome.changes)
            }
            Ok(Decision::Wait(wait)) => StateResult::unknown(
                format!("would wait for {}; now: {}", wait.what, wait.last_seen),
                "a dry run does not wait",
            ),
            Err(failure) => failure.into(),
        };
        result.on_facts(facts.take_uncertainty())
    }

    async fn apply(self, decide: Decide<'_>) -> StateResult {
        // Set once the change is made and only its confirmation is left.
        let mut made: Option<StateResult> = None;
        let mut waiting: Option<Deadline> = None;
        let mut conflicts = 0;
        loop {
            // A long command may have outlived the connection that started it.
            let reader = match self.host.reader(self.fleet).await {
                Ok(reader) => reader,
                Err(failure) => return failed(made, failure),
            };
            let mut facts = self.facts.lock().await;
            let looking = facts.settle(&reader, decide);
            let decision = match &waiting {
                None => looking.await,
                Some(deadline) => {
                    deadline.bound(LAST_POLL, looking).await.unwrap_or_else(|it| Err(it.into()))
                }
            };
            match decision {
                Err(failure) => return failed(made, failure),
                Ok(Decision::Done(comment)) => {
                    return made.unwrap_or_else(|| StateResult::unchanged(comment));
                }
                Ok(Decision::Wait(wait)) => {
                    facts.forget();
                    drop(facts);
                    if let Err(failure) = self.pause(wait, &mut waiting).await {
                        return failed(made, failure);
                    }
                }
                Ok(Decision::Change(plan)) => {
                    if let Some(made) = made {
                        return made.failing(not_confirmed(plan));
                    }
                    let writer = match self.writer_for(&plan, reader).await {
                        Ok(writer) => writer,
                        Err(failure) => return failure.into(),
                    };
                    let confirm = plan.wants_confirming();
                    let (outcome, failure) = match plan.reboot_timeout() {
                        Some(limit) => {
                            reboot::perform(self, plan, &writer, &mut facts, limit).await
                        }
                        None if plan.is_lengthy() => {
                            facts.forget();
                            drop(facts);
                            plan.perform(&writer, &mut Facts::default()).await
                        }
                        None => plan.perform(&writer, &mut facts).await,
                    };
                    let result = StateResult::done(outcome);
                    match failure {
                        Some(Failure { kind: FailureKind::Stale, .. })
                            if conflicts < MOST_CONFLICTS =>
                        {
                            conflicts += 1;
                            sleep(super::up_to(Duration::from_millis(20) * conflicts)).await;
                        }
                        Some(failure) => return result.failing(outcome_unknown(failure)),
                        None if confirm => (made, waiting) = (Some(result), None),
                        None => return result,
                    }
                }
            }
        }
    }

    async fn writer_for(self, plan: &Change, reader: Reader) -> Result<Writer, Failure> {
        let runner = match self.change_hooks {
            Some(change_hooks) => change_hooks.before_change(plan).await?,
            None => None,
        };
        self.cause.before_change().await?;
        Ok(Writer::new(reader).through(runner))
    }

    async fn pause(self, wait: Wait, waiting: &mut Option<Deadline>) -> Result<(), Failure> {
        let Wait { what, last_seen, timeout, interval } = wait;
        waiting.take_if(|deadline| deadline.what() != what);
        let deadline = waiting.get_or_insert_with(|| Deadline::new(&what, timeout, interval));
        if deadline.saw(&last_seen)? {
            self.note(&format!("waiting for {what}; now: {last_seen}"));
        }
        deadline.pause().await;
        Ok(())
    }

    pub(super) fn note(self, note: &str) {
        self.fleet.emit(Event::Waiting { host: &self.host.id, note: &self.fleet.mask(note) });
    }
}

/// `made` is the change that was made before, if any was.
fn failed(made: Option<StateResult>, failure: Failure) -> StateResult {
    made.unwrap_or_else(|| StateResult::unchanged("")).failing(failure)
}

fn not_confirmed(plan: Change) -> Failure {
    let still = plan.simulate(&mut Facts::default()).comment;
    Failure::new(format!("the change was made but did not take effect: a new run {still}"))
}

pub(super) fn outcome_unknown(mut failure: Failure) -> Failure {
    if failure.kind == FailureKind::HostLost {
        failure.message += "; the outcome is unknown: a dry run will show what is left to do";
    }
    failure
}
