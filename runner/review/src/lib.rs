//! Judging a change with no host and no network: `check`, `diff`, and the facts that they rest on.

mod branches;
mod check;
mod checker;
mod clients;
mod compare;
mod diff;
mod digest;
mod edits;
mod expect;
mod fact_source;
mod lints;
mod orchestrations;
mod rendered_project;
mod rendering;
mod revision;
mod save;
mod silence;
mod unassigned;
mod unrendered;
mod work;

pub use check::{CheckReport, check};
pub use compare::{Difference, DifferenceKind};
pub use diff::{DiffReport, DiffedHost, diff};
pub use edits::{Edits, UnknownEffect};
pub use expect::ExpectedDigest;
pub use fact_source::FactSource;
pub use save::{SavedReport, save_facts};
