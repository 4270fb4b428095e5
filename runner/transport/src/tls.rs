//! A client's certificate, as the servers take it.

use std::sync::Arc;

use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{Error, InconsistentKeys};

/// rustls by itself refuses X.509 version 1, which a plain `openssl x509 -req` writes.
pub fn client_identity(
    provider: &CryptoProvider,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<Arc<dyn ResolvesClientCert>, Error> {
    let pair = CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?);
    match pair.keys_match() {
        Err(mismatch @ Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(mismatch),
        _ => Ok(Arc::new(SingleCertAndKey::from(pair))),
    }
}
