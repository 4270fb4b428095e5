//! Which machine a URL names. Addresses are compared as numbers, and names by what they resolve to.

use std::net::IpAddr;

use saltern_contract::files::FileQuery;
use saltern_contract::{Args, Context, Facts, Failure, HostQuestion, Observed, Query};
use saltern_files::HostsFile;
use saltern_model::Value;
use saltern_transport::{Output, quote};

use crate::member::Member;
use crate::status::ClusterStatus;
use crate::url::Url;

/// The host that a state runs on.
pub struct ThisHost {
    addresses: Vec<IpAddr>,
    name: Option<String>,
    hosts_file: String,
}

impl ThisHost {
    pub fn new(args: &Args, context: &Context) -> Self {
        let grain = |name| context.grains.get(name).map_or(&[][..], Value::items);
        let parse = |text: &Value| text.scalar_text()?.split('%').next()?.parse().ok();
        Self {
            addresses: grain("ipv4").iter().chain(grain("ipv6")).filter_map(parse).collect(),
            name: grain("nodename").first().and_then(Value::scalar_text),
            hosts_file: args.required_text("hosts_file").to_owned(),
        }
    }

    pub fn needs(&self) -> Vec<Query> {
        vec![FileQuery::Contents(self.hosts_file.clone()).into()]
    }

    pub fn resolver<'a>(&'a self, facts: &'a Facts) -> Observed<Resolver<'a>> {
        Ok(Resolver { host: self, facts, hosts: HostsFile::read(facts, &self.hosts_file)? })
    }
}

pub struct Resolver<'a> {
    host: &'a ThisHost,
    facts: &'a Facts,
    hosts: HostsFile,
}

impl Resolver<'_> {
    /// The members that have a peer URL on this host, and on `port` if that is given.
    pub fn own_members<'s>(
        &self,
        status: &'s ClusterStatus,
        port: Option<u16>,
    ) -> Observed<Vec<&'s Member>> {
        members_where(status, |member, url| {
            if port.is_some_and(|port| port != url.port) {
                return Ok(false);
            }
            // Every host has a loopback: a member that is known by it is ours only if it is here.
            let addresses = self.addresses(url)?;
            let is_nameless = addresses.iter().all(IpAddr::is_loopback);
            Ok(self.is_own(url)? && (!is_nameless || self.is_near(status, member)?))
        })
    }

    /// The members that have this peer URL, by any spelling or alias of its address.
    pub fn members_at<'s>(
        &self,
        status: &'s ClusterStatus,
        wanted: &Url,
    ) -> Observed<Vec<&'s Member>> {
        let exact = members_where(status, |_, url| Ok(url.authority() == wanted.authority()))?;
        if !exact.is_empty() {
            return Ok(exact);
        }
        let addresses = self.addresses(wanted)?;
        members_where(status, |_, url| {
            let is_shared = |address: &IpAddr| addresses.contains(address);
            Ok(url.port == wanted.port && self.addresses(url)?.iter().any(is_shared))
        })
    }

    /// As [`Self::members_at`], where a URL of this host stands for all its addresses.
    pub fn members_like<'s>(
        &self,
        status: &'s ClusterStatus,
        wanted: &Url,
    ) -> Observed<Vec<&'s Member>> {
        let found = self.members_at(status, wanted)?;
        match found.is_empty() && self.is_own(wanted)? {
            true => self.own_members(status, Some(wanted.port)),
            false => Ok(found),
        }
    }

    pub fn is_own(&self, url: &Url) -> Observed<bool> {
        // Debian puts the host's own name on 127.0.1.1, which no interface lists.
        let own_name = self.host.name.iter().flat_map(|name| self.hosts.resolve(name));
        let own_loopbacks: Vec<_> = own_name.filter(IpAddr::is_loopback).collect();
        let is_own = |ip: &IpAddr| self.host.addresses.contains(ip) || own_loopbacks.contains(ip);
        Ok(self.addresses(url)?.iter().any(is_own))
    }

    /// For a message: "192.0.2.1, 2001:db8::1, or an alias of them in /etc/hosts".
    pub fn describe_host(&self) -> String {
        let listed: Vec<_> = self.host.addresses.iter().map(IpAddr::to_string).collect();
        format!("{}, or an alias of them in {}", listed.join(", "), self.host.hosts_file)
    }

    /// Whether the member, or else the cluster, was reached on this host.
    fn is_near(&self, status: &ClusterStatus, member: &Member) -> Observed<bool> {
        let Some(report) = status.report(member.id).or(status.reports.first()) else {
            return Ok(false);
        };
        Ok(self.is_own(&report.url)?
            || self.addresses(&report.url)?.iter().any(IpAddr::is_loopback))
    }

    /// The hosts file first and then DNS, as the host's own resolver has it.
    fn addresses(&self, url: &Url) -> Observed<Vec<IpAddr>> {
        if let Some(address) = url.address() {
            return Ok(vec![address]);
        }
        let listed = self.hosts.resolve(url.host().trim_end_matches('.'));
        match listed.is_empty() {
            true => Ok(self.facts.host(&Dns(url.host()))?.to_vec()),
            false => Ok(listed),
        }
    }
}

fn members_where(
    status: &ClusterStatus,
    test: impl Fn(&Member, &Url) -> Observed<bool>,
) -> Observed<Vec<&Member>> {
    let mut found = Vec::new();
    for member in &status.members {
        let verdicts: Observed<Vec<_>> = member.peers().map(|url| test(member, &url)).collect();
        if verdicts?.contains(&true) {
            found.push(member);
        }
    }
    Ok(found)
}

/// A name's addresses in DNS alone: the hosts file on disk may not be the one that counts.
#[derive(Clone, Debug)]
struct Dns(String);

impl HostQuestion for Dns {
    type Answer = Vec<IpAddr>;

    fn name(&self) -> Option<String> {
        Some(format!("dns {}", self.0))
    }

    fn script(&self) -> String {
        format!("RES_OPTIONS='timeout:2 attempts:1' getent -s dns -- ahosts {}", quote(&self.0))
    }

    fn parse(&self, output: Output) -> Result<Vec<IpAddr>, Failure> {
        let address = |line: &str| line.split_whitespace().next()?.parse().ok();
        Ok(output.text().lines().filter_map(address).collect())
    }
}
