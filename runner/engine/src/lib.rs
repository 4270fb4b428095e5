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
    ApplyOptions, Argument, Declaration, Member, Subject, apply, declarations, exec, init, modules,
    parse_call, show, template_names,
};
pub use events::{Event, Observer};
pub use fleet::{Fleet, RUNNER, Surroundings};
pub use journal::{Choice, Liveness, Plan, PlannedRelease, PlannedStep, Standing};
pub use orchestration::roll::{
    Adoption, GroupView, Preview, RollRequest, ServerView, adopt, preview, roll,
};
pub use orchestration::{
    Access, Course, Orchestrated, Resumption, RunStatus, StepReport, StepStatus, abort, history,
    orchestrate, resume, status,
};
pub use project::{Project, Settings, parse_pillar};
pub use release::{Confirm, Given, Upgrade, Wanted, upgrade};
pub use report::{Answers, Applied, Finding, HostReport, Report, StateReport, Verdict};
pub use review::{
    Basis, CheckReport, CheckedHost, DiffReport, DiffedHost, Difference, DifferenceKind, Group,
    SavedReport, check, diff, save_facts,
};
pub use saved::Notebook;
