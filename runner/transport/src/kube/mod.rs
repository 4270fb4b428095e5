//! The Kubernetes API, as a half that only reads and a half that writes.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Shell;

#[derive(Clone, Default)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Reach the API through this host, with its `admin.conf`.
    pub via: Option<Arc<Shell>>,
}

/// Connects at first use. Clones share the connection.
#[derive(Clone)]
pub struct ClusterReader {
    _options: ClusterOptions,
}

impl ClusterReader {
    pub fn new(options: ClusterOptions) -> Self {
        Self { _options: options }
    }
}

pub struct ClusterWriter {
    _reader: ClusterReader,
}

impl ClusterWriter {
    /// Only a real run calls this.
    pub fn new(reader: ClusterReader) -> Self {
        Self { _reader: reader }
    }
}
