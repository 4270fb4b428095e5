//! `pkg.*`: packages, with apt or dnf.

mod available;
mod choice;
mod declare;
mod downloaded;
mod holds;
mod install;
mod inventory;
mod lookups;
mod manager;
mod offers;
mod package;
mod remove;
mod target;
mod transaction;
mod version;

use saltern_contract::{Facts, Observed};

pub use declare::module;
pub use inventory::Installed;
pub use manager::APT_REFRESH;
pub use package::Package;

pub(crate) fn is_installed(facts: &Facts, name: &str) -> Observed<bool> {
    Ok(!facts.host(&Installed)?.versions_of(name).is_empty())
}
