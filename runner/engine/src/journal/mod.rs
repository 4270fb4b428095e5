//! The journal of a long run, and the locks that keep two runs apart.
//!
//! The cluster, if the run has one, the runner's state folder and a few hosts each keep a copy. A
//! runner appends only to the segment of its own epoch, so one that was taken over can spoil
//! nothing, and copies merge without conflict.

mod entry;
mod failpoint;
mod holder;
mod keeper;
mod lease;
mod opening;
mod pages;
mod replay;
mod survey;
mod writer;

pub(crate) use entry::{Chosen, ChosenOptions, Entry, FORMAT, Line, PlannedNode};
pub(crate) use entry::{Holder, Lock, Process, StateLine, StateMark};
pub use entry::{Override, Plan, PlannedRelease, PlannedStep, RunOutcome, StepState};
pub(crate) use failpoint::failpoint;
pub use holder::Liveness;
pub(crate) use holder::ObservedLock;
pub(crate) use opening::{Opening, new_run_id, random_word};
pub use replay::HistoryEntry;
pub(crate) use replay::Run;
pub use survey::Command;
pub(crate) use survey::JournalScan;
pub(crate) use writer::Journal;

/// What one runner wrote of one run.
#[derive(Clone, Debug)]
struct Segment {
    run: String,
    epoch: u64,
    text: String,
}
