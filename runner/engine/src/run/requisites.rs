//! Whether a state runs, given how the states that it names have ended.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use saltern_model::{CompiledState, RequisiteKind as Kind};

use super::reactions::Due;
use super::result::{StateResult, Status};

pub(super) struct Gate {
    pub(super) passage: Passage,
    /// Why a dry run cannot be sure that the real run will pass the same way.
    pub(super) uncertainty: Option<String>,
}

pub(super) enum Passage {
    Run {
        watched_change: bool,
    },
    /// The state does not run, and ends so.
    Held(StateResult),
}

/// How a playbook's states have ended so far, or are expected to.
#[derive(Default)]
pub(super) struct History {
    ended: Vec<StateResult>,
    /// Predictions for `prereq`. Each is made once, so that all who precede a state agree.
    simulated: HashMap<usize, StateResult>,
    due: Vec<Due>,
}

impl History {
    pub(super) fn after(due: Vec<Due>) -> Self {
        Self { due, ..Self::default() }
    }

    pub(super) fn has_failed(&self, state: usize) -> bool {
        self.ended.get(state).is_some_and(StateResult::failed)
    }

    /// The reactions that an earlier run has left. One waits while its cause fails.
    fn due(&self) -> impl Iterator<Item = &Due> {
        self.due.iter().filter(|due| !due.cause.is_some_and(|cause| self.has_failed(cause)))
    }

    pub(super) fn is_due(&self, state: usize, listening: bool) -> bool {
        self.due().any(|due| due.state == state && (due.kind == Kind::Listen) == listening)
    }

    /// How many states have a result.
    pub(super) fn finished(&self) -> usize {
        self.ended.len()
    }

    pub(super) fn end(&mut self, result: &StateResult) {
        self.ended.push(result.summary());
    }

    /// Takes back all but the first `finished` results.
    pub(super) fn rewind(&mut self, finished: usize) {
        self.ended.truncate(finished);
    }

    pub(super) fn simulate(&mut self, state: usize, result: StateResult) {
        self.simulated.insert(state, result);
    }

    /// The states to predict before `state` can be judged, each after those that it precedes.
    pub(super) fn to_predict(&self, state: usize, playbook: &[CompiledState]) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut stack = vec![(state, false)];
        while let Some((index, expanded)) = stack.pop() {
            if expanded {
                order.extend((index != state).then_some(index));
            } else if seen.insert(index) {
                let targets =
                    playbook.get(index).into_iter().flat_map(|it| it.targets(Kind::Prereq));
                let mut new: Vec<_> =
                    targets.filter(|it| !self.simulated.contains_key(it)).collect();
                new.sort_unstable();
                stack.push((index, true));
                stack.extend(new.into_iter().rev().map(|target| (target, false)));
            }
        }
        order
    }

    pub(super) fn gate(&self, index: usize, playbook: &[CompiledState]) -> Gate {
        let Some(state) = playbook.get(index).filter(|state| !state.requisites.is_empty()) else {
            return Gate { passage: Passage::Run { watched_change: false }, uncertainty: None };
        };
        let view = View { history: self, index, state };
        match view.obstacle(playbook) {
            Some(reason) => {
                Gate { passage: Passage::Held(StateResult::blocked(reason)), uncertainty: None }
            }
            None => Gate { passage: view.passage(), uncertainty: view.uncertainty(playbook) },
        }
    }

    /// The states whose `listen` has heard a change, in the order that they react, and why
    /// a dry run is uncertain of that. As in Salt, the changes of a state that then failed count too.
    pub(super) fn listeners(&self, playbook: &[CompiledState]) -> Vec<(usize, Option<String>)> {
        let hear = |(index, state): (usize, &CompiledState)| {
            let entries = state.requisites.iter().filter(|entry| entry.kind == Kind::Listen);
            let due =
                entries.clone().filter(|_| self.is_due(index, true)).map(|it| (it.rank, false));
            let heard = entries.flat_map(|entry| {
                let results = entry.targets.iter().filter_map(|target| self.ended.get(*target));
                results
                    .filter(|result| result.changed())
                    .map(|result| (entry.rank, result.is_uncertain()))
            });
            let (rank, uncertain) = heard.chain(due).reduce(|a, b| (a.0.min(b.0), a.1 && b.1))?;
            Some((rank, index, uncertain))
        };
        let mut listeners: Vec<_> = playbook.iter().enumerate().filter_map(hear).collect();
        listeners.sort_unstable();
        let reason = || "the change that it listens to is uncertain".to_owned();
        listeners.into_iter().map(|(_, index, uncertain)| (index, uncertain.then(reason))).collect()
    }
}

/// The history as one state's requisites see it.
struct View<'a> {
    history: &'a History,
    index: usize,
    state: &'a CompiledState,
}

impl View<'_> {
    /// While a state is being predicted, a target that has not run counts by its own prediction.
    fn targets(&self, kind: Kind) -> impl Iterator<Item = (usize, &StateResult)> {
        let History { ended, simulated, .. } = self.history;
        self.state.targets(kind).filter_map(move |target| {
            let predicted = || simulated.get(&target).filter(|_| kind != Kind::Prerequired);
            Some((target, ended.get(target).or_else(predicted)?))
        })
    }

    fn results(&self, kinds: &[Kind]) -> impl Iterator<Item = &StateResult> {
        kinds.iter().flat_map(|kind| self.targets(*kind)).map(|(_, result)| result)
    }

    fn any(&self, kinds: &[Kind], test: impl Fn(&StateResult) -> bool) -> bool {
        self.results(kinds).any(test)
    }

    /// There are such requisites, and no target passes the test.
    fn unmet(&self, kinds: &[Kind], test: impl Fn(&StateResult) -> bool) -> bool {
        self.any(kinds, |_| true) && !self.any(kinds, test)
    }

    /// The failure that makes this state fail too.
    fn obstacle(&self, playbook: &[CompiledState]) -> Option<String> {
        let id = |target: usize| playbook.get(target).map_or("", |state| state.id.as_str());
        // A target that was skipped for want of a trigger is not the one success that `_any` needs.
        let succeeded = |result: &StateResult| !result.failed() && !result.held_back();
        let any_forms = [Kind::RequireAny, Kind::WatchAny].into_iter();
        let needed = [Kind::Require, Kind::Watch, Kind::Prerequired]
            .into_iter()
            .chain(any_forms.filter(|kind| self.unmet(&[*kind], succeeded)));
        let failed = needed.flat_map(|kind| self.targets(kind)).filter(|(_, it)| it.failed());
        let ids: Vec<_> =
            IndexSet::<_>::from_iter(failed.map(|(at, _)| id(at))).into_iter().collect();
        if !ids.is_empty() {
            return Some(format!("not run: it needs {}, which failed", ids.join(", ")));
        }
        let (doomed, result) = self.targets(Kind::Prereq).find(|(_, it)| it.failed())?;
        let cause =
            if result.held_back() { "one of its own requisites fails" } else { &result.comment };
        Some(format!("not run: it has a `prereq` on {}, which would fail: {cause}", id(doomed)))
    }

    fn passage(&self) -> Passage {
        let changed = |result: &StateResult| result.changed() && !result.failed();
        let skip = |reason: &str, status| {
            Passage::Held(StateResult::new(status, format!("skipped: {reason}")))
        };
        let onchanges = [Kind::Onchanges, Kind::OnchangesAny];
        let is_due =
            |kind| self.history.due().any(|due| (due.state, due.kind) == (self.index, kind));
        let watched_change =
            self.any(&[Kind::Watch, Kind::WatchAny], changed) || is_due(Kind::Watch);
        if self.unmet(&[Kind::Prereq], changed) {
            skip("no state in `prereq` will change", Status::Unchanged)
        } else if self.any(&[Kind::Prereq], |result| !changed(result)) {
            // When only some targets of a `prereq` will change, Salt looks no further.
            Passage::Run { watched_change: false }
        } else if self.onfail_is_unmet() && !(watched_change && self.any(&onchanges, changed)) {
            // Salt lets `watch` and `onchanges` together outvote `onfail`.
            skip("`onfail` is not met", Status::NotTriggered)
        } else if self.unmet(&onchanges, changed) && !is_due(Kind::Onchanges) {
            skip("no state in `onchanges` has changed", Status::NotTriggered)
        } else {
            Passage::Run { watched_change }
        }
    }

    /// Any change that a dry run predicts might fail, so the rescue is shown, as in Salt.
    fn onfail_is_unmet(&self) -> bool {
        let might_fail =
            |result: &StateResult| result.status.as_salt_result() != Some(true) || result.may_fail;
        self.unmet(&[Kind::Onfail], might_fail)
            || self.unmet(&[Kind::OnfailAny], might_fail)
            || self.any(&[Kind::OnfailAll], |result| !might_fail(result))
    }

    fn uncertainty(&self, playbook: &[CompiledState]) -> Option<String> {
        let is_uncertain = |kind, result: &StateResult| match kind {
            Kind::Listen => false,
            Kind::Prereq => result.is_uncertain(),
            Kind::Onfail | Kind::OnfailAny | Kind::OnfailAll
                if result.status == Status::WouldChange =>
            {
                true
            }
            _ => result.is_uncertain() || result.may_fail,
        };
        let mut kinds = Kind::KEYS.map(|(_, kind)| kind).into_iter().chain([Kind::Prerequired]);
        let (target, _) =
            kinds.find_map(|kind| self.targets(kind).find(|(_, it)| is_uncertain(kind, it)))?;
        let id = playbook.get(target).map_or("", |state| &state.id);
        Some(format!("it depends on the result of {id}, which is known only in a real run"))
    }
}
