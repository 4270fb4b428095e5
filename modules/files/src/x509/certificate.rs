//! `x509.certificate_managed`

use async_trait::async_trait;
use saltern_contract::files::{Source, decode};
use saltern_contract::{
    Action, Args, Change, Context, Decision, Facts, Failure, Halt, Kind, Observed, Outcome,
    Parameter, Prepared, State, StateSpec, Writer,
};
use saltern_model::{Map, Value};
use saltern_transport::{Request, quote};

use super::profile::{self, DESCRIBE, Profile};
use super::signer::{self, Remote, Signer};
use super::{PRELUDE, ask_of_file, key, on_file, seconds_left};
use crate::arguments;
use crate::draft::{Draft, UPDATE};
use crate::file::placement::Placement;

const DIGESTS: [&str; 3] = ["sha256", "sha384", "sha512"];

pub fn spec() -> StateSpec {
    let key = Parameter::new(
        "public_key",
        Kind::Text,
        "The key to certify: a private or public one, as a path or PEM. By default, the signing key.",
    );
    let signature = on_file("A certificate. It is reissued if its subject, extensions, key or CA differ, or it is about to expire.")
        .with(key.alias("private_key"))
        .optional("signing_private_key", Kind::Path, "The key that signs.")
        .optional("signing_cert", Kind::Path, "The CA's certificate. Without one, the certificate is self-signed.")
        .optional("ca_server", Kind::Text, "The host that has the CA's key and certificate. Only the public key is sent there.")
        .optional("signing_policy", Kind::Text, "One of that host's `x509_signing_policies`. It overrides these arguments.")
        .default("days_valid", Kind::Int, 365, "How many days a new certificate is valid.")
        .optional("days_remaining", Kind::Int, "Renew it this many days before it expires; 0 never renews. By default 90, or a third of a shorter validity period.")
        .with(Parameter::new("digest", Kind::one_of(&DIGESTS), "The hash algorithm for a new signature; sha256 by default.").alias("algorithm"))
        .optional("copypath", Kind::Path, "A folder on the signing host for a copy, named by its serial number.")
        .unsupported(&["csr", "append_certs", "managed_private_key", "subject", "serial_number", "not_before", "not_after"])
        .unsupported(&["public_key_passphrase", "private_key_passphrase", "signing_private_key_passphrase", "pkcs12_passphrase"]);
    StateSpec::new(profile::declare(signature), prepare)
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    let Signer { settings, remote } = signer::read(args, context)?;
    let text = |key| settings.get(key).and_then(Value::scalar_text);
    let invalid = |key, message: &str, hint| args.invalid(key, message).hint(hint);
    let signing_key = text("signing_private_key").ok_or_else(|| {
        arguments::missing(
            args,
            "signing_private_key",
            "there is no key to sign the certificate with",
        )
    })?;
    let (key, ca) = (text("public_key").unwrap_or(signing_key.clone()), text("signing_cert"));
    if ca.is_none() && key != signing_key {
        return Err(arguments::missing(
            args,
            "signing_cert",
            "the certificate is not self-signed, so it needs the CA's certificate",
        )
        .into());
    }
    if remote.is_some() && args.get("public_key").is_none() {
        return Err(arguments::missing(args, "public_key", "there is no key to certify").into());
    }
    let days = text("days_valid")
        .and_then(|it| it.parse::<i128>().ok())
        .filter(|days| (1..=1_000_000).contains(days));
    let days = days.ok_or_else(|| {
        invalid("days_valid", "`days_valid` is not a number of days", "give 1 or more")
    })?;
    let renewal = args.int("days_remaining").unwrap_or(if days > 90 { 90 } else { days / 3 });
    if renewal >= days {
        return Err(invalid(
            "days_remaining",
            "every run would renew it",
            "make `days_remaining` less than `days_valid`",
        )
        .into());
    }
    let digest = text("algorithm").or(text("digest")).unwrap_or("sha256".into()).to_lowercase();
    if !DIGESTS.contains(&digest.as_str()) {
        return Err(invalid(
            "signing_policy",
            "the policy's digest is not supported",
            "use sha256, sha384 or sha512",
        )
        .into());
    }
    Ok(Box::new(Certificate {
        path: arguments::path(args, "name")?,
        placement: Placement::read(args, "mode")?,
        profile: Profile::read(&settings)
            .map_err(|why| invalid("name", &why, "`saltern modules x509` lists the arguments"))?,
        copies: text("copypath"),
        key,
        signing_key,
        ca,
        remote,
        days,
        renewal,
        digest,
    }))
}

#[derive(Clone)]
struct Certificate {
    path: String,
    placement: Placement,
    profile: Profile,
    key: String,
    signing_key: String,
    ca: Option<String>,
    remote: Option<Remote>,
    copies: Option<String>,
    days: i128,
    renewal: i128,
    digest: String,
}

impl Certificate {
    /// Empty if a dry run has made it, and None if the certificate signs itself.
    fn ca_certificate(&self, facts: &Facts) -> Observed<Option<String>> {
        let Some(path) = &self.ca else { return Ok(None) };
        let files = facts.files();
        let text = match &self.remote {
            Some(remote) => remote.certificate.clone(),
            None if files.target(path)?.is_some() && files.observed_at(path)?.is_none() => {
                Some(String::new())
            }
            None => files.read(path)?.map(|it| decode(&it)),
        };
        let place = self.remote.as_ref().map_or("this host", |it| &it.id);
        text.map(Some).ok_or_else(|| {
            Halt::refuse(format!("{place} has no {path} yet; apply the CA's states first"))
        })
    }

    /// Empty if the certificate that is there will do.
    fn differences(&self, facts: &Facts) -> Observed<Map> {
        let (ca, public) = (self.ca_certificate(facts)?, key::public(facts, &self.key)?);
        if self.remote.is_none() {
            key::public(facts, &self.signing_key)?;
        }
        let wanted = profile::parts(&self.profile.trial().text(facts)?.unwrap_or_default());
        let verify = match &ca {
            Some(ca) => format!("printf %s {} | openssl verify -partial_chain -no_check_time -trusted /dev/stdin \"$file\"", quote(ca)),
            None => r#"[ "$(openssl x509 -noout -subject_hash -in "$file")" = "$(openssl x509 -noout -issuer_hash -in "$file")" ]"#.into(),
        };
        let script = format!(
            "cat \"$file\" >/dev/null || exit\n! grep -q 'PRIVATE KEY' \"$file\" || {{ echo 'it holds a private key, which would be lost' >&2; exit 1; }}\n\
             openssl x509 -noout -enddate -pubkey -in \"$file\" 2>/dev/null || exit 0\n\
             if {verify} >/dev/null 2>&1; then echo issuer=same; fi\nopenssl x509 -in \"$file\" {DESCRIBE}"
        );
        let found = match facts.files().target(&self.path)? {
            Some(_) => {
                ask_of_file(facts, "read the certificate", &self.path, &script)?.unwrap_or_default()
            }
            None => String::new(),
        };
        let old = profile::parts(&found);
        let mut differences = Map::default();
        for name in
            old.keys().chain(wanted.keys()).filter(|name| old.get(*name) != wanted.get(*name))
        {
            differences.insert(
                name.into(),
                Value::map([("old", old.get(name)), ("new", wanted.get(name))]),
            );
        }
        let Some(left) = seconds_left(&found) else {
            differences.insert("days".into(), self.days.into());
            return Ok(differences);
        };
        let reasons = [
            (
                "key",
                !public.is_some_and(|key| found.contains(&key)),
                "it is for a different key".to_owned(),
            ),
            (
                "issuer",
                !found.lines().any(|line| line == "issuer=same"),
                "it was signed by a different CA".into(),
            ),
            (
                "expiry",
                self.renewal > 0 && left < self.renewal * 86_400,
                format!("it has {} days left", left.max(0) / 86_400),
            ),
        ];
        differences.extend(
            reasons.into_iter().filter(|it| it.1).map(|(key, _, why)| (key.into(), why.into())),
        );
        Ok(differences)
    }

    /// The request only carries the subject, so the signing key signs that too.
    fn signing_script(&self, public: &str) -> String {
        let (key, Self { days, digest, .. }) = (quote(&self.signing_key), self);
        let signer = match &self.ca {
            Some(ca) => format!(r#"-force_pubkey "$scratch/key" -CA {} -CAkey {key}"#, quote(ca)),
            None => format!("-signkey {key}"),
        };
        let copy = self
            .copies
            .as_ref()
            .map(|to| format!(r#"cp "$scratch/new" {}/"$serial.crt""#, quote(to)));
        format!(
            r#"{PRELUDE}set -e; scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; trap 'exit 143' HUP TERM
printf '%s\n' {} >"$scratch/key"; printf %s {} >"$scratch/conf"; serial=$(openssl rand -hex 16)
openssl req -new -utf8 -config "$scratch/conf" -key {key} -passin pass: -subj {} -out "$scratch/request"
openssl x509 -req -in "$scratch/request" -passin pass: -days {days} -{digest} -set_serial "0x$serial" \
    -extfile "$scratch/conf" -extensions wanted {signer} -out "$scratch/new"
{}
cat "$scratch/new""#,
            quote(public),
            quote(&self.profile.configuration),
            quote(&self.profile.subject),
            copy.unwrap_or_default(),
        )
    }

    fn write<'a>(&self, facts: &'a Facts, source: Source) -> Observed<Draft<'a>> {
        let mut draft = Draft::new(facts);
        self.placement.draft_anew(&mut draft, &self.path, source, None)?;
        Ok(draft)
    }
}

impl State for Certificate {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let differences = self.differences(facts)?;
        if differences.is_empty() {
            let mut draft = Draft::new(facts);
            self.placement.draft(&mut draft, &self.path, None)?;
            return Ok(draft.decide(UPDATE, "the certificate"));
        }
        let Draft { files, changes, .. } =
            self.write(facts, Source::Script { script: String::new(), sha256: None })?;
        let change = Change::new("would issue the certificate", "issued the certificate");
        let change = differences
            .into_iter()
            .chain(changes)
            .fold(change, |change, (key, value)| change.change(key, value));
        Ok(change
            .action(Issue { certificate: self.clone(), effect: Box::new(files.into_action()) })
            .into())
    }
}

struct Issue {
    certificate: Certificate,
    effect: Box<dyn Action>,
}

#[async_trait]
impl Action for Issue {
    async fn perform(&self, writer: &Writer, _: &mut Outcome) -> Result<(), Failure> {
        let own = &self.certificate;
        let public =
            writer.must("read the key", Request::new(key::public_script(&own.key))).await?;
        let request = Request::new(own.signing_script(&public.text()));
        let signed = match &own.remote {
            Some(remote) => writer.run_on(&remote.peer, request).await?,
            None => writer.run(request).await?,
        };
        if !signed.succeeded() {
            let place = own.remote.as_ref().map(|it| format!(" on {}", it.id)).unwrap_or_default();
            return Err(Failure::of_command(&format!("sign the certificate{place}"), &signed));
        }
        let write =
            |facts: &Facts| Ok(own.write(facts, signed.stdout.clone().into())?.files.into_action());
        let action = Facts::default().settle(writer.reader(), write).await?;
        action.perform(writer, &mut Outcome::default()).await
    }

    fn simulate(&self, facts: &mut Facts) {
        self.effect.simulate(facts);
    }
}
