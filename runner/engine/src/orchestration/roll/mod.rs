//! Replacing servers: `saltern roll`, and the verbs of `playbooks/roll`.
//!
//! All that a roll knows is in the cloud and the cluster, so it can start from wherever another
//! ended. The journal tells what happened, and its lock keeps two rolls apart.
//!
//! ```text
//! declared → spec ─┐
//!          census ─┴→ assessment → preview, or: group → errand → the playbook's steps
//! ```

mod adopt;
mod assessment;
mod census;
mod declared;
mod errand;
mod group;
mod group_view;
mod host_key;
mod joining;
mod nodes;
mod openstack;
mod preview;
mod procedure;
mod rehearsal;
mod request;
mod spec;
mod ssh;
mod start;
mod verbs;
mod wait;

pub use adopt::{Adoption, adopt};
pub use group_view::{GroupStatus, GroupView, ServerView};
pub use preview::{Preview, preview};
pub use procedure::RollProcedure;
pub use request::RollRequest;

pub use start::roll;

/// The key of the pillar under which the playbook is told what to do.
const ROLLING: &str = "rolling";
