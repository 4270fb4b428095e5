//! `ssh_auth.*` and `ssh_known_hosts.*`: the key files of OpenSSH.

mod authorized;
mod key_file;
mod known_hosts;
mod options;
mod public_key;

use saltern_contract::Module;

pub fn modules() -> [Module; 2] {
    [authorized::module(), known_hosts::module()]
}
