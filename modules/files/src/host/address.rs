//! An address as a hosts file has it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

/// Two spellings of one address are equal, and each prints as it was written.
#[derive(Clone, Debug)]
pub struct Address {
    pub ip: IpAddr,
    written: String,
}

impl Address {
    /// An IPv6 address may have a zone: `fe80::1%eth0`.
    pub fn parse(written: &str) -> Option<Self> {
        let is_zone = |zone: &str| {
            !zone.is_empty() && zone.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let ip = match written.split_once('%') {
            Some((ip, zone)) if is_zone(zone) => IpAddr::V6(ip.parse().ok()?),
            _ => written.parse().ok()?,
        };
        Some(Self { ip, written: written.to_owned() })
    }

    /// Lower-case texts, of which every way to write it has one.
    pub fn spellings(&self) -> Vec<String> {
        let IpAddr::V6(ip) = self.ip else { return vec![self.ip.to_string()] };
        let last = ip.segments().into_iter().rfind(|group| *group != 0);
        let dotted = Ipv4Addr::from_bits(ip.to_bits() as u32);
        vec![last.map_or(":".into(), |group| format!("{group:x}")), dotted.to_string()]
    }

    pub fn shares_family_with(&self, other: &Self) -> bool {
        self.ip.is_ipv4() == other.ip.is_ipv4()
    }

    fn zone(&self) -> Option<&str> {
        Some(self.written.split_once('%')?.1)
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.ip == other.ip && self.zone() == other.zone()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.written)
    }
}
