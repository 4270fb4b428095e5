//! What is checked before an upgrade, and after it.

mod addons;
mod certificates;
mod cluster;
mod disk;
mod host;
mod kubeadm;
mod kubelet;
mod manifests;

use saltern_contract::{Args, Facts, Observed};

use super::installation::Inspect;

pub use addons::{AsStored, addons_unedited};
pub use certificates::certificates_valid;
pub use cluster::{config_fits, skew_allowed};
pub use disk::disk_free;
pub use host::{host_fit, host_supported};
pub use kubeadm::{config_accepted, flags_known};
pub use kubelet::{kubelet_config_accepted, kubelet_flags_known, kubelet_unedited};
pub use manifests::{etcd_data_kept, manifests_unedited};

/// What the checks for edits by hand find on this host, or could not look at.
pub fn lost_edits(args: &Args, facts: &Facts) -> Observed<Vec<String>> {
    let mut all = vec![kubelet::look_at_edits(args, facts)?];
    if facts.host(&Inspect)?.is_control_plane() {
        all.extend([manifests::look(args, facts)?, addons::look(args, facts)?]);
    }
    Ok(all.into_iter().flat_map(|found| [found.problems, found.warnings].concat()).collect())
}
