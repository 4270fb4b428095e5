//! Judging a change with no host and no network: `check`, `diff`, and the facts that they rest on.

mod basis;
mod branches;
mod check;
mod checker;
mod clients;
mod compare;
mod diff;
mod expect;

mod journey;
mod lints;
mod rendering;
mod revision;
mod save;
mod side;
mod silence;
mod work;

pub use basis::FactSource;
pub use check::{CheckReport, CheckedHost, check};
pub use compare::{Difference, Kind as DifferenceKind};
pub use diff::{DiffReport, DiffedHost, Group, diff};
pub use expect::ExpectedDigest;

pub use save::{SavedReport, save_facts};
