//! The certificates that kubeadm keeps on a control-plane host. No key is read.

use std::collections::BTreeSet;
use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use saltern_contract::{Args, Failure, FunctionSpec, HostQuestion, Kind, Signature};
use saltern_model::Value;
use saltern_transport::{Output, quote};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

const KUBECONFIG_DIR: &str = "/etc/kubernetes";
const SECONDS_A_DAY: i64 = 86_400;

/// Each certificate by kubeadm's name for it, its file, and the CA that signs it. A `.crt` is in
/// the certificate folder, and a `.conf` is a kubeconfig.
pub const KNOWN: [(&str, &str, Option<&str>); 14] = [
    ("ca", "ca.crt", None),
    ("etcd-ca", "etcd/ca.crt", None),
    ("front-proxy-ca", "front-proxy-ca.crt", None),
    ("admin.conf", "admin.conf", Some("ca")),
    ("apiserver", "apiserver.crt", Some("ca")),
    ("apiserver-etcd-client", "apiserver-etcd-client.crt", Some("etcd-ca")),
    ("apiserver-kubelet-client", "apiserver-kubelet-client.crt", Some("ca")),
    ("controller-manager.conf", "controller-manager.conf", Some("ca")),
    ("etcd-healthcheck-client", "etcd/healthcheck-client.crt", Some("etcd-ca")),
    ("etcd-peer", "etcd/peer.crt", Some("etcd-ca")),
    ("etcd-server", "etcd/server.crt", Some("etcd-ca")),
    ("front-proxy-client", "front-proxy-client.crt", Some("front-proxy-ca")),
    ("scheduler.conf", "scheduler.conf", Some("ca")),
    ("super-admin.conf", "super-admin.conf", Some("ca")),
];

/// Prints `NAME KEY BASE64` for a file that exists; KEY says whether the key lies beside it.
const SHOW: &str = r#"
show() {
    [ -e "$2" ] || { [ ! -e "${2%/*}" ] || [ -x "${2%/*}" ] || ls "${2%/*}/." >/dev/null; return; }
    case $2 in
        *.conf) data=$(sed -n 's/^ *client-certificate-data: *//p' "$2") ;;
        *) data=$(sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$2") && data=$(echo "$data" | base64 | tr -d '\n') ;;
    esac || return
    if [ -e "${2%.crt}.key" ]; then key=yes; else key=no; fi
    echo "$1 $key" $data
}
date +%s"#;

#[derive(Clone, Debug)]
pub struct Certificate {
    pub name: &'static str,
    pub path: String,
    /// None for a CA.
    pub signer: Option<&'static str>,
    pub der: Vec<u8>,
    pub expires: Timestamp,
    /// By the host's clock; negative once it has expired.
    pub days_left: i64,
    has_key: bool,
}

#[derive(Clone)]
pub struct Certificates(pub Vec<Certificate>);

impl Certificates {
    pub fn get(&self, name: &str) -> Option<&Certificate> {
        self.0.iter().find(|certificate| certificate.name == name)
    }

    /// Whether the key that signs it is not on this host.
    pub fn is_external(&self, certificate: &Certificate) -> bool {
        self.get(certificate.signer.unwrap_or(certificate.name)).is_none_or(|ca| !ca.has_key)
    }
}

#[derive(Clone, Debug)]
pub struct ReadCertificates {
    pub folder: String,
}

impl ReadCertificates {
    pub fn declare(signature: Signature) -> Signature {
        signature.default(
            "cert_dir",
            Kind::Path,
            "/etc/kubernetes/pki",
            "kubeadm's `certificatesDir`.",
        )
    }

    pub fn from_args(args: &Args) -> Self {
        Self { folder: args.required_text("cert_dir").into() }
    }

    fn path(&self, file: &str) -> String {
        format!("{}/{file}", if file.ends_with(".conf") { KUBECONFIG_DIR } else { &self.folder })
    }

    fn certificate(&self, line: &str, now: i64) -> Option<Result<Certificate, Failure>> {
        let mut words = line.split_whitespace();
        let (name, has_key, data) = (words.next()?, words.next()? == "yes", words.next());
        let (name, file, signer) = *KNOWN.iter().find(|(known, ..)| *known == name)?;
        // A kubeconfig that logs in some other way has nothing that expires here.
        if data.is_none() && file.ends_with(".conf") {
            return None;
        }
        let path = self.path(file);
        let pem = data.and_then(|data| BASE64.decode(data.trim_matches(['"', '\''])).ok());
        let der = pem.and_then(|pem| Some(parse_x509_pem(&pem).ok()?.1.contents));
        let Some((expires, der)) = der.and_then(|der| Some((expiry(&der)?, der))) else {
            return Some(Err(Failure::new(format!(
                "{path} holds no valid certificate; restore it from a backup"
            ))));
        };
        let days_left = expires.as_second().saturating_sub(now).div_euclid(SECONDS_A_DAY);
        Some(Ok(Certificate { name, path, signer, der, expires, days_left, has_key }))
    }
}

impl HostQuestion for ReadCertificates {
    type Answer = Certificates;

    fn name(&self) -> Option<String> {
        Some(format!("certificates {}", self.folder))
    }

    fn script(&self) -> String {
        let show = |(name, file, _): &(&str, &str, _)| {
            format!("\nshow {name} {} || exit", quote(&self.path(file)))
        };
        format!("{SHOW}{}", KNOWN.iter().map(show).collect::<String>())
    }

    fn parse(&self, output: Output) -> Result<Certificates, Failure> {
        let text = output.text();
        let mut lines = text.lines();
        let now = lines.next().and_then(|line| line.parse().ok()).filter(|_| output.succeeded());
        let now = now.ok_or_else(|| {
            Failure::of_command("read kubeadm's certificates, which needs root", &output)
        })?;
        lines
            .filter_map(|line| self.certificate(line, now))
            .collect::<Result<_, _>>()
            .map(Certificates)
    }
}

/// Its alternative names and addresses.
pub fn names(der: &[u8]) -> Option<BTreeSet<String>> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    let extension = certificate.subject_alternative_name().ok()?;
    let names =
        extension.iter().flat_map(|it| &it.value.general_names).filter_map(|name| match name {
            GeneralName::DNSName(name) => Some(name.to_lowercase()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
                Some(v4.or(<[u8; 16]>::try_from(*bytes).map(IpAddr::from)).ok()?.to_string())
            }
            _ => None,
        });
    Some(names.collect())
}

pub fn expiry(der: &[u8]) -> Option<Timestamp> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()
}

pub fn lookup() -> FunctionSpec {
    let signature = Signature::new(
        "The host's kubeadm certificates by name, each with `path`, `expires`, `days_left`, `ca` (its signer) and `external` (the signer's key is not on the host). It needs neither kubeadm nor the API.",
    );
    FunctionSpec::lookup(ReadCertificates::declare(signature), |args, facts| {
        let all = facts.host(&ReadCertificates::from_args(args))?;
        Ok(Value::map(all.0.iter().map(|certificate| {
            let details = Value::map([
                ("path", Value::from(&certificate.path)),
                ("expires", certificate.expires.to_string().into()),
                ("days_left", certificate.days_left.into()),
                ("ca", certificate.signer.into()),
                ("external", all.is_external(certificate).into()),
            ]);
            (certificate.name, details)
        })))
    })
}
