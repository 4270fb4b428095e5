//! Why a call to the cloud did not succeed.

use std::fmt;

use saltern_contract::Failure;
use saltern_model::{Code, Diagnostic};

#[derive(Clone, Debug)]
pub struct CloudError {
    pub(crate) cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The settings, the credentials, or a name that the cloud does not have.
    Invalid,
    /// The request never left.
    NotSent,
    /// It may have arrived, and no answer that makes sense came back.
    Unanswered,
    Status(u16),
}

impl CloudError {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Cause::Invalid, message)
    }

    pub(crate) fn is(&self, status: u16) -> bool {
        self.cause == Cause::Status(status)
    }

    /// Whether the request may have taken effect anyway.
    pub(crate) fn is_unsure(&self) -> bool {
        matches!(self.cause, Cause::Unanswered | Cause::Status(408 | 500 | 502..=504))
    }

    pub fn is_passing(&self) -> bool {
        self.is_unsure() || matches!(self.cause, Cause::NotSent | Cause::Status(429))
    }
}

impl fmt::Display for CloudError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl From<CloudError> for Failure {
    fn from(error: CloudError) -> Self {
        Self::new(error.message)
    }
}

impl From<CloudError> for Diagnostic {
    fn from(error: CloudError) -> Self {
        match error.is_passing() {
            true => Self::error(Code::CloudUnreachable, error.message)
                .hint("try again once `openstack server list` works from this machine"),
            false if error.cause == Cause::Invalid => {
                Self::error(Code::InvalidCloud, error.message)
            }
            false => Self::error(Code::CloudRefused, error.message),
        }
    }
}
