//! The language server. It opens a project as a review does, so it runs nothing of the project's
//! and asks no host.

mod completion;
mod cursor;
mod definition;
mod findings;
mod hover;
mod server;
mod workspace;

pub use server::serve;
pub use workspace::Setup;
