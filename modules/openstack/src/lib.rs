//! The `openstack` module. The cloud is asked from the machine that runs saltern.

mod api;
mod client;
mod config;
mod states;

use saltern_contract::Module;

pub use api::{
    BootVolume, Extra, Flavor, FloatingIp, OWNER_KEY, Pool, PoolMember, Port, PortSpec, Quota,
    Replacement, Server,
};
pub use client::{Cloud, CloudError};

pub fn modules() -> Vec<Module> {
    let module = Module::built_in(
        "openstack",
        "Servers, ports, server groups, floating IPs and pool members in OpenStack.",
    )
    .state("server_present", states::server_present())
    .state("server_updated", states::server_updated())
    .state("server_absent", states::server_absent())
    .state("port_present", states::port_present())
    .state("port_absent", states::port_absent())
    .state("floating_ip_attached", states::floating_ip_attached())
    .state("pool_member_present", states::pool_member_present())
    .state("pool_member_absent", states::pool_member_absent())
    .state("server_group_present", states::server_group_present())
    .state("server_group_absent", states::server_group_absent())
    .function("servers", states::servers())
    .function("ports", states::ports());
    vec![module]
}
