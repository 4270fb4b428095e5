//! Cluster states across hosts: the same one runs once, and contradictory ones are refused.

use std::collections::HashMap;

use indexmap::IndexMap;
use saltern_contract::{Claim, Reader, Scope};
use saltern_model::{CompiledState, Diagnostic, Position, RequisiteKind};
use sha2::{Digest, Sha256};

use super::{Step, Work};
use crate::Fleet;

/// A digest of what the state asks, and how often the playbook has asked the same before.
pub(crate) type SharedKey = ([u8; 32], usize);

/// For each aspect of each thing, what one host's states ask of it, in order.
#[derive(Default)]
pub(crate) struct ClusterClaims(IndexMap<(String, String), Asked>);

#[derive(Clone)]
struct Asked {
    values: Vec<[u8; 32]>,
    position: Position,
}

pub(super) async fn check(
    fleet: &Fleet,
    mut steps: Vec<(&CompiledState, &mut Step)>,
    findings: &mut Vec<Diagnostic>,
) -> ClusterClaims {
    let reader = Reader::new(None, fleet.cluster.clone());
    let (mut earlier, mut asked) = (Vec::new(), ClusterClaims::default());
    let mut repeats: HashMap<[u8; 32], usize> = HashMap::new();
    steps.reverse();
    while let Some((state, step)) = steps.pop() {
        let Step { work, scope, controls, shared, .. } = step;
        let prepared = match work {
            Some(Work::State(prepared)) if *scope == Scope::Cluster => prepared,
            Some(Work::Composite(inner)) => {
                steps.extend(inner.states.iter().zip(&mut inner.steps).rev());
                continue;
            }
            _ => continue,
        };
        // One outage is enough: each further question would wait for its own deadline.
        if !findings.iter().any(Diagnostic::is_outage)
            && let Err(error) = prepared.preflight(&reader, &earlier).await
        {
            findings.push(error.at(&state.function_position));
        }
        let claims = prepared.claims();
        let is_conditional = !state.requisites.is_empty() || !controls.guards.is_empty();
        findings.extend(
            claims.iter().filter_map(|claim| asked.add(claim, state, is_conditional)).take(1),
        );
        let digest = digest_of(state, &claims);
        let count = repeats.entry(digest).or_default();
        *count += 1;
        *shared = Some((digest, *count));
        earlier.extend(claims);
    }
    asked
}

fn digest_of(state: &CompiledState, claims: &[Claim]) -> [u8; 32] {
    let own = state.args.iter().filter(|(key, _)| !RequisiteKind::is_compiler_key(key));
    let args: Vec<_> = own.map(|(key, argument)| (key, &argument.value)).collect();
    Sha256::digest(format!("{} {} {args:?} {claims:?}", state.function, state.name.value)).into()
}

impl ClusterClaims {
    /// A state with a requisite or a guard may undo an earlier one on purpose.
    fn add(
        &mut self,
        claim: &Claim,
        state: &CompiledState,
        is_conditional: bool,
    ) -> Option<Diagnostic> {
        let mut json = claim.value.to_json();
        json.sort_all_objects();
        let value = Sha256::digest(json.to_string()).into();
        let first = || Asked { values: vec![value], position: state.position.clone() };
        let asked = self.0.entry((claim.thing.clone(), claim.aspect.clone())).or_insert_with(first);
        if asked.values.last() == Some(&value) {
            return None;
        }
        asked.values.push(value);
        let message = format!(
            "`{}` contradicts the state at {} about {}",
            state.id, asked.position, claim.thing
        );
        let hint =
            "merge the two, or order them with `require` if one is meant to follow the other";
        (!is_conditional).then(|| {
            Diagnostic::error("contradictory-states", message).at(&state.position).hint(hint)
        })
    }
}

/// What the hosts checked so far ask of the cluster.
#[derive(Default)]
pub(crate) struct Contradictions(HashMap<(String, String), (String, Asked)>);

impl Contradictions {
    pub(crate) fn add(&mut self, host: &str, claims: ClusterClaims) -> Vec<Diagnostic> {
        let mut found = IndexMap::new();
        for ((thing, aspect), asked) in claims.0 {
            let first = || (host.to_owned(), asked.clone());
            let (other_host, other) = self.0.entry((thing.clone(), aspect)).or_insert_with(first);
            if other.values != asked.values {
                let message = format!(
                    "{thing} is asked to be something else for {other_host}, at {}",
                    other.position
                );
                let hint = "there is one cluster: render it alike for every host, or target one host with it";
                found.entry(thing).or_insert(
                    Diagnostic::error("contradictory-states", message)
                        .at(&asked.position)
                        .hint(hint),
                );
            }
        }
        found.into_values().collect()
    }
}
