//! Why a call failed, and whether it is worth making again.

use std::error::Error;
use std::fmt::{self, Display};
use std::{io, iter};

use http::StatusCode;
use saltern_contract::{Failure, FailureKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// gRPC's codes for an invalid argument, a denied permission, an unknown call and no login.
const LASTING_CODES: [u64; 4] = [3, 7, 12, 16];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallError {
    Passing(String),
    Lasting(String),
    #[serde(skip)]
    HostLost(Failure),
}

impl CallError {
    pub fn garbled(error: impl Display) -> Self {
        Self::Lasting(format!("the reply is not a valid etcd response: {error}"))
    }

    /// `error` is the answer, if that is JSON.
    pub fn of_answer(status: StatusCode, error: Option<Value>, text: &[u8]) -> Self {
        let field = |key| error.as_ref()?.get(key);
        let Some(message) = field("message").or(field("error")).and_then(Value::as_str) else {
            let text: String = String::from_utf8_lossy(text).trim().chars().take(200).collect();
            let hint = match text.contains("CommonName") {
                true => "; with etcd's authentication on, use a certificate that has no CN",
                false => "",
            };
            return Self::Lasting(format!("HTTP {status}: {text:?}{hint}"));
        };
        match field("code").and_then(Value::as_u64) {
            Some(code) if LASTING_CODES.contains(&code) => Self::Lasting(message.into()),
            _ => Self::Passing(message.into()),
        }
    }

    pub fn of_link(error: &(dyn Error + 'static)) -> Self {
        let causes = || iter::successors(Some(error), |&error| error.source());
        let tls = |cause: &(dyn Error + 'static)| {
            cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref::<rustls::Error>().cloned()
        };
        let Some(refusal) = causes().find_map(tls) else {
            let cause = causes().last().unwrap_or(error);
            // In TLS 1.3 a server that refuses our certificate may hang up before its alert is read.
            let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
            let is_cut =
                matches!(kind, Some(io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset));
            let hint = if is_cut { "; if etcd is up, check `cert` and `key`" } else { "" };
            return Self::Passing(format!("the connection failed or was closed ({cause}){hint}"));
        };
        let check = match refusal {
            rustls::Error::InvalidCertificate(_) => "`cacert`, and the name in the URL",
            rustls::Error::AlertReceived(_) => "`cert` and `key`",
            _ => "whether the URL should begin with http://",
        };
        Self::Lasting(format!("TLS failed ({refusal}); check {check}"))
    }

    /// `doing` follows "could not".
    pub fn into_failure(self, doing: &str) -> Failure {
        match self {
            Self::HostLost(failure) => failure,
            other => Failure::new(format!("could not {doing}: {other}")),
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::HostLost => Self::HostLost(failure),
            _ => Self::Passing(failure.message),
        }
    }
}

impl Display for CallError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Passing(cause) | Self::Lasting(cause) => out.write_str(cause),
            Self::HostLost(failure) => failure.fmt(out),
        }
    }
}
