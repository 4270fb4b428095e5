//! What is checked before an upgrade, and after it.

mod certificates;
mod cluster;
mod disk;
mod host;
mod manifests;

pub use certificates::certificates_valid;
pub use cluster::{config_fits, skew_allowed};
pub use disk::disk_free;
pub use host::{host_fit, kubelet_flags_known};
pub use manifests::manifests_unedited;
