//! `saltern cluster`: keeping a kubeadm cluster alive between upgrades.
//!
//! The steps are the shipped playbooks in `maintenance/`. What they need to know is settled here
//! before any write, and the journal keeps it.

mod adopt;
mod backup;
mod hosts;
mod membership;
mod procedure;
mod reconfigure;
mod restore;
mod run;
mod status;

pub use adopt::{Adoption, adopt};
pub use backup::backup;
pub use procedure::MaintenanceProcedure;
pub use run::{Task, maintain};
pub use status::{ClusterStatus, HostStatus, NodeStatus, status};
