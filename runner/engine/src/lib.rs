//! Running states on hosts. The engine prints nothing: it emits events and returns reports.
//!
//! ```text
//! project → fleet → grains → pillar → compile → prepare → run → report
//! ```

mod commands;
mod events;
mod fleet;
mod journal;
mod orchestration;
mod prepare;
mod project;
mod records;
mod release;
mod report;
mod review;
mod run;
mod saved;

pub use commands::{
    ApplyOptions, Approval, Argument, Declaration, Member, Subject, apply, declarations, exec,
    init, modules, show, template_names,
};
pub use events::{Event, Observer};
pub use fleet::{Environment, Fleet, RUNNER};
pub use journal::{Liveness, Override, Plan, PlannedRelease, PlannedStep, StepState};
pub use orchestration::roll::{
    Adoption, GroupStatus, GroupView, Preview, RollProcedure, RollRequest, ServerView, adopt,
    preview, roll,
};
pub use orchestration::{
    LockOptions, OptionValues, Orchestrated, Procedure, Procedures, ResumeOptions, RunOptions,
    RunStatus, StepReport, StepStatus, abort, history, orchestrate, resume, status,
};
pub use prepare::parse_call;
pub use project::{ExtraModules, Project, ReleaseSelector, Settings, parse_pillar};
pub use release::{Confirm, Upgrade, UpgradeProcedure, upgrade};
pub use report::{Answers, Applied, Finding, HostReport, Report, StateReport, Verdict};
pub use review::{
    CheckReport, CheckedHost, DiffReport, DiffedHost, Difference, DifferenceKind, ExpectedDigest,
    FactSource, Group, SavedReport, check, diff, save_facts,
};
pub use saved::LookupRecorder;
