//! What is checked before an upgrade, and after it.

mod addons;
mod certificates;
mod cluster;
mod disk;
mod host;
mod kubeadm;
mod kubelet;
mod manifests;

pub use addons::addons_unedited;
pub use certificates::certificates_valid;
pub use cluster::{config_fits, skew_allowed};
pub use disk::disk_free;
pub use host::{host_fit, host_supported};
pub use kubeadm::{config_accepted, flags_known};
pub use kubelet::{kubelet_config_accepted, kubelet_flags_known, kubelet_unedited};
pub use manifests::{etcd_data_kept, manifests_unedited};
