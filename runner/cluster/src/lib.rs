//! What is safe to do to a cluster, as pure functions and data.

pub mod batch;
pub mod drain;
pub mod edits;
mod json;
pub mod node;
pub mod patches;
pub mod quorum;
pub mod removed_apis;
pub mod roll;
pub mod scheduling;
mod selector;
pub mod skew;
pub mod static_pod;
