//! What a state of a dry run leaves in doubt for those after it.

use saltern_contract::files::{DIGEST_ONLY, FileQuery, NOT_SHOWN};
use saltern_contract::{Decision, Facts, Reach, State};
use saltern_model::{RequisiteKind, Value};

use super::HostRun;
use super::hooks::StateRef;
use super::result::StateResult;
use crate::prepare::PreparedState;

impl HostRun<'_> {
    pub(super) async fn end_in_dry_run(
        &self,
        StateRef { state, .. }: StateRef<'_>,
        prepared: &PreparedState,
        result: &StateResult,
    ) {
        let is_shared = prepared.scope.is_shared();
        let facts = if is_shared { &self.fleet.cluster_facts } else { &self.host.facts };
        if is_shared {
            self.host.facts.lock().await.note_author(Some(&state.position));
        }
        let mut facts = facts.lock().await;
        facts.note_author(Some(&state.position));
        let watches = [RequisiteKind::Watch, RequisiteKind::WatchAny];
        let may_react = watches.iter().any(|kind| state.targets(*kind).next().is_some());
        let might = result.is_uncertain().then(|| match prepared.own_state() {
            _ if prepared.is_step => vec![Reach::everything()],
            Some(own) => might_change(own, may_react, &mut facts),
            // The parts of a composite that has run have ended by themselves.
            None if prepared.work.is_some() && !result.changes.is_empty() => Vec::new(),
            None => {
                let path = state.name.value.as_str().filter(|_| state.module() == "file");
                let needs = path.map(|path| vec![FileQuery::Entry(path.into()).into()]);
                vec![needs.and_then(Reach::of_files).unwrap_or_else(Reach::everything)]
            }
        });
        facts.end_state(&self.fleet.mask(&state.id), might);
        let observations = &self.host.link.observations;
        if let Some(own) = prepared.own_state().filter(|_| observations.is_recording()) {
            let is_off = |key| state.args.get(key).is_some_and(|it| !it.value.is_truthy());
            let changes = Value::from(result.changes.clone());
            if ["show_changes", "show_diff"].into_iter().any(is_off)
                || has_diff(&changes, NOT_SHOWN)
                || self.fleet.project.secrets.mask_value(&changes) != changes
            {
                facts.withhold(own.needs(), observations);
            }
        }
    }

    /// A file that was saved as a digest may differ from ours by nothing but a placeholder.
    pub(super) fn placeholder_doubt(&self, result: &StateResult) -> Option<String> {
        let differs = self.fleet.project.has_placeholders() && !self.fleet.is_test() && {
            let changes = result.changes.clone().into();
            has_diff(&changes, DIGEST_ONLY) || has_diff(&changes, NOT_SHOWN)
        };
        differs.then(|| {
            "encrypted values are placeholders here, so the file may already be correct".into()
        })
    }
}

fn has_diff(changes: &Value, wanted: &str) -> bool {
    changes.get("diff").and_then(Value::as_str) == Some(wanted)
        || changes.as_map().is_some_and(|inner| inner.values().any(|it| has_diff(it, wanted)))
}

/// Beside what it has simulated. Nothing is asked for this.
fn might_change(state: &dyn State, may_react: bool, facts: &mut Facts) -> Vec<Reach> {
    let files = || Reach::of_files(state.needs());
    let mut reaches = Vec::from_iter(files());
    if !facts.is_touched() {
        let own = facts.consult(|facts| state.decide(facts).map(Some));
        let reaction = may_react.then(|| facts.consult(|facts| state.react(facts)));
        facts.take_uncertainty();
        reaches.extend([own].into_iter().chain(reaction).filter_map(|decision| match decision {
            Ok(Some(Decision::Change(change))) => Some(Reach::of_change(change)),
            Ok(_) => None,
            Err(_) => files().is_none().then(Reach::everything),
        }));
    }
    reaches
}
