//! The output of `ip addr`, from iproute2 or BusyBox.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use saltern_model::{Map, Value, glob_matches};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn holds(self, address: &IpAddr) -> bool {
        address.is_ipv4() == (self == Self::V4)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Interfaces(Vec<Interface>);

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub name: String,
    pub hardware: Option<String>,
    parent: Option<String>,
    up: bool,
    assigned: Vec<Assigned>,
}

#[derive(Clone, Debug)]
struct Assigned {
    net: IpNet,
    broadcast: Option<String>,
    scope: Option<String>,
    label: Option<String>,
    secondary: bool,
}

impl Interfaces {
    pub fn parse(lines: &[&str]) -> Self {
        let mut interfaces: Vec<Interface> = Vec::new();
        for line in lines {
            let words: Vec<_> = line.split_whitespace().collect();
            match (&words[..], interfaces.last_mut()) {
                ([_, name, flags, ..], _) if !line.starts_with(' ') => {
                    interfaces.push(Interface::new(name, flags));
                }
                (["inet" | "inet6", ..], Some(last)) => {
                    last.assigned.extend(Assigned::parse(&words))
                }
                ([kind, address, ..], Some(last)) if kind.starts_with("link/") => {
                    last.hardware = Some((*address).into());
                }
                _ => {}
            }
        }
        Self(interfaces)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Interface> {
        self.0.iter()
    }

    /// Those whose name matches one of the patterns.
    pub fn matching(&self, patterns: &[&str]) -> Self {
        let matches = |name| patterns.iter().any(|pattern| glob_matches(pattern, name));
        Self(self.iter().filter(|interface| matches(&interface.name)).cloned().collect())
    }

    pub fn addresses(&self, family: Family) -> BTreeSet<IpAddr> {
        self.iter().flat_map(|interface| interface.addresses(family)).collect()
    }

    pub fn global_addresses(&self) -> Vec<IpAddr> {
        let global = self.assigned().filter(|each| each.scope.as_deref() == Some("global"));
        global.map(|each| each.net.addr()).collect()
    }

    pub fn networks(&self, family: Family) -> BTreeSet<IpNet> {
        let nets = self.assigned().map(|each| each.net);
        nets.filter(|net| family.holds(&net.addr())).map(|net| net.trunc()).collect()
    }

    fn assigned(&self) -> impl Iterator<Item = &Assigned> {
        self.iter().flat_map(|interface| &interface.assigned)
    }
}

impl Interface {
    /// From `eth0@if7:` and `<BROADCAST,UP>`.
    fn new(name: &str, flags: &str) -> Self {
        let mut names = name.trim_end_matches(':').split('@').map(String::from);
        let up = flags.split(['<', ',', '>']).any(|flag| flag == "UP");
        Self { name: names.next().unwrap_or_default(), parent: names.next(), up, ..Self::default() }
    }

    pub fn addresses(&self, family: Family) -> impl Iterator<Item = IpAddr> {
        self.assigned.iter().map(|each| each.net.addr()).filter(move |ip| family.holds(ip))
    }

    /// In the shape of Salt's `network.interfaces`.
    pub fn to_value(&self) -> Value {
        let mut map = Map::from_iter([("up".into(), self.up.into())]);
        for (key, text) in [("parent", &self.parent), ("hwaddr", &self.hardware)] {
            map.extend(text.as_ref().map(|text| (key.into(), text.into())));
        }
        for key in ["inet", "inet6", "secondary"] {
            let listed = self.assigned.iter().filter(|each| each.list() == key);
            let listed: Vec<_> = listed.map(Assigned::to_value).collect();
            if !listed.is_empty() {
                map.insert(key.into(), listed.into());
            }
        }
        map.into()
    }
}

impl Assigned {
    fn parse(words: &[&str]) -> Option<Self> {
        let after = |key| words.iter().skip_while(|word| **word != key).nth(1).map(|w| (*w).into());
        let address = words.get(1)?;
        // One end of a point-to-point link has no prefix length.
        let net = address.parse().ok().or_else(|| Some(address.parse::<IpAddr>().ok()?.into()))?;
        Some(Self {
            net,
            broadcast: after("brd"),
            scope: after("scope"),
            label: words.last().map(|word| (*word).into()),
            secondary: words.contains(&"secondary"),
        })
    }

    fn kind(&self) -> &'static str {
        if self.net.addr().is_ipv4() { "inet" } else { "inet6" }
    }

    fn list(&self) -> &'static str {
        if self.secondary { "secondary" } else { self.kind() }
    }

    fn to_value(&self) -> Value {
        let mut fields = vec![("address", Some(self.net.addr().to_string()))];
        match self.net {
            IpNet::V4(net) => fields.extend([
                ("netmask", Some(net.netmask().to_string())),
                ("broadcast", self.broadcast.clone()),
                ("label", self.label.clone()),
            ]),
            IpNet::V6(net) => fields.extend([
                ("prefixlen", Some(net.prefix_len().to_string())),
                ("scope", self.scope.clone()),
            ]),
        }
        fields.extend(self.secondary.then(|| ("type", Some(self.kind().into()))));
        Value::map(fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::texts;

    #[test]
    fn addresses_sort_by_number_and_include_secondary_and_peer_ones() {
        let interfaces = Interfaces::parse(&[
            "2: eth0@if7: <BROADCAST,UP> mtu 1500",
            "    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff",
            "    inet 192.0.2.10/24 brd 192.0.2.255 scope global eth0",
            "    inet 192.0.2.9/24 scope global secondary eth0:1",
            "3: tun0: <POINTOPOINT> mtu 1500",
            "    link/none ",
            "    inet 198.51.100.1 peer 198.51.100.2/32 scope global tun0",
        ]);
        let addresses = texts(interfaces.addresses(Family::V4));
        assert_eq!(addresses, Value::list(["192.0.2.9", "192.0.2.10", "198.51.100.1"]));
        let eth0 = interfaces.iter().next().unwrap().to_value();
        assert_eq!(eth0.traverse("secondary:0:netmask", ":"), Some(&"255.255.255.0".into()));
    }
}
