//! Replacing servers: `saltern roll`, and the states of `playbooks/roll`.
//!
//! All that a roll knows is in the cloud and the cluster, so it can start from wherever another
//! ended. The journal tells what happened, and its lock keeps two rolls apart.
//!
//! ```text
//! config → spec ─┐
//!     inventory ─┴→ staleness → preview, or: reconcile → operation → the playbook's steps
//! ```

mod commands;
mod config;
mod inventory;
mod join;
mod openstack;
mod options;
mod procedure;
mod reconcile;
mod wait;

pub use commands::{
    Adoption, GroupStatus, GroupView, LOSSES, Preview, ServerView, adopt, preview, roll,
};
pub use options::RollRequest;
pub use procedure::RollProcedure;

/// The key of the pillar under which the playbook is told what to do.
pub(crate) const ROLLING: &str = "rolling";
