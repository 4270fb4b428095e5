//! `certificate_names_updated`

use std::collections::BTreeSet;
use std::net::IpAddr;

use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Observed, Rule, Script, Signature, StateSpec,
};
use saltern_model::Value;
use saltern_transport::{Request, quote};
use serde_json::Value as Json;
use x509_parser::pem::parse_x509_pem;

use super::BACKUPS;
use crate::json::{items, text};
use crate::kubeadm::ask::kubeadm::{Config, declare_host, running};
use crate::kubeadm::ask::{Ask, complaint};
use crate::kubeadm::certificates::{ReadCertificates, names};
use crate::kubeadm::config;
use crate::kubeadm::desired::Desired;
use crate::kubeadm::installation::{Inspect, PATH};

/// Each by kubeadm's name, with its files, its CA's, and where the ClusterConfiguration has its names.
const SERVING: [(&str, &str, &str, &str); 3] = [
    ("apiserver", "apiserver", "ca", "/apiServer/certSANs"),
    ("etcd-server", "etcd/server", "etcd/ca", "/etcd/local/serverCertSANs"),
    ("etcd-peer", "etcd/peer", "etcd/ca", "/etcd/local/peerCertSANs"),
];

pub fn certificate_names_updated() -> StateSpec {
    let signature = Signature::new(
        "Reissues the serving certificates of the API server and etcd if their names (SANs) differ from those that kubeadm generates from `settings`. The servers load a new certificate without a restart.",
    )
    .flag("force", false, "Also drop SANs that were added by hand.");
    Rule { check: |_| Ok(()), needs: |_| Vec::new(), decide }.state(declare_host(signature))
}

pub struct Names {
    certificate: &'static str,
    file: &'static str,
    ca: &'static str,
    /// As a JSON pointer.
    pub place: &'static str,
    is_external: bool,
    added: BTreeSet<String>,
    /// Those that kubeadm-config has, and is about to lose.
    removed: BTreeSet<String>,
    pub by_hand: BTreeSet<String>,
}

/// kubeadm works in `$scratch/pki`, so that it meets no certificate that is in use.
fn preparation(args: &Args, facts: &Facts) -> Observed<String> {
    let (cluster, version) =
        (Desired::read(args, facts)?.cluster, running(&*facts.host(&Inspect)?));
    let mut config = Config::new(cluster, version.as_ref(), args, facts)?;
    config.cluster["certificatesDir"] = "/proc/self/cwd/pki".into();
    Ok(format!("cd \"$scratch\" && mkdir -p pki/etcd || exit\n{}", config.write("")))
}

/// kubeadm tells which names it would give, by signing with CAs that it makes for the purpose.
pub fn compare(args: &Args, facts: &Facts) -> Observed<Vec<Names>> {
    let (host, stored) = (facts.host(&Inspect)?, config::stored(facts)?);
    let serving = &SERVING[..if host.manifests.contains_key("etcd") { 3 } else { 1 }];
    let mut script = preparation(args, facts)?;
    for (certificate, file, ca, _) in serving {
        let ca = ca.replace('/', "-");
        script += &format!(
            "for phase in {ca} {certificate}; do \"$program\" init phase certs $phase --config config; done >/dev/null 2>>errors\n\
             part {certificate}; cat pki/{file}.crt\n"
        );
    }
    let parts = Ask::installed("kubeadm", &(script + "part errors; cat errors"), facts)?
        .map_err(Halt::refuse)?;
    let all = facts.host(&ReadCertificates { folder: host.certificate_folder().into() })?;
    let each = serving.iter().map(|&(certificate, file, ca, place)| {
        let pem = parts.get(certificate).and_then(|it| parse_x509_pem(it.as_bytes()).ok());
        let wanted = pem.and_then(|(_, pem)| names(&pem.contents)).ok_or_else(|| {
            let said = parts.get("errors").map(|it| complaint(it)).unwrap_or_default();
            Halt::refuse(format!("kubeadm cannot make the certificate {certificate}: {said}"))
        })?;
        let own = all.get(certificate).ok_or_else(|| {
            Halt::refuse(format!(
                "this host has no certificate {certificate}; restore it from a backup"
            ))
        })?;
        let now = names(&own.der).unwrap_or_default();
        let spelt =
            |name: String| name.parse::<IpAddr>().map_or(name.to_lowercase(), |it| it.to_string());
        let known: Vec<_> = items(stored.pointer(place).unwrap_or(&Json::Null))
            .map(|it| spelt(text(it).into()))
            .collect();
        let (removed, by_hand) =
            (&now - &wanted).into_iter().partition(|name| known.contains(name));
        let (added, is_external) = (&wanted - &now, all.is_external(own));
        Ok(Names { certificate, file, ca, place, is_external, added, removed, by_hand })
    });
    each.collect()
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let mut due = compare(args, facts)?;
    due.retain(|it| !it.added.is_empty() || !it.removed.is_empty());
    if due.is_empty() {
        return Ok(Decision::done("the certificates have the right SANs"));
    }
    let listed = due.iter().map(|it| it.certificate).collect::<Vec<_>>().join(", ");
    let mut change = Change::new(format!("would reissue {listed}"), format!("reissued {listed}"));
    let mut script = format!(
        "{PATH}set -e; umask 077; pki={} scratch={BACKUPS}/signing\nrm -rf $scratch; mkdir -p $scratch\n{}",
        quote(facts.host(&Inspect)?.certificate_folder()),
        preparation(args, facts)?
    );
    for Names { certificate, file, ca, is_external, added, removed, by_hand, .. } in due {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(", ");
        if is_external {
            return Err(Halt::refuse(format!(
                "{certificate} needs different SANs ({}), and its CA's key is not on this host; have that CA reissue it first",
                list(&(&added | &removed))
            )));
        }
        if !by_hand.is_empty() && !args.flag("force") {
            return Err(Halt::refuse(format!(
                "{certificate} is about to lose the names {}; `saltern cluster adopt` keeps them, and --force drops them",
                list(&by_hand)
            )));
        }
        let both = [("added", added), ("removed", &removed | &by_hand)];
        let both = both.into_iter().filter(|(_, names)| !names.is_empty());
        change =
            change.change(certificate, Value::map(both.map(|(key, it)| (key, Value::list(it)))));
        // The certificate goes last, so that a pair that is half replaced is made again.
        script += &format!(
            "ln -sf \"$pki\"/{ca}.crt \"$pki\"/{ca}.key \"$(dirname pki/{ca})\"\n\
             kubeadm init phase certs {certificate} --config config\n\
             for end in key crt; do\n\
             cp -p \"$pki\"/{file}.$end ../{certificate}.$end; cp -p \"$pki\"/{file}.$end \"$pki\"/{file}.new\n\
             cat pki/{file}.$end >\"$pki\"/{file}.new; mv \"$pki\"/{file}.new \"$pki\"/{file}.$end\n\
             done\n"
        );
    }
    Ok(change
        .action(Script::new("sign the certificates", Request::new(script + "rm -r $scratch")))
        .into())
}
