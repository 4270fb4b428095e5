//! `network.*`: what templates and the mine ask about a host's addresses.

mod connect;
mod dig;
mod interfaces;
mod lookups;

pub use interfaces::{Family, Interfaces};
use saltern_contract::Module;
use saltern_files::HostsFile;
use saltern_model::Value;

pub fn modules() -> [Module; 2] {
    [lookups::module().function("connect", connect::spec()), dig::module()]
}

/// From the lines of `/etc/hosts` in a script's output.
pub fn hosts_file(lines: &[&str]) -> HostsFile {
    HostsFile::parse("/etc/hosts", lines.join("\n").as_bytes())
}

/// A list of addresses or networks, as text.
pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Value {
    Value::list(items.into_iter().map(|item| item.to_string()))
}
