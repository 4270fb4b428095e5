//! Reaching things: a shell on this machine or over SSH, port forwards, and the Kubernetes API.

pub mod kube;
mod roster;
mod shell;

pub use roster::{Roster, RosterEntry};
pub use shell::{
    ConnectOptions, Input, Output, PasswordSource, Request, Shell, Stream, TransportError, quote,
};
