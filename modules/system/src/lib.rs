//! The built-in modules for a host's own machinery: commands, packages, services, accounts and
//! the kernel, and the grains that describe it.

mod accounts;
mod acl;
mod alternatives;
mod blockdev;
mod cmd;
mod common;
mod cron;
mod docker;
mod environ;
mod git_checkout;
mod git_config;
mod grains;
mod http;
mod kernel;
mod locale;
mod mount;
mod network;
mod pkg;
mod pkgrepo;
mod postgres;
mod process;
mod python;
mod script;
mod selinux;
mod service;
mod ssh;
mod test_states;
mod timezone;

pub use grains::Grains;
pub use pkg::Package;
use saltern_contract::{Module, Query};

/// What saved facts hold of every host, so that a state which is added later finds its answer.
pub fn usual_questions() -> Vec<Query> {
    vec![Query::host(pkg::Installed), Query::host(accounts::Local)]
}

pub fn modules() -> Vec<Module> {
    let mut modules = vec![
        acl::module(),
        alternatives::module(),
        blockdev::module(),
        docker::module(),
        selinux::module(),
        process::module(),
        cmd::module(),
        cron::module(),
        environ::module(),
        git_config::module(),
        grains::module(),
        http::module(),
        mount::module(),
        locale::module(),
        pkg::module(),
        pkgrepo::module(),
        service::module(),
        test_states::module(),
        timezone::module(),
    ];
    modules.extend(accounts::modules());
    modules.extend(kernel::modules());
    modules.extend(network::modules());
    modules.extend(ssh::modules());
    modules.extend(python::modules());
    modules.extend(postgres::modules());
    modules
}
