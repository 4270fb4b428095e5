//! Which pods a drain takes, which it leaves, and what would stop it.

mod budget;
mod filter;
mod pod;

pub use budget::{Budget, Budgets, Hindrance, hindrances};
pub use filter::{Rules, Verdict};
pub use pod::{Owner, Pod};
