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
mod long_runs;
mod observe;
mod orchestrations;
mod rendered_project;
mod rendering;
mod revision;
mod save;
mod secrecy;
mod silence;
mod unassigned;
mod unread_pillar;
mod unrendered;
mod work;

pub use branches::never_rendered;
pub use check::{CheckReport, check};
pub use compare::{Difference, DifferenceKind};
pub use diff::{DiffReport, DiffedHost, diff};
pub use edits::{Edits, UnknownEffect};
pub use expect::{ExpectedDigest, Expecting};
pub use fact_source::{FactSource, observed_fleet};
pub use observe::Observing;
pub use rendering::playbook_names;
pub use save::{SavedReport, save_facts};
