//! Which of a project's files a review has read.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use saltern_model::{FileTree, SourceError, SourceFile};

pub(super) type Reads = Arc<Mutex<BTreeSet<PathBuf>>>;

pub(super) struct Noting(pub(super) Arc<dyn FileTree>, pub(super) Reads);

impl Noting {
    fn note(&self, path: &str) {
        let place = self.0.find(path).ok().and_then(|file| file.on_disk);
        self.1.lock().unwrap_or_else(PoisonError::into_inner).extend(place);
    }
}

impl FileTree for Noting {
    /// A large source is found and then streamed. An SLS is found just to learn that it exists.
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        if !path.ends_with(".sls") {
            self.note(path);
        }
        self.0.find(path)
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.note(path);
        self.0.read(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.0.list(folder)
    }
}
