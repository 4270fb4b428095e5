//! Calls to etcd's JSON gateway, over connections that the host makes.

mod access;
mod error;

use std::time::Duration;

use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use saltern_contract::{Failure, Reader};
use saltern_transport::Stream;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_rustls::TlsConnector;

pub use access::Access;
pub use error::CallError;

use crate::url::Url;

const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than etcd's own limit on a proposal, so that its verdict is heard.
const WRITE_TIMEOUT: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: usize = 4 << 20;

pub struct Client<'a> {
    reader: &'a Reader,
    tls: Option<TlsConnector>,
}

impl<'a> Client<'a> {
    pub async fn new(reader: &'a Reader, access: &Access) -> Result<Self, Failure> {
        Ok(Self { reader, tls: access.tls(reader).await? })
    }

    pub async fn read<T: DeserializeOwned>(&self, url: &Url, call: &str) -> Result<T, CallError> {
        let answer = async { collect(self.open(url, call, &json!({})).await?).await };
        T::deserialize(self.observed(url, call, answer).await?).map_err(CallError::garbled)
    }

    /// As [`Self::read`], with arguments. Saved facts do not keep it.
    pub async fn query<T: DeserializeOwned>(
        &self,
        url: &Url,
        call: &str,
        body: &Value,
    ) -> Result<T, CallError> {
        let answer =
            within(WRITE_TIMEOUT, async { collect(self.open(url, call, body).await?).await });
        serde_json::from_slice(&answer.await?).map_err(CallError::garbled)
    }

    /// Saved facts keep a member's silence too.
    async fn observed(
        &self,
        url: &Url,
        call: &str,
        answer: impl Future<Output = Result<Vec<u8>, CallError>>,
    ) -> Result<Value, CallError> {
        let live = async {
            let answer = within(READ_TIMEOUT, answer).await;
            match answer.and_then(|it| serde_json::from_slice(&it).map_err(CallError::garbled)) {
                Err(CallError::HostLost(failure)) => Err(failure),
                other => Ok(other),
            }
        };
        self.reader.observations().answer(&format!("etcd {url} {call}"), live).await?
    }

    /// Only actions call this.
    pub async fn write(&self, url: &Url, call: &str, body: &Value) -> Result<(), CallError> {
        self.write_within(WRITE_TIMEOUT, url, call, body).await
    }

    pub async fn write_within(
        &self,
        limit: Duration,
        url: &Url,
        call: &str,
        body: &Value,
    ) -> Result<(), CallError> {
        within(limit, self.open(url, call, body)).await.map(drop)
    }

    /// The answer of a call that streams. It has begun with a success.
    pub async fn stream(&self, url: &Url, call: &str) -> Result<Incoming, CallError> {
        Ok(within(WRITE_TIMEOUT, self.open(url, call, &json!({}))).await?.into_body())
    }

    /// The member's own verdict, which covers alarms, a leader and a read through the quorum.
    pub async fn check_health(&self, url: &Url) -> Result<(), CallError> {
        let answer = async { collect(self.send(url, Method::GET, "/health", "").await?).await };
        let answer = self.observed(url, "health", answer).await?;
        let text = |key| answer.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        match (text("health"), text("reason")) {
            (Some("true"), _) => Ok(()),
            (_, reason) => {
                Err(CallError::Passing(reason.unwrap_or("/health reports a failure").into()))
            }
        }
    }

    async fn open(&self, url: &Url, call: &str, body: &Value) -> Answer {
        // etcd 3.3 has the gateway only under the second prefix.
        for prefix in ["v3", "v3beta"] {
            let path = format!("/{prefix}/{call}");
            let response = self.send(url, Method::POST, &path, &body.to_string()).await?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let text = collect(response).await?;
            let error = serde_json::from_slice(&text).ok();
            if error.is_some() || status != StatusCode::NOT_FOUND {
                return Err(CallError::of_answer(status, error, &text));
            }
        }
        Err(CallError::Lasting(
            "it has no JSON gateway; if it is etcd's client port, start etcd with \
             --enable-grpc-gateway"
                .into(),
        ))
    }

    async fn send(&self, url: &Url, method: Method, path: &str, body: &str) -> Answer {
        tracing::debug!("etcd: {method} {url}{path} {body}");
        let request = Request::builder().method(method).uri(path);
        let request = request.header(header::HOST, url.authority());
        let request = request.header(header::CONTENT_TYPE, "application/json");
        let request = request.body(body.to_owned()).map_err(CallError::garbled)?;
        let stream = TokioIo::new(self.connect(url).await?);
        let handshake = hyper::client::conn::http1::handshake(stream).await;
        let (mut sender, connection) = handshake.map_err(|error| CallError::of_link(&error))?;
        // It ends when the answer is read or dropped.
        tokio::spawn(connection);
        sender.send_request(request).await.map_err(|error| CallError::of_link(&error))
    }

    async fn connect(&self, url: &Url) -> Result<Box<dyn Stream>, CallError> {
        let stream = self.reader.dial(&url.host(), url.port).await?;
        if !url.is_secure {
            return Ok(stream);
        }
        let no_tls = || CallError::Lasting("it needs TLS; list it under `endpoints`".into());
        let name = ServerName::try_from(url.host()).map_err(CallError::garbled)?;
        let secured = self.tls.as_ref().ok_or_else(no_tls)?.connect(name, stream).await;
        Ok(Box::new(secured.map_err(|error| CallError::of_link(&error))?))
    }
}

type Answer = Result<Response<Incoming>, CallError>;

async fn collect(response: Response<Incoming>) -> Result<Vec<u8>, CallError> {
    let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
    Ok(body.map_err(|error| CallError::of_link(error.as_ref()))?.to_bytes().into())
}

pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, CallError>>,
) -> Result<T, CallError> {
    let late = || CallError::Passing(format!("no answer in {}s", limit.as_secs()));
    tokio::time::timeout(limit, call).await.map_err(|_| late())?
}
