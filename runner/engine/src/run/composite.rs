//! Running a state that is made of other states, and reporting it as one.

use futures::future::BoxFuture;
use saltern_contract::Failure;
use saltern_model::Value;

use super::result::{StateResult, Status};
use super::state_run::{StateRun, Trigger};
use super::{HostRun, Mode, Stop};
use crate::prepare::Playbook;
use crate::report::StateReport;

fn inner_run<'a>(state_run: &StateRun<'a>, inner: &'a Playbook, trigger: Trigger) -> HostRun<'a> {
    let reactions = state_run.cause.within(inner);
    let run = HostRun::new(state_run.fleet, state_run.host, inner, state_run.shared, reactions);
    HostRun {
        within: Some(trigger),
        has_changed: true,
        state_hooks: state_run.hooks.of_parts,
        ..run
    }
}

pub(super) fn run<'a>(
    state_run: &'a StateRun<'a>,
    inner: &'a Playbook,
    trigger: Trigger,
) -> BoxFuture<'a, StateResult> {
    Box::pin(async move {
        let unknown_effects = state_run.host.facts.lock().await.unknown_effects();
        let mut run = inner_run(state_run, inner, trigger);
        let stopped = run.all().await;
        let may_fail = state_run.host.facts.lock().await.unknown_effects() > unknown_effects;
        let result = StateResult { may_fail, ..as_one(&run.reports) };
        match stopped {
            Err(Stop::HostLost(_)) => {
                let failure = Failure::host_lost(&result.comment);
                result.failing(failure)
            }
            Err(Stop::Interrupted) if !result.failed() => {
                result.failing(Failure::new("interrupted part of the way"))
            }
            _ => result,
        }
    })
}

/// It would change if a part would that waits for no other part's change or failure.
pub(super) fn predict<'a>(
    state_run: &'a StateRun<'a>,
    inner: &'a Playbook,
    trigger: Trigger,
) -> BoxFuture<'a, StateResult> {
    Box::pin(async move {
        let run = inner_run(state_run, inner, trigger);
        let mut uncertainty = None;
        for (index, (state, prepared)) in
            inner.states.iter().zip(&inner.prepared_states).enumerate()
        {
            if state.requisites.iter().any(|requisite| requisite.kind.is_a_condition()) {
                continue;
            }
            let result = run.run_state(state, prepared, trigger, Mode::Predict(index)).await;
            if result.changed() || result.failed() {
                return result;
            }
            uncertainty = uncertainty.or(result.uncertainty);
        }
        StateResult::unchanged("").uncertain_if(uncertainty)
    })
}

fn as_one(parts: &[StateReport]) -> StateResult {
    let changed: Vec<_> = parts.iter().filter(|part| part.changed).collect();
    let failed: Vec<_> = parts.iter().filter(|part| part.failed() && !part.blocked).collect();
    let told = if failed.is_empty() { &changed } else { &failed };
    let comments: Vec<_> = told
        .iter()
        .map(|part| format!("{} {}: {}", part.function, part.id, part.comment))
        .collect();
    let changes = changed.iter().map(|part| {
        (format!("{} {}", part.function, part.name).into(), Value::from(part.changes.clone()))
    });
    let is_predicted = parts.iter().any(|part| part.result.is_none());
    let status = match (failed.is_empty(), is_predicted) {
        (false, _) => Status::failed(false),
        (true, true) => Status::WouldChange,
        (true, false) => Status::Unchanged,
    };
    let comment = if comments.is_empty() {
        "already in the desired state".into()
    } else {
        comments.join("\n")
    };
    let uncertainty = parts.iter().find_map(|part| part.uncertainty.clone());
    StateResult::new(status, comment).with_changes(changes.collect()).uncertain_if(uncertainty)
}
