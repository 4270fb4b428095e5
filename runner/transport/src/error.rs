//! Why a host gave no answer.

use std::fmt::Display;

#[derive(Clone, Debug, thiserror::Error)]
pub enum TransportError {
    /// Nothing ran.
    #[error("{cause}; {next_step}")]
    Unreachable { cause: String, next_step: String },
    /// What was sent may or may not have run. The shell is of no further use.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// This request was not run; the shell still works.
    #[error("{0}")]
    Refused(String),
}

impl TransportError {
    pub(crate) fn unreachable(cause: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self::Unreachable { cause: cause.into(), next_step: next_step.into() }
    }

    pub(crate) fn no_connection(address: &str, port: u16, why: impl Display) -> Self {
        Self::Refused(format!("cannot connect to {address} port {port}: {why}"))
    }
}

/// The last line that ssh or a host printed, made short and safe for a terminal.
pub(crate) fn last_line(text: &str) -> Option<String> {
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty())?;
    let shown = line.trim_end_matches('.').chars().take(300);
    Some(shown.map(|letter| if letter.is_control() { '?' } else { letter }).collect())
}
