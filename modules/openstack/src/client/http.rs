//! One HTTP request, on a connection of its own: so a request that never left is known not to have.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{self, HeaderMap};
use reqwest::{Client, Method, Proxy, Response, redirect, retry};
use serde_json::Value as Json;
use url::{Position, Url};

use super::{Cause, CloudError, proxy, tls};
use crate::config::Config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
const LARGEST_ANSWER: usize = 64 << 20;
const LONGEST_QUOTE: usize = 400;

/// It embeds a server's flavor, and still takes a server group's `policies` as a list.
const COMPUTE_VERSION: &str = "2.47";
/// Asked for only by a create that needs it.
const WITH_VOLUME_TYPE: &str = "2.67";

pub(super) struct Http {
    pub config: Config,
    /// For `http` and for `https`, so that a cloud without TLS needs no usable `cacert`.
    clients: [OnceLock<Result<Client, CloudError>>; 2],
}

pub(super) struct Answer {
    pub headers: HeaderMap,
    /// Null if it is empty.
    pub body: Json,
}

impl Http {
    pub fn new(config: Config) -> Self {
        Self { config, clients: Default::default() }
    }

    /// An answer that is not a success is an error.
    pub async fn exchange(
        &self,
        method: &Method,
        url: &Url,
        token: Option<&str>,
        body: Option<&Json>,
    ) -> Result<Answer, CloudError> {
        let mut place = url[Position::BeforeHost..Position::AfterPort].to_owned();
        if let Some(proxy) = proxy::for_url(url)? {
            place += &format!(" (through {proxy})");
        }
        let volume_type =
            body.and_then(|it| it.pointer("/server/block_device_mapping_v2/0/volume_type"));
        let version = volume_type.map_or(COMPUTE_VERSION, |_| WITH_VOLUME_TYPE);
        let mut request = self
            .client(url.scheme() == "https")?
            .request(method.clone(), url.clone())
            .header(header::ACCEPT, "application/json")
            .header("OpenStack-API-Version", format!("compute {version}"))
            .header("X-OpenStack-Nova-API-Version", version);
        if let Some(token) = token {
            request = request.header("X-Auth-Token", token);
        }
        if let Some(body) = body {
            request =
                request.header(header::CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let unanswered = |cause: String| {
            CloudError::new(Cause::Unanswered, format!("no answer from {place}: {cause}"))
        };
        let mut response = request.send().await.map_err(|error| match error {
            error if error.is_builder() => CloudError::invalid(root_cause(&error)),
            error if error.is_connect() => self.not_connected(&place, &error),
            error => unanswered(root_cause(&error)),
        })?;
        let bytes = read_body(&mut response).await.map_err(unanswered)?;
        let status = response.status().as_u16();
        tracing::debug!("openstack: {method} {place}{} {status}", url.path());
        let body = if bytes.is_empty() { Ok(Json::Null) } else { serde_json::from_slice(&bytes) };
        if response.status().is_success() {
            let body = body.map_err(|_| unanswered("what it sent is not JSON".into()))?;
            return Ok(Answer { headers: response.headers().clone(), body });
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

    fn client(&self, is_secure: bool) -> Result<Client, CloudError> {
        let build = || {
            let proxy = Proxy::custom(|url| Some(proxy::for_url(url).ok()??.url));
            let builder = Client::builder()
                .tls_backend_preconfigured(tls::settings(&self.config, is_secure)?)
                .proxy(proxy)
                .user_agent(concat!("saltern/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(ANSWER_TIMEOUT)
                .pool_max_idle_per_host(0)
                // The caller knows what is safe to repeat, and the token goes to no other host.
                .retry(retry::never())
                .redirect(redirect::Policy::none());
            builder.build().map_err(|error| {
                CloudError::invalid(format!("could not set up HTTP: {}", root_cause(&error)))
            })
        };
        self.clients[usize::from(is_secure)].get_or_init(build).clone()
    }

    fn not_connected(&self, place: &str, error: &reqwest::Error) -> CloudError {
        let cause = root_cause(error);
        if causes(error).any(|cause| cause.is::<rustls::Error>()) {
            let origin = &self.config.origin;
            return CloudError::invalid(format!(
                "TLS with {place} failed: {cause}; see `cacert` in {origin}"
            ));
        }
        CloudError::new(Cause::NotSent, format!("cannot reach {place}: {cause}"))
    }
}

async fn read_body(response: &mut Response) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LARGEST_ANSWER {
            return Err(format!("it sent more than {} MiB", LARGEST_ANSWER >> 20));
        }
    }
    Ok(bytes)
}

/// The `source` of an I/O error skips the error that it wraps.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => cause.source(),
    })
}

fn root_cause(error: &reqwest::Error) -> String {
    match causes(error).last() {
        _ if error.is_timeout() => "it timed out".into(),
        Some(cause) => cause.to_string(),
        None => error.to_string(),
    }
}

/// Each service wraps its message in a key of its own.
fn complaint(body: &Json) -> Option<String> {
    let mut wrappers = body.as_object()?.values().chain([body]);
    wrappers
        .find_map(|wrapper| wrapper["message"].as_str().or(wrapper["faultstring"].as_str()))
        .map(String::from)
}
