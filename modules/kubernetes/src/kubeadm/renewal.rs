//! `certificates_renewed`.

use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{
    Action, Change, Decision, Facts, Failure, Halt, HostQuestion, Kind, Observed, Outcome, Query,
    Signature, State, StateSpec, Writer,
};
use saltern_model::Value;
use saltern_transport::{Output, Request, quote};

use super::certificates::{Certificate, Certificates, KNOWN, ReadCertificates};
use super::installation::PATH;

const BACKUPS: &str = "/etc/kubernetes/tmp";
/// kubeadm first tries the API, which is down if the certificates have expired.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(300);
/// The minor from which `kubeadm alpha certs` is `kubeadm certs`.
const CERTS_LEFT_ALPHA: u32 = 20;

pub fn certificates_renewed() -> StateSpec {
    let leaves: Vec<_> =
        KNOWN.iter().filter(|(.., signer)| signer.is_some()).map(|(name, ..)| *name).collect();
    let signature = Signature::new(
        "Renews the host's kubeadm certificates that expire soon, after a backup. It refuses if the key of their CA is not on the host. It restarts nothing.",
    )
    .default("days", Kind::Int, 30, "Renew those with fewer days left than this.")
    .optional("certificates", Kind::list_of(Kind::one_of(&leaves)), "Only these. By default, all that the host has.")
    .flag("force", false, "Renew them on every run, regardless of when they expire.");
    StateSpec::new(ReadCertificates::declare(signature), |args, _| {
        let days = args.int("days").filter(|_| !args.flag("force"));
        Ok(Box::new(Renewed {
            read: ReadCertificates::from_args(args),
            only: args.texts("certificates"),
            days,
        }))
    })
}

struct Renewed {
    read: ReadCertificates,
    only: Vec<String>,
    /// None to renew in any case.
    days: Option<i128>,
}

impl Renewed {
    fn chosen<'a>(&self, all: &'a Certificates) -> Observed<Vec<&'a Certificate>> {
        let is_chosen = |it: &&Certificate| {
            self.only.is_empty() || self.only.iter().any(|name| name == it.name)
        };
        let chosen: Vec<_> =
            all.0.iter().filter(|it| it.signer.is_some()).filter(is_chosen).collect();
        let missing = self.only.iter().map(String::as_str).find(|name| all.get(name).is_none());
        match missing.or(chosen.is_empty().then_some("managed by kubeadm")) {
            Some(name) => Err(Halt::refuse(format!(
                "this host has no certificate {name}; target control-plane hosts, and check `cert_dir`"
            ))),
            None => Ok(chosen),
        }
    }
}

impl State for Renewed {
    fn needs(&self) -> Vec<Query> {
        vec![Query::host(self.read.clone())]
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let all = facts.host(&self.read)?;
        let chosen = self.chosen(&all)?;
        let is_due =
            |it: &Certificate| self.days.is_none_or(|days| i128::from(it.days_left) < days);
        let due: Vec<Certificate> =
            chosen.iter().copied().filter(|it| is_due(it)).cloned().collect();
        if due.is_empty() {
            let least = chosen.iter().map(|it| it.days_left).min().unwrap_or_default();
            return Ok(Decision::done(format!(
                "the first certificate to expire has {least} days left"
            )));
        }
        due.iter().try_for_each(|certificate| check_signer(&all, certificate))?;
        let command = *facts.host(&CertsCommand)?;
        let names = due.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
        let did = format!(
            "renewed {names}; restart the control-plane pods so that all of them use the new ones"
        );
        let change =
            due.iter().fold(Change::new(format!("would renew {names}"), did), |change, it| {
                change.change(it.name, Value::map([("old", it.expires.to_string())]))
            });
        Ok(change.action(Renewal { read: self.read.clone(), command, due, days: self.days }).into())
    }
}

fn check_signer(all: &Certificates, certificate: &Certificate) -> Observed<()> {
    let (name, signer) = (certificate.name, certificate.signer.unwrap_or_default());
    if all.is_external(certificate) {
        return Err(Halt::refuse(format!(
            "{name} is signed by an external CA: the key of `{signer}` is not on this host, so nothing was renewed; \
             have that CA issue a new {}, or leave it out with `certificates`",
            certificate.path
        )));
    }
    match all.get(signer).filter(|ca| ca.days_left < 0) {
        Some(ca) => Err(Halt::refuse(format!(
            "the CA {} expired at {}, so nothing that it signs is valid; rotate the CA first",
            ca.path, ca.expires
        ))),
        None => Ok(()),
    }
}

/// How this host's kubeadm spells its `certs` command.
#[derive(Clone, Debug)]
struct CertsCommand;

impl HostQuestion for CertsCommand {
    type Answer = &'static str;

    fn name(&self) -> Option<String> {
        Some("kubeadm version".into())
    }

    fn script(&self) -> String {
        format!("{PATH}kubeadm version -o short")
    }

    fn parse(&self, output: Output) -> Result<&'static str, Failure> {
        match output.text().split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok()) {
            Some(CERTS_LEFT_ALPHA..) => Ok("kubeadm certs"),
            Some(_) => Ok("kubeadm alpha certs"),
            None => Err(Failure::of_command("use kubeadm, which must be on the PATH", &output)),
        }
    }
}

struct Renewal {
    read: ReadCertificates,
    command: &'static str,
    due: Vec<Certificate>,
    days: Option<i128>,
}

impl Renewal {
    /// With the keys, which kubeadm replaces too. It prints the folder.
    fn backup(&self) -> Request {
        let files = self.due.iter().flat_map(|it| {
            let key = it.path.strip_suffix(".crt").map(|stem| format!("{stem}.key"));
            [it.path.clone()].into_iter().chain(key)
        });
        let files = files.map(|path| quote(&path)).collect::<Vec<_>>().join(" ");
        Request::new(format!(
            r#"set -e; umask 077; mkdir -p {BACKUPS}
            backup=$(mktemp -d "{BACKUPS}/saltern-certificates-$(date +%Y%m%d)-XXXXXX")
            for file in {files}; do
                mkdir -p "$backup${{file%/*}}"
                [ ! -e "$file" ] || cp -p "$file" "$backup$file"
            done
            echo "$backup""#
        ))
    }

    /// kubeadm exits 0 when it passes over a certificate, so only the file tells.
    fn confirm(&self, old: &Certificate, now: &Certificates) -> Result<Value, Failure> {
        let name = old.name;
        let new = now.get(name).filter(|new| new.der != old.der).ok_or_else(|| {
            Failure::new(format!(
                "kubeadm did not change {}; try `{} renew {name}`",
                old.path, self.command
            ))
        })?;
        if self.days.is_some_and(|days| i128::from(new.days_left) < days) {
            let left = new.days_left;
            return Err(Failure::new(format!(
                "even after renewal, {name} has only {left} days left; lower `days`"
            )));
        }
        Ok(Value::map([("old", old.expires.to_string()), ("new", new.expires.to_string())]))
    }
}

#[async_trait]
impl Action for Renewal {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let backup = writer.must("back up the certificates", self.backup()).await?;
        outcome.changes.insert("backup".into(), backup.text().into());
        for Certificate { name, .. } in &self.due {
            let script = format!(
                "{PATH}{} renew {name} --cert-dir={}",
                self.command,
                quote(&self.read.folder)
            );
            let request = Request { timeout: Some(RENEWAL_TIMEOUT), ..Request::new(script) };
            writer.must(&format!("renew {name}"), request).await?;
        }
        let now = writer.reader().ask(&self.read).await?;
        for old in &self.due {
            outcome.changes.insert(old.name.into(), self.confirm(old, &now)?);
        }
        Ok(())
    }
}
