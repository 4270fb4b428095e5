//! Observe, decide, change: the loop that brings one state about, or foresees doing so.

use std::time::Duration;

use saltern_contract::{
    Change, Decision, Facts, Failure, FailureKind, Observed, Reader, Wait, Writer,
};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Ending, Escort, reboot};
use crate::fleet::Host;
use crate::{Event, Fleet};

/// How often a state decides again because someone else changed its subject meanwhile.
const MOST_CONFLICTS: u32 = 20;

/// However near a wait's deadline is, its last look gets this long.
const LAST_LOOK: Duration = Duration::from_secs(10);

pub(super) type Decide<'a> = &'a (dyn Fn(&Facts) -> Observed<Decision> + Sync);

/// Where a state is brought about.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) host: &'a Host,
    /// The host's, or the cluster's.
    pub(super) facts: &'a Mutex<Facts>,
    pub(super) escort: Option<&'a dyn Escort>,
}

impl Site<'_> {
    pub(super) async fn converge(self, decide: Decide<'_>) -> Ending {
        match self.host.reader(self.fleet).await {
            Ok(reader) if self.fleet.dry_run() => self.simulate(&reader, decide).await,
            Ok(_) => self.bring_about(decide).await,
            Err(failure) => failure.into(),
        }
    }

    /// What the state would do now, with no effect even on the facts.
    pub(super) async fn predict(self, reader: &Reader, decide: Decide<'_>) -> Ending {
        let mut facts = self.facts.lock().await;
        facts.take_uncertainty();
        let ending = match facts.settle(reader, decide).await {
            Ok(Decision::Done(comment)) => Ending::unchanged(comment),
            Ok(Decision::Change(_) | Decision::Wait(_)) => Ending::default(),
            Err(failure) => failure.into(),
        };
        doubted(ending, facts.take_uncertainty().is_some())
    }

    async fn simulate(self, reader: &Reader, decide: Decide<'_>) -> Ending {
        let mut facts = self.facts.lock().await;
        facts.take_uncertainty();
        let unknown_effects = facts.unknown_effects();
        let ending = match facts.settle(reader, decide).await {
            Ok(Decision::Done(comment)) => Ending::unchanged(comment),
            Ok(Decision::Change(plan)) => {
                let result = plan.is_notice().then_some(true);
                let outcome = plan.simulate(&mut facts);
                Ending {
                    may_fail: facts.unknown_effects() > unknown_effects,
                    ..Ending::of(result, outcome)
                }
            }
            Ok(Decision::Wait(wait)) => {
                Ending::unknown(format!("would wait for {}; now: {}", wait.what, wait.last_seen))
            }
            Err(failure) => failure.into(),
        };
        doubted(ending, facts.take_uncertainty().is_some())
    }

    async fn bring_about(self, decide: Decide<'_>) -> Ending {
        // Set once the change is made and only its confirmation is left.
        let mut made: Option<Ending> = None;
        let mut waiting: Option<(Instant, Wait)> = None;
        let mut conflicts = 0;
        loop {
            // A long command may have outlived the connection that started it.
            let reader = match self.host.reader(self.fleet).await {
                Ok(reader) => reader,
                Err(failure) => return made.unwrap_or_default().failing(failure),
            };
            let mut facts = self.facts.lock().await;
            let looking = facts.settle(&reader, decide);
            let decision = match &waiting {
                None => looking.await,
                Some((deadline, wait)) => {
                    let latest = (*deadline).max(Instant::now() + LAST_LOOK);
                    timeout_at(latest, looking).await.unwrap_or_else(|_| Err(gave_up(wait)))
                }
            };
            match decision {
                Err(failure) => return made.unwrap_or_default().failing(failure),
                Ok(Decision::Done(comment)) => {
                    return made.unwrap_or_else(|| Ending::unchanged(comment));
                }
                Ok(Decision::Wait(wait)) => {
                    facts.forget();
                    drop(facts);
                    if let Err(failure) = self.pause(wait, &mut waiting).await {
                        return made.unwrap_or_default().failing(failure);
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
                    let ending = Ending::of(Some(true), outcome);
                    match failure {
                        Some(Failure { kind: FailureKind::Stale, .. })
                            if conflicts < MOST_CONFLICTS =>
                        {
                            conflicts += 1;
                            sleep(super::up_to(Duration::from_millis(20) * conflicts)).await;
                        }
                        Some(failure) => return ending.failing(outcome_unknown(failure)),
                        None if confirm => (made, waiting) = (Some(ending), None),
                        None => return ending,
                    }
                }
            }
        }
    }

    async fn writer_for(self, plan: &Change, reader: Reader) -> Result<Writer, Failure> {
        let runner = match self.escort {
            Some(escort) => escort.intend(plan).await?,
            None => None,
        };
        Ok(Writer::new(reader).through(runner))
    }

    async fn pause(self, wait: Wait, waiting: &mut Option<(Instant, Wait)>) -> Result<(), Failure> {
        let before = waiting.take().filter(|(_, before)| before.what == wait.what);
        let deadline = before
            .as_ref()
            .map_or_else(|| Instant::now() + wait.timeout, |(deadline, _)| *deadline);
        if Instant::now() >= deadline {
            return Err(gave_up(&wait));
        }
        if before.is_none_or(|(_, before)| before.last_seen != wait.last_seen) {
            self.note(&format!("waiting for {}; now: {}", wait.what, wait.last_seen));
        }
        tokio::time::sleep_until(deadline.min(Instant::now() + wait.interval)).await;
        *waiting = Some((deadline, wait));
        Ok(())
    }

    pub(super) fn note(self, note: &str) {
        self.fleet.emit(Event::Waiting { host: &self.host.id, note: &self.fleet.mask(note) });
    }
}

/// A refusal that rests on doubtful facts is no failure yet: what was not run may mend it.
pub(super) fn doubted(ending: Ending, doubt: bool) -> Ending {
    if doubt && ending.failed() && !ending.host_lost {
        Ending::unknown(format!(
            "would fail as things stand, unless an earlier step mends this: {}",
            ending.comment
        ))
    } else {
        Ending { uncertain: ending.uncertain || doubt, ..ending }
    }
}

fn gave_up(wait: &Wait) -> Failure {
    let seconds = wait.timeout.as_secs_f32();
    Failure::new(format!(
        "gave up after {seconds}s on {}; last seen: {}",
        wait.what, wait.last_seen
    ))
}

fn not_confirmed(plan: Change) -> Failure {
    let still = plan.simulate(&mut Facts::default()).comment;
    Failure::new(format!("the change was made but did not take: a new run {still}"))
}

pub(super) fn outcome_unknown(mut failure: Failure) -> Failure {
    if failure.kind == FailureKind::HostLost {
        failure.message += "; the outcome is unknown: a dry run will show what is left to do";
    }
    failure
}
