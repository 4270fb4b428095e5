//! An authenticated HTTP client for one API server, direct or through a host.

use std::error::Error;
use std::fs;
use std::sync::Arc;
use std::task::{Context, Poll};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::BoxFuture;
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceBuilder};

use super::{ApiError, ClusterOptions, kubeconfig};
use crate::{Shell, Stream, tls};

pub(super) struct Connection {
    client: kube::Client,
    /// As messages name it.
    pub server: String,
}

impl Connection {
    pub async fn open(options: &ClusterOptions) -> Result<Self, ApiError> {
        let config = kubeconfig::load(options).await?;
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = match (url.scheme_str(), url.host()) {
            (Some(scheme), Some(host)) => format!("{scheme}://{host}{port}"),
            _ => {
                return Err(ApiError::invalid(
                    "the kubeconfig's `server` must start with https://",
                ));
            }
        };
        let dialer = Dialer { via: options.via.clone() };
        // A credential plugin is a program, and it runs here.
        let built = tokio::task::spawn_blocking(move || client(config, dialer)).await;
        let client = built.map_err(BoxError::from).flatten().map_err(|error| {
            let cause = root_cause(error.as_ref());
            ApiError::invalid(format!(
                "cannot use the credentials for {server}: {cause}; try them with `kubectl version`"
            ))
        })?;
        Ok(Self { client, server })
    }

    /// The error is the cause alone.
    pub async fn send(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, String> {
        let response = self.client.send(request.map(Body::from)).await;
        let (head, body) = response.map_err(|error| root_cause(&error))?.into_parts();
        let bytes = body.collect_bytes().await.map_err(|error| root_cause(&error))?;
        Ok(http::Response::from_parts(head, bytes.into()))
    }
}

/// kube's own stack would add retries that the caller cannot see.
fn client(mut config: kube::Config, dialer: Dialer) -> Result<kube::Client, BoxError> {
    let identity = take_identity(&mut config.auth_info)?;
    let mut settings = config.rustls_client_config()?;
    if let Some((chain, key)) = identity {
        let chain = CertificateDer::pem_slice_iter(&chain).collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(&key)?;
        settings.client_auth_cert_resolver =
            tls::client_identity(settings.crypto_provider(), chain, key)?;
    }
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(settings).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let connector = builder.enable_http1().wrap_connector(dialer);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connector));
    Ok(kube::Client::new(service, "default"))
}

type Pem = Vec<u8>;

/// The certificate and its key, so that kube does not load them. Half a pair is left for it to refuse.
fn take_identity(user: &mut AuthInfo) -> Result<Option<(Pem, Pem)>, BoxError> {
    let load = |data: Option<&str>, file: &Option<String>| -> Result<_, BoxError> {
        Ok(match (data, file) {
            (Some(data), _) => Some(BASE64_STANDARD.decode(data.replace(char::is_whitespace, ""))?),
            (None, Some(file)) => Some(fs::read(file).map_err(|error| format!("{file}: {error}"))?),
            (None, None) => None,
        })
    };
    let chain = load(user.client_certificate_data.as_deref(), &user.client_certificate)?;
    let key = load(user.client_key_data.as_ref().map(|it| it.expose_secret()), &user.client_key)?;
    let pair = chain.zip(key).filter(|_| user.exec.is_none());
    if pair.is_some() {
        (user.client_certificate_data, user.client_certificate) = (None, None);
        (user.client_key_data, user.client_key) = (None, None);
    }
    Ok(pair)
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

#[derive(Clone)]
struct Dialer {
    via: Option<Arc<Shell>>,
}

impl Dialer {
    async fn dial(self, url: Uri) -> Result<TokioIo<Box<dyn Stream>>, BoxError> {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let port =
            url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
        if let Some(shell) = self.via {
            return Ok(TokioIo::new(shell.dial(host, port).await?));
        }
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        Ok(TokioIo::new(Box::new(stream)))
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Box<dyn Stream>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(self.clone().dial(url))
    }
}

impl connect::Connection for Box<dyn Stream> {
    fn connected(&self) -> connect::Connected {
        connect::Connected::new()
    }
}
