//! The host's names and addresses. DNS is never asked: it can hang when it is most needed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use saltern_model::Value;

use super::{Found, Report};
use crate::network::{Family, Interfaces, hosts_file, texts};

pub fn grains(report: &Report) -> Found {
    let node = report.uname()[1];
    let hosts = hosts_file(report.file("/etc/hosts"));
    let fqdn = hosts.canonical_name(node);
    let (host, domain) = fqdn.split_once('.').unwrap_or((fqdn, ""));
    let interfaces = Interfaces::parse(report.lines("addresses"));
    let mut resolved = hosts.resolve(fqdn);
    resolved.sort_unstable();
    resolved.dedup();
    if resolved.is_empty() {
        resolved = interfaces.global_addresses();
    }
    let resolved = |family: Family| texts(resolved.iter().filter(|ip| family.holds(ip)));
    let by_interface = |families: &[Family]| {
        Value::map(interfaces.iter().map(|interface| {
            let addresses = families.iter().flat_map(|family| interface.addresses(*family));
            (&interface.name, texts(addresses))
        }))
    };
    let hardware = interfaces.iter().filter_map(|each| Some((&each.name, each.hardware.as_ref()?)));
    let mut found = vec![
        ("nodename", node.into()),
        ("localhost", node.into()),
        ("host", host.into()),
        ("domain", domain.into()),
        ("fqdn", fqdn.into()),
        ("fqdns", Value::list(Some(fqdn).filter(|_| !domain.is_empty()))),
        ("ipv4", texts(interfaces.addresses(Family::V4))),
        ("ipv6", texts(interfaces.addresses(Family::V6))),
        ("fqdn_ip4", resolved(Family::V4)),
        ("fqdn_ip6", resolved(Family::V6)),
        ("ip_interfaces", by_interface(&[Family::V4, Family::V6])),
        ("ip4_interfaces", by_interface(&[Family::V4])),
        ("ip6_interfaces", by_interface(&[Family::V6])),
        ("hwaddr_interfaces", Value::map(hardware)),
        ("dns", resolver(report.file("/etc/resolv.conf"))),
    ];
    found.extend(gateways(report.lines("routes")));
    found
}

fn resolver(lines: &[&str]) -> Value {
    let values = |keyword: &str| -> Vec<&str> {
        let lines = lines.iter().filter_map(|line| line.split(['#', ';']).next());
        let rows = lines.map(str::split_whitespace);
        rows.filter_map(|mut row| (row.next() == Some(keyword)).then_some(row)).flatten().collect()
    };
    let servers = values("nameserver");
    let (v6, v4): (Vec<&str>, Vec<&str>) = servers.iter().partition(|server| server.contains(':'));
    Value::map([
        ("nameservers", Value::list(servers)),
        ("ip4_nameservers", Value::list(v4)),
        ("ip6_nameservers", Value::list(v6)),
        ("sortlist", Value::list(values("sortlist"))),
        ("domain", values("domain").pop().unwrap_or_default().into()),
        ("search", Value::list(values("search"))),
        ("options", Value::list(values("options"))),
    ])
}

fn gateways(routes: &[&str]) -> Found {
    let all: Vec<_> = routes.iter().filter_map(|route| gateway(route)).collect();
    let of = |family: Family| {
        all.iter().find(|ip| family.holds(ip)).map_or(false.into(), |ip| ip.to_string().into())
    };
    vec![
        ("ip_gw", (!all.is_empty()).into()),
        ("ip4_gw", of(Family::V4)),
        ("ip6_gw", of(Family::V6)),
    ]
}

/// From a line of `/proc/net/route` or `/proc/net/ipv6_route`.
fn gateway(route: &str) -> Option<IpAddr> {
    let address: IpAddr = match route.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00000000", next_hop, ..] => {
            Ipv4Addr::from(u32::from_str_radix(next_hop, 16).ok()?.swap_bytes()).into()
        }
        [_, _, _, _, next_hop, ..] => {
            Ipv6Addr::from(u128::from_str_radix(next_hop, 16).ok()?).into()
        }
        _ => return None,
    };
    (!address.is_unspecified()).then_some(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_full_name_comes_from_the_hosts_file() {
        let text = "@@ files\n/etc/hosts:192.0.2.9 db10.example.test db10\n\
            /etc/hosts:2001:DB8::1 db1.example.test db1 # ours\n\
            @@ uname\nLinux db1 6.1 x86_64\n@@ routes\neth0\t00000000\t010200C0\t0003";
        let found = Value::map(grains(&Report::new(text)));
        let shown = ["fqdn", "domain", "fqdn_ip4", "fqdn_ip6", "ip4_gw", "ip6_gw"]
            .map(|key| found.get(key).unwrap().to_string());
        assert_eq!(
            shown,
            ["db1.example.test", "example.test", "[]", "['2001:db8::1']", "192.0.2.1", "False"]
        );
    }
}
