//! The functions, and the one question that they share.

use std::net::IpAddr;

use ipnet::IpNet;
use saltern_contract::{
    Args, Facts, Failure, FunctionSpec, Halt, HostQuestion, Kind, Module, Observed, Signature,
};
use saltern_model::Value;
use saltern_transport::Output;

use super::{Family, Interfaces, hosts_file, texts};
use crate::script::{PRELUDE, Sections};

pub fn module() -> Module {
    let interface = |about| Signature::new(about).required("iface", Kind::Text, "Its name.");
    let address = |about| Signature::new(about).required("ip_addr", Kind::Text, "An address.");
    let network = |signature: Signature| signature.required("cidr", Kind::Text, "A network.");
    let of_host = |about, read: fn(&Network) -> Value| {
        FunctionSpec::lookup(Signature::new(about), move |_, facts| Ok(read(&*facts.host(&Ask)?)))
    };
    let hardware = of_interface(interface("An interface's MAC address."), "hwaddr");
    Module::built_in("network", "The host's interfaces, addresses and names.")
        .function("ip_addrs", addresses(Family::V4))
        .function("ipaddrs", addresses(Family::V4))
        .function("ip_addrs6", addresses(Family::V6))
        .function("ipaddrs6", addresses(Family::V6))
        .function("subnets", subnets(Family::V4))
        .function("subnets6", subnets(Family::V6))
        .function("interfaces", of_host("Every interface, with its addresses.", Network::describe))
        .function("get_hostname", of_host("The host's name.", |host| (&host.name).into()))
        .function("get_fqdn", of_host("The full name, by /etc/hosts.", |host| (&host.fqdn).into()))
        .function("hw_addr", hardware.clone())
        .function("hwaddr", hardware)
        .function("interface", of_interface(interface("An interface's IPv4 details."), "inet"))
        .function(
            "interface_ip",
            of_interface(interface("An interface's first IPv4 address."), "inet:0:address"),
        )
        .function(
            "in_subnet",
            FunctionSpec::lookup(
                network(Signature::new("Whether the host has an address in a network.")),
                in_subnet,
            ),
        )
        .function(
            "ip_in_subnet",
            FunctionSpec::lookup(
                network(address("Whether an address is in a network.")),
                |args, _| Ok(cidr(args)?.contains(&ip(args)?).into()),
            ),
        )
        .function(
            "calc_net",
            FunctionSpec::lookup(
                address("The network that an address is in.").optional(
                    "netmask",
                    Kind::Text,
                    "A mask or a length, unless the address has one.",
                ),
                network_of,
            ),
        )
        .function(
            "is_private",
            FunctionSpec::lookup(address("Whether an address is private."), |args, _| {
                Ok(is_private(&ip(args)?).into())
            }),
        )
        .function(
            "is_loopback",
            FunctionSpec::lookup(address("Whether an address is a loopback one."), |args, _| {
                Ok(ip(args)?.is_loopback().into())
            }),
        )
}

#[derive(Clone, Debug)]
struct Ask;

struct Network {
    name: String,
    fqdn: String,
    interfaces: Interfaces,
}

impl HostQuestion for Ask {
    type Answer = Network;

    fn name(&self) -> Option<String> {
        Some("network".into())
    }

    fn script(&self) -> String {
        let script = "echo '@@ name'; uname -n; echo '@@ hosts'; grep -s '' /etc/hosts
            echo '@@ addresses'; ip addr";
        format!("{PRELUDE}{script}")
    }

    fn parse(&self, output: Output) -> Result<Network, Failure> {
        if !output.succeeded() {
            return Err(Failure::of_command("list the addresses with iproute2's `ip`", &output));
        }
        let text = output.text();
        let sections = Sections::new(&text);
        let name = sections.first("name").unwrap_or_default();
        Ok(Network {
            name: name.into(),
            fqdn: hosts_file(sections.lines("hosts")).canonical_name(name).into(),
            interfaces: Interfaces::parse(sections.lines("addresses")),
        })
    }
}

impl Network {
    fn describe(&self) -> Value {
        Value::map(self.interfaces.iter().map(|each| (&each.name, each.to_value())))
    }
}

fn addresses(family: Family) -> FunctionSpec {
    let signature = Signature::new("The host's addresses of this family, sorted.")
        .optional("interface", Kind::list_of(Kind::Text), "Only of these interfaces; globs work.")
        .flag("include_loopback", false, "Include loopback addresses.")
        .optional("cidr", Kind::Text, "Only in this network.")
        .optional("type", Kind::one_of(&["public", "private"]), "Only of this kind.");
    FunctionSpec::lookup(signature, move |args, facts| {
        let network = args.text("cidr").map(|_| cidr(args)).transpose()?;
        let wanted = |address: &IpAddr| {
            (args.flag("include_loopback") || !address.is_loopback())
                && network.is_none_or(|network| network.contains(address))
                && args.text("type").is_none_or(|kind| (kind == "private") == is_private(address))
        };
        Ok(texts(chosen(args, "interface", facts)?.addresses(family).into_iter().filter(wanted)))
    })
}

fn subnets(family: Family) -> FunctionSpec {
    let signature = Signature::new("The networks of this family that the host is on.").optional(
        "interfaces",
        Kind::list_of(Kind::Text),
        "Only of these interfaces.",
    );
    FunctionSpec::lookup(signature, move |args, facts| {
        let networks = chosen(args, "interfaces", facts)?.networks(family);
        let is_loopback = |network: &IpNet| network.addr().is_loopback();
        Ok(texts(networks.into_iter().filter(|network| !is_loopback(network))))
    })
}

fn chosen(args: &Args, key: &str, facts: &Facts) -> Observed<Interfaces> {
    let given = args.texts(key);
    let patterns: Vec<_> = given.iter().flat_map(|text| text.split(',')).map(str::trim).collect();
    Ok(facts.host(&Ask)?.interfaces.matching(if patterns.is_empty() { &["*"] } else { &patterns }))
}

fn of_interface(signature: Signature, path: &'static str) -> FunctionSpec {
    FunctionSpec::lookup(signature, move |args, facts| {
        let (name, host) = (args.required_text("iface"), facts.host(&Ask)?);
        let Some(interface) = host.interfaces.iter().find(|each| each.name == name) else {
            let names: Vec<_> = host.interfaces.iter().map(|each| each.name.as_str()).collect();
            let known = names.join(", ");
            return Err(Halt::refuse(format!("no interface `{name}`; the host has {known}")));
        };
        Ok(interface.to_value().traverse(path, ":").cloned().unwrap_or_else(|| "".into()))
    })
}

fn in_subnet(args: &Args, facts: &Facts) -> Observed<Value> {
    let (network, host) = (cidr(args)?, facts.host(&Ask)?);
    let mut own = [Family::V4, Family::V6].into_iter().flat_map(|of| host.interfaces.addresses(of));
    Ok(own.any(|address| !address.is_loopback() && network.contains(&address)).into())
}

fn network_of(args: &Args, _: &Facts) -> Observed<Value> {
    let text = [args.texts("ip_addr"), args.texts("netmask")].concat().join("/");
    Ok(network(&text)?.trunc().to_string().into())
}

fn cidr(args: &Args) -> Observed<IpNet> {
    network(args.required_text("cidr"))
}

/// An address, perhaps with a length or a mask.
fn network(text: &str) -> Observed<IpNet> {
    let masked = || {
        let (address, mask) = text.split_once('/')?;
        IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok()
    };
    let network =
        text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok().or_else(masked);
    network.ok_or_else(|| Halt::refuse(format!("`{text}` is not a network such as 192.0.2.0/24")))
}

fn ip(args: &Args) -> Observed<IpAddr> {
    let text = args.required_text("ip_addr");
    text.parse().map_err(|_| Halt::refuse(format!("`{text}` is not an IP address")))
}

/// As Python's `ipaddress` sees it, which counts the documentation ranges.
fn is_private(address: &IpAddr) -> bool {
    address.is_loopback()
        || match address {
            IpAddr::V4(v4) => v4.is_private() || v4.is_link_local() || v4.is_documentation(),
            IpAddr::V6(v6) => {
                v6.is_unique_local()
                    || v6.is_unicast_link_local()
                    || v6.segments().starts_with(&[0x2001, 0xdb8])
            }
        }
}
