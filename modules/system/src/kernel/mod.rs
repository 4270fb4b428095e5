//! `sysctl.*`, `kmod.*` and `system.*`: the running kernel, and what it starts with.

mod kmod;
mod reboot;
mod sysctl;

use saltern_contract::files::Files;
use saltern_contract::{Module, Observed};

pub fn modules() -> [Module; 3] {
    [sysctl::module(), kmod::module(), reboot::module()]
}

fn runs_systemd(files: &Files) -> Observed<bool> {
    Ok(files.target("/run/systemd/system")?.is_some())
}
