//! Running a state that is made of other states, and reporting it as one.

use futures::future::BoxFuture;
use saltern_contract::Failure;
use saltern_model::Value;

use super::turn::{Part, Turn};
use super::{Ending, HostRun, Mode, Status, Stop};
use crate::StateReport;
use crate::prepare::Playbook;

fn inner_run<'a>(turn: &Turn<'a>, inner: &'a Playbook, part: Part) -> HostRun<'a> {
    let run = HostRun::new(turn.fleet, turn.host, inner, turn.shared);
    HostRun { within: Some(part), has_changed: true, overseer: turn.oversight.of_parts, ..run }
}

pub(super) fn run<'a>(
    turn: &'a Turn<'a>,
    inner: &'a Playbook,
    part: Part,
) -> BoxFuture<'a, Ending> {
    Box::pin(async move {
        let unknown_effects = turn.host.facts.lock().await.unknown_effects();
        let mut run = inner_run(turn, inner, part);
        let stopped = run.all().await;
        let may_fail = turn.host.facts.lock().await.unknown_effects() > unknown_effects;
        let ending = Ending { may_fail, ..as_one(&run.reports) };
        match stopped {
            Err(Stop::HostLost(_)) => {
                let failure = Failure::host_lost(&ending.comment);
                ending.failing(failure)
            }
            Err(Stop::Interrupted) if !ending.failed() => {
                ending.failing(Failure::new("interrupted part of the way"))
            }
            _ => ending,
        }
    })
}

/// It would change if a part would that waits for no other part's change or failure.
pub(super) fn predict<'a>(
    turn: &'a Turn<'a>,
    inner: &'a Playbook,
    part: Part,
) -> BoxFuture<'a, Ending> {
    Box::pin(async move {
        let run = inner_run(turn, inner, part);
        let mut uncertainty = None;
        for (state, step) in inner.states.iter().zip(&inner.steps) {
            if state.requisites.iter().any(|requisite| requisite.kind.is_a_condition()) {
                continue;
            }
            let ending = run.take_turn(state, step, part, Mode::Predict).await;
            if ending.changed() || ending.failed() {
                return ending;
            }
            uncertainty = uncertainty.or(ending.uncertainty);
        }
        Ending::unchanged("").uncertain_if(uncertainty)
    })
}

fn as_one(parts: &[StateReport]) -> Ending {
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
    let comment = if comments.is_empty() { "already as asked".into() } else { comments.join("\n") };
    let uncertainty = parts.iter().find_map(|part| part.uncertainty.clone());
    Ending::new(status, comment).with_changes(changes.collect()).uncertain_if(uncertainty)
}
