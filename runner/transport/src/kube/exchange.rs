//! One request and its answer, with a deadline and bounded retries.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;
use http::{Method, header};
use serde_json::Value as Json;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::connection::Connection;
use super::{ApiError, ApiErrorKind, ClusterOptions, Edit, ObjectId};

/// With no version in it, so that a newer saltern still owns what an older one applied.
pub const FIELD_MANAGER: &str = "saltern";
const JSON: &str = "application/json";
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// For this long after the server was given up on, requests fail at once. Otherwise each state of
/// a playbook would sit out a deadline of its own.
const OUTAGE_MEMORY: Duration = Duration::from_secs(2);

/// How long one request may take, retries included.
#[derive(Clone, Copy)]
pub(super) struct RetryPolicy {
    pub deadline: Duration,
    pub attempts: u32,
}

impl RetryPolicy {
    pub const USUAL: Self = Self { deadline: Duration::from_secs(30), attempts: 6 };
}

pub(super) struct Call {
    /// Follows "could not".
    pub doing: String,
    pub method: Method,
    pub path: String,
    pub content_type: &'static str,
    pub body: Vec<u8>,
    pub sends_secret: bool,
    /// What the server has warned of, once it has answered.
    pub warnings: OnceLock<Vec<String>>,
}

impl Call {
    pub fn get(doing: String, path: String) -> Self {
        let (method, body) = (Method::GET, Vec::new());
        Self {
            doing,
            method,
            path,
            content_type: JSON,
            body,
            sends_secret: false,
            warnings: OnceLock::new(),
        }
    }

    pub fn with_body(doing: String, method: Method, path: String, body: &Json) -> Self {
        Self { method, body: body.to_string().into_bytes(), ..Self::get(doing, path) }
    }

    /// `query` is empty or starts with `&`.
    pub fn edit(id: &ObjectId, edit: &Edit, query: &str) -> Result<Self, ApiError> {
        let (verb, method, content_type, body) = match edit {
            Edit::Create(object) => ("create", Method::POST, JSON, object),
            Edit::Replace(object) => ("replace", Method::PUT, JSON, object),
            Edit::Patch(patch) => ("update", Method::PATCH, "application/merge-patch+json", patch),
            Edit::StrategicPatch(patch) => {
                ("update", Method::PATCH, "application/strategic-merge-patch+json", patch)
            }
            Edit::Apply { manifest, .. } => {
                ("apply", Method::PATCH, "application/apply-patch+yaml", manifest)
            }
        };
        let path = match edit {
            Edit::Create(_) => id.resource.collection_path(id.namespace.as_deref())?,
            _ => id.path()?,
        };
        let force =
            if matches!(edit, Edit::Apply { force: true, .. }) { "&force=true" } else { "" };
        let path = format!("{path}?fieldManager={FIELD_MANAGER}{force}{query}");
        let call = Self::with_body(format!("{verb} {id}"), method, path, body);
        Ok(Self { content_type, sends_secret: id.resource.is_secret(), ..call })
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner().unwrap_or_default()
    }

    /// From headers such as `299 - "unknown field \"spec.x\""`.
    fn note_warnings(&self, headers: &header::HeaderMap) {
        let text = |value: &header::HeaderValue| {
            let header = String::from_utf8_lossy(value.as_bytes());
            let quoted = header.get(header.find('"')? + 1..header.rfind('"')?)?;
            Some(match quoted.replace("\\\"", "\"").replace("\\\\", "\\") {
                text if self.sends_secret && !text.starts_with("unknown field") => {
                    "its warning is left out, as it may quote the Secret".into()
                }
                text => text,
            })
        };
        self.warnings
            .get_or_init(|| headers.get_all(header::WARNING).iter().filter_map(text).collect());
    }

    fn request(&self) -> Result<http::Request<Vec<u8>>, ApiError> {
        let request = http::Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header(header::ACCEPT, "application/json, */*")
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::USER_AGENT, format!("saltern/{}", saltern_model::VERSION))
            .body(self.body.clone());
        request.map_err(|error| ApiError::invalid(format!("could not {}: {error}", self.doing)))
    }
}

/// The way to one cluster. It connects at first use.
pub(super) struct Link {
    options: ClusterOptions,
    connection: Mutex<Option<Arc<Connection>>>,
    /// When the server was last given up on, and why.
    outage: Mutex<Option<(Instant, String)>>,
}

impl Link {
    pub fn new(options: ClusterOptions) -> Self {
        Self { options, connection: Mutex::default(), outage: Mutex::default() }
    }

    pub fn connection(&self) -> BoxFuture<'_, Result<Arc<Connection>, ApiError>> {
        Box::pin(async move {
            let mut slot = self.connection.lock().await;
            let connection = match slot.take() {
                Some(connection) => connection,
                None => Arc::new(Connection::open(&self.options).await?),
            };
            Ok(slot.insert(connection).clone())
        })
    }

    pub fn send<'a>(
        &'a self,
        call: &'a Call,
        retries: RetryPolicy,
    ) -> BoxFuture<'a, Result<Vec<u8>, ApiError>> {
        Box::pin(async move {
            let outage = self.outage.lock().await.clone();
            if let Some((_, cause)) = outage.filter(|(since, _)| since.elapsed() < OUTAGE_MEMORY) {
                return Err(self.unanswered(call, &cause).await);
            }
            let result = self.send_with_retries(call, retries).await;
            match &result {
                // A shorter try proves less: it may be one aggregated API that hangs.
                Err(error)
                    if error.kind == ApiErrorKind::Unreachable
                        && retries.deadline >= RetryPolicy::USUAL.deadline
                        && retries.attempts > 1 =>
                {
                    *self.outage.lock().await = Some((Instant::now(), error.said.clone()));
                }
                // The credentials may have been renewed since they were read.
                Err(error) if error.status() == Some(401) => *self.connection.lock().await = None,
                _ => {}
            }
            result
        })
    }

    async fn send_with_retries(
        &self,
        call: &Call,
        retries: RetryPolicy,
    ) -> Result<Vec<u8>, ApiError> {
        let connection = self.connection().await?;
        let deadline = Instant::now() + retries.deadline;
        let (mut attempts, mut backoff) = (1, FIRST_PAUSE);
        loop {
            let error = match timeout_at(deadline, self.attempt(&connection, call)).await {
                Ok(Ok(body)) => return Ok(body),
                Ok(Err(error)) => error,
                Err(_) => {
                    let cause = format!("timed out after {}s", retries.deadline.as_secs());
                    return Err(self.unanswered(call, &cause).await);
                }
            };
            let pause = error.retry_after.unwrap_or(backoff);
            let left = deadline.saturating_duration_since(Instant::now());
            if !error.is_passing() || attempts >= retries.attempts || pause >= left {
                return Err(error);
            }
            tracing::debug!("trying again in {pause:?}: {error}");
            sleep(pause).await;
            (attempts, backoff) = (attempts + 1, backoff * 2);
        }
    }

    async fn attempt(&self, connection: &Connection, call: &Call) -> Result<Vec<u8>, ApiError> {
        let response = match connection.send(call.request()?).await {
            Ok(response) => response,
            Err(cause) => return Err(self.unanswered(call, &cause).await),
        };
        let status = response.status();
        tracing::debug!("{} {} answered {status}", call.method, call.path);
        if status.is_success() {
            call.note_warnings(response.headers());
            return Ok(response.into_body());
        }
        let delay = response.headers().get(header::RETRY_AFTER);
        let retry_after = delay.and_then(|text| text.to_str().ok()?.parse::<u16>().ok());
        let Call { doing, sends_secret, .. } = call;
        let (server, body) = (&connection.server, response.body());
        let error = ApiError::refused(server, doing, status.as_u16(), body, *sends_secret);
        Err(ApiError { retry_after: retry_after.map(|n| Duration::from_secs(n.into())), ..error })
    }

    pub async fn unanswered(&self, call: &Call, cause: &str) -> ApiError {
        let server = match self.connection().await {
            Ok(connection) => connection.server.clone(),
            Err(error) => return error,
        };
        let next_step = match self.options.via {
            _ if cause.contains("certificate") => "check the kubeconfig's server, CA and expiry",
            Some(_) => "check that the API server is up, and that the host's sshd allows forwards",
            None => "check that it is up; with no route to it from here, use --kube-via HOST",
        };
        let doing = &call.doing;
        let message = format!("could not {doing}: no answer from {server}: {cause}; {next_step}");
        ApiError { said: cause.into(), ..ApiError::unreachable(message) }
    }
}
