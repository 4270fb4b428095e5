//! What a long run did, or would do: an apply's report, with the steps and the run's status.

use std::sync::Arc;

use saltern_engine::{Applied, Fleet, Report, as_flag};
use saltern_journal::PlannedRelease;
use saltern_model::{Diagnostic, Position};
use serde::Serialize;

use crate::run_status::RunStatus;

#[derive(Serialize)]
pub struct Orchestrated {
    /// Each host's states of all steps, in run order.
    #[serde(flatten)]
    pub report: Report<Applied>,
    pub steps: Vec<StepReport>,
    /// None if nothing was journalled.
    pub run: Option<RunStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Arc<PlannedRelease>>,
    /// Why there was nothing to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepReport {
    pub step: String,
    pub function: String,
    /// None for a change that a dry run predicts.
    pub result: Option<bool>,
    pub changed: bool,
    /// Why a dry run cannot be sure of this.
    #[serde(rename = "uncertain", serialize_with = "as_flag")]
    pub uncertainty: Option<String>,
    /// It failed only because a step that it needs had failed.
    pub blocked: bool,
    /// It has hosts or steps left for a later runner.
    pub paused: bool,
    pub comment: String,
    /// Its hosts, in the order that they are taken.
    pub batches: Vec<Vec<String>>,
    pub irreversible: Option<String>,
    pub restarts: Option<String>,
    #[serde(flatten)]
    pub position: Position,
}

impl Orchestrated {
    pub fn of(report: Report<Applied>) -> Self {
        Self { report, steps: Vec::new(), run: None, release: None, note: None }
    }

    pub fn empty(fleet: &Fleet) -> Self {
        Self::of(Report::empty(fleet))
    }

    pub fn refused(fleet: &Fleet, diagnostics: impl Into<Vec<Diagnostic>>) -> Self {
        Self::empty(fleet).and(diagnostics)
    }

    pub fn and(mut self, diagnostics: impl Into<Vec<Diagnostic>>) -> Self {
        self.report.note(None, diagnostics.into());
        self
    }
}
