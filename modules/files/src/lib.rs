//! Built-in modules.

mod host;

use saltern_contract::Module;

pub use host::HostsFile;

pub fn modules() -> Vec<Module> {
    host::modules().into()
}
