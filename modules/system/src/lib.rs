//! The built-in modules for a host's own machinery: commands, packages, services, accounts and
//! the kernel, and the grains that describe it.

mod cmd;
mod grains;
mod network;
mod script;
mod test_states;

pub use grains::Grains;
use saltern_contract::Module;

pub fn modules() -> Vec<Module> {
    vec![cmd::module(), network::module(), test_states::module()]
}
