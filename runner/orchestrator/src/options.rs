//! What an admin's flags ask of one runner.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use saltern_engine::Fleet;
use saltern_journal::{Override, Plan};
use saltern_model::{Code, Diagnostic};
use tokio_util::sync::CancellationToken;

use crate::report::Orchestrated;

/// Asks the admin whether to go on with a plan, given what its checks found. It may block
/// until the token is cancelled.
pub type Confirm =
    Arc<dyn Fn(&Plan, &Orchestrated, &CancellationToken) -> Result<(), Diagnostic> + Send + Sync>;

/// How far one runner is to go.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Only these stages, if any are named.
    pub only: Vec<String>,
    /// Pause once this stage has run.
    pub until: Option<String>,
    /// No step or host starts after this.
    pub deadline: Option<Timestamp>,
    /// These hosts go after all others, in each step that has batches.
    pub last: Vec<String>,
    pub lock_options: LockOptions,
}

/// How a runner comes by the locks.
#[derive(Clone, Copy, Debug, Default)]
pub struct LockOptions {
    /// Take a lock that has expired.
    pub take_over: bool,
    /// Do without the Lease and the cluster's copy of the journal.
    pub no_cluster: bool,
}

impl LockOptions {
    pub fn names_cluster(self, fleet: &Fleet) -> Option<bool> {
        if self.no_cluster { Some(false) } else { fleet.project.settings.cluster_choice() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ResumeOptions {
    pub run_options: RunOptions,
    pub accept_changes: bool,
    pub choices: Vec<(String, Override)>,
    /// Where the release is on this machine.
    pub release: Option<PathBuf>,
    pub values: OptionValues,
}

impl ResumeOptions {
    /// For a procedure that has no options.
    pub fn refuse_values(&self) -> Result<(), Diagnostic> {
        let error = Diagnostic::error(Code::InvalidOption, "only an upgrade has options");
        if self.values.values.is_empty() { Ok(()) } else { Err(error.hint("leave --set out")) }
    }
}

/// `--set` and `--reason`.
#[derive(Clone, Debug, Default)]
pub struct OptionValues {
    pub values: Vec<(String, String)>,
    pub reason: Option<String>,
}

/// Whether the stage that an admin has named is `step`, or has it inside.
pub(crate) fn covers(stage: &str, step: &str) -> bool {
    step.strip_prefix(stage).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '#']))
}

/// Whether `--only` lets a step do its own work.
pub(crate) fn is_chosen(only: &[String], step: &str) -> bool {
    only.is_empty() || only.iter().any(|stage| covers(stage, step))
}

/// Whether `--only` names a step, or something inside it.
pub(crate) fn is_entered(only: &[String], step: &str) -> bool {
    is_chosen(only, step) || only.iter().any(|stage| covers(step, stage))
}
