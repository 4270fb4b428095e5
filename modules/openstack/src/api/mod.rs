//! What Nova, Neutron and Glance have, and the calls that read and change it.

mod boot;
mod groups;
mod names;
mod ports;
mod quota;
mod servers;

use serde_json::Value as Json;

pub(crate) use groups::ServerGroup;
pub use names::Flavor;
pub use ports::Port;
pub use quota::Quota;
pub use servers::{OWNER_KEY, Server};

/// Empty if it is missing or null.
fn text(value: &Json) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Whether it has the form of a UUID.
pub(crate) fn is_id(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|letter| letter == '-' || letter.is_ascii_hexdigit())
}
