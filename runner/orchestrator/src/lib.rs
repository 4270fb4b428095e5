//! Long runs: steps across hosts, journalled so that any runner can go on with them.
//!
//! An orchestration is a playbook that runs on the runner, so requisites, guards and `retry` are
//! the engine's own. The step executor hooks into that run and does the work of the `salt.*` states.
//!
//! ```text
//! render → list → check → open the journal → steps → batches → each host → report
//! ```

mod commands;
mod discovery;
mod execute;
mod nodes;
mod options;
mod plan;
mod procedure;
mod report;
mod run_status;

pub use commands::{
    Launch, abort, history, new_plan, orchestrate, resume, run_in_progress, scan_journals,
    simulate_resume, status, unfinished_run,
};
pub use discovery::{Discovery, discovery};
pub use execute::{RunContext, run_steps};
pub use nodes::{Matched, match_hosts};
pub use options::{Confirm, LockOptions, OptionValues, ResumeOptions, RunOptions};
pub use plan::{
    Body, ExecutionPlan, OfflinePlan, OfflineStep, Orchestration, OrchestrationRef,
    RunByOrchestrator, changed_inputs, digest_inputs, with_shipped_files_of,
};
pub use procedure::{Extent, OfflineCheck, Policy, Procedure, Procedures, RestartPolicy};
pub use report::{Checks, Orchestrated, StepReport};
pub use run_status::{RunStatus, StepStatus};
