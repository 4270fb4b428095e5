//! Running many plain states at once, so that their writes share a round trip.
//!
//! Each is decided as if those before it had ended well. Nothing is reported until the host has
//! answered, and whatever was decided after a write that failed is thrown away.

use saltern_contract::files::WriteQueue;
use saltern_contract::{Decision, Facts, Failure, Halt, Outcome, Scope, State, Writer};
use saltern_model::{CompiledState, RequisiteKind};

use super::converge::outcome_unknown;
use super::hooks::StateRef;
use super::requisites::Passage;
use super::result::StateResult;
use super::state_run::Trigger;
use super::{HostRun, Stop, interruptible};
use crate::prepare::PreparedState;

/// The most states that write in one batch.
pub(super) const LONGEST: usize = 128;

#[derive(Default)]
struct WriteBatch {
    entries: Vec<Expected>,
    queue: WriteQueue,
    /// The state after it has to run alone.
    is_blocked: bool,
}

enum Expected {
    Ends(StateResult),
    Writes,
}

impl HostRun<'_> {
    /// Runs the next states as far as they are plain. Says whether the one after must go alone.
    pub(super) async fn run_batch(&mut self) -> Result<bool, Stop> {
        let start = self.history.finished();
        let is_watched =
            self.state_hooks.is_some() || self.within.is_some_and(|it| it != Trigger::Own);
        let first = self.playbook.states.get(start).zip(self.playbook.prepared_states.get(start));
        let is_plain = first.is_some_and(|(state, prepared)| plain(state, prepared).is_some());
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
        let WriteBatch { entries, queue, is_blocked } = self.decide_batch(&mut facts);
        self.history.rewind(start);
        let writer = Writer::new(reader);
        let writers = (start..).zip(&entries).filter(|(_, it)| matches!(it, Expected::Writes));
        let causes: Vec<_> = writers.map(|(index, _)| self.reactions.cause(index, false)).collect();
        let writing = async {
            if !causes.is_empty() {
                let pending = causes.iter().flat_map(|cause| cause.pending()).collect();
                self.reactions.ledger.before_change(pending).await?;
            }
            Ok(queue.perform(&writer, &mut facts).await)
        };
        let written = interruptible(fleet, grace, writing).await.and_then(|written| written);
        if written.is_err() {
            facts.forget();
        }
        drop(facts);
        let expected = entries.len();
        let results = match written {
            Ok(written) => results(entries, written),
            Err(failure) => unknown(entries, &failure.into()),
        };
        let is_whole = results.len() == expected;
        // A failure wastes what was staged after it, so the batches start short again.
        self.batch_length = if is_whole { (self.batch_length * 2).min(LONGEST) } else { 1 };
        let goes_alone = results.is_empty() || is_whole && is_blocked;
        self.record_all(results).await.map(|()| goes_alone)
    }

    /// Leaves the expected results in the history.
    fn decide_batch(&mut self, facts: &mut Facts) -> WriteBatch {
        let (states, prepared_states) = (&self.playbook.states, &self.playbook.prepared_states);
        let (mut batch, mut writers) = (WriteBatch::default(), 0);
        for (state, prepared) in states.iter().zip(prepared_states).skip(self.history.finished()) {
            if writers >= self.batch_length || batch.queue.is_full() {
                return batch;
            }
            let Some(own) = plain(state, prepared) else { break };
            let result = match self.history.gate(self.history.finished(), states).passage {
                Passage::Held(result) if !result.failed() => result,
                Passage::Held(_) | Passage::Run { watched_change: true } => break,
                Passage::Run { .. } => match facts.consult(|facts| own.decide(facts)) {
                    Ok(Decision::Done(comment)) => StateResult::unchanged(comment),
                    Ok(Decision::Change(plan)) => {
                        let Some(outcome) = batch.queue.offer(plan, facts) else { break };
                        self.history.end(&StateResult::done(outcome.clone()));
                        self.announce(state);
                        batch.entries.push(Expected::Writes);
                        writers += 1;
                        continue;
                    }
                    // The next batch starts by fetching ahead.
                    Err(Halt::Needs(_)) => return batch,
                    Ok(Decision::Wait(_)) | Err(Halt::Failed(_)) => break,
                },
            };
            self.history.end(&result);
            self.announce(state);
            batch.entries.push(Expected::Ends(result));
        }
        WriteBatch { is_blocked: true, ..batch }
    }

    /// All are reported, even past one that stops the run: their writes may have been made.
    async fn record_all(&mut self, results: Vec<StateResult>) -> Result<(), Stop> {
        let playbook = self.playbook;
        let places = playbook.states.iter().zip(&playbook.prepared_states).enumerate();
        let mut stopped = Ok(());
        for ((index, (state, prepared)), result) in
            places.skip(self.history.finished()).zip(results)
        {
            self.history.end(&result);
            let state_ref = StateRef { index, state, playbook, listening: false };
            stopped = stopped.and(self.record(state_ref, prepared, result).await);
        }
        stopped
    }
}

/// A state whose whole run is one decision, from facts that stay true.
fn plain<'a>(state: &CompiledState, prepared: &'a PreparedState) -> Option<&'a dyn State> {
    let controls = &prepared.controls;
    let is_plain = prepared.scope == Scope::Host
        && !prepared.live
        && !prepared.refreshes()
        && controls.guards.is_empty()
        && controls.check_cmd.is_empty()
        && controls.retry.is_none()
        && state.targets(RequisiteKind::Prereq).next().is_none();
    prepared.own_state().filter(|_| is_plain)
}

/// The results that hold, now that the host has answered.
fn results(entries: Vec<Expected>, written: Vec<(Outcome, Option<Failure>)>) -> Vec<StateResult> {
    let (mut entries, mut written, mut results) =
        (entries.into_iter(), written.into_iter(), vec![]);
    while let Some(entry) = entries.next() {
        let (outcome, failure) = match entry {
            Expected::Ends(result) => {
                results.push(result);
                continue;
            }
            Expected::Writes => match written.next() {
                Some(ended) => ended,
                None => break,
            },
        };
        let result = StateResult::done(outcome);
        let Some(failure) = failure.map(outcome_unknown) else {
            results.push(result);
            continue;
        };
        let failed = result.failing(failure.clone());
        let later = if failed.host_lost() {
            possibly_written(entries.collect(), &failure.into())
        } else {
            vec![]
        };
        results.push(failed);
        results.extend(later);
        break;
    }
    results
}

/// The results when no answer came.
fn unknown(entries: Vec<Expected>, failed: &StateResult) -> Vec<StateResult> {
    let (mut entries, mut results) = (entries.into_iter().peekable(), Vec::new());
    while let Some(Expected::Ends(result)) = entries.next_if(|it| matches!(it, Expected::Ends(_))) {
        results.push(result);
    }
    results.extend(possibly_written(entries.collect(), failed));
    results
}

/// Each write may or may not have been made, and what was decided between them may not hold.
fn possibly_written(mut entries: Vec<Expected>, failed: &StateResult) -> Vec<StateResult> {
    while entries.pop_if(|entry| matches!(entry, Expected::Ends(_))).is_some() {}
    let result = |entry| match entry {
        Expected::Writes => failed.clone(),
        Expected::Ends(_) => {
            StateResult::blocked("not run: the outcome of the writes before it is unknown")
        }
    };
    entries.into_iter().map(result).collect()
}
