//! `apply --id`: some states of a playbook, with what they require.

use std::collections::BTreeSet;

use async_trait::async_trait;
use saltern_model::{Code, CompiledState, Diagnostic, did_you_mean};

use crate::run::{Admission, StateHooks, StateRef, StateResult, StateRun, Trigger, triggers};

/// The indexes of the states that run.
pub(super) struct Selection(BTreeSet<usize>);

impl Selection {
    /// None with no `ids`, when all run.
    pub(super) fn of(states: &[CompiledState], ids: &[String]) -> Option<Self> {
        ids.first()?;
        let named = states.iter().enumerate().filter(|(_, state)| ids.contains(&state.id));
        let (mut waiting, mut chosen) =
            (Vec::from_iter(named.map(|(index, _)| index)), BTreeSet::new());
        while let Some(index) = waiting.pop() {
            let state = states.get(index).filter(|_| chosen.insert(index));
            let requisites = state.into_iter().flat_map(|state| &state.requisites);
            waiting.extend(requisites.flat_map(|requisite| &requisite.targets));
        }
        Some(Self(chosen))
    }

    /// A warning for each state that is left out, and would react to one that runs.
    pub(super) fn reactions_left_out(&self, states: &[CompiledState]) -> Vec<Diagnostic> {
        let others = states.iter().enumerate().filter(|(index, _)| !self.0.contains(index));
        let warning = |(_, state): (_, &CompiledState)| {
            let mut watched = triggers(state).flat_map(|(_, targets)| targets.iter().copied());
            let cause = &states.get(watched.find(|index| self.0.contains(index))?)?.id;
            let message =
                format!("`{}` reacts to changes of `{cause}`, and --id leaves it out", state.id);
            let hint = "name it with --id too, or it will react in the next apply that includes it";
            Some(Diagnostic::warning(Code::ReactionPending, message).at(&state.position).hint(hint))
        };
        others.filter_map(warning).collect()
    }
}

/// `known` are the ids on any host.
pub(super) fn unknown_ids(ids: &[String], known: &BTreeSet<String>) -> Vec<Diagnostic> {
    let error = |id: &String| {
        let hint = did_you_mean(id, known).unwrap_or("`saltern show states` lists the ids".into());
        Diagnostic::error(
            Code::NothingToRun,
            format!("no targeted host has a state with the id `{id}`"),
        )
        .hint(hint)
    };
    ids.iter().filter(|id| !known.contains(*id)).map(error).collect()
}

#[async_trait]
impl StateHooks for Selection {
    fn admit(&self, place: StateRef) -> Admission {
        match self.0.contains(&place.index) {
            true => Admission::Open,
            false => Admission::Known(StateResult::unchanged("left out by --id")),
        }
    }

    async fn around(&self, _: StateRef<'_>, run: StateRun<'_>, trigger: Trigger) -> StateResult {
        run.run(trigger).await
    }
}
