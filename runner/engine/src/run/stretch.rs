//! Taking the turns of many plain states at once, so that their writes share a round trip.
//!
//! Each is decided as if those before it had ended well. Nothing is reported until the host has
//! answered, and whatever was decided after a write that failed is thrown away.

use saltern_contract::files::WriteQueue;
use saltern_contract::{Decision, Facts, Failure, Halt, Outcome, Scope, State, Writer};
use saltern_model::{CompiledState, RequisiteKind};

use super::converge::outcome_unknown;
use super::requisites::Passage;
use super::{Ending, HostRun, Part, Place, Stop, interruptible};
use crate::prepare::Step;

/// The most states that write in one stretch.
pub(super) const LONGEST: usize = 128;

#[derive(Default)]
struct Stretch {
    turns: Vec<Expected>,
    queue: WriteQueue,
    /// The state after it needs a turn of its own.
    is_blocked: bool,
}

enum Expected {
    Ends(Ending),
    Writes,
}

impl HostRun<'_> {
    /// Runs the next states as far as they are plain. Says whether the one after must go alone.
    pub(super) async fn run_stretch(&mut self) -> Result<bool, Stop> {
        let start = self.history.turns();
        let is_watched = self.overseer.is_some() || self.within.is_some_and(|it| it != Part::Own);
        let first = self.playbook.states.get(start).zip(self.playbook.steps.get(start));
        let is_plain = first.is_some_and(|(state, step)| plain(state, step).is_some());
        if self.fleet.dry_run() || is_watched || !is_plain {
            return Ok(true);
        }
        if self.fleet.stop().is_cancelled() {
            return Err(Stop::Interrupted);
        }
        let (fleet, host, grace) = (self.fleet, self.host, self.grace());
        let looking = async {
            self.fetch_ahead(start).await?;
            host.reader(fleet).await
        };
        let reader = match interruptible(fleet, grace, looking).await.and_then(|reader| reader) {
            Ok(_) if fleet.stop().is_cancelled() => return Err(Stop::Interrupted),
            Ok(reader) => reader,
            Err(failure) => return self.record_all(vec![failure.into()]).await.map(|()| false),
        };
        let mut facts = host.facts.lock().await;
        let Stretch { turns, queue, is_blocked } = self.decide_stretch(&mut facts);
        self.history.rewind(start);
        let writer = Writer::new(reader);
        let written = interruptible(fleet, grace, queue.perform(&writer, &mut facts)).await;
        if written.is_err() {
            facts.forget();
        }
        drop(facts);
        let expected = turns.len();
        let endings = match written {
            Ok(written) => endings(turns, written),
            Err(interrupted) => unknown(turns, &interrupted.into()),
        };
        let is_whole = endings.len() == expected;
        // A failure wastes what was staged after it, so the stretches start short again.
        self.stretch_length = if is_whole { (self.stretch_length * 2).min(LONGEST) } else { 1 };
        let goes_alone = endings.is_empty() || is_whole && is_blocked;
        self.record_all(endings).await.map(|()| goes_alone)
    }

    /// Leaves the expected endings in the history.
    fn decide_stretch(&mut self, facts: &mut Facts) -> Stretch {
        let (states, steps) = (&self.playbook.states, &self.playbook.steps);
        let (mut stretch, mut writers) = (Stretch::default(), 0);
        for (state, step) in states.iter().zip(steps).skip(self.history.turns()) {
            if writers >= self.stretch_length || stretch.queue.is_full() {
                return stretch;
            }
            let Some(own) = plain(state, step) else { break };
            let ending = match self.history.gate(state, states).passage {
                Passage::Held(ending) if !ending.failed() => ending,
                Passage::Held(_) | Passage::Run { watched_change: true } => break,
                Passage::Run { .. } => match facts.consult(|facts| own.decide(facts)) {
                    Ok(Decision::Done(comment)) => Ending::unchanged(comment),
                    Ok(Decision::Change(plan)) => {
                        let Some(outcome) = stretch.queue.offer(plan, facts) else { break };
                        self.history.end(&Ending::done(outcome.clone()));
                        self.announce(state);
                        stretch.turns.push(Expected::Writes);
                        writers += 1;
                        continue;
                    }
                    // The next stretch starts by fetching ahead.
                    Err(Halt::Needs(_)) => return stretch,
                    Ok(Decision::Wait(_)) | Err(Halt::Failed(_)) => break,
                },
            };
            self.history.end(&ending);
            self.announce(state);
            stretch.turns.push(Expected::Ends(ending));
        }
        Stretch { is_blocked: true, ..stretch }
    }

    /// All are reported, even past one that stops the run: their writes may have been made.
    async fn record_all(&mut self, endings: Vec<Ending>) -> Result<(), Stop> {
        let playbook = self.playbook;
        let places = playbook.states.iter().zip(&playbook.steps).enumerate();
        let mut result = Ok(());
        for ((index, (state, step)), ending) in places.skip(self.history.turns()).zip(endings) {
            self.history.end(&ending);
            let place = Place { index, state, playbook, listening: false };
            result = result.and(self.record(place, step, ending).await);
        }
        result
    }
}

/// A state whose whole turn is one decision, from facts that stay true.
fn plain<'a>(state: &CompiledState, step: &'a Step) -> Option<&'a dyn State> {
    let controls = &step.controls;
    let is_plain = step.scope == Scope::Host
        && !step.live
        && controls.guards.is_empty()
        && controls.check_cmd.is_empty()
        && controls.retry.is_none()
        && state.targets(RequisiteKind::Prereq).next().is_none();
    step.own_state().filter(|_| is_plain)
}

/// The endings that hold, now that the host has answered.
fn endings(turns: Vec<Expected>, written: Vec<(Outcome, Option<Failure>)>) -> Vec<Ending> {
    let (mut turns, mut written, mut endings) = (turns.into_iter(), written.into_iter(), vec![]);
    while let Some(turn) = turns.next() {
        let (outcome, failure) = match turn {
            Expected::Ends(ending) => {
                endings.push(ending);
                continue;
            }
            Expected::Writes => match written.next() {
                Some(ended) => ended,
                None => break,
            },
        };
        let ending = Ending::done(outcome);
        let Some(failure) = failure.map(outcome_unknown) else {
            endings.push(ending);
            continue;
        };
        let failed = ending.failing(failure.clone());
        let later =
            if failed.host_lost() { in_doubt(turns.collect(), &failure.into()) } else { vec![] };
        endings.push(failed);
        endings.extend(later);
        break;
    }
    endings
}

/// The endings when no answer came.
fn unknown(turns: Vec<Expected>, failed: &Ending) -> Vec<Ending> {
    let (mut turns, mut endings) = (turns.into_iter().peekable(), Vec::new());
    while let Some(Expected::Ends(ending)) = turns.next_if(|it| matches!(it, Expected::Ends(_))) {
        endings.push(ending);
    }
    endings.extend(in_doubt(turns.collect(), failed));
    endings
}

/// Each write may or may not have been made, and what was decided between them may not hold.
fn in_doubt(mut turns: Vec<Expected>, failed: &Ending) -> Vec<Ending> {
    while turns.pop_if(|turn| matches!(turn, Expected::Ends(_))).is_some() {}
    let ending = |turn| match turn {
        Expected::Writes => failed.clone(),
        Expected::Ends(_) => {
            Ending::blocked("not run: the outcome of the writes before it is unknown")
        }
    };
    turns.into_iter().map(ending).collect()
}
