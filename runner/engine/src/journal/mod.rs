//! The journal of a long run, and the locks that keep two runs apart.
//!
//! The cluster, if the run has one, the runner's state folder and a few hosts each keep a copy. A
//! runner appends only to the segment of its own epoch, so one that was taken over can spoil
//! nothing, and copies merge without conflict.

mod entry;
mod holder;
mod keeper;
mod lease;
mod opening;
mod pages;
mod replay;
mod survey;
mod writer;

use serde::Deserialize;

use crate::Fleet;
pub use entry::{Choice, Closing, Plan, PlannedRelease, PlannedStep, Standing};
pub(crate) use entry::{Chosen, ChosenOptions, Entry, FORMAT, Line, PlannedNode};
pub use holder::Liveness;
pub(crate) use holder::{Hold, Holder, Sighting};
pub(crate) use opening::{Opening, new_run_id, random_word};
pub use replay::Happening;
pub(crate) use replay::Run;
pub use survey::Command;
pub(crate) use survey::Survey;
pub(crate) use writer::Journal;

/// `journal` in `saltern.yaml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JournalSettings {
    /// Whether runs have a cluster. By default they do if one is named or their states use one.
    pub cluster: Option<bool>,
    pub namespace: String,
    /// Seconds after which a lock that is not renewed may be taken over.
    pub lease: u32,
    /// Seconds that a step waits for the API before it starts.
    pub patience: u32,
    /// Where hosts keep their records.
    pub folder: Option<String>,
}

impl Default for JournalSettings {
    fn default() -> Self {
        Self {
            cluster: None,
            namespace: "kube-system".into(),
            lease: 120,
            patience: 600,
            folder: None,
        }
    }
}

impl JournalSettings {
    pub(crate) fn of(fleet: &Fleet) -> Self {
        fleet.project.settings.journal.clone().unwrap_or_default()
    }

    /// What the admin has said about a cluster. A kubeconfig that merely exists says nothing.
    pub(crate) fn cluster_choice(settings: &crate::Settings) -> Option<bool> {
        let is_named = settings.kubeconfig.is_some()
            || settings.context.is_some()
            || settings.kube_via.is_some();
        settings.journal.as_ref().and_then(|journal| journal.cluster).or(is_named.then_some(true))
    }
}

/// What one runner wrote of one run.
#[derive(Clone, Debug)]
struct Segment {
    run: String,
    epoch: u64,
    text: String,
}

/// Marks a point just before or after a record is written. In a debug build the process kills
/// itself at the point that `SALTERN_KILL_AT` counts to, so that tests can try them all.
pub(crate) fn boundary() {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicUsize, Ordering};
        static PASSED: AtomicUsize = AtomicUsize::new(0);
        let number = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("SALTERN_KILL_AT").is_ok_and(|fatal| fatal == number.to_string()) {
            let _ = rustix::process::kill_process(
                rustix::process::getpid(),
                rustix::process::Signal::KILL,
            );
        }
    }
}
