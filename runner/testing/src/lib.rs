//! `saltern test` and `release check`: playbooks run on an invented or a saved host.
//!
//! A test is a dry run whose simulated changes count as made, so its later runs see them.

mod coverage;
mod expect;
mod file;
mod given;
mod hosts;
mod release;
mod run;
mod suite;

pub use coverage::{Coverage, UnreachedState};
pub use release::{ReleaseCheck, ReleaseReport, check_release};
pub use suite::{Problem, TestReport, TestResult, test, test_release};
