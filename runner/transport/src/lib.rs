//! Reaching things: a shell on this machine or over SSH, port forwards, and the Kubernetes API.

mod error;
pub mod kube;
mod roster;
mod shell;
mod ssh;
mod wait;

pub use error::TransportError;
pub use roster::{Login, Roster, RosterEntry};
pub use shell::{Input, Output, Request, Shell, Stream, printf_format, quote};
pub use ssh::{ConnectOptions, PasswordSource};
pub use wait::{Deadline, TimedOut};
