//! The `kubernetes`, `kubeadm` and `helm` modules.

mod check;
mod diff;
mod health;
mod helm;
mod json;
mod kinds;
mod kubeadm;
mod lookups;
mod mutation;
mod nodes;
mod objects;
mod polling;
mod removed_apis;
mod secret_data;
mod simulated;
mod wait;
mod yaml;

use saltern_contract::Module;

pub fn modules() -> Vec<Module> {
    vec![kubernetes(), kubeadm::module(), helm::module()]
}

fn kubernetes() -> Module {
    let mut module =
        Module::built_in("kubernetes", "Objects and Nodes, through the API of any server version.")
            .state("object_present", objects::object_present())
            .state("object_updated", objects::object_updated())
            .state("object_absent", objects::object_absent())
            .state("node_label_present", nodes::label_present())
            .state("node_label_absent", nodes::label_absent())
            .state("node_taint_present", nodes::taint_present())
            .state("node_taint_absent", nodes::taint_absent())
            .state("node_cordoned", nodes::cordoned())
            .state("node_drained", nodes::drained())
            .state("node_uncordoned", nodes::uncordoned())
            .state("wait", wait::state())
            .state("healthy", health::healthy())
            .state("node_drainable", nodes::node_drainable())
            .state("nodes_drainable", nodes::nodes_drainable())
            .state("removed_apis_unused", removed_apis::unused())
            .function("get", lookups::get())
            .function("list", lookups::list())
            .function("nodes", lookups::nodes())
            .function("version", lookups::version())
            .function("api_versions", lookups::api_versions())
            .function("drain_forecast", nodes::drain_forecast())
            .function("scheduling_forecast", nodes::scheduling_forecast())
            .function("drainable_together", nodes::drainable_together());
    module.states.values_mut().for_each(|spec| spec.hide_arguments = Some(secret_data::hide));
    module
}
