//! One state's turn: guards, the state, its watch action, `check_cmd` and `retry`.

use std::sync::Arc;

use saltern_contract::{Decision, Facts, Failure, Observed, State};

use super::converge::{Site, doubted};
use super::{Ending, Oversight, SharedStates, composite};
use crate::Fleet;
use crate::fleet::Host;
use crate::prepare::{Retry, Step, Work};

/// What is asked of a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Own,
    /// Its own work or, if that changes nothing, its watch action.
    OwnOrReaction,
    Reaction,
}

impl Part {
    pub(super) fn after(watched_change: bool) -> Self {
        if watched_change { Self::OwnOrReaction } else { Self::Own }
    }
}

pub(crate) struct Turn<'a> {
    pub(super) fleet: &'a Arc<Fleet>,
    pub(super) host: &'a Arc<Host>,
    pub(super) shared: &'a SharedStates,
    pub(crate) step: &'a Step,
    pub(crate) work: &'a Work,
    pub(super) oversight: Oversight<'a>,
}

impl<'a> Turn<'a> {
    pub(crate) fn under(self, oversight: Oversight<'a>) -> Self {
        Self { oversight, ..self }
    }

    pub(crate) async fn take(&self, part: Part) -> Ending {
        let Some(key) = self.step.shared else { return self.with_retries(part).await };
        // Guards are the host's own, so they are not part of what is shared.
        let doubt = match self.guard().await {
            Ok(doubt) => doubt,
            Err(ending) => return ending,
        };
        let ending = self.shared.get((key, part), self.with_retries(part)).await;
        let mut facts = self.host.facts.lock().await;
        match ending.changed() {
            true if self.fleet.dry_run() => facts.mark_simulated(),
            true => facts.forget(),
            false => {}
        }
        doubted(ending, doubt || facts.unknown_effects() > 0)
    }

    /// For `prereq`: whether the state would change something.
    pub(super) async fn predict(&self, part: Part) -> Ending {
        let doubt = match self.guard().await {
            Ok(doubt) => doubt,
            Err(ending) => return ending,
        };
        let state = match self.work {
            Work::State(state) => state,
            Work::Composite(inner) => {
                return doubted(composite::predict(self, inner, part).await, doubt);
            }
        };
        let decide = |facts: &Facts| match state.decide(facts)? {
            done @ Decision::Done(_) if part != Part::Own => {
                Ok(state.react(facts)?.unwrap_or(done))
            }
            decision => Ok(decision),
        };
        match self.host.reader(self.fleet).await {
            Ok(reader) => doubted(self.site().predict(&reader, &decide).await, doubt),
            Err(failure) => failure.into(),
        }
    }

    fn site(&self) -> Site<'_> {
        let on_cluster = self.step.scope.is_shared();
        let facts = if on_cluster { &self.fleet.cluster_facts } else { &self.host.facts };
        Site { fleet: self.fleet, host: self.host, facts, escort: self.oversight.escort }
    }

    async fn with_retries(&self, part: Part) -> Ending {
        let mut ending = self.attempt(part).await;
        let Some(retry) = self.step.controls.retry.filter(|_| !self.fleet.dry_run()) else {
            return ending;
        };
        let Retry { attempts, interval, splay, until } = retry;
        for attempt in 2..=attempts {
            if ending.result == Some(until) || ending.host_lost {
                break;
            }
            let pause = interval + super::up_to(splay);
            self.site().note(&format!(
                "try {attempt} of {attempts} in {}s, after: {}",
                pause.as_secs(),
                ending.comment
            ));
            tokio::time::sleep(pause).await;
            self.site().facts.lock().await.forget();
            let earlier = std::mem::replace(&mut ending, self.attempt(part).await);
            ending.comment += &format!(" (try {attempt} of {attempts})");
            if ending.changes.is_empty() {
                ending.changes = earlier.changes;
            }
        }
        ending
    }

    async fn attempt(&self, part: Part) -> Ending {
        let guarded = if self.step.shared.is_some() { Ok(false) } else { self.guard().await };
        let doubt = match guarded {
            Ok(doubt) => doubt,
            Err(ending) => return ending,
        };
        let ending = match self.work {
            Work::State(state) => self.converge(state.as_ref(), part).await,
            Work::Composite(inner) => composite::run(self, inner, part).await,
        };
        doubted(self.check(ending).await, doubt)
    }

    async fn converge(&self, state: &dyn State, part: Part) -> Ending {
        if let Some(escort) = self.oversight.escort
            && let Some(ending) = escort.instead().await
        {
            return ending;
        }
        let own = match part {
            Part::Reaction => Ending::unchanged("it has no watch action"),
            Part::Own | Part::OwnOrReaction => {
                self.site().converge(&|facts| state.decide(facts)).await
            }
        };
        let has_acted = own.changed() && !state.reacts_after(&own.changes);
        if part == Part::Own || has_acted || own.failed() {
            return own;
        }
        let react =
            |facts: &Facts| Ok(state.react(facts)?.unwrap_or_else(|| Decision::done(&own.comment)));
        let reaction = self.site().converge(&react).await;
        let changes = own.changes.into_iter().chain(reaction.changes).collect();
        Ending { changes, uncertain: reaction.uncertain || own.uncertain, ..reaction }
    }

    /// Whether a dry run doubts that the state runs, or else the ending of one that does not.
    async fn guard(&self) -> Result<bool, Ending> {
        let guards = &self.step.controls.guards;
        if guards.is_empty() || self.oversight.unguarded {
            return Ok(false);
        }
        let (skip, doubt) = self.ask(|facts| guards.skip(facts)).await;
        match skip {
            Ok(None) => Ok(doubt),
            Ok(Some(reason)) => {
                Err(doubted(Ending::unchanged(format!("skipped: {reason}")), doubt))
            }
            Err(failure) => Err(doubted(failure.into(), doubt)),
        }
    }

    /// As in Salt, `check_cmd` has the last word on the result.
    async fn check(&self, mut ending: Ending) -> Ending {
        if ending.host_lost || self.step.controls.check_cmd.is_empty() {
            return ending;
        }
        if self.fleet.dry_run() && (ending.changed() || ending.failed()) {
            return Ending { may_fail: true, ..doubted(ending, true) };
        }
        for test in &self.step.controls.check_cmd {
            let (passed, doubt) = self.ask(|facts| test.passes(facts)).await;
            let failure = match passed {
                Ok(true) => None,
                Ok(false) => Some(Failure::new(format!("`check_cmd` failed: {}", test.shown))),
                Err(failure) => Some(failure),
            };
            match failure {
                Some(failure) => return doubted(ending.failing(failure), doubt),
                None => ending.uncertain |= doubt,
            }
        }
        Ending { result: Some(true), ..ending }
    }

    /// An answer from the host, and whether a dry run doubts it.
    async fn ask<T>(&self, decide: impl Fn(&Facts) -> Observed<T>) -> (Result<T, Failure>, bool) {
        self.host.facts.lock().await.take_uncertainty();
        let answer = self.host.settle(self.fleet, decide).await;
        (answer, self.host.facts.lock().await.take_uncertainty().is_some())
    }
}
