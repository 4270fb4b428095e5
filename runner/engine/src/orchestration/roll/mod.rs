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
mod joining;
mod nodes;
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
pub use preview::{GroupView, Preview, ServerView, preview};
pub use procedure::RollProcedure;
pub use request::RollRequest;

pub use start::roll;

/// The key of the pillar under which the playbook is told what to do.
const ROLLING: &str = "rolling";

/// What a server's metadata says of it, beside its owner.
mod note {
    pub const GROUP: &str = "saltern_group";
    pub const SPEC: &str = "saltern_spec";
    /// `joining`, `member` or `leaving`
    pub const STAGE: &str = "saltern_stage";
    /// The mark of the roll that made it.
    pub const ROLL: &str = "saltern_roll";
    pub const HOST_KEY: &str = "saltern_host_key";
}
