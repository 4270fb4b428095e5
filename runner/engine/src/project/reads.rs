//! Watching which of a project's files are read.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use saltern_model::{FileTree, SourceError, SourceFile};

/// Told the place of each file on disk that is read. It says whether that is allowed.
pub type Watcher = Arc<dyn Fn(PathBuf) -> bool + Send + Sync>;

pub(super) struct Watched(pub(super) Arc<dyn FileTree>, pub(super) Watcher);

impl Watched {
    fn admit(&self, path: &str) -> Result<(), SourceError> {
        let place = self.0.find(path).ok().and_then(|file| file.on_disk);
        if place.is_none_or(&*self.1) { Ok(()) } else { Err(SourceError::NotApproved(path.into())) }
    }
}

impl FileTree for Watched {
    /// A large source is found and then streamed. An SLS is found just to learn that it exists.
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        if !path.ends_with(".sls") {
            self.admit(path)?;
        }
        self.0.find(path)
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.admit(path)?;
        self.0.read(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.0.list(folder)
    }
}

/// The places that a [`Watcher`] has been told. Clones share them.
#[derive(Clone, Default)]
pub struct Reads(Arc<Mutex<BTreeSet<PathBuf>>>);

impl Reads {
    pub fn watcher(&self) -> Watcher {
        let places = self.0.clone();
        Arc::new(move |place| {
            places.lock().unwrap_or_else(PoisonError::into_inner).insert(place);
            true
        })
    }

    pub fn so_far(&self) -> Vec<PathBuf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
