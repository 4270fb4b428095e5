//! Releases: a product's upgrade as a folder, and each host's version of that product.

mod catalog;
mod goal;
mod host_versions;
mod manifest;
mod nodes;
mod offline;
mod options;
mod overview;
mod preflight;
mod procedure;
mod progress;
mod record;
mod route;
mod saved_plan;
mod upgrade;

pub use offline::releases;
pub use overview::{Minor, Overview, cluster_overview, overview};
pub use procedure::UpgradeProcedure;
pub use upgrade::{Upgrade, resume, upgrade};
