//! Hooks before, around and after each state, and before each change. The journal and the
//! orchestrator use them.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{Change, CommandRunner, Failure};
use saltern_model::CompiledState;

use super::result::StateResult;
use super::state_run::{StateRun, Trigger};
use crate::prepare::Playbook;
use crate::report::StateReport;

/// A state, and where it stands in its playbook.
#[derive(Clone, Copy)]
pub struct StateRef<'a> {
    pub index: usize,
    pub state: &'a CompiledState,
    pub playbook: &'a Playbook,
    /// This is its second run, at the end, for a change that it listens to.
    pub listening: bool,
}

impl StateRef<'_> {
    pub fn id(self) -> String {
        let prefix = if self.listening { "listener_" } else { "" };
        format!("{prefix}{}", self.state.id)
    }
}

pub enum Admission {
    Open,
    /// It does not run and is not reported. Later requisites see this result.
    Known(StateResult),
    /// Neither it nor any later state runs.
    Halt,
}

#[async_trait]
pub trait StateHooks: Sync {
    /// Asked before the state's requisites are.
    fn admit(&self, _place: StateRef) -> Admission {
        Admission::Open
    }

    /// Runs a state that the requisites have let through.
    async fn around(
        &self,
        state_ref: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
    ) -> StateResult;

    async fn on_result(&self, _place: StateRef<'_>, _ending: &StateResult, _report: &StateReport) {}

    /// How much longer than usual a state may go on after Ctrl-C.
    fn extra_grace(&self) -> Duration {
        Duration::ZERO
    }
}

/// What [`StateHooks::around`] adds to one run of a state.
#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    pub change_hooks: Option<&'a dyn ChangeHooks>,
    /// For the states that a composite state is made of.
    pub of_parts: Option<&'a dyn StateHooks>,
    /// The guards were passed by an earlier runner.
    pub unguarded: bool,
}

/// Hooks of one state, inside its guards and its retries.
#[async_trait]
pub trait ChangeHooks: Sync {
    /// Work that is done in place of the state's own.
    async fn instead(&self) -> Option<StateResult> {
        None
    }

    /// Comes before each change, and may forbid it.
    async fn before_change(
        &self,
        _plan: &Change,
    ) -> Result<Option<Arc<dyn CommandRunner>>, Failure> {
        Ok(None)
    }
}
