//! Rendering a playbook for one host and keeping whatever came of it, errors or not.

use std::collections::HashSet;

use saltern_engine::{PreparedState, Preparer, Project, in_order};
use saltern_model::{Code, CompiledState, Diagnostic, Lack, Map, Severity, has_errors};
use saltern_playbook::{Compiled, Inclusion};

pub(crate) struct Rendering {
    pub(crate) states: Vec<CompiledState>,
    /// None where `findings` has the reason.
    pub(crate) prepared_states: Vec<Option<PreparedState>>,
    /// The names of the SLS files that went into it.
    pub(crate) files: Vec<String>,
    pub(crate) inclusions: Vec<Inclusion>,
    pub(crate) is_entangled: bool,
    /// Its errors, if any, are in single states.
    pub(crate) has_compiled: bool,
    pub(crate) findings: Vec<Diagnostic>,
}

impl Rendering {
    /// With no `sls`, the top file's. Blocks.
    pub(crate) fn of(preparer: &Preparer, sls: &[String]) -> Self {
        let declared = preparer.host.declared.snapshot();
        let mut findings = Vec::new();
        let (Compiled { states, files, inclusions, is_entangled, diagnostics }, prepared_states) =
            preparer.compile_listing(sls, &Map::default(), &mut findings);
        preparer.host.declared.restore(declared);
        let findings = findings
            .into_iter()
            .map(|found| as_reviewed(found, preparer.fleet.is_of_profiles()))
            .collect();
        let has_compiled = !has_errors(&diagnostics);
        Self { states, prepared_states, files, inclusions, is_entangled, has_compiled, findings }
    }

    /// Of a state that no file of the host's holds. Blocks.
    pub(crate) fn of_one(preparer: &Preparer, state: &CompiledState) -> Self {
        let mut findings = Vec::new();
        let prepared_states = vec![preparer.prepare(state, &[], false, &mut findings)];
        let findings = findings.into_iter().map(|found| as_reviewed(found, false)).collect();
        Self {
            states: vec![state.clone()],
            prepared_states,
            files: Vec::new(),
            inclusions: Vec::new(),
            is_entangled: false,
            has_compiled: true,
            findings,
        }
    }

    pub(crate) fn in_order(&self) -> Vec<(&CompiledState, &PreparedState)> {
        in_order(&self.states, &self.prepared_states)
    }

    pub(crate) fn is_complete(&self) -> bool {
        !self.findings.iter().any(|found| found.is_error() || found.code == Code::NotChecked)
    }
}

/// What the stand-in for a host does not know is no mistake of the author's.
pub(crate) fn as_reviewed(found: Diagnostic, on_profile: bool) -> Diagnostic {
    let unchecked = |cause: &str| format!("checking stopped here: {cause}");
    if found.code == Code::NotChecked {
        Diagnostic { severity: Severity::Warning, message: unchecked(&found.message), ..found }
    } else if on_profile && found.lack == Some(Lack::Grain) {
        let cause = format!("{}, which a built-in profile cannot know", found.message);
        let warning = Diagnostic::warning(Code::NotChecked, unchecked(&cause));
        Diagnostic {
            position: found.position,
            ..warning.hint("use `saltern facts save DIR`, or give --grains FILE")
        }
    } else {
        found
    }
}

/// The project's own SLS files that are playbooks.
pub fn playbook_names(project: &Project) -> Vec<String> {
    // Formulas keep pillar samples and test fixtures in their state root.
    let is_data = |name: &str| {
        let folders: HashSet<_> = name.split('.').rev().skip(1).collect();
        let is_fixture = name.starts_with("test.")
            && (folders.contains("salt") || folders.contains("integration"));
        is_fixture
            || folders
                .iter()
                .any(|folder| folder.starts_with('_') || matches!(*folder, "pillar" | "pillars"))
    };
    let own = project.states.sls_names().iter().filter(|name| *name != "top" && !is_data(name));
    own.filter(|name| !project.is_shipped(name) && !project.is_fetched(name)).cloned().collect()
}
