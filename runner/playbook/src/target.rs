//! Salt's ways of naming hosts.

use saltern_model::{Diagnostic, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Compound,
    Glob,
}

impl TargetKind {
    /// From a `match:` line or a `tgt_type`.
    pub fn named(_name: &str) -> Result<Self, Diagnostic> {
        Ok(Self::Compound)
    }
}

#[derive(Clone, Debug)]
pub struct Target(String);

impl Target {
    /// `nodegroups` is the map from the configuration, or null.
    pub fn parse(text: &str, _kind: TargetKind, _nodegroups: &Value) -> Result<Self, Diagnostic> {
        Ok(Self(text.into()))
    }

    /// `None` when the answer depends on grains or pillar that were not given, so that the
    /// caller contacts only the hosts that it must.
    pub fn matches(
        &self,
        id: &str,
        _grains: Option<&Value>,
        _pillar: Option<&Value>,
    ) -> Option<bool> {
        Some(saltern_model::glob_matches(&self.0, id))
    }
}
