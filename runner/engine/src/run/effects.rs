//! In a test: what a state does where nobody can know, as the test or the state's `effects` say.

use std::sync::Arc;

use saltern_contract::{Failure, Given, GivenResult, Ran, Scope};

use super::result::{StateResult, Status};
use super::state_run::StateRun;
use crate::prepare::Work;

impl StateRun<'_> {
    /// A guard that cannot be asked is taken to skip a command whose declared effects are there.
    /// The answer is as that of `guard`.
    pub(super) async fn past_unknown_guard(
        &self,
        reason: String,
    ) -> Result<Option<String>, StateResult> {
        match &self.prepared.controls.effects {
            Some(effects) if self.prepared.is_command && self.fleet.is_test() => {
                match self.holds(effects).await {
                    true => Err(StateResult::unchanged(
                        "skipped: its declared `effects` are already in place",
                    )),
                    false => Ok(None),
                }
            }
            _ if self.assume(&reason).await => Ok(None),
            _ => Ok(Some(reason)),
        }
    }

    async fn holds(&self, effects: &Arc<Given>) -> bool {
        let Ok(reader) = self.host.reader(self.fleet).await else { return false };
        self.host.facts.lock().await.holds(&reader, effects).await
    }

    /// Whether the run is one that goes past what it cannot know. It then keeps the reason.
    pub(super) async fn assume(&self, reason: &str) -> bool {
        let mut facts = self.host.facts.lock().await;
        if facts.makes_assumptions() {
            facts.note_assumption(self.ran(), self.fleet.mask(reason));
        }
        facts.makes_assumptions()
    }

    fn ran(&self) -> Ran {
        let (id, name) =
            (self.fleet.mask(&self.state.id), self.fleet.mask(&self.state.name.value.to_string()));
        Ran { position: self.state.position.clone(), id, name }
    }

    /// What the test says wins over what the state declares.
    async fn effects(&self, result: &StateResult) -> Option<Arc<Given>> {
        let told = self.host.facts.lock().await.given(|it| it.effects.get(&self.state.id)).cloned();
        let is_settled = |it: &Arc<Given>| it.result.is_some() || !result.is_unanswered;
        if !result.changed() || told.as_ref().is_some_and(is_settled) {
            return told.filter(|_| result.changed());
        }
        let ending = |effects: &Given, result| Some(Arc::new(Given { result, ..effects.clone() }));
        if let Some(declared) = &self.prepared.controls.effects {
            let is_there = result.is_unanswered && self.holds(declared).await;
            return ending(
                declared,
                Some(if is_there { GivenResult::Unchanged } else { GivenResult::Changed }),
            );
        }
        let has_unknown_effect = self.target().facts.lock().await.has_unknown_effect();
        let reason =
            result.uncertainty.as_deref().or(has_unknown_effect.then_some("it runs a command"))?;
        let is_own = !self.prepared.is_step && matches!(self.work, Work::State(_) | Work::Slots);
        (is_own && self.assume(reason).await)
            .then(|| ending(&Given::default(), Some(GivenResult::Changed)))?
    }

    /// In a test, a change is made unless nobody knows how it ends.
    pub(super) async fn as_given(&self, mut result: StateResult) -> StateResult {
        let assumptions = self.host.facts.lock().await.assumptions();
        let effects = self.effects(&result).await;
        if let Some(effects) = &effects {
            let mut facts = self.target().facts.lock().await;
            facts.dismiss_effects();
            let uncertainty = facts.general_doubt().map(String::from);
            drop(facts);
            let is_wait = result.changes.is_empty() && result.is_uncertain();
            let status = Status::succeeded(effects.result.map_or(!is_wait, |it| {
                it == GivenResult::Changed || it == GivenResult::Failed && !is_wait
            }));
            result = StateResult {
                status,
                uncertainty,
                may_fail: false,
                is_unanswered: false,
                ..result
            };
            let fails = effects.result == Some(GivenResult::Failed);
            if let Some(failure) = self
                .lay(effects.clone())
                .await
                .err()
                .or(fails.then(|| Failure::new("it fails, as the test says")))
            {
                return result.failing(failure);
            }
        }
        let mut facts = self.host.facts.lock().await;
        if facts.makes_assumptions() && result.changed() {
            let is_told = facts.assumptions() == assumptions;
            let is_harmless =
                effects.is_some_and(|it| it.is_idempotent || (is_told && it.is_empty()));
            // Whether a guard that is a command holds afterwards is not known.
            let may_be_guarded = !is_told && !self.prepared.controls.guards.is_empty();
            let acts = self.prepared.is_command
                && !self.prepared.is_step
                && self.prepared.scope != Scope::Nothing;
            if acts && !is_harmless && !may_be_guarded {
                facts.note_command(self.ran());
            }
            drop(facts);
            // A resume chooses its modules by what the host has by then.
            let programs = self
                .prepared
                .controls
                .provides
                .iter()
                .map(|(name, it)| (name.clone(), Some(it.to_string())));
            let provided = Given { programs: programs.collect(), ..Given::default() };
            if !provided.is_empty()
                && !result.failed()
                && let Err(failure) = self.lay(Arc::new(provided)).await
            {
                return result.failing(failure);
            }
        }
        if result.may_fail || result.is_uncertain() { result } else { result.made() }
    }

    async fn lay(&self, given: Arc<Given>) -> Result<(), Failure> {
        let reader = self.host.reader(self.fleet).await?;
        self.host.facts.lock().await.lay(&reader, given).await
    }
}

impl StateResult {
    fn made(self) -> Self {
        let status = if self.status == Status::WouldChange { Status::Changed } else { self.status };
        Self { status, ..self }
    }
}
