//! Whether a state runs, given how the states that it names have ended.

use saltern_model::{CompiledState, RequisiteKind as Kind};

use super::Ending;

pub(super) struct Gate {
    pub(super) passage: Passage,
    /// A dry run cannot be sure that the real run will pass the same way.
    pub(super) uncertain: bool,
}

pub(super) enum Passage {
    Run {
        watched_change: bool,
    },
    Skip(&'static str),
    /// With the ids of the failed states.
    Blocked(Vec<String>),
}

/// `ended` has the endings so far. `foreseen` has a prediction for each target of a `prereq`.
pub(super) fn gate(
    state: &CompiledState,
    playbook: &[CompiledState],
    ended: &[Ending],
    foreseen: &[(usize, Ending)],
) -> Gate {
    let named = |kinds: &[Kind]| -> Vec<(usize, &Ending)> {
        let targets = kinds.iter().flat_map(|kind| state.targets(*kind));
        targets.filter_map(|target| Some((target, ended.get(target)?))).collect()
    };
    let changed = |(_, ending): &(usize, &Ending)| ending.changed() && !ending.failed();
    let failed = |(_, ending): &(usize, &Ending)| ending.failed();
    // What a dry run cannot foresee is shown as running, so that its effects are reviewed.
    let might_fail = |(_, ending): &(usize, &Ending)| ending.failed() || ending.may_fail;
    let prereq: Vec<_> = foreseen.iter().map(|(target, ending)| (*target, ending)).collect();

    let mut needed = named(&[Kind::Require, Kind::Watch, Kind::Onchanges, Kind::Prerequired]);
    needed.extend(&prereq);
    for kind in [Kind::RequireAny, Kind::WatchAny, Kind::OnchangesAny] {
        let any = named(&[kind]);
        let enough = |each: &(usize, &Ending)| {
            if kind == Kind::OnchangesAny { changed(each) } else { !failed(each) }
        };
        if !any.iter().any(enough) {
            needed.extend(any);
        }
    }
    let mut failures: Vec<_> = needed
        .iter()
        .filter(|each| failed(each))
        .filter_map(|(target, _)| playbook.get(*target))
        .map(|state| state.id.clone())
        .collect();
    failures.dedup();
    if !failures.is_empty() {
        return Gate { passage: Passage::Blocked(failures), uncertain: false };
    }

    let none_is = |named: &[(usize, &Ending)], test: &dyn Fn(&(usize, &Ending)) -> bool| {
        !named.is_empty() && !named.iter().any(test)
    };
    let passage = if none_is(&prereq, &changed) {
        Passage::Skip("no state that it precedes will change")
    } else if none_is(&named(&[Kind::Onfail]), &might_fail)
        || none_is(&named(&[Kind::OnfailAny]), &might_fail)
        || !named(&[Kind::OnfailAll]).iter().all(might_fail)
    {
        Passage::Skip("`onfail` is not met")
    } else if none_is(&named(&[Kind::Onchanges, Kind::OnchangesAny]), &changed) {
        Passage::Skip("no state in `onchanges` has changed")
    } else {
        Passage::Run { watched_change: named(&[Kind::Watch, Kind::WatchAny]).iter().any(changed) }
    };
    let gating = state
        .requisites
        .iter()
        .filter(|requisite| !matches!(requisite.kind, Kind::Listen | Kind::Prereq));
    let mut consulted =
        gating.flat_map(|requisite| &requisite.targets).filter_map(|target| ended.get(*target));
    let uncertain = consulted.any(|ending| ending.uncertain || ending.may_fail)
        || foreseen.iter().any(|(_, ending)| ending.uncertain);
    Gate { passage, uncertain }
}

/// The states whose `listen` has heard a change, in the order that they react.
pub(super) fn listeners(playbook: &[CompiledState], ended: &[Ending]) -> Vec<(usize, Gate)> {
    let hear = |(index, state): (usize, &CompiledState)| {
        let heard: Vec<_> =
            state.targets(Kind::Listen).filter_map(|target| ended.get(target)).collect();
        let mut changes =
            heard.iter().filter(|ending| ending.changed() && !ending.failed()).peekable();
        changes.peek()?;
        let uncertain = changes.all(|ending| ending.uncertain || ending.may_fail);
        Some((index, Gate { passage: Passage::Run { watched_change: true }, uncertain }))
    };
    playbook.iter().enumerate().filter_map(hear).collect()
}
