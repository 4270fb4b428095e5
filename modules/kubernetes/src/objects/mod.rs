//! `object_present`, `object_updated` and `object_absent`: any kind, found by discovery.

mod absent;
mod batch;
mod document;
mod old_servers;
mod ownership;
mod preview;
mod prune;
mod replan;
mod source;
mod without_apply;
mod write;

pub use absent::object_absent;
pub use source::split;
pub use without_apply::APPLIED_FIELDS;
pub use write::{object_present, object_updated};
