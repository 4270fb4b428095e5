//! Why a question or an action did not succeed.

use std::fmt;

use saltern_transport::kube::ApiError;
use saltern_transport::{NotSaved, Output, TimedOut, TransportError};

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The cause and, where there is one, the next step.
    pub message: String,
    /// A change that was due and was not made, where Salt reports one anyway.
    pub not_done: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Failed,
    /// What was observed has moved, and nothing was written: observe and decide again.
    Stale,
    /// The host is gone, and the outcome is unknown.
    HostLost,
    /// Offline, the question has no answer. Nothing has failed.
    Unknown,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Failed, message: message.into(), not_done: None }
    }

    pub fn stale(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Stale, ..Self::new(message) }
    }

    pub fn host_lost(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::HostLost, ..Self::new(message) }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Unknown, ..Self::new(message) }
    }

    /// `doing` follows "could not": "install nginx".
    pub fn of_command(doing: &str, output: &Output) -> Self {
        let said = Some(output.error_text()).filter(|text| !text.is_empty());
        let said = said.unwrap_or_else(|| output.text());
        let ending = match output.timed_out {
            true => "timed out".to_owned(),
            false => format!("exit status {}", output.status),
        };
        let colon = if said.is_empty() { "" } else { ": " };
        Self::new(match doing.strip_prefix("run ") {
            // It did run.
            Some(command) => format!("{command} failed ({ending}){colon}{said}"),
            None => format!("could not {doing} ({ending}){colon}{said}"),
        })
    }
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        let kind = match error {
            TransportError::Refused(_) => FailureKind::Failed,
            TransportError::Unreachable { .. } | TransportError::Lost(_) => FailureKind::HostLost,
        };
        Self { kind, ..Self::new(error.to_string()) }
    }
}

impl From<NotSaved> for Failure {
    fn from(missed: NotSaved) -> Self {
        Self::unknown(missed.to_string())
    }
}

impl From<TimedOut> for Failure {
    fn from(timed_out: TimedOut) -> Self {
        Self::new(timed_out.to_string())
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::new(error.message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
