//! The commands that reach the internet: gathering Kubernetes for a site that has none, and fetching
//! a project's dependencies. No other command fetches for the runner.

mod download;
mod fetch;
mod gather;
mod sources;

pub use fetch::{Fetch, Fetched, fetch};
pub use gather::{Gather, gather};
