//! Every module that a run can use, built in or loaded from `_modules/`, and the choice among
//! their versions.

mod choice;
mod loadable;
mod module_run;
pub mod program;
mod registry;
mod versioned;

pub use choice::{Choice, Versions};
pub use loadable::{Language, MODULES_FOLDER, is_name};
pub use registry::{Candidate, Registry, Requirement};
pub use saltern_system::{Grains, usual_questions};
pub use versioned::{line_of_key, parse_range, read_versioned};
