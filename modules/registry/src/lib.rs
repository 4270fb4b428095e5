//! Every module that a run can use.

mod module_run;
mod registry;

pub use registry::Registry;
