//! A project's states on its hosts: load, connect, prepare, apply.
//!
//! The engine prints nothing: it emits events and returns reports.
//!
//! ```text
//! project → fleet → grains → pillar → compile → prepare → run → report
//! ```

mod commands;
mod events;
mod fleet;
pub mod given;
mod prepare;
mod project;
mod records;
mod report;
mod run;
mod saved_facts;
mod state_reports;
#[cfg(test)]
mod testing;

pub use commands::{
    Answer, ApplyOptions, Approval, Argument, BatchSize, Coverage, Declaration, Gap, GapKind,
    GapOrigin, Gaps, Member, Subject, apply, apply_to, declarations, exec, gaps, init, modules,
    report_answers, scan, show, template_names, write_stubs,
};
pub use events::{Event, Observer};
pub use fleet::{
    Environment, Fleet, Host, HostError, INTERRUPTED, Link, RUNNER, Route, TemplateCommands, Tree,
    Versions,
};
pub use prepare::{
    Checked, ClusterClaims, Contradictions, Playbook, PreparedState, Preparer, Work,
    check_playbook, check_state, cluster_claims, contradictions_within, in_order,
    overlapping_edits, parse_call,
};
pub use project::{
    ExtraModules, HookSettings, Project, RELEASE_FILE, RELEASES_FOLDER, Reads, ReleaseSelector,
    SETTINGS_FILE, SHIPPED_PREFIX, Settings, Shipped, Synced, Unmatched, Watcher, dependencies,
    load_yaml, own_releases, parse_pillar, parse_target, read_data_if_present, read_if_present,
    release_files, releases_in,
};
pub use records::{
    ApplyRecord, RecordedApply, SYSTEM_FOLDER, find_home, find_runner_home, recorded_applies, who,
};
pub use report::{Answers, Applied, Finding, HostReport, Report, StateReport, Verdict, as_flag};
pub use run::{
    Admission, ChangeHooks, Hooks, SharedStates, StateHooks, StateRef, StateResult, StateRun,
    Status, Trigger, run_playbook,
};
pub use saltern_contract::WARNING;
pub use saltern_transport::{Askpass, ControlPersist};
pub use saved_facts::{
    FleetObservations, Lookup, LookupRecorder, SavedCluster, SavedFacts, SavedHost,
    SavedObservations, Schemas, profile, profiles,
};
pub use state_reports::StateReports;
