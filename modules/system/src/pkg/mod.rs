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

pub use declare::module;
pub use manager::APT_REFRESH;
pub use package::Package;
