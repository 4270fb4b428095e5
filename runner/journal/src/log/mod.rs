//! The journal of a long run, and the locks that keep two runs apart.
//!
//! The cluster, if the run has one, the runner's state folder and a few hosts each keep a copy. A
//! runner appends only to the segment of its own epoch, so one that was taken over can spoil
//! nothing, and copies merge without conflict.

mod holder;
mod lease;
mod opening;
mod pages;
mod replay;
mod replica;
mod scan;
mod writer;

pub use holder::{Liveness, ObservedLock};
pub use opening::{Opening, new_run_id, random_word};
pub use replay::{HistoryEntry, Run};
pub use scan::{Command, JournalScan};
pub use writer::Journal;

/// What one runner wrote of one run.
#[derive(Clone, Debug)]
struct Segment {
    run: String,
    epoch: u64,
    text: String,
}
