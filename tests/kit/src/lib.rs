//! What the end-to-end tests share: scratch projects, and real servers to run them against.

mod project;

pub use project::{Project, Run};
