//! Cluster states: checked against the server before any write, and keyed so that each runs once.

use std::collections::HashMap;

use saltern_contract::{Claim, Reader};
use saltern_model::{CompiledState, Diagnostic, RequisiteKind};
use sha2::{Digest, Sha256};

use super::{PreparedState, Work};
use crate::fleet::Fleet;

/// A digest of what the state asks, and how often the playbook has asked the same before.
pub(crate) type SharedKey = ([u8; 32], usize);

pub(super) async fn check(
    fleet: &Fleet,
    mut prepared_states: Vec<(&CompiledState, &mut PreparedState)>,
    findings: &mut Vec<Diagnostic>,
) {
    let reader = Reader::new(None, fleet.cluster().clone());
    let mut earlier = Vec::new();
    let mut repeats: HashMap<[u8; 32], usize> = HashMap::new();
    prepared_states.reverse();
    while let Some((state, prepared)) = prepared_states.pop() {
        let is_on_cluster = prepared.scope.is_shared();
        let own = match prepared.work {
            Some(Work::State(ref own)) if is_on_cluster => own,
            Some(Work::Composite(ref mut inner)) => {
                prepared_states.extend(inner.states.iter().zip(&mut inner.prepared_states).rev());
                continue;
            }
            _ => continue,
        };
        // One outage is enough: each further question would wait for its own deadline.
        // What has no saved answer is reported at the state's turn.
        let reader = reader.noting_misses();
        if !findings.iter().any(Diagnostic::is_outage)
            && let Err(error) = own.preflight(&reader, &earlier).await
            && reader.observations().missed().is_none()
        {
            findings.push(error.at(&state.function_position));
        }
        let digest = digest_of(state, prepared.claims());
        let count = repeats.entry(digest).or_default();
        *count += 1;
        prepared.shared = Some((digest, *count));
        earlier.extend_from_slice(prepared.claims());
    }
    let present = earlier.into_iter().filter(|it| it.aspect == "existence" && it.value.is_truthy());
    fleet.notes().declare(present.map(|claim| claim.thing));
}

fn digest_of(state: &CompiledState, claims: &[Claim]) -> [u8; 32] {
    let own = state.args.iter().filter(|(key, _)| !RequisiteKind::is_compiler_key(key));
    let args: Vec<_> = own.map(|(key, argument)| (key, &argument.value)).collect();
    Sha256::digest(format!("{} {} {args:?} {claims:?}", state.function, state.name.value)).into()
}
