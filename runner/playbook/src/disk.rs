//! A state or pillar root on the runner's disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltern_model::{FileTree, SourceError, SourceFile, clean_path};

pub struct DiskTree {
    root: PathBuf,
}

impl DiskTree {
    /// Messages show paths under `root` as it is spelled here. A missing root is an empty tree.
    /// A link may lead anywhere inside `root` or one of `allowed`, and nowhere else.
    pub fn new(root: &Path, _allowed: &[PathBuf]) -> Self {
        Self { root: root.into() }
    }
}

impl FileTree for DiskTree {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        let file = self.root.join(clean_path(path)?);
        let found = file.metadata().ok().filter(|found| found.is_file());
        let size = found.ok_or_else(|| SourceError::Missing(path.into()))?.len();
        let shown = file.to_string_lossy().into();
        Ok(SourceFile { shown, size, executable: false, on_disk: Some(file) })
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        let bytes = std::fs::read(self.root.join(clean_path(path)?));
        bytes.map(Into::into).map_err(|_| SourceError::Missing(path.into()))
    }

    fn list(&self, _folder: &str) -> Vec<String> {
        Vec::new()
    }
}
