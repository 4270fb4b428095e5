//! Whom to trust, and the client's own certificate.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::CloudError;
use crate::config::Config;

type Certificates = Vec<CertificateDer<'static>>;

/// Without `is_secure` only a proxy may speak TLS, and the cloud's own files are not read.
pub(super) fn settings(config: &Config, is_secure: bool) -> Result<ClientConfig, CloudError> {
    let unusable = |key: &str| {
        let path = config.get(key).unwrap_or_default();
        CloudError::invalid(format!(
            "cannot use {path}, the `{key}` of {}; it must be a readable PEM file",
            config.origin
        ))
    };
    let file = |key| config.get(key).filter(|_| is_secure);
    #[expect(deprecated, reason = "the Kubernetes client uses ring, and one provider is enough")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let trusted = match file("cacert") {
        _ if !config.checks_certificates() => None,
        Some(path) => Some(read(path.as_ref()).ok_or_else(|| unusable("cacert"))?),
        None => Some(load_native_certs().certs),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().flatten().cloned());
    let verifier =
        Verifier { trusted, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| CloudError::invalid(format!("could not set up TLS: {error}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(path) = file("cert") else { return Ok(builder.with_no_client_auth()) };
    let setting = if config.get("key").is_some() { "key" } else { "cert" };
    let key = PrivateKeyDer::from_pem_file(config.get("key").unwrap_or(path));
    let key = key.map_err(|_| unusable(setting))?;
    let chain = read(path.as_ref()).ok_or_else(|| unusable("cert"))?;
    let identity = saltern_transport::tls::client_identity(builder.crypto_provider(), chain, key);
    Ok(builder.with_client_cert_resolver(identity.map_err(|_| unusable(setting))?))
}

/// A PEM file, or a folder of them.
fn read(path: &Path) -> Option<Certificates> {
    let found = match path.is_dir() {
        true => load_certs_from_paths(None, Some(path)).certs,
        false => CertificateDer::pem_file_iter(path).and_then(Iterator::collect).ok()?,
    };
    Some(found).filter(|all| !all.is_empty())
}

/// rustls's own checks, but for two things that OpenSSL allows: `verify: false`, and a server that
/// presents the very certificate that is trusted, even one that says that it is a CA's.
#[derive(Debug)]
struct Verifier {
    /// None to trust any server.
    trusted: Option<Certificates>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

fn check_dates(certificate: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
        .map_err(|_| CertificateError::BadEncoding)?;
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < parsed.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > parsed.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        if trusted.contains(certificate) {
            check_dates(certificate, now)?;
        } else {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
