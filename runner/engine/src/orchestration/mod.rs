//! Long runs: steps across hosts, journalled so that any runner can go on with them.
//!
//! An orchestration is a playbook that runs on the runner, so requisites, guards and `retry` are
//! the engine's own. A [`conductor`] stands beside that run and does the work of the `salt.*` states.
//!
//! ```text
//! script → outline (list, check) → journal → conductor → rollout → visit → report
//! ```

mod campaign;
mod conductor;
mod declaration;
pub(crate) mod follow;
mod inputs;
mod outline;
mod report;
mod resume;
pub(crate) mod roll;
mod rollout;
mod script;
pub(crate) mod stage;
mod start;
mod status;
mod visit;
mod walk;

use jiff::Timestamp;

pub(crate) use campaign::Campaign;
pub(crate) use declaration::module;
pub(crate) use inputs::{changed_inputs, digest_inputs};
pub(crate) use outline::Outline;
pub use report::{Orchestrated, StepReport};
pub use resume::{Resumption, abort, resume};
pub(crate) use rollout::some;
pub use script::Hooks;
pub use start::orchestrate;
pub(crate) use start::{Launch, look_around, unfinished_run};
pub use status::{RunStatus, StepStatus, history, status};

/// How far one runner is to go.
#[derive(Clone, Debug, Default)]
pub struct Course {
    /// Only these stages, if any are named.
    pub only: Vec<String>,
    /// Pause once this stage has run.
    pub until: Option<String>,
    /// No step or host starts after this.
    pub deadline: Option<Timestamp>,
    /// These hosts go after all others, in each step that has batches.
    pub last: Vec<String>,
    pub access: Access,
}

/// How a runner comes by the locks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// Take a lock that has expired.
    pub take_over: bool,
    /// Do without the Lease and the cluster's copy of the journal.
    pub no_cluster: bool,
}

/// Whether the stage that an admin has named is `step`, or has it inside.
fn covers(stage: &str, step: &str) -> bool {
    step.strip_prefix(stage).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '#']))
}

/// Whether `--only` lets a step do its own work.
fn is_chosen(only: &[String], step: &str) -> bool {
    only.is_empty() || only.iter().any(|stage| covers(stage, step))
}

/// Whether `--only` names a step, or something inside it.
fn is_entered(only: &[String], step: &str) -> bool {
    is_chosen(only, step) || only.iter().any(|stage| covers(step, stage))
}
