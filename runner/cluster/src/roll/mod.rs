//! Replacing a group's servers: which are stale, how many may go at once, and what comes next.

mod fingerprint;
mod group;
mod pace;

pub use fingerprint::{Fingerprint, LaterFormat};
pub use group::{Group, Member, Membership, Move, Usage, peak_demand};
pub use pace::{Amount, Pace, PaceError, Role};
