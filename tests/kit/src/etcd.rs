//! A real etcd cluster on a fleet's hosts, with TLS and kubeadm's paths.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::process::run;
use crate::{Authority, Daemon, Fleet, Run, tool};

const PKI: &str = "/etc/kubernetes/pki/etcd";

/// Members are named after their hosts, and listen on 2379 and 2380 in both families.
pub struct Etcd<'a> {
    fleet: &'a Fleet,
    package: String,
    authority: Authority,
    logs: TempDir,
    /// Each host's address or name, as it stands in its peer URL.
    peers: BTreeMap<String, String>,
    running: BTreeMap<String, Daemon>,
}

impl<'a> Etcd<'a> {
    /// A member on each of `hosts`, known by its IPv4 address. `version` is `3.4` or `3.5`.
    pub fn start(fleet: &'a Fleet, version: &str, hosts: &[&str]) -> Self {
        let peers: Vec<_> = hosts.iter().map(|host| (*host, Fleet::ipv4(host))).collect();
        Self::with_peers(fleet, version, &peers)
    }

    /// Each host comes with what stands in its peer URL: a name, an address or `[an address]`.
    pub fn with_peers(fleet: &'a Fleet, version: &str, peers: &[(&str, impl ToString)]) -> Self {
        let mut etcd = Self {
            fleet,
            package: format!("etcd-{version}"),
            authority: Authority::create(),
            logs: TempDir::new().unwrap(),
            peers: peers.iter().map(|(host, peer)| (host.to_string(), peer.to_string())).collect(),
            running: BTreeMap::new(),
        };
        fleet.hosts().iter().for_each(|host| etcd.install_certificates(host));
        peers.iter().for_each(|(host, _)| etcd.launch(host, "new"));
        peers.iter().for_each(|(host, _)| etcd.wait_for(host, &["endpoint", "health"]));
        etcd
    }

    /// Every host of the fleet has them from the start; a wiped one needs them again.
    pub fn install_certificates(&self, host: &str) {
        let own = [format!("{host}-v6"), Fleet::ipv4(host), Fleet::ipv6(host)];
        let mut names = vec![host, "localhost", "127.0.0.1", "::1"];
        names.extend(own.iter().map(String::as_str));
        names.extend(self.peers.get(host).map(|peer| peer.trim_matches(['[', ']'])));
        let server = self.authority.issue(&format!("/CN={host}"), &names);
        let client = self.authority.issue("/CN=kube-etcd-healthcheck-client", &[]);
        for (name, source) in [
            ("ca.crt", &self.authority.identity().cert),
            ("server.crt", &server.cert),
            ("server.key", &server.key),
            ("healthcheck-client.crt", &client.cert),
            ("healthcheck-client.key", &client.key),
        ] {
            self.fleet.write(host, &format!("{PKI}/{name}"), fs::read(source).unwrap());
        }
        let peer = "cp server.crt peer.crt; cp server.key peer.key; chmod 600 *.key";
        self.fleet.sh(host, &format!("cd {PKI}; {peer}"));
    }

    /// Starts a member that the cluster was already told about, or one that was stopped.
    pub fn join(&mut self, host: &str, peer: &str) {
        self.peers.insert(host.to_owned(), peer.to_owned());
        self.launch(host, "existing");
        self.wait_for(host, &["endpoint", "status"]);
    }

    /// Starts a one-member cluster under the same CA. No member can join either one afterwards.
    pub fn found_another_cluster(&mut self, host: &str) {
        self.peers = [(host.to_owned(), Fleet::ipv4(host))].into();
        self.launch(host, "new");
        self.wait_for(host, &["endpoint", "health"]);
    }

    /// Kills the member's process. Its data stays.
    pub fn stop(&mut self, host: &str) {
        self.running.remove(host);
    }

    /// For a member that was removed: those that join later are not told of it.
    pub fn forget(&mut self, host: &str) {
        self.stop(host);
        self.peers.remove(host);
    }

    /// The real etcdctl, against the host's own member.
    pub fn ctl(&self, host: &str, args: &[&str]) -> Run {
        run(&mut self.ctl_command(host, args))
    }

    /// The members as etcdctl lists them on `host`.
    #[track_caller]
    pub fn members(&self, host: &str) -> Vec<Value> {
        let list = self.ctl(host, &["member", "list", "--write-out=json"]).exits(0).json();
        list["members"].as_array().unwrap().clone()
    }

    fn ctl_command(&self, host: &str, args: &[&str]) -> Command {
        let mut etcdctl = Command::new(tool(&self.package, "etcdctl"));
        etcdctl.arg("--endpoints=https://127.0.0.1:2379").arg(format!("--cacert={PKI}/ca.crt"));
        etcdctl.args([format!("--cert={PKI}/peer.crt"), format!("--key={PKI}/peer.key")]);
        self.fleet.inside(host, etcdctl.args(args))
    }

    fn wait_for(&mut self, host: &str, probe: &[&str]) {
        let mut probe = self.ctl_command(host, probe);
        self.running.get_mut(host).unwrap().wait_until(|| run(&mut probe).status == Some(0));
    }

    fn launch(&mut self, host: &str, cluster_state: &str) {
        let (peer, ipv4, ipv6) = (&self.peers[host], Fleet::ipv4(host), Fleet::ipv6(host));
        let listen = |port| format!("https://{ipv4}:{port},https://[{ipv6}]:{port}");
        let cluster = self.peers.iter().map(|(name, peer)| format!("{name}=https://{peer}:2380"));
        let mut etcd = Command::new(tool(&self.package, "etcd"));
        etcd.args([
            format!("--name={host}"),
            "--data-dir=/var/lib/etcd".to_owned(),
            format!("--listen-client-urls=https://127.0.0.1:2379,{}", listen(2379)),
            format!("--advertise-client-urls=https://{peer}:2379"),
            format!("--listen-peer-urls={}", listen(2380)),
            format!("--initial-advertise-peer-urls=https://{peer}:2380"),
            format!("--initial-cluster={}", cluster.collect::<Vec<_>>().join(",")),
            format!("--initial-cluster-state={cluster_state}"),
        ]);
        for (side, file) in [("", "server"), ("peer-", "peer")] {
            etcd.args([
                format!("--{side}client-cert-auth"),
                format!("--{side}trusted-ca-file={PKI}/ca.crt"),
                format!("--{side}cert-file={PKI}/{file}.crt"),
                format!("--{side}key-file={PKI}/{file}.key"),
            ]);
        }
        let log = self.logs.path().join(format!("etcd-{host}.log"));
        self.running.insert(host.to_owned(), Daemon::start(&self.fleet.inside(host, &etcd), log));
    }
}
