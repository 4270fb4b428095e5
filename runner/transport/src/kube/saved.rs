//! The API's answers as saved facts keep them.

use futures::future::BoxFuture;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::exchange::{Call, RetryPolicy};
use super::{ApiError, ApiErrorKind, ClusterReader};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Saved {
    Refused {
        status: u16,
        message: String,
        said: String,
        causes: Vec<String>,
        fields: Box<[String]>,
    },
    Answered {
        /// Text, unless it is a JSON object.
        body: Json,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
}

impl Call {
    /// `GET /api/v1/nodes/w1`. What is sent along counts by its digest.
    fn name(&self) -> String {
        let Ok(mut body) = serde_json::from_slice::<Json>(&self.body) else {
            return format!("{} {}", self.method, self.path);
        };
        body.sort_all_objects();
        let digest = Sha256::digest(format!("{} {body}", self.content_type));
        let digest: String = digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        format!("{} {} {digest}", self.method, self.path)
    }
}

impl ClusterReader {
    /// Every request passes through here.
    pub(super) fn send<'a>(
        &'a self,
        call: &'a Call,
        retries: RetryPolicy,
    ) -> BoxFuture<'a, Result<Vec<u8>, ApiError>> {
        Box::pin(async move {
            if self.observations.is_offline() {
                return self.recall(call);
            }
            let answer = self.link.send(call, retries).await;
            if self.observations.is_recording()
                && let Some(saved) = to_save(call, &answer)
            {
                self.observations.record(&call.name(), &saved);
            }
            answer
        })
    }

    pub(super) async fn json(&self, call: &Call, retries: RetryPolicy) -> Result<Json, ApiError> {
        match serde_json::from_slice(&self.send(call, retries).await?) {
            Ok(object @ Json::Object(_)) => Ok(object),
            _ if self.observations.is_offline() => Err(self.observations.miss(&call.name()).into()),
            _ => Err(self.link.unanswered(call, "what it sent is not a Kubernetes object").await),
        }
    }

    fn recall(&self, call: &Call) -> Result<Vec<u8>, ApiError> {
        if let Some(answer) = self.invented.as_ref().and_then(|cluster| cluster.answer(call)) {
            return answer.map(|body| body.to_string().into_bytes());
        }
        match self.observations.get(&call.name()) {
            Some(Saved::Answered { body, warnings }) => {
                call.warnings.get_or_init(|| warnings);
                Ok(body.as_str().map_or_else(|| body.to_string(), String::from).into_bytes())
            }
            Some(Saved::Refused { status, message, said, causes, fields }) => {
                let kind = ApiErrorKind::Status(status);
                Err(ApiError { kind, message, said, causes, fields, retry_after: None })
            }
            // Whoever asks for a dry run has a way to do without.
            None if call.method != Method::GET => Err(crate::NotSaved(call.name()).into()),
            None => Err(self.observations.miss(&call.name()).into()),
        }
    }
}

/// None for a Secret, and where the server did not answer.
fn to_save(call: &Call, answer: &Result<Vec<u8>, ApiError>) -> Option<Saved> {
    match answer {
        _ if call.sends_secret => None,
        Ok(bytes) => {
            let body = serde_json::from_slice(bytes).ok().filter(Json::is_object);
            let mut body = body.unwrap_or_else(|| String::from_utf8_lossy(bytes).into());
            let is_secret = matches!(body["kind"].as_str(), Some("Secret" | "SecretList"));
            if body["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) {
                hide_environments(&mut body);
            }
            let warnings = call.warnings.get().cloned().unwrap_or_default();
            (!is_secret).then_some(Saved::Answered { body, warnings })
        }
        Err(error) => {
            let ApiError { message, said, causes, fields, .. } = error.clone();
            Some(Saved::Refused { status: error.status()?, message, said, causes, fields })
        }
    }
}

/// A list has everybody's pods, and people put passwords in their variables. kubectl keeps a copy
/// of the whole object in an annotation.
fn hide_environments(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(hide_environments),
        Json::Object(fields) => {
            fields.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
            let variables =
                fields.get_mut("env").and_then(Json::as_array_mut).into_iter().flatten();
            variables.filter_map(|it| it.get_mut("value")).for_each(|it| *it = "********".into());
            fields.values_mut().for_each(hide_environments);
        }
        _ => {}
    }
}
