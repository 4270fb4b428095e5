//! An authenticated HTTP client for one API server, direct or through a host.

use std::error::Error;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::{self, connect};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{Body, ConfigExt};
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceBuilder};

use super::{ApiError, ClusterOptions, kubeconfig};
use crate::{Shell, Stream};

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
        let built = tokio::task::spawn_blocking(move || client(&config, dialer)).await;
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
fn client(config: &kube::Config, dialer: Dialer) -> Result<kube::Client, BoxError> {
    let connector = config.rustls_https_connector_with_connector(dialer)?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connector));
    Ok(kube::Client::new(service, "default"))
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
