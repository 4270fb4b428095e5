//! What Nova, Neutron and Glance have, and the calls that read and change it.

mod boot;
mod extras;
mod floating;
mod groups;
mod names;
mod pools;
mod ports;
mod quota;
mod servers;
mod volumes;

pub use extras::{Extra, PortSpec, Replacement};
pub use floating::FloatingIp;
pub(crate) use groups::ServerGroup;
pub use names::Flavor;
pub use pools::{Pool, PoolMember};
pub use ports::Port;
pub use quota::Quota;
pub use servers::{OWNER_KEY, Server};
pub use volumes::BootVolume;

/// Whether it has the form of a UUID.
pub(crate) fn is_id(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|letter| letter == '-' || letter.is_ascii_hexdigit())
}
