//! `certificate_served`: a renewed file counts only once its server presents it.

use std::net::Ipv4Addr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error as TlsError, SignatureScheme};
use saltern_contract::{
    Args, Decision, Facts, Failure, FailureKind, Halt, Kind, LiveQuestion, Observed, Reader,
    Signature, State, StateSpec, Wait,
};
use saltern_model::Diagnostic;
use tokio_rustls::TlsConnector;

use super::certificates::{self, ReadCertificates};

const SERVERS: [(&str, u16); 3] = [("apiserver", 6443), ("etcd-server", 2379), ("etcd-peer", 2380)];
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(1);

pub fn certificate_served() -> StateSpec {
    let signature = Signature::new(
        "Waits until a server on the host presents the certificate that is in its file.",
    )
    .default(
        "certificate",
        Kind::one_of(&SERVERS.map(|(name, _)| name)),
        "apiserver",
        "The certificate's name.",
    )
    .default("address", Kind::Text, "127.0.0.1", "The server's address, as seen from the host.")
    .optional("port", Kind::Int, "By default 6443, 2379 or 2380, to suit the certificate.")
    .default("timeout", Kind::Number, 120, "Seconds.");
    StateSpec::new(ReadCertificates::declare(signature), |args, _| {
        Ok(Box::new(Served::read(args)?))
    })
}

struct Served {
    read: ReadCertificates,
    name: String,
    handshake: Handshake,
    timeout: Duration,
}

impl Served {
    fn read(args: &Args) -> Result<Self, Diagnostic> {
        let name = args.required_text("certificate");
        let port = match args.int("port") {
            Some(port) => u16::try_from(port).ok(),
            None => SERVERS.iter().find(|(server, _)| *server == name).map(|(_, port)| *port),
        };
        let port = port.ok_or_else(|| {
            args.invalid("port", "this is not a valid port").hint("give 1 to 65535")
        })?;
        Ok(Self {
            read: ReadCertificates::from_args(args),
            name: name.into(),
            handshake: Handshake { address: args.required_text("address").into(), port },
            timeout: args.seconds("timeout").unwrap_or_default(),
        })
    }
}

impl State for Served {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (all, name) = (facts.host(&self.read)?, &self.name);
        let on_disk = all.get(name).ok_or_else(|| {
            Halt::refuse(format!(
                "this host has no certificate {name}; check the target and `cert_dir`"
            ))
        })?;
        let server = format!("{} port {}", self.handshake.address, self.handshake.port);
        let last_seen = match &*facts.live(&self.handshake)? {
            Ok(der) if *der == on_disk.der => {
                return Ok(Decision::done(format!(
                    "{server} serves {name}, which expires at {}",
                    on_disk.expires
                )));
            }
            Ok(der) => {
                let expires =
                    certificates::expiry(der).map_or("an unknown time".into(), |it| it.to_string());
                format!("another certificate, which expires at {expires}; restart that server")
            }
            Err(problem) => problem.clone(),
        };
        let what = format!("{server} to serve {}", on_disk.path);
        Ok(Decision::Wait(Wait { what, last_seen, timeout: self.timeout, interval: INTERVAL }))
    }
}

/// The certificate that a server presents, or why none was seen.
#[derive(Clone, Debug)]
struct Handshake {
    address: String,
    port: u16,
}

impl Handshake {
    async fn certificate(&self, reader: &Reader) -> Result<Vec<u8>, Failure> {
        let recorder = Arc::new(CertificateRecorder::default());
        let config = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| Failure::new(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(recorder.clone())
            .with_no_client_auth();
        let stream = reader.dial(&self.address, self.port).await?;
        // An address sends no server name, so the answer is the server's main certificate.
        let name = ServerName::from(Ipv4Addr::LOCALHOST);
        let ending = TlsConnector::from(Arc::new(config)).connect(name, stream).await.err();
        let cause = ending.map(|error| error.to_string()).unwrap_or_default();
        recorder.0.get().cloned().ok_or_else(|| Failure::new(format!("no TLS handshake: {cause}")))
    }
}

#[async_trait]
impl LiveQuestion for Handshake {
    type Answer = Result<Vec<u8>, String>;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure> {
        let live = async {
            match tokio::time::timeout(HANDSHAKE_TIMEOUT, self.certificate(reader)).await {
                Ok(Err(failure)) if failure.kind == FailureKind::HostLost => Err(failure),
                Ok(answer) => Ok(answer.map_err(|failure| failure.message)),
                Err(_) => Ok(Err("no answer in time".into())),
            }
        };
        reader.observations().answer(&format!("served {} {}", self.address, self.port), live).await
    }
}

#[expect(deprecated, reason = "the Kubernetes client uses ring, and nothing is sent here")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Keeps the certificate and trusts nothing: every handshake ends there.
#[derive(Debug, Default)]
struct CertificateRecorder(OnceLock<Vec<u8>>);

fn seen_enough<T>() -> Result<T, TlsError> {
    Err(TlsError::General("only the certificate was wanted".into()))
}

type Signed = Result<HandshakeSignatureValid, TlsError>;

impl ServerCertVerifier for CertificateRecorder {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, TlsError> {
        self.0.get_or_init(|| certificate.to_vec());
        seen_enough()
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Signed {
        seen_enough()
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Signed {
        seen_enough()
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
