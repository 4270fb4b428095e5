//! Reaching things: a shell on this machine or over SSH, port forwards, and the Kubernetes API.
//!
//! The large futures are boxed. Each crate that awaits an `async fn` compiles it again, and proves
//! it `Send` again for each caller.

mod error;
pub mod json;
pub mod kube;
mod observations;
mod roster;
mod shell;
mod ssh;
pub mod tls;
mod wait;

pub use error::TransportError;
pub use observations::{Answers, NotSaved, Observations};
pub use roster::{Login, Roster, RosterEntry, roster_keys};
pub use shell::{Input, Output, Request, Shell, Stream, printf_format, quote};
pub use ssh::{Askpass, ConnectOptions, ControlPersist, PasswordSource};
pub use wait::{Deadline, TimedOut};
