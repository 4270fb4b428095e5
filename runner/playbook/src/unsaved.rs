//! An editor's buffers, which the language server has read in place of their files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

/// For the whole process, since a project's releases and modules open trees of their own.
static BUFFERS: RwLock<BTreeMap<PathBuf, String>> = RwLock::new(BTreeMap::new());

/// The paths must have their links resolved.
pub fn set_unsaved(buffers: BTreeMap<PathBuf, String>) {
    *BUFFERS.write().unwrap_or_else(PoisonError::into_inner) = buffers;
}

pub fn unsaved(file: &Path) -> Option<String> {
    let buffers = BUFFERS.read().unwrap_or_else(PoisonError::into_inner);
    if buffers.is_empty() { None } else { buffers.get(&file.canonicalize().ok()?).cloned() }
}
