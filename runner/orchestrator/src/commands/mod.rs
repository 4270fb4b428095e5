//! `orchestrate`, `resume`, `abort`, `status` and `history`.

mod resume;
mod start;
mod status;

pub use resume::{abort, resume, simulate_resume};
pub use start::{Launch, new_plan, orchestrate, run_in_progress, scan_journals, unfinished_run};
pub use status::{history, status};
