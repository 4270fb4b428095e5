//! What a module is: its declaration, and the three parts of a state.
//!
//! A [`State`] *decides* from [`Facts`], a pure step that halts with the [`Query`]s it still
//! needs. The engine *observes* those through a [`Reader`] and asks again. The answer may be a
//! [`Change`] of [`Action`]s, and only an action is ever handed a [`Writer`]. A dry run builds no
//! writer: it has each action lay its effect over the facts instead.

mod access;
mod arguments;
mod asked;
mod callable;
mod change;
mod check;
mod content;
mod declaration;
mod doubts;
mod facts;
mod failure;
pub mod files;
mod given;
mod observe;
mod prepare;
mod question;
mod rule;
mod run_notes;
mod snapshot;
mod state;

pub use access::{CommandRunner, Peer, Reader, Writer};
pub use arguments::{Args, FIRST_RELEASE, Kind, Parameter, Signature, Variable};
pub use asked::Asked;
pub use callable::Callable;
pub use change::{Action, Change, Outcome, Script};
pub use check::{CheckResult, Findings, WARNING, unchecked};
pub use content::Content;
pub use declaration::{
    EngineFunction, FunctionBody, FunctionSpec, MODULE_API, Module, Scope, StateBody, StateSpec,
};
pub use doubts::{Reach, UNKNOWN_EFFECT};
pub use facts::{Facts, Halt, Observed};
pub use failure::{Failure, FailureKind};
pub use given::{Given, GivenFile, GivenResult, ServiceState};
pub use prepare::{Context, Prepare, Prepared};
pub use question::{HostQuestion, LiveQuestion, Probe, Query};
pub use rule::Rule;
pub use run_notes::{RunNotes, Started, WhenStarted};
pub use snapshot::{Item, Items, Ran, Snapshot};
pub use state::{Claim, Decision, Manifest, State, Wait};
