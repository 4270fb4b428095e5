//! From a host's SLS names to states that are ready to run. Nothing here writes.

mod calls;
mod claims;
mod cluster;
mod composite;
mod controls;
mod guards;
mod inputs;
mod preparer;
mod provides;
mod slots;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use saltern_contract::{Claim, Scope, State};
use saltern_model::{CompiledState, Diagnostic, Map, has_errors};
use tokio::task::block_in_place;

use crate::fleet::{Fleet, Host, HostError, RUNNER};
pub use calls::parse_call;
pub use claims::{
    ClusterClaims, Contradictions, cluster_claims, contradictions_within, overlapping_edits,
};
pub(crate) use cluster::SharedKey;
pub(crate) use controls::{COMMON, Retry};
use inputs::Inputs;
pub use preparer::Preparer;
pub(crate) use slots::split_arguments;

/// One host's states, checked and in order. `prepared_states` runs parallel to `states`.
pub struct Playbook {
    pub states: Vec<CompiledState>,
    pub prepared_states: Vec<PreparedState>,
    pub preparer: Preparer,
}

pub struct PreparedState {
    /// None until its turn, if it could not be prepared from what the host says today.
    pub work: Option<Work>,
    pub scope: Scope,
    pub is_command: bool,
    pub is_step: bool,
    pub controls: controls::Controls,
    /// Preparing it asked the host something, so it is prepared again after a change.
    pub(crate) live: bool,
    /// A template behind it has read `opts.test`, and so knew that this is a dry run.
    pub(crate) reads_dry_run_flag: bool,
    /// Set for a state of the cluster or the cloud: hosts that have the same key share one run.
    pub(crate) shared: Option<SharedKey>,
    /// Only if the preparer keeps them.
    pub inputs: Option<Box<Inputs>>,
    claims: OnceLock<Vec<Claim>>,
}

impl PreparedState {
    fn claims(&self) -> &[Claim] {
        self.claims.get_or_init(|| self.own_state().map(State::claims).unwrap_or_default())
    }

    pub fn own_state(&self) -> Option<&dyn State> {
        match self.work.as_ref()? {
            Work::State(state) => Some(state.as_ref()),
            Work::Composite(_) | Work::Slots => None,
        }
    }

    /// Whether the states after it read the grains, the pillar and the mine again.
    pub(crate) fn refreshes(&self) -> bool {
        self.controls.reloads
            || match &self.work {
                Some(Work::State(state)) => state.refreshes(),
                Some(Work::Composite(inner)) => inner.prepared_states.iter().any(Self::refreshes),
                Some(Work::Slots) | None => false,
            }
    }
}

/// Every prepared state in run order, with a composite's parts after it.
pub fn in_order<'a>(
    states: &'a [CompiledState],
    prepared_states: &'a [Option<PreparedState>],
) -> Vec<(&'a CompiledState, &'a PreparedState)> {
    let own = states
        .iter()
        .zip(prepared_states)
        .filter_map(|(state, prepared)| Some((state, prepared.as_ref()?)));
    let (mut all, mut waiting) = (Vec::new(), own.rev().collect::<Vec<_>>());
    while let Some((state, prepared)) = waiting.pop() {
        all.push((state, prepared));
        if let Some(Work::Composite(inner)) = &prepared.work {
            waiting.extend(inner.states.iter().zip(&inner.prepared_states).rev());
        }
    }
    all
}

pub enum Work {
    State(Box<dyn State>),
    /// A loadable module's state that is made of other states.
    Composite(Playbook),
    /// It has slots, so it is prepared anew for each try, once its guards have let it through.
    Slots,
}

/// A playbook that may run, and what else the check found.
pub struct Checked {
    pub playbook: Playbook,
    pub warnings: Vec<Diagnostic>,
    pub claims: ClusterClaims,
}

/// Renders and checks everything that can be checked before a write.
pub fn check_playbook<'a>(
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    sls: &'a [String],
) -> BoxFuture<'a, Result<Checked, HostError>> {
    Box::pin(async move {
        check_with(fleet, host, |preparer, findings| {
            preparer.compile(sls, &Map::default(), findings)
        })
        .await
    })
}

/// As [`check_playbook`], for one state that no file of the host's holds.
pub fn check_state<'a>(
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    state: &'a CompiledState,
) -> BoxFuture<'a, Result<Checked, HostError>> {
    Box::pin(async move {
        check_with(fleet, host, |preparer, findings| {
            (vec![state.clone()], vec![preparer.prepare(state, &[], false, findings)])
        })
        .await
    })
}

async fn check_with(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    compile: impl FnOnce(
        &Preparer,
        &mut Vec<Diagnostic>,
    ) -> (Vec<CompiledState>, Vec<Option<PreparedState>>),
) -> Result<Checked, HostError> {
    let preparer = Preparer::new(fleet, host).await?;
    let declared_before = host.declared.snapshot();
    let mut findings = Vec::new();
    let (states, mut prepared_states) = block_in_place(|| {
        // A module's programs belong on the hosts.
        if host.id == RUNNER {
            return compile(&preparer, &mut findings);
        }
        let mut unsatisfied = preparer.unsatisfied_modules();
        let compiled = compile(&preparer, &mut findings);
        // A module that the playbook itself satisfies is not worth a warning.
        let still = preparer.unsatisfied_modules();
        unsatisfied.retain(|warning| still.iter().any(|other| other.position == warning.position));
        findings.extend(unsatisfied);
        compiled
    });
    host.declared.restore(declared_before);
    let pairs = states
        .iter()
        .zip(&mut prepared_states)
        .filter_map(|(state, prepared)| Some((state, prepared.as_mut()?)));
    if host.saved().is_none() || fleet.has_saved_observations() {
        cluster::check(fleet, pairs.collect(), &mut findings).await;
    }
    let mut on_cluster = in_order(&states, &prepared_states);
    findings.extend(overlapping_edits(&on_cluster));
    on_cluster.retain(|(_, prepared)| prepared.scope.is_shared());
    findings.extend(contradictions_within(&on_cluster));
    let claims = cluster_claims(&on_cluster);
    match prepared_states.into_iter().collect::<Option<Vec<_>>>() {
        Some(prepared_states) if !has_errors(&findings) => Ok(Checked {
            playbook: Playbook { states, prepared_states, preparer },
            warnings: findings,
            claims,
        }),
        _ => Err(findings.into()),
    }
}
