//! What a long run did, or would do: an apply's report, with the steps and the run's status.

use std::sync::Arc;

use saltern_contract::CheckResult;
use saltern_engine::{Applied, Fleet, HostReport, Report, as_flag};
use saltern_journal::{PlannedRelease, Run};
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
    /// Of a release's check stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    /// The runs that this command finished before `run`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_runs: Vec<RunStatus>,
    /// In a test: what the journal would say.
    #[serde(skip)]
    pub simulated: Option<Box<Run>>,
}

/// Each state on each host counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Checks {
    pub passed: usize,
    pub failed: usize,
    pub allowed: usize,
    /// They could not be made, or only in part.
    pub unknown: usize,
}

impl Checks {
    pub(crate) fn of(host: &HostReport<Applied>) -> Self {
        let results: Vec<_> = host
            .body
            .states
            .unpacked()
            .iter()
            .map(|it| CheckResult::of(it.result, &it.comment))
            .collect();
        let count = |wanted| results.iter().filter(|result| **result == wanted).count();
        Self {
            passed: count(CheckResult::Passed),
            failed: count(CheckResult::Failed),
            allowed: count(CheckResult::Allowed),
            unknown: count(CheckResult::Unknown)
                + host.body.not_run.max(host.error.is_some().into()),
        }
    }
}

impl std::ops::AddAssign for Checks {
    fn add_assign(&mut self, more: Self) {
        self.passed += more.passed;
        self.failed += more.failed;
        self.allowed += more.allowed;
        self.unknown += more.unknown;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct StepReport {
    pub step: String,
    pub function: String,
    /// None for a change that a dry run predicts.
    pub result: Option<bool>,
    pub changed: bool,
    /// Why a dry run cannot be sure of this.
    #[serde(flatten, serialize_with = "as_flag")]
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
    /// What its release says that it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// Its own states, were they checks.
    #[serde(skip)]
    pub checks: Checks,
    #[serde(flatten)]
    pub position: Position,
}

impl Orchestrated {
    pub fn of(report: Report<Applied>) -> Self {
        Self {
            report,
            steps: Vec::new(),
            run: None,
            release: None,
            note: None,
            checks: None,
            earlier_runs: Vec::new(),
            simulated: None,
        }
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
