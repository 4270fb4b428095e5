//! One HTTP request, on a connection of its own: so a request that never left is known not to have.

use std::error::Error;
use std::io::ErrorKind;
use std::sync::OnceLock;
use std::time::Duration;

use http::{HeaderMap, Method, Request, header};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use serde_json::Value as Json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use url::{Position, Url};

use super::{Cause, CloudError, tls};
use crate::config::Config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
const LARGEST_ANSWER: usize = 64 << 20;
const LONGEST_QUOTE: usize = 400;

/// It embeds a server's flavor, and still takes a server group's `policies` as a list.
const COMPUTE_VERSION: &str = "2.47";

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct Wire {
    pub config: Config,
    tls: OnceLock<Result<TlsConnector, CloudError>>,
}

pub(super) struct Answer {
    pub headers: HeaderMap,
    /// Null if it is empty.
    pub body: Json,
}

impl Wire {
    pub fn new(config: Config) -> Self {
        Self { config, tls: OnceLock::new() }
    }

    /// An answer that is not a success is an error.
    pub async fn exchange(
        &self,
        method: &Method,
        url: &Url,
        token: Option<&str>,
        body: Option<&Json>,
    ) -> Result<Answer, CloudError> {
        let place = &url[Position::BeforeHost..Position::AfterPort];
        let mut request = Request::builder()
            .method(method)
            .uri(&url[Position::BeforePath..Position::AfterQuery])
            .header(header::HOST, place)
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, concat!("saltern/", env!("CARGO_PKG_VERSION")))
            .header("OpenStack-API-Version", format!("compute {COMPUTE_VERSION}"))
            .header("X-OpenStack-Nova-API-Version", COMPUTE_VERSION);
        if let Some(token) = token {
            request = request.header("X-Auth-Token", token);
        }
        if body.is_some() {
            request = request.header(header::CONTENT_TYPE, "application/json");
        }
        let request = request.body(body.map(Json::to_string).unwrap_or_default());
        let request = request.map_err(|error| CloudError::invalid(error.to_string()))?;
        let stream = self.connect(url, place).await?;
        let unanswered = |cause: String| {
            CloudError::new(Cause::Unanswered, format!("no answer from {place}: {cause}"))
        };
        let (head, bytes) = match timeout(ANSWER_TIMEOUT, converse(stream, request)).await {
            Ok(answer) => answer.map_err(|error| unanswered(error.to_string()))?,
            Err(_) => return Err(unanswered("it timed out".into())),
        };
        let status = head.status.as_u16();
        tracing::debug!("openstack: {method} {place}{} {status}", url.path());
        let body = if bytes.is_empty() { Ok(Json::Null) } else { serde_json::from_slice(&bytes) };
        if head.status.is_success() {
            let body = body.map_err(|_| unanswered("what it sent is not JSON".into()))?;
            return Ok(Answer { headers: head.headers, body });
        }
        let said = body.ok().as_ref().and_then(complaint);
        let said = said.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned());
        let said = self.quote(&said, token);
        Err(CloudError::new(Cause::Status(status), format!("{place} answered {status}: {said}")))
    }

    /// A server may repeat what it was sent.
    fn quote(&self, said: &str, token: Option<&str>) -> String {
        // A schema's complaint goes on with the value, which may be user data.
        let said = said.split(" Value: ").next().unwrap_or_default().to_owned();
        let secrets = self.config.secrets().chain(token);
        let said = secrets.fold(said, |said, secret| said.replace(secret, "********"));
        said.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_QUOTE).collect()
    }

    async fn connect(&self, url: &Url, place: &str) -> Result<Box<dyn Stream>, CloudError> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let connector = match url.scheme() {
            "https" => Some(self.tls.get_or_init(|| tls::connector(&self.config)).clone()?),
            _ => None,
        };
        let connecting = async {
            let port = url.port_or_known_default().unwrap_or_default();
            let stream = TcpStream::connect((host.as_str(), port)).await?;
            stream.set_nodelay(true)?;
            let Some(connector) = connector else { return Ok(Box::new(stream) as Box<dyn Stream>) };
            let name = ServerName::try_from(host.clone()).map_err(std::io::Error::other)?;
            Ok(Box::new(connector.connect(name, stream).await?))
        };
        let connected = timeout(CONNECT_TIMEOUT, connecting).await;
        connected.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())).map_err(
            |error: std::io::Error| match error.kind() {
                ErrorKind::InvalidData => CloudError::invalid(format!(
                    "TLS with {place} failed: {error}; see `cacert` in {}",
                    self.config.origin
                )),
                _ => CloudError::new(Cause::NotSent, format!("cannot reach {place}: {error}")),
            },
        )
    }
}

async fn converse(
    stream: Box<dyn Stream>,
    request: Request<String>,
) -> Result<(http::response::Parts, Vec<u8>), Box<dyn Error + Send + Sync>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // It ends when the answer is read or dropped.
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((head, Limited::new(body, LARGEST_ANSWER).collect().await?.to_bytes().into()))
}

/// Each service wraps its message in a key of its own.
fn complaint(body: &Json) -> Option<String> {
    let mut wrappers = body.as_object()?.values().chain([body]);
    wrappers.find_map(|wrapper| wrapper["message"].as_str()).map(String::from)
}
