//! Where etcd is, and the host's certificates for it. The key is only ever held in memory.

use std::fmt::Display;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use saltern_contract::{Args, Failure, HostQuestion, Kind, Reader, Signature};
use saltern_model::{Diagnostic, Value};
use saltern_transport::{Output, quote};
use tokio_rustls::TlsConnector;

use crate::url::Url;

const CACERT: &str = "/etc/kubernetes/pki/etcd/ca.crt";
const CERT: &str = "/etc/kubernetes/pki/etcd/healthcheck-client.crt";
const KEY: &str = "/etc/kubernetes/pki/etcd/healthcheck-client.key";

#[derive(Clone, Debug)]
pub struct Access {
    pub endpoints: Vec<Url>,
    certificates: Certificates,
}

impl Access {
    pub fn declare(signature: Signature) -> Signature {
        let local = Value::list(["https://127.0.0.1:2379"]);
        let about = "etcd's client URLs, as seen from the host. Only one has to answer.";
        signature
            .default("endpoints", Kind::list_of(Kind::Text), local, about)
            .default("cacert", Kind::Path, CACERT, "For https: etcd's CA, on the host.")
            .default("cert", Kind::Path, CERT, "For https: a client certificate, on the host.")
            .default("key", Kind::Path, KEY, "For https: that certificate's key, on the host.")
    }

    pub fn from_args(args: &Args) -> Result<Self, Diagnostic> {
        let mut endpoints = Vec::new();
        // etcdctl's users write them with commas.
        for text in args.texts("endpoints").iter().flat_map(|texts| texts.split(',')) {
            endpoints.push(Url::from_argument(args, "endpoints", text.trim())?);
        }
        if endpoints.is_empty() {
            let hint = "list a member's client URL, or leave it out for this host's own member";
            return Err(args.invalid("endpoints", "`endpoints` is empty").hint(hint));
        }
        let [cacert, cert, key] = ["cacert", "cert", "key"].map(|k| args.required_text(k).into());
        Ok(Self { endpoints, certificates: Certificates { cacert, cert, key } })
    }

    pub fn through(&self, endpoints: Vec<Url>) -> Self {
        Self { endpoints, certificates: self.certificates.clone() }
    }

    pub(super) async fn tls(&self, reader: &Reader) -> Result<Option<TlsConnector>, Failure> {
        match self.endpoints.iter().any(|url| url.is_secure) && !reader.observations().is_offline()
        {
            true => Ok(Some(reader.ask(&self.certificates).await?)),
            false => Ok(None),
        }
    }
}

#[derive(Clone, Debug)]
struct Certificates {
    cacert: String,
    cert: String,
    key: String,
}

impl HostQuestion for Certificates {
    type Answer = TlsConnector;

    fn script(&self) -> String {
        let [cacert, cert, key] = [&self.cacert, &self.cert, &self.key].map(|path| quote(path));
        // An etcd that is not kubeadm's may not ask for a client certificate.
        let may_lack = self.cacert != CACERT && self.cert == CERT && self.key == KEY;
        let stop = if may_lack { format!("[ -e {cert} ] || exit 0") } else { String::new() };
        format!("set -e\ncat {cacert}\n{stop}\nprintf '\\0'\ncat {cert}\nprintf '\\0'\ncat {key}")
    }

    fn parse(&self, output: Output) -> Result<TlsConnector, Failure> {
        // Standard output may hold the key, so no message quotes it.
        if !output.succeeded() {
            return Err(Failure::new(format!(
                "could not read etcd's certificates ({}); set `cacert`, `cert` and `key`, and log \
                 in as root or with sudo",
                output.error_text()
            )));
        }
        let mut files = output.stdout.split(|byte| *byte == 0);
        let mut roots = RootCertStore::empty();
        for authority in certificates(&self.cacert, files.next().unwrap_or_default())? {
            roots.add(authority).map_err(|error| unusable(&self.cacert, error))?;
        }
        #[expect(
            deprecated,
            reason = "the Kubernetes client uses ring, and one provider is enough"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Failure::new(format!("could not set up TLS: {error}")))?
            .with_root_certificates(roots);
        let (Some(cert), Some(key)) = (files.next(), files.next()) else {
            return Ok(Arc::new(builder.with_no_client_auth()).into());
        };
        let chain = certificates(&self.cert, cert)?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| unusable(&self.key, "it holds no unencrypted key in PEM form"))?;
        let pair = format!("{} with {}", self.cert, self.key);
        let identity =
            saltern_transport::tls::client_identity(builder.crypto_provider(), chain, key);
        let identity = identity.map_err(|error| unusable(&pair, error))?;
        Ok(Arc::new(builder.with_client_cert_resolver(identity)).into())
    }
}

fn certificates(path: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Failure> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| unusable(path, "it holds no certificate in PEM form"))
}

fn unusable(path: &str, cause: impl Display) -> Failure {
    Failure::new(format!("cannot use {path}: {cause}; check `cacert`, `cert` and `key`"))
}
