//! Whom to trust, and the client's own certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;

use crate::CloudError;
use crate::config::Config;

pub(super) fn connector(config: &Config) -> Result<TlsConnector, CloudError> {
    let unusable = |key: &str| {
        let path = config.get(key).unwrap_or_default();
        CloudError::invalid(format!(
            "cannot use {path}, the `{key}` of {}; it must be a readable PEM file",
            config.origin
        ))
    };
    let certificates = |key: &str, path: &str| {
        let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
        found.ok().filter(|all: &Vec<_>| !all.is_empty()).ok_or_else(|| unusable(key))
    };
    #[expect(deprecated, reason = "the Kubernetes client uses ring, and one provider is enough")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| CloudError::invalid(format!("could not set up TLS: {error}")))?;
    let builder = if config.checks_certificates() {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match config.get("cacert") {
            Some(path) => certificates("cacert", path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        builder.with_root_certificates(roots)
    } else {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer(algorithms)))
    };
    let client = match config.get("cert") {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let setting = if config.get("key").is_some() { "key" } else { "cert" };
            let key = PrivateKeyDer::from_pem_file(config.get("key").unwrap_or(path));
            let key = key.map_err(|_| unusable(setting))?;
            let chain = certificates("cert", path)?;
            builder.with_client_auth_cert(chain, key).map_err(|_| unusable(setting))?
        }
    };
    Ok(Arc::new(client).into())
}

/// What `verify: false` asks for.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
