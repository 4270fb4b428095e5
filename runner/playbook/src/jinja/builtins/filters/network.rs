//! Filters on IP addresses. Each takes one address or a list, with or without a prefix length.

use std::net::IpAddr;

use ipnet::IpNet;
use minijinja::Value;

use crate::jinja::builtins::{Args, Builtin, builtin};
use crate::jinja::fault::{Fault, MAX_ITEMS, Outcome, check_items};
use crate::jinja::session::Step;
use crate::jinja::values::{self, Number, Python, none, try_filter};

/// What Python's `ipaddress` calls private.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 \
    ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";

pub const FILTERS: &[Builtin] = &[
    builtin(
        "is_ip|is_ipv4|is_ipv6(value, options=None)",
        "Whether it is an address.",
        |_, args| Ok(accepted(args.get("value"), args, version(args))?.is_some().into()),
    ),
    builtin("ipaddr|ipv4|ipv6(value, options=None)", "Only the addresses.", |_, args| {
        each(args, version(args), |address| Ok(address.to_text().into()))
    }),
    builtin("ip_host(value, options=None, version=None)", "With a prefix length.", |_, args| {
        each(args, given_version(args)?, |address| Ok(address.network.to_string().into()))
    }),
    builtin("network_hosts(value, options=None, version=None)", "A network's hosts.", |_, args| {
        each(args, given_version(args)?, |Address { network, .. }| {
            let skipped = usize::from(network.addr().is_ipv6() && network.prefix_len() < 127);
            check_items(size(network).try_into().unwrap_or(MAX_ITEMS + 1))?;
            Ok(values::list(network.hosts().skip(skipped).map(|host| host.to_string())))
        })
    }),
    builtin("network_size(value, options=None, version=None)", "A network's size.", |_, args| {
        each(args, given_version(args)?, |address| Ok(Number::Int(size(address.network)).into()))
    }),
    builtin("ipwrap(data)", "IPv6 addresses in brackets.", |_, args| {
        let wrap = |item: &Value| match Address::parse(item) {
            Some(address) if address.version() == 6 => format!("[{item}]").into(),
            _ => item.clone(),
        };
        let data = args.get("data").defined()?;
        Ok(data
            .list()
            .map_or_else(|| wrap(data), |all| values::list(all.snapshot().iter().map(wrap))))
    }),
    builtin("filter_by_networks(values, networks)", "The addresses inside them.", within_networks),
];

struct Address {
    network: IpNet,
    has_prefix: bool,
}

impl Address {
    fn parse(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        let (host, prefix) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let host: IpAddr = host.parse().ok()?;
        let with_prefix = |prefix: &str| match prefix.parse() {
            Ok(length) => IpNet::new(host, length).ok(),
            Err(_) => IpNet::with_netmask(host, prefix.parse().ok()?).ok(),
        };
        let network = prefix.map_or(Some(host.into()), with_prefix)?;
        Some(Self { network, has_prefix: prefix.is_some() })
    }

    fn version(&self) -> i128 {
        if self.network.addr().is_ipv4() { 4 } else { 6 }
    }

    fn to_text(&self) -> String {
        if self.has_prefix { self.network.to_string() } else { self.network.addr().to_string() }
    }

    fn is_in(&self, networks: &str) -> bool {
        let mut networks = networks.split_whitespace().filter_map(|it| it.parse::<IpNet>().ok());
        networks.any(|network| network.contains(&self.network.addr()))
    }

    fn is(&self, option: &str) -> Outcome<bool> {
        Ok(match option.trim().replace(['-', '_'], "").as_str() {
            "" => true,
            "global" | "public" => !self.is_in(PRIVATE) && !self.is_in("100.64.0.0/10"),
            "private" => self.is_in(PRIVATE),
            "linklocal" | "ll" => self.is_in("169.254.0.0/16 fe80::/10"),
            "sitelocal" | "sl" => self.is_in("fec0::/10"),
            "reserved" => self.is_in("240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4"),
            "loopback" | "lo" => self.network.addr().is_loopback(),
            "multicast" => self.network.addr().is_multicast(),
            "unspecified" => self.network.addr().is_unspecified(),
            _ => return Err(Fault::invalid(format!("`{option}` is not a known address type"))),
        })
    }
}

fn size(network: IpNet) -> i128 {
    2i128.saturating_pow((network.max_prefix_len() - network.prefix_len()).into())
}

/// The one that the filter's name ends in.
fn version(args: &Args) -> Option<i128> {
    args.called().split_once('v').and_then(|(_, digit)| digit.parse().ok())
}

fn given_version(args: &Args) -> Outcome<Option<i128>> {
    args.optional("version").map(Python::expect_int).transpose()
}

fn accepted(value: &Value, args: &Args, version: Option<i128>) -> Outcome<Option<Address>> {
    let Some(address) = Address::parse(value.defined()?) else { return Ok(None) };
    let mut fits = version.is_none_or(|version| version == address.version());
    for option in args.optional_text("options")?.unwrap_or_default().split(',') {
        fits &= address.is(option)?;
    }
    Ok(fits.then_some(address))
}

/// What `make` gives for one address, or for each in a list, IPv4 first.
fn each(args: &Args, version: Option<i128>, make: impl Fn(Address) -> Outcome) -> Outcome {
    let Some(list) = args.get("value").list() else {
        return accepted(args.get("value"), args, version)?.map_or(Ok(none()), make);
    };
    let items = list.snapshot();
    let found = items.iter().filter_map(|item| accepted(item, args, version).transpose());
    let mut found = found.collect::<Outcome<Vec<_>>>()?;
    found.sort_by_key(Address::version);
    values::try_list(found, make)
}

fn within_networks(_: &mut Step, args: &Args) -> Outcome {
    let (all, Some(networks)) = (args.get("values"), args.optional("networks")) else {
        return Ok(args.get("values").clone());
    };
    let parse = |it: &Value| Address::parse(it).ok_or_else(|| it.is_not("an address or network"));
    let networks: Vec<_> = networks.items()?.iter().map(parse).collect::<Outcome<_>>()?;
    let is_inside = |item: &Value| {
        let host = parse(item)?.network.addr();
        Ok(networks.iter().any(|outer| outer.network.contains(&host)))
    };
    let inside = |addresses: &Value| try_filter(addresses.items()?, is_inside).map(values::list);
    let Some(by_interface) = all.dict() else { return inside(all) };
    let pairs = by_interface.pairs().into_iter().map(|(name, it)| Ok((name, inside(&it)?)));
    values::dict(pairs.collect::<Outcome<Vec<_>>>()?)
}
