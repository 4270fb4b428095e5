//! Built-in modules.

use saltern_contract::Module;

pub fn modules() -> Vec<Module> {
    Vec::new()
}
