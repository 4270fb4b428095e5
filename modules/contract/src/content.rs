//! Bytes that a state would put in place, in the form that `diff` compares.

use std::sync::Arc;

use saltern_model::FileTree;
use sha2::{Digest, Sha256};

use crate::files::{LARGEST_DIFF, sha256};

#[derive(Clone, Debug)]
pub struct Content {
    /// What follows the state's name to tell it from the others: `/css/main.css`, or nothing.
    pub name: String,
    pub sha256: String,
    /// None if it is too large to show.
    pub text: Option<Arc<[u8]>>,
}

impl Content {
    pub fn of_bytes(name: String, bytes: Arc<[u8]>) -> Self {
        Self { name, sha256: sha256(&bytes), text: Some(bytes) }
    }

    /// A file of the state tree. A large one is streamed.
    pub fn of_source(name: String, tree: &dyn FileTree, path: &str) -> Option<Self> {
        let found = tree.find(path).ok()?;
        let Some(large) = found.on_disk.filter(|_| found.size > LARGEST_DIFF) else {
            return Some(Self::of_bytes(name, tree.read(path).ok()?));
        };
        let mut hasher = Sha256::new();
        std::io::copy(&mut std::fs::File::open(large).ok()?, &mut hasher).ok()?;
        Some(Self { name, sha256: format!("{:x}", hasher.finalize()), text: None })
    }
}
