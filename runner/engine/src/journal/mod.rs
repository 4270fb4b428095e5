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
