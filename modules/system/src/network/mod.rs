//! `network.*`: what templates and the mine ask about a host's addresses.

mod hosts_file;
mod interfaces;
mod lookups;

pub use hosts_file::HostsFile;
pub use interfaces::{Family, Interfaces};
pub use lookups::module;
use saltern_model::Value;

/// A list of addresses or networks, as text.
pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Value {
    Value::list(items.into_iter().map(|item| item.to_string()))
}
