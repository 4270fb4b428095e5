//! The `kubeadm` module: the cluster's stored configuration, and a host's certificates.

mod certificates;
mod config;
mod renewal;
mod served;
mod settings;

use saltern_contract::Module;

pub fn module() -> Module {
    Module::built_in(
        "kubeadm",
        "The ClusterConfiguration and the certificates of a kubeadm cluster.",
    )
    .state("config_updated", config::config_updated())
    .state("certificates_renewed", renewal::certificates_renewed())
    .state("certificate_served", served::certificate_served())
    .function("config", config::lookup())
    .function("certificates", certificates::lookup())
}
