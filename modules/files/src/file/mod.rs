//! States that own a whole file, link or folder.

pub mod accumulated;
mod clean;
pub mod copy;
pub mod directory;
mod filter;
mod flat_formats;
pub mod managed;
mod merge;
mod obstacle;
pub mod placement;
pub mod presence;
pub mod recurse;
pub mod serialize;
pub mod symlink;
pub mod touch;
mod tree_extras;
