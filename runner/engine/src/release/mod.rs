//! Releases: a product's upgrade as a folder, and each host's version of that product.

mod catalog;
mod manifest;
mod nodes;
mod options;
mod preflight;
mod progress;
mod record;
mod saved;
mod sources;
mod upgrade;

pub use catalog::Wanted;
pub(crate) use catalog::{own_folders, reopen};
pub(crate) use nodes::recall_hosts;
pub use options::Given;
pub(crate) use progress::{abandon, begin, complete, foresee_start, foresee_turn, mark};
pub(crate) use record::{declared_as, module};
pub use upgrade::{Confirm, Upgrade, upgrade};
pub(crate) use upgrade::{choose_turns, for_review};
