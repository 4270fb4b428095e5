//! The Kubernetes API, as a half that only reads and a half that writes. Objects are plain JSON.

mod connection;
mod discovery;
mod error;
mod exchange;
mod invented;
mod kubeconfig;
mod object;
mod reader;
mod saved;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

pub use discovery::Discovery;
pub use error::{ApiError, ApiErrorKind};
pub use exchange::FIELD_MANAGER;
pub use invented::InventedCluster;
pub use object::{Edit, ObjectId, Resource, Selector};
pub use reader::ClusterReader;
pub use writer::ClusterWriter;

use crate::Shell;

#[derive(Clone, Default)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Reach the API through this host, with its `admin.conf`.
    pub via: Option<Arc<Shell>>,
    /// In place of the kubeconfig's, to reach one API server and not its load balancer.
    pub server: Option<String>,
}
