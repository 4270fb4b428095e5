//! The `kubeadm` module: the cluster's stored configuration, a host's certificates, and the checks
//! and steps of an upgrade.

mod api_server;
mod ask;
mod certificates;
mod checks;
mod config;
mod desired;
mod folder;
mod images;
mod installation;
mod kubelet;
mod leaders;
mod programs;
mod reconfigure;
mod renewal;
mod restart;
mod served;
mod settings;

use saltern_contract::Module;

pub fn module() -> Module {
    Module::built_in("kubeadm", "A kubeadm cluster: its configuration, certificates and upgrade.")
        .state("config_updated", config::config_updated())
        .state("kubelet_config_updated", config::kubelet_config_updated())
        .state("manifests_updated", reconfigure::manifests_updated())
        .state("certificate_names_updated", reconfigure::certificate_names_updated())
        .state("kubelet_updated", reconfigure::kubelet_updated())
        .state("certificates_renewed", renewal::certificates_renewed())
        .state("certificates_loaded", restart::certificates_loaded())
        .state("certificate_served", served::certificate_served())
        .state("program_installed", programs::program_installed())
        .state("images_present", images::present())
        .state("kubelet_running", kubelet::kubelet_running())
        .state("api_ready", api_server::api_ready())
        .state("skew_allowed", checks::skew_allowed())
        .state("config_fits", checks::config_fits())
        .state("host_fit", checks::host_fit())
        .state("disk_free", checks::disk_free())
        .state("kubelet_flags_known", checks::kubelet_flags_known())
        .state("manifests_unedited", checks::manifests_unedited())
        .state("etcd_data_kept", checks::etcd_data_kept())
        .state("addons_unedited", checks::addons_unedited())
        .state("kubelet_unedited", checks::kubelet_unedited())
        .state("kubelet_config_accepted", checks::kubelet_config_accepted())
        .state("config_accepted", checks::config_accepted())
        .state("flags_known", checks::flags_known())
        .state("host_supported", checks::host_supported())
        .state("components_accept_flags", images::components_accept_flags())
        .state("certificates_valid", checks::certificates_valid())
        .state("programs_available", programs::available())
        .state("images_available", images::available())
        .state("removed_apis_unrequested", api_server::removed_apis_unrequested())
        .function("config", config::lookup())
        .function("certificates", certificates::lookup())
        .function("edits", reconfigure::edits())
        .function("versions", ask::versions())
        .function("host", installation::lookup())
}
