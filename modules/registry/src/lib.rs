//! Every module that a run can use.

mod module_run;
mod registry;
mod versioned;

pub use registry::Registry;
pub use saltern_system::Grains;
pub use versioned::{line_of_key, parse_range, read_versioned};
