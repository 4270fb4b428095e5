//! What `check` looks for in prepared states, beyond what stops an apply.

mod manifests;
mod since;

use std::sync::Arc;

use saltern_engine::{
    PreparedState, Project, SavedFacts, contradictions_within, overlapping_edits,
};
use saltern_model::{CompiledState, Diagnostic};

pub(crate) struct Lints {
    project: Arc<Project>,
    clusters: manifests::Clusters,
    oldest_runner: Option<semver::Version>,
}

impl Lints {
    pub(crate) fn new(
        project: &Arc<Project>,
        facts: Option<&SavedFacts>,
    ) -> Result<Self, Diagnostic> {
        Ok(Self {
            clusters: manifests::Clusters::declared(project, facts)?,
            oldest_runner: project.settings.saltern.as_deref().and_then(since::oldest_in),
            project: project.clone(),
        })
    }

    pub(crate) fn apply(&self, states: &[(&CompiledState, &PreparedState)]) -> Vec<Diagnostic> {
        let mut findings = contradictions_within(states);
        findings.extend(overlapping_edits(states));
        for (state, prepared) in states {
            let manifests = prepared.own_state().map(|state| state.manifests()).unwrap_or_default();
            findings.extend(
                manifests.iter().flat_map(|manifest| self.clusters.check(&self.project, manifest)),
            );
            if let Some(oldest) = &self.oldest_runner
                && let Some(spec) = self.project.registry.state(&state.function)
            {
                findings.extend(since::check(state, &spec.signature, oldest));
            }
        }
        findings
    }
}
