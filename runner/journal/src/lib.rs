//! What lets a run survive its runner.
//!
//! The journal says which steps and hosts have started and how they ended. Each host also has a
//! lock, and a record of which states of a step have run on it.

mod checkpoint;
mod digest;
mod failpoint;
mod format;
mod host_store;
mod log;

pub use checkpoint::{Checkpointer, Recovery, StepRecord};
pub use digest::{short_digest, shorten};
pub use failpoint::failpoint;
pub use format::{
    Chosen, ChosenOptions, Entry, Line, NextRelease, Override, Plan, PlannedBundle, PlannedNode,
    PlannedRelease, PlannedStep, RunOutcome, StepState,
};
pub use host_store::TAKEN_OVER;
pub use log::{
    Command, HistoryEntry, Journal, JournalScan, Liveness, ObservedLock, Opening, Run, new_run_id,
    random_word,
};
