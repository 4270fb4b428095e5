//! The host's file system as far as it has been observed, and the plain writes to it.
//!
//! A decision opens [`Files`], reads from it and drafts writes on it. Links are resolved on the
//! runner, through what was observed and what earlier writes make, so a dry run and a real run
//! see the same tree. [`Edit`] is the short way to change one file's bytes.

mod accounts;
mod diff;
mod draft;
mod edit;
mod entry;
mod fetch;
mod invented;
mod known;
mod names;
mod ops;
mod permission;
mod queue;
mod read;
mod replace;
mod reply;
mod resolve;
mod saved;
mod scripts;
mod source;
mod staging;

pub use accounts::{Account, Identity};
pub use diff::{LARGEST_DIFF, NOT_SHOWN, unified_diff};
pub use draft::Write;
pub use edit::Edit;
pub use entry::{Attributes, Entry, EntryKind, Times};
pub use known::FileQuery;
pub use names::{decode, encode, join, parent_of, quote_path};
pub use queue::WriteQueue;
pub use read::Files;
pub use replace::{REPLACE_HELPERS, aside_path, staging_path};
pub use saved::{DIGEST_ONLY, saved_texts, withhold_contents};
pub use source::{Source, sha256};

pub(crate) use known::FileFacts;
pub(crate) use saved::SavedBytes;
