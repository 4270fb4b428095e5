//! Invented hosts, for a project with no saved facts: three systems, each on IPv4, IPv6 and both.

use std::sync::{Arc, LazyLock};

use saltern_model::{Call, Value};

use super::SavedHost;

const NETWORKS: [(&str, bool, bool); 3] =
    [("ipv4", true, false), ("ipv6", false, true), ("dual", true, true)];

static DATA: LazyLock<Value> = LazyLock::new(|| {
    saltern_playbook::load_yaml(include_str!("profiles.yaml")).unwrap_or_default()
});

pub fn profiles() -> Vec<Arc<SavedHost>> {
    let systems = DATA.get("systems").and_then(Value::as_map).into_iter().flat_map(|it| it.keys());
    let ids =
        systems.flat_map(|system| NETWORKS.map(|(network, ..)| format!("{system}-{network}")));
    ids.zip(0..).filter_map(|(id, index)| profile(&id, &id, index).map(Arc::new)).collect()
}

/// `name` is such as `rocky-dual`, or `rocky` for IPv4. `index` sets its addresses apart.
pub fn profile(name: &str, id: &str, index: usize) -> Option<SavedHost> {
    let (system, network) = name.split_once('-').unwrap_or((name, "ipv4"));
    let (_, has_ipv4, has_ipv6) = NETWORKS.into_iter().find(|(known, ..)| *known == network)?;
    let (mut grains, number) = (DATA.get("common")?.clone(), index + 11);
    grains.merge(DATA.get("systems")?.get(system)?.clone());
    grains.merge(names(id));
    let ipv4 = Some(format!("192.0.2.{number}")).filter(|_| has_ipv4);
    grains.merge(addresses(ipv4, Some(format!("2001:db8::{number}")).filter(|_| has_ipv6)));
    Some(SavedHost {
        id: id.into(),
        machine: true,
        grains,
        is_profile: true,
        ..SavedHost::default()
    })
}

fn names(id: &str) -> Value {
    let short = ["host", "nodename", "localhost"].map(|key| (key, id.to_owned()));
    Value::map(short.into_iter().chain([("fqdn", format!("{id}.example.test"))]))
}

fn addresses(ipv4: Option<String>, ipv6: Option<String>) -> Value {
    let interfaces = |loopback: &[&str], own: Vec<&String>| {
        Value::map([("lo", Value::list(loopback.iter().copied())), ("eth0", Value::list(own))])
    };
    let with_loopback = |loopback: &str, own: &Option<String>| {
        Value::list([loopback].into_iter().chain(own.as_deref()))
    };
    Value::map([
        ("ipv4", with_loopback("127.0.0.1", &ipv4)),
        ("ipv6", with_loopback("::1", &ipv6)),
        ("fqdn_ip4", Value::list(&ipv4)),
        ("fqdn_ip6", Value::list(&ipv6)),
        ("ip4_interfaces", interfaces(&["127.0.0.1"], ipv4.iter().collect())),
        ("ip6_interfaces", interfaces(&["::1"], ipv6.iter().collect())),
        ("ip_interfaces", interfaces(&["127.0.0.1", "::1"], ipv4.iter().chain(&ipv6).collect())),
    ])
}

/// The lookups that a profile's grains can answer. It is taken to be on any interface or network
/// that is asked about.
pub(super) fn answer(grains: &Value, call: &Call) -> Option<Value> {
    let with_loopback = call.named.get("include_loopback").is_some_and(Value::is_truthy);
    let grain = match call.function.as_str() {
        "network.interfaces" => return Some(interfaces(grains)),
        "network.ip_addrs" | "network.ipaddrs" if with_loopback => "ipv4",
        "network.ip_addrs6" | "network.ipaddrs6" if with_loopback => "ipv6",
        "network.ip_addrs" | "network.ipaddrs" => "fqdn_ip4",
        "network.ip_addrs6" | "network.ipaddrs6" => "fqdn_ip6",
        "network.get_hostname" => "host",
        "network.get_fqdn" => "fqdn",
        _ => return None,
    };
    grains.get(grain).cloned()
}

fn interfaces(grains: &Value) -> Value {
    let family = |grain, name: &str, more: &[(&str, &str)]| {
        let own = grains.get(grain).and_then(|all| all.get(name)).map_or(&[][..], Value::items);
        let entry = |address: &Value| {
            Value::map(
                [("address", address.to_string().as_str())].into_iter().chain(more.iter().copied()),
            )
        };
        Value::list(own.iter().map(entry))
    };
    let interface = |(name, scope)| {
        let inet = family("ip4_interfaces", name, &[("netmask", "255.255.255.0"), ("label", name)]);
        let inet6 = family("ip6_interfaces", name, &[("prefixlen", "64"), ("scope", scope)]);
        let hwaddr = grains.get("hwaddr_interfaces").and_then(|all| all.get(name)).cloned();
        let fields =
            [("up", true.into()), ("hwaddr", hwaddr.into()), ("inet", inet), ("inet6", inet6)];
        (name, Value::map(fields.into_iter().filter(|(_, value): &(_, Value)| value.is_truthy())))
    };
    Value::map([("lo", "host"), ("eth0", "global")].map(interface))
}
