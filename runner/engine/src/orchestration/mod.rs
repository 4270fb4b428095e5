//! Long runs: steps across hosts, journalled so that any runner can go on with them.
//!
//! An orchestration is a playbook that runs on the runner, so requisites, guards and `retry` are
//! the engine's own. A [`executor`] stands beside that run and does the work of the `salt.*` states.
//!
//! ```text
//! script → outline (list, check) → journal → conductor → rollout → visit → report
//! ```

mod campaign;
mod conductor;
mod declaration;
pub(crate) mod follow;
mod guests;
mod inputs;
mod options;
mod outline;
mod procedure;
mod report;
mod resume;
pub(crate) mod roll;
mod rollout;
mod run_status;
mod script;
pub(crate) mod stage;
mod start;
mod status;
mod visit;
mod walk;

pub(crate) use campaign::RunContext;
pub(crate) use inputs::{changed_inputs, digest_inputs, with_shipped_files_of};
pub use options::{LockOptions, OptionValues, ResumeOptions, RunOptions};
pub(crate) use options::{covers, is_chosen, is_entered};
pub(crate) use outline::ExecutionPlan;
pub(crate) use procedure::Plain;
pub use procedure::{Extent, OfflineCheck, Policy, Procedure, Procedures, RestartPolicy};
pub use report::{Orchestrated, StepReport};
pub use resume::{abort, resume};

pub use run_status::{RunStatus, StepStatus};
pub use start::orchestrate;
pub(crate) use start::{Launch, new_plan, run_in_progress, scan_journals, unfinished_run};
pub use status::{history, status};
