//! One run of a state: guards, the state, its watch action, `check_cmd` and `retry`.

use std::sync::Arc;

use futures::future::BoxFuture;
use saltern_contract::{Decision, Facts, Failure, FailureKind, Observed, State};
use saltern_model::Map;

use super::converge::Target;
use super::hooks::Hooks;
use super::reactions::Cause;
use super::result::{StateResult, Status};
use super::{SharedStates, composite};
use crate::fleet::{Fleet, Host};
use crate::prepare::{PreparedState, Retry, Work};

/// What is asked of a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trigger {
    Own,
    /// Its own work or, if that changes nothing, its watch action.
    OwnOrReaction,
    Reaction,
}

impl Trigger {
    pub(super) fn after(watched_change: bool) -> Self {
        if watched_change { Self::OwnOrReaction } else { Self::Own }
    }
}

pub struct StateRun<'a> {
    pub(super) fleet: &'a Arc<Fleet>,
    pub(super) host: &'a Arc<Host>,
    pub(super) shared: &'a SharedStates,
    pub(super) state: &'a saltern_model::CompiledState,
    pub(super) states: &'a [saltern_model::CompiledState],
    pub(super) preparer: &'a crate::Preparer,
    pub prepared: &'a PreparedState,
    pub work: &'a Work,
    pub(super) cause: Cause<'a>,
    pub(super) hooks: Hooks<'a>,
}

impl<'a> StateRun<'a> {
    pub fn with_hooks(self, hooks: Hooks<'a>) -> Self {
        Self { hooks, ..self }
    }

    pub fn run(&self, trigger: Trigger) -> BoxFuture<'_, StateResult> {
        Box::pin(async move {
            let Some(key) = self.prepared.shared else { return self.with_retries(trigger).await };
            // Guards are the host's own, so they are not part of what is shared.
            let uncertainty = match self.guard().await {
                Ok(uncertainty) => uncertainty,
                Err(result) => return result,
            };
            let result = self.shared.get((key, trigger), self.with_retries(trigger)).await;
            let mut facts = self.host.facts.lock().await;
            match result.changed() {
                true if self.fleet.dry_run() => facts.mark_simulated(),
                true => facts.forget(),
                false => {}
            }
            let unknown = facts.general_doubt().map(String::from);
            result.on_facts(uncertainty.or(unknown))
        })
    }

    /// For `prereq`: whether the state would change something.
    pub(super) async fn predict(&self, trigger: Trigger) -> StateResult {
        let (evaluated, uncertainty) = match self.guard().await {
            Ok(uncertainty) => match self.evaluate_slots().await {
                Ok((evaluated, doubt)) => (evaluated, uncertainty.or(doubt)),
                Err(result) => return result,
            },
            Err(result) => return result,
        };
        let state = match evaluated.as_ref().unwrap_or(self.work) {
            Work::State(state) => state,
            Work::Composite(inner) => {
                return composite::predict(self, inner, trigger).await.on_facts(uncertainty);
            }
            Work::Slots => return StateResult::failure("it could not be prepared"),
        };
        let decide = |facts: &Facts| match state.decide(facts)? {
            done @ Decision::Done(_) if trigger != Trigger::Own => {
                Ok(state.react(facts)?.unwrap_or(done))
            }
            decision => Ok(decision),
        };
        match self.host.reader(self.fleet).await {
            Ok(reader) => self.target().predict(&reader, &decide).await.on_facts(uncertainty),
            Err(failure) => failure.into(),
        }
    }

    /// Its work, if it has slots, and why a dry run is uncertain of their values.
    async fn evaluate_slots(&self) -> Result<(Option<Work>, Option<String>), StateResult> {
        if !matches!(self.work, Work::Slots) {
            return Ok((None, None));
        }
        let prepare =
            |findings: &mut _| self.preparer.evaluate_slots(self.state, self.states, findings);
        let (prepared, uncertainty) = super::prepare_now(self.host, prepare).await?;
        Ok((prepared.work, uncertainty))
    }

    pub(super) fn target(&self) -> Target<'_> {
        let on_cluster = self.prepared.scope.is_shared();
        let facts = if on_cluster { &self.fleet.cluster_facts } else { &self.host.facts };
        Target {
            fleet: self.fleet,
            host: self.host,
            facts,
            cause: self.cause,
            change_hooks: self.hooks.change_hooks,
        }
    }

    async fn with_retries(&self, trigger: Trigger) -> StateResult {
        let mut result = self.attempt(trigger).await;
        let Some(retry) = self.prepared.controls.retry.filter(|_| !self.fleet.dry_run()) else {
            return result;
        };
        let Retry { attempts, interval, splay, until } = retry;
        for attempt in 2..=attempts {
            if result.status.as_salt_result() == Some(until) || result.host_lost() {
                break;
            }
            let pause = interval + super::up_to(splay);
            self.target().note(&format!(
                "try {attempt} of {attempts} in {}s, after: {}",
                pause.as_secs(),
                result.comment
            ));
            tokio::time::sleep(pause).await;
            self.target().facts.lock().await.forget();
            let earlier = std::mem::replace(&mut result, self.attempt(trigger).await);
            result.comment += &format!(" (try {attempt} of {attempts})");
            if !result.changed() && earlier.changed() {
                result = result.with_changes(earlier.changes).having_changed();
            }
        }
        result
    }

    async fn attempt(&self, trigger: Trigger) -> StateResult {
        let guarded = if self.prepared.shared.is_some() { Ok(None) } else { self.guard().await };
        let uncertainty = match guarded {
            Ok(uncertainty) => uncertainty,
            Err(result) => return result,
        };
        let (evaluated, uncertainty) = match self.evaluate_slots().await {
            Ok((evaluated, doubt)) => (evaluated, uncertainty.or(doubt)),
            Err(result) => return result.on_facts(uncertainty),
        };
        let result = match evaluated.as_ref().unwrap_or(self.work) {
            Work::Slots => StateResult::failure("it could not be prepared"),
            Work::State(state) => self.converge(state.as_ref(), trigger).await,
            Work::Composite(inner) => composite::run(self, inner, trigger).await,
        };
        let result = if self.fleet.is_test() { self.as_given(result).await } else { result };
        self.check(result).await.on_facts(uncertainty)
    }

    async fn converge(&self, state: &dyn State, trigger: Trigger) -> StateResult {
        if let Some(change_hooks) = self.hooks.change_hooks
            && let Some(result) = change_hooks.instead().await
        {
            return result;
        }
        let own = match trigger {
            Trigger::Reaction => StateResult::unchanged("it has no watch action"),
            Trigger::Own | Trigger::OwnOrReaction => {
                self.target().converge(&|facts| state.decide(facts)).await
            }
        };
        let has_acted = own.changed() && !state.reacts_after(&own.changes);
        if trigger == Trigger::Own || has_acted || own.failed() {
            return own;
        }
        let react =
            |facts: &Facts| Ok(state.react(facts)?.unwrap_or_else(|| Decision::done(&own.comment)));
        let reaction = self.target().converge(&react).await;
        let changes = own.changes.into_iter().chain(reaction.changes).collect();
        StateResult { changes: Map::default(), ..reaction }
            .with_changes(changes)
            .uncertain_if(own.uncertainty)
    }

    /// Why a dry run is uncertain that the state runs, or else the result of one that does not.
    async fn guard(&self) -> Result<Option<String>, StateResult> {
        let guards = &self.prepared.controls.guards;
        if guards.is_empty() || self.hooks.unguarded {
            return Ok(None);
        }
        let (skip, uncertainty) = self.ask(|facts| guards.skip(facts)).await;
        match skip {
            Ok(None) => Ok(uncertainty),
            Ok(Some(reason)) => {
                Err(StateResult::unchanged(format!("skipped: {reason}")).on_facts(uncertainty))
            }
            // What it would do is shown, in case it runs.
            Err(Failure { kind: FailureKind::Unknown, message, .. }) => {
                self.past_unknown_guard(message).await
            }
            Err(failure) => Err(StateResult::from(failure).on_facts(uncertainty)),
        }
    }

    /// As in Salt, `check_cmd` has the last word on the result.
    async fn check(&self, mut result: StateResult) -> StateResult {
        if result.host_lost() || self.prepared.controls.check_cmd.is_empty() {
            return result;
        }
        if self.fleet.dry_run() && !self.fleet.is_test() && (result.changed() || result.failed()) {
            let reason = "a dry run does not try its `check_cmd`".into();
            return StateResult { may_fail: true, ..result.on_facts(Some(reason)) };
        }
        for test in &self.prepared.controls.check_cmd {
            let (passed, uncertainty) = self.ask(|facts| test.passes(facts)).await;
            let failure = match passed {
                Ok(true) => None,
                Ok(false) => Some(Failure::new(format!("`check_cmd` failed: {}", test.shown))),
                Err(failure)
                    if failure.kind == FailureKind::Unknown
                        && self.assume(&failure.message).await =>
                {
                    None
                }
                Err(failure) => Some(failure),
            };
            match failure {
                Some(failure) => return result.failing(failure).on_facts(uncertainty),
                None => result = result.uncertain_if(uncertainty),
            }
        }
        StateResult { status: Status::succeeded(result.changed()), ..result }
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
