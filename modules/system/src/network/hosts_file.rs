//! Names as `/etc/hosts` resolves them.

use std::net::IpAddr;

pub struct HostsFile<'a>(Vec<(IpAddr, Vec<&'a str>)>);

impl<'a> HostsFile<'a> {
    pub fn new(lines: &[&'a str]) -> Self {
        let entry = |line: &&'a str| {
            let mut words = line.split('#').next()?.split_whitespace();
            Some((words.next()?.parse().ok()?, words.collect()))
        };
        Self(lines.iter().filter_map(entry).collect())
    }

    /// The first name on the first line that has `name`. A loopback line that lists it as an
    /// alias of `localhost` says nothing of the host's real name.
    pub fn canonical_name(&self, name: &'a str) -> &'a str {
        let mut firsts = self.entries(name).filter_map(|(_, names)| names.first().copied());
        let listed = firsts.find(|first| first.split('.').next() != Some("localhost"));
        listed.filter(|listed| listed.contains('.') || !name.contains('.')).unwrap_or(name)
    }

    pub fn addresses(&self, name: &str) -> Vec<IpAddr> {
        let mut addresses: Vec<_> = self.entries(name).map(|(address, _)| *address).collect();
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    fn entries(&self, name: &str) -> impl Iterator<Item = &(IpAddr, Vec<&'a str>)> {
        self.0.iter().filter(move |(_, names)| names.iter().any(|n| n.eq_ignore_ascii_case(name)))
    }
}
