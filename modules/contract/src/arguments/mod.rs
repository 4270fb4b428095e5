//! Typed arguments: declared once, checked before anything runs.

mod args;
mod kind;
mod signature;

pub use args::{Args, Variable};
pub use kind::Kind;
pub use signature::{FIRST_RELEASE, Parameter, Signature};
