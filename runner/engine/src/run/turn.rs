//! One state's turn: guards, the state, its watch action, `check_cmd` and `retry`.

use std::sync::Arc;

use saltern_contract::{Decision, Facts, Failure, Observed, State, UNKNOWN_EFFECT};
use saltern_model::Map;

use super::converge::Site;
use super::{Ending, Oversight, SharedStates, Status, composite};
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
        let uncertainty = match self.guard().await {
            Ok(uncertainty) => uncertainty,
            Err(ending) => return ending,
        };
        let ending = self.shared.get((key, part), self.with_retries(part)).await;
        let mut facts = self.host.facts.lock().await;
        match ending.changed() {
            true if self.fleet.dry_run() => facts.mark_simulated(),
            true => facts.forget(),
            false => {}
        }
        let unknown = (facts.unknown_effects() > 0).then(|| UNKNOWN_EFFECT.into());
        ending.on_facts(uncertainty.or(unknown))
    }

    /// For `prereq`: whether the state would change something.
    pub(super) async fn predict(&self, part: Part) -> Ending {
        let uncertainty = match self.guard().await {
            Ok(uncertainty) => uncertainty,
            Err(ending) => return ending,
        };
        let state = match self.work {
            Work::State(state) => state,
            Work::Composite(inner) => {
                return composite::predict(self, inner, part).await.on_facts(uncertainty);
            }
        };
        let decide = |facts: &Facts| match state.decide(facts)? {
            done @ Decision::Done(_) if part != Part::Own => {
                Ok(state.react(facts)?.unwrap_or(done))
            }
            decision => Ok(decision),
        };
        match self.host.reader(self.fleet).await {
            Ok(reader) => self.site().predict(&reader, &decide).await.on_facts(uncertainty),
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
            if ending.status.as_salt_result() == Some(until) || ending.host_lost() {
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
            if !ending.changed() && earlier.changed() {
                ending = ending.with_changes(earlier.changes).having_changed();
            }
        }
        ending
    }

    async fn attempt(&self, part: Part) -> Ending {
        let guarded = if self.step.shared.is_some() { Ok(None) } else { self.guard().await };
        let uncertainty = match guarded {
            Ok(uncertainty) => uncertainty,
            Err(ending) => return ending,
        };
        let ending = match self.work {
            Work::State(state) => self.converge(state.as_ref(), part).await,
            Work::Composite(inner) => composite::run(self, inner, part).await,
        };
        self.check(ending).await.on_facts(uncertainty)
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
        Ending { changes: Map::new(), ..reaction }
            .with_changes(changes)
            .uncertain_if(own.uncertainty)
    }

    /// Why a dry run is uncertain that the state runs, or else the ending of one that does not.
    async fn guard(&self) -> Result<Option<String>, Ending> {
        let guards = &self.step.controls.guards;
        if guards.is_empty() || self.oversight.unguarded {
            return Ok(None);
        }
        let (skip, uncertainty) = self.ask(|facts| guards.skip(facts)).await;
        match skip {
            Ok(None) => Ok(uncertainty),
            Ok(Some(reason)) => {
                Err(Ending::unchanged(format!("skipped: {reason}")).on_facts(uncertainty))
            }
            Err(failure) => Err(Ending::from(failure).on_facts(uncertainty)),
        }
    }

    /// As in Salt, `check_cmd` has the last word on the result.
    async fn check(&self, mut ending: Ending) -> Ending {
        if ending.host_lost() || self.step.controls.check_cmd.is_empty() {
            return ending;
        }
        if self.fleet.dry_run() && (ending.changed() || ending.failed()) {
            let reason = "a dry run does not try its `check_cmd`".into();
            return Ending { may_fail: true, ..ending.on_facts(Some(reason)) };
        }
        for test in &self.step.controls.check_cmd {
            let (passed, uncertainty) = self.ask(|facts| test.passes(facts)).await;
            let failure = match passed {
                Ok(true) => None,
                Ok(false) => Some(Failure::new(format!("`check_cmd` failed: {}", test.shown))),
                Err(failure) => Some(failure),
            };
            match failure {
                Some(failure) => return ending.failing(failure).on_facts(uncertainty),
                None => ending = ending.uncertain_if(uncertainty),
            }
        }
        Ending { status: Status::succeeded(ending.changed()), ..ending }
    }

    /// An answer from the host, and why a dry run is uncertain of it.
    async fn ask<T>(
        &self,
        decide: impl Fn(&Facts) -> Observed<T>,
    ) -> (Result<T, Failure>, Option<String>) {
        self.host.facts.lock().await.take_uncertainty();
        let answer = self.host.settle(self.fleet, decide).await;
        (answer, self.host.facts.lock().await.take_uncertainty())
    }
}
