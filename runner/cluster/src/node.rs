//! A Node, and which Node a machine is.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use jiff::Timestamp;
use semver::Version;
use serde_json::Value as Json;

use crate::json::{items, text};

const ROLE_PREFIX: &str = "node-role.kubernetes.io/";
const CONTROL_PLANE: &str = "control-plane";

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// Each with its type, such as `InternalIP`.
    pub addresses: Vec<(String, String)>,
    pub kubelet: Option<Version>,
    pub is_cordoned: bool,
    /// Why it is not Ready, if it is not.
    pub unready: Option<String>,
    /// When the kubelet last said whether it is Ready, by its own clock.
    pub heartbeat: Option<Timestamp>,
    /// Such as `DiskPressure`.
    pub pressures: Vec<String>,
}

/// `v1.34.0`, less any suffix of a vendor's.
pub fn version_of(text: &str) -> Option<Version> {
    let Version { major, minor, patch, .. } = text.trim().trim_start_matches('v').parse().ok()?;
    Some(Version::new(major, minor, patch))
}

/// The tag of `registry.k8s.io/kube-apiserver:v1.34.0`, with or without a digest.
pub fn version_of_image(image: &str) -> Option<Version> {
    version_of(&image.split('@').next()?.rsplit_once(':')?.1.replace('_', "+"))
}

impl Node {
    pub fn from_json(node: &Json) -> Self {
        let (status, labels) = (&node["status"], node["metadata"]["labels"].as_object());
        let listed = |key: &str| items(&status[key]);
        let ready = listed("conditions").find(|it| it["type"] == "Ready").unwrap_or(&Json::Null);
        let said = ready["message"].as_str().or(ready["reason"].as_str());
        Self {
            name: text(&node["metadata"]["name"]),
            labels: labels.into_iter().flatten().map(|(key, it)| (key.clone(), text(it))).collect(),
            addresses: listed("addresses")
                .map(|it| (text(&it["type"]), text(&it["address"])))
                .collect(),
            kubelet: version_of(&text(&status["nodeInfo"]["kubeletVersion"])),
            is_cordoned: node["spec"]["unschedulable"] == true,
            unready: (ready["status"] != "True").then(|| said.unwrap_or("no reason given").into()),
            heartbeat: text(&ready["lastHeartbeatTime"]).parse().ok(),
            pressures: listed("conditions")
                .filter(|it| it["status"] == "True")
                .map(|it| text(&it["type"]))
                .filter(|kind| kind.ends_with("Pressure"))
                .collect(),
        }
    }

    pub fn is_control_plane(&self) -> bool {
        let has = |role| self.labels.contains_key(&format!("{ROLE_PREFIX}{role}"));
        has(CONTROL_PLANE) || has("master")
    }

    /// With the name and role that were recorded for it, whatever has happened to it since.
    pub fn known_as(mut self, name: &str, is_control_plane: bool) -> Self {
        self.name = name.into();
        if is_control_plane && !self.is_control_plane() {
            self.labels.insert(format!("{ROLE_PREFIX}{CONTROL_PLANE}"), String::new());
        }
        self
    }

    /// `control-plane` or `worker`, and then the others that its labels name.
    pub fn roles(&self) -> Vec<&str> {
        let first = if self.is_control_plane() { CONTROL_PLANE } else { "worker" };
        let named = self.labels.keys().filter_map(|key| key.strip_prefix(ROLE_PREFIX));
        [first].into_iter().chain(named.filter(|role| *role != first)).collect()
    }

    pub fn is_windows(&self) -> bool {
        self.labels.get("kubernetes.io/os").is_some_and(|os| os == "windows")
    }

    pub fn address(&self, kind: &str) -> Option<&str> {
        self.addresses.iter().find(|(its, _)| its == kind).map(|(_, address)| address.as_str())
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().filter_map(|(_, address)| address.parse().ok())
    }
}

/// Nodes by their addresses and short names.
pub struct NodeIndex<'a> {
    nodes: &'a [Node],
    places: HashMap<String, Vec<usize>>,
}

fn short(name: &str) -> String {
    name.split('.').next().unwrap_or(name).to_ascii_lowercase()
}

impl<'a> NodeIndex<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, node) in nodes.iter().enumerate() {
            let names = [node.name.as_str()].into_iter().chain(node.address("Hostname")).map(short);
            for key in names.chain(node.ips().map(|ip| ip.to_string())) {
                places.entry(key).or_default().push(place);
            }
        }
        Self { nodes, places }
    }

    pub fn named(&self, name: &str) -> Option<&'a Node> {
        self.with_any([short(name)].into_iter()).into_iter().find(|node| node.name == name)
    }

    fn with_any(&self, keys: impl Iterator<Item = String>) -> Vec<&'a Node> {
        let places: BTreeSet<_> = keys.filter_map(|key| self.places.get(&key)).flatten().collect();
        places.into_iter().filter_map(|place| self.nodes.get(*place)).collect()
    }
}

/// What a machine says of itself.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub names: Vec<String>,
    pub ips: Vec<IpAddr>,
}

impl Machine {
    pub fn has_address_of(&self, node: &Node) -> bool {
        node.ips().any(|ip| !ip.is_loopback() && self.ips.contains(&ip))
    }

    /// A short name fits any domain, but two domains must agree.
    pub fn has_name_of(&self, node: &Node) -> bool {
        let is_short_for = |short: &str, long: &str| {
            long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
        };
        let its = [node.name.as_str()].into_iter().chain(node.address("Hostname"));
        its.flat_map(|its| self.names.iter().map(move |own| (own, its))).any(|(own, its)| {
            own.eq_ignore_ascii_case(its) || is_short_for(own, its) || is_short_for(its, own)
        })
    }

    /// The Nodes that it may be. Name and address together outweigh either alone, since machines
    /// behind NAT share an address. A name alone counts only if the Node has no address to compare.
    pub fn candidates<'a>(&self, nodes: &NodeIndex<'a>) -> Vec<&'a Node> {
        let by_address = self.ips.iter().filter(|ip| !ip.is_loopback()).map(IpAddr::to_string);
        let nodes = nodes.with_any(self.names.iter().map(|name| short(name)).chain(by_address));
        let those = |fits: &dyn Fn(&Node) -> bool| -> Vec<_> {
            nodes.iter().copied().filter(|node| fits(node)).collect()
        };
        let sure = those(&|node| self.has_address_of(node) && self.has_name_of(node));
        if !sure.is_empty() {
            return sure;
        }
        let cannot_compare = |node: &Node| self.ips.is_empty() || node.ips().next().is_none();
        those(&|node| self.has_address_of(node) || (self.has_name_of(node) && cannot_compare(node)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str, address: &str) -> Node {
        let addresses = vec![("InternalIP".into(), address.into())];
        Node { name: name.into(), addresses, ..Node::default() }
    }

    fn found(name: &str, address: &str, nodes: &[Node]) -> Vec<String> {
        let machine = Machine { names: vec![name.into()], ips: vec![address.parse().unwrap()] };
        machine.candidates(&NodeIndex::new(nodes)).iter().map(|node| node.name.clone()).collect()
    }

    #[test]
    fn a_machine_is_found_whatever_the_case_the_domain_or_the_spelling_of_its_address() {
        let nodes = [node("w1.example.test", "2001:db8::a"), node("w10", "2001:db8::b")];
        assert_eq!(found("W1", "2001:DB8:0:0::A", &nodes), ["w1.example.test"]);
        assert_eq!(found("renamed", "2001:db8::b", &nodes), ["w10"]);
    }

    #[test]
    fn a_namesake_in_another_network_is_not_the_node() {
        assert!(found("w1", "198.51.100.1", &[node("w1", "192.0.2.1")]).is_empty());
        assert_eq!(found("w1", "198.51.100.1", &[node("w1", "")]), ["w1"]);
    }

    #[test]
    fn a_shared_address_is_settled_by_name_or_not_at_all() {
        let nodes = [node("w1", "192.0.2.1"), node("w2", "192.0.2.1")];
        assert_eq!(found("w2", "192.0.2.1", &nodes), ["w2"]);
        assert_eq!(found("w3", "192.0.2.1", &nodes), ["w1", "w2"]);
    }

    #[test]
    fn an_images_version_is_its_tag() {
        let expected = Some(Version::new(1, 30, 2));
        assert_eq!(version_of_image("host:5000/kube-apiserver:v1.30.2_acme.1@sha256:0f"), expected);
        assert_eq!(version_of_image("host:5000/kube-apiserver"), None);
    }
}
