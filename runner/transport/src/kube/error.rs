//! Why a request to the API came to nothing.

use std::time::Duration;

use serde_json::Value as Json;

/// Of a body that is not a Status, such as a proxy's error page.
const MOST_QUOTED_CHARACTERS: usize = 300;
const SCHEMA_MISFIT: &str = "failed to create typed patch object";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiErrorKind {
    /// Nothing was sent: the kubeconfig or a name is at fault.
    Invalid,
    /// No answer came. A write may or may not have happened.
    Unreachable,
    /// Offline, with no saved answer.
    NotSaved,
    /// The server answered with this HTTP status.
    Status(u16),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub kind: ApiErrorKind,
    /// Names the server, the cause and the next step.
    pub message: String,
    /// The server's own words alone.
    pub said: String,
    /// The reasons among the Status's causes, such as `DisruptionBudget`.
    pub causes: Vec<String>,
    /// The fields that those causes are about, such as `spec.selector`.
    pub fields: Box<[String]>,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    fn new(kind: ApiErrorKind, message: String) -> Self {
        Self {
            kind,
            said: message.clone(),
            message,
            causes: Vec::new(),
            fields: Box::default(),
            retry_after: None,
        }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ApiErrorKind::Invalid, message.into())
    }

    pub(super) fn unreachable(message: impl Into<String>) -> Self {
        Self::new(ApiErrorKind::Unreachable, message.into())
    }

    /// `doing` follows "could not". With `sent_secret`, the server may be quoting secret values.
    pub(super) fn refused(
        server: &str,
        doing: &str,
        code: u16,
        body: &[u8],
        sent_secret: bool,
    ) -> Self {
        let status: Json = serde_json::from_slice(body).unwrap_or_default();
        let said = match status["message"].as_str() {
            _ if sent_secret => without_values(&status),
            Some(message) => message.to_owned(),
            None => {
                String::from_utf8_lossy(body).trim().chars().take(MOST_QUOTED_CHARACTERS).collect()
            }
        };
        // Server-side apply reports a misspelled field or a wrong type as its own fault.
        let misfit = status["message"].as_str().is_some_and(|text| text.contains(SCHEMA_MISFIT));
        let meant = if misfit { 422 } else { code };
        let advice = next_step(meant);
        let message = format!("could not {doing}: {server} answered {code}: {said}{advice}");
        let fields =
            causes(&status).filter_map(|cause| Some(cause["field"].as_str()?.into())).collect();
        let causes = causes(&status).filter_map(|cause| cause["reason"].as_str());
        let causes = causes.map(String::from).collect();
        Self { said, causes, fields, ..Self::new(ApiErrorKind::Status(meant), message) }
    }

    pub fn status(&self) -> Option<u16> {
        if let ApiErrorKind::Status(code) = self.kind { Some(code) } else { None }
    }

    pub fn is_not_found(&self) -> bool {
        self.status() == Some(404)
    }

    /// Also a create of what exists already.
    pub fn is_conflict(&self) -> bool {
        self.status() == Some(409)
    }

    /// Whether the same request might succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, ApiErrorKind::Unreachable | ApiErrorKind::Status(429 | 500..))
    }
}

impl From<crate::NotSaved> for ApiError {
    fn from(missed: crate::NotSaved) -> Self {
        Self::new(ApiErrorKind::NotSaved, missed.to_string())
    }
}

/// For requests to which 404 is an answer.
pub(super) fn if_found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

fn causes(status: &Json) -> impl Iterator<Item = &Json> {
    status["details"]["causes"].as_array().into_iter().flatten()
}

/// A Status's messages can quote any part of the request; its reasons and field names cannot.
fn without_values(status: &Json) -> String {
    let reason = status["reason"].as_str().unwrap_or("refused");
    if let ("NotFound", Some(message)) = (reason, status["message"].as_str()) {
        return message.to_owned();
    }
    let fields: String = causes(status)
        .filter_map(|cause| Some((cause["field"].as_str()?, cause["reason"].as_str()?)))
        .filter(|(field, _)| *field != "patch")
        .map(|(field, reason)| format!(", {field}: {reason}"))
        .collect();
    format!("{reason}{fields} (its message is left out, as it may quote the Secret)")
}

fn next_step(code: u16) -> &'static str {
    match code {
        401 => "; the kubeconfig's credentials are wrong or have expired, so renew them",
        403 => "; check this user's rights with `kubectl auth can-i`, and the admission rules",
        400 | 422 => "; correct the object",
        429 => "; the server is shedding load, so run this again when it is less busy",
        500.. => "; if the object is not at fault, check the server's /readyz and its log",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_of_a_secret_names_the_field_and_no_value() {
        let cause = json!({"field": "data[a]", "reason": "FieldValueInvalid", "message": "s3cret"});
        let status =
            json!({"reason": "Invalid", "message": "s3cret", "details": {"causes": [cause]}});
        let error =
            ApiError::refused("https://a", "apply", 422, status.to_string().as_bytes(), true);
        assert!(error.message.contains("data[a]: FieldValueInvalid"), "{error}");
        assert!(!format!("{error:?}").contains("s3cret"));
    }
}
