//! Where the pods that a drain evicts can be scheduled, by the scheduler's hard rules.

mod batch;
mod constraints;
mod forecast;
mod resources;
mod snapshot;
#[cfg(test)]
mod tests;

pub use forecast::Prospect;
pub(crate) use resources::thousandths;
pub use snapshot::Snapshot;
