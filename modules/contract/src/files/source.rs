//! Where the bytes of a file come from.

use std::path::PathBuf;
use std::sync::Arc;

use saltern_transport::Input;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug)]
pub enum Source {
    Bytes(Arc<[u8]>),
    /// A file on the runner, streamed.
    Disk {
        path: PathBuf,
        size: u64,
        sha256: String,
    },
    /// Another file on the host.
    Copy(String),
    /// A script on the host that fills the file `"$new"` and checks it, such as a download.
    Script {
        script: String,
        sha256: Option<String>,
    },
}

impl Source {
    /// The standard input of the script that takes these bytes, if they come from the runner.
    pub fn input(&self) -> Option<Input> {
        match self {
            Self::Bytes(bytes) => Some(Input::Bytes(bytes.clone())),
            Self::Disk { path, .. } => Some(Input::File(path.clone())),
            Self::Copy(_) | Self::Script { .. } => None,
        }
    }
}

impl From<Vec<u8>> for Source {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

/// In lower-case hex, as `sha256sum` prints it.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
