//! The words that every part of saltern shares. This crate imports none of the others.

mod bytes;
mod code;
mod diagnostic;
mod dump;
mod environments;
mod files;
mod functions;
mod glob;
mod memo;
pub mod memory;
mod pattern;
mod python;
mod secrets;
mod state;
mod value;

pub use bytes::{decode, encode, is_binary};
pub use code::{Class, Code};
pub use diagnostic::{
    Diagnostic, Lack, Position, Severity, closest, did_you_mean, has_errors, list_briefly,
};
pub use dump::{JsonStyle, YamlStyle, double_quoted};
pub use environments::{BASE, Environments, Within, in_environment, salt_path};
pub use files::{FileTree, Layers, MemoryTree, SourceError, SourceFile, clean_path};
pub use functions::{Call, CallError, Functions, NoFunctions, Template, Templates};
pub use glob::glob_matches;
pub use memo::Memo;
pub use pattern::{Pattern, PatternFlags, Replacement};
pub use secrets::{MASK, Secrets};
pub use state::{Argument, CompiledState, Requisite, RequisiteKind};
pub use value::{Map, Number, OrderedMap, Value};

/// The version of this runner, which `saltern: RANGE` is matched against.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
