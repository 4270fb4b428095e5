//! Releases: a product's upgrade as a folder, and each host's version of that product.

mod catalog;
mod gathered;
mod goal;
mod host_versions;
mod install;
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
mod trust;
mod upgrade;

pub use catalog::{earlier_releases, named_release};
pub use gathered::{PAYLOAD, write_kubernetes_release};
pub use install::{install, installing};
pub use manifest::{Release, parse_version};
pub use offline::releases;
pub use overview::{Minor, Overview, cluster_overview, overview};
pub use procedure::UpgradeProcedure;
pub use upgrade::{Upgrade, resume, upgrade};
