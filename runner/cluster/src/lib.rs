//! What is safe to do to a cluster, as pure functions and data.

pub mod quorum;

pub mod batch;
pub mod drain;
pub mod removed_apis;
