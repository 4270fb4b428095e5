//! States that ask contradictory things: within one playbook, or of the cluster across hosts.

use std::collections::HashMap;

use indexmap::IndexMap;
use saltern_contract::{Claim, Scope, State};
use saltern_model::{Code, CompiledState, Diagnostic, Position, Value};
use sha2::{Digest, Sha256};

use super::PreparedState;

/// Making a thing, using it and removing it is no contradiction. Nor is anything that a state
/// asks only on some condition.
pub fn contradictions_within(states: &[(&CompiledState, &PreparedState)]) -> Vec<Diagnostic> {
    let mut asked: foldhash::HashMap<&str, Vec<(&str, &Value, usize)>> =
        HashMap::with_capacity_and_hasher(states.len(), Default::default());
    let (mut findings, mut last_command) = (Vec::new(), None);
    for (index, (state, prepared)) in states.iter().enumerate() {
        if prepared.is_command && prepared.scope == Scope::Host {
            last_command = Some(index);
        }
        let is_conditional = is_conditional(state, prepared);
        let mut clash = None;
        for Claim { thing, aspect, value } in prepared.claims() {
            let earlier = asked.entry(thing).or_default();
            let other = earlier
                .iter()
                .find(|(other, was, at)| *other == aspect && *was != value && *at != index);
            if let Some((_, _, at)) = other {
                let is_a_sequence = aspect == "existence"
                    && (!state.requisites.is_empty() || last_command > Some(*at));
                if !is_conditional && !is_a_sequence {
                    clash = clash.or(states.get(*at).map(|(other, _)| (thing, aspect, *other)));
                }
                earlier.clear();
            }
            if !is_conditional {
                earlier.push((aspect, value, index));
            }
        }
        findings.extend(clash.map(|(thing, aspect, other)| {
            let message = format!(
                "`{}` and `{}` at {} disagree on the {aspect} of {thing}",
                state.id, other.id, other.position
            );
            Diagnostic::error(Code::ContradictoryStates, message)
                .at(&state.position)
                .hint("each run would undo the other: merge them, or use `extend`")
        }));
    }
    findings
}

/// States that set the same part of a file to different values. Salt runs these, so they only warn.
pub fn overlapping_edits(states: &[(&CompiledState, &PreparedState)]) -> Vec<Diagnostic> {
    let (mut set, mut findings) = (HashMap::new(), Vec::new());
    for (index, (state, prepared)) in states.iter().enumerate() {
        let own = prepared.own_state().filter(|_| !is_conditional(state, prepared));
        for Claim { thing, aspect, value } in own.map(State::edits).unwrap_or_default() {
            let earlier = set.insert((thing.clone(), aspect.clone()), (value.clone(), index));
            let earlier = earlier.filter(|(old, at)| *old != value && *at != index);
            findings.extend(earlier.and_then(|(_, at)| states.get(at)).map(|(other, _)| {
                let message = format!(
                    "`{}` overwrites {aspect} in {thing}, which `{}` sets at {}",
                    state.id, other.id, other.position
                );
                Diagnostic::warning(Code::OverlappingEdits, message).at(&state.position).hint(
                    "on every run the second state undoes the first: merge them, or have each edit a different part",
                )
            }));
        }
    }
    findings
}

fn is_conditional(state: &CompiledState, prepared: &PreparedState) -> bool {
    !prepared.controls.guards.is_empty()
        || state.requisites.iter().any(|each| each.kind.is_a_condition())
}

/// For each aspect of each thing in the cluster, a digest of all that one host's states ask of it.
#[derive(Default)]
pub struct ClusterClaims(IndexMap<(String, String), Asked>);

#[derive(Clone)]
struct Asked {
    values: Vec<[u8; 32]>,
    position: Position,
}

pub fn cluster_claims(states: &[(&CompiledState, &PreparedState)]) -> ClusterClaims {
    let mut claims = ClusterClaims::default();
    for (state, prepared) in states.iter().filter(|(_, prepared)| prepared.scope.is_shared()) {
        for Claim { thing, aspect, value } in prepared.claims() {
            let mut json = value.to_json();
            json.sort_all_objects();
            let first = || Asked { values: Vec::new(), position: state.position.clone() };
            let values =
                &mut claims.0.entry((thing.clone(), aspect.clone())).or_insert_with(first).values;
            values.push(Sha256::digest(json.to_string()).into());
            values.dedup();
        }
    }
    claims
}

/// What the hosts checked so far ask of the cluster.
#[derive(Default)]
pub struct Contradictions(HashMap<(String, String), (String, Asked)>);

impl Contradictions {
    pub fn add(&mut self, host: &str, claims: ClusterClaims) -> Vec<Diagnostic> {
        let mut found = IndexMap::new();
        for ((thing, aspect), asked) in claims.0 {
            let first = || (host.to_owned(), asked.clone());
            let (other_host, other) = self.0.entry((thing.clone(), aspect)).or_insert_with(first);
            if other.values != asked.values {
                let message = format!(
                    "{thing} is declared differently for {other_host}, at {}",
                    other.position
                );
                let hint = "all hosts share one cluster: render it the same for every host, or target one host with it";
                found.entry(thing).or_insert(
                    Diagnostic::error(Code::ContradictoryStates, message)
                        .at(&asked.position)
                        .hint(hint),
                );
            }
        }
        found.into_values().collect()
    }
}
