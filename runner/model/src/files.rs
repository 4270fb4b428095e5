//! A tree of a user's files: a state root, a pillar root, shipped playbooks or a git revision.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Code, Diagnostic};

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The path for messages, one that the user can open: `states/web/init.sls`.
    pub shown: Arc<str>,
    pub size: u64,
    pub executable: bool,
    /// Where it lies on the runner, if it does, so that a large file can be streamed.
    pub on_disk: Option<PathBuf>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SourceError {
    #[error("`{0}` does not exist")]
    Missing(String),
    #[error("`{0}` leads outside the state and pillar roots")]
    Outside(String),
    #[error("cannot read `{path}`: {cause}")]
    Unreadable { path: String, cause: String },
    /// A shipped file, in a run that another build has begun.
    #[error(
        "the run or plan began with another version of `{0}`, which this saltern does not have"
    )]
    OtherVersion(String),
    #[error("the review did not read `{0}`, so the approved digest does not cover it")]
    NotApproved(String),
    #[error("there is no environment `{0}`")]
    NoEnvironment(String),
}

impl From<SourceError> for Diagnostic {
    fn from(error: SourceError) -> Self {
        let (code, hint) = match error {
            SourceError::Missing(_) => (Code::MissingSource, "paths start at the root of the tree"),
            SourceError::Outside(_) => (Code::OutsideRoot, "move the file into the tree"),
            SourceError::OtherVersion(_) => (
                Code::PlaybooksChanged,
                "use the saltern and the files that it began with; or resume with --accept-changes, or plan again",
            ),
            SourceError::NotApproved(_) => (
                Code::UnexpectedWork,
                "save the facts again and repeat the review; or read the file, and leave --expect out",
            ),
            SourceError::NoEnvironment(_) => (
                Code::UnsupportedEnvironment,
                "give its roots under `environments` in saltern.yaml, or in the master's `file_roots` and `pillar_roots`",
            ),
            SourceError::Unreadable { .. } => {
                (Code::UnreadableSource, "check the file and its mode")
            }
        };
        Self::error(code, error.to_string()).hint(hint)
    }
}

/// Paths are relative to the root, with `/` between their parts. None can reach outside it.
pub trait FileTree: Send + Sync {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError>;

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError>;

    /// Every file under a folder (`""` is the root), sorted, by its path from the root.
    fn list(&self, folder: &str) -> Vec<String>;
}

/// Resolves `.` and `..` in a path inside a tree.
pub fn clean_path(path: &str) -> Result<String, SourceError> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(|| SourceError::Outside(path.into()))?),
            name => parts.push(name),
        }
    }
    Ok(parts.join("/"))
}

/// A tree that is held in memory.
#[derive(Clone, Debug, Default)]
pub struct MemoryTree {
    prefix: String,
    files: BTreeMap<String, Arc<[u8]>>,
}

impl MemoryTree {
    /// `prefix` goes before each path in messages.
    pub fn new<P: Into<String>, C: AsRef<[u8]>>(
        prefix: &str,
        files: impl IntoIterator<Item = (P, C)>,
    ) -> Self {
        let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes.as_ref().into()));
        Self { prefix: prefix.into(), files: files.collect() }
    }
}

impl FileTree for MemoryTree {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        let size = self.read(path)?.len() as u64;
        let shown = format!("{}{}", self.prefix, clean_path(path)?).into();
        Ok(SourceFile { shown, size, executable: false, on_disk: None })
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.files.get(&clean_path(path)?).cloned().ok_or_else(|| SourceError::Missing(path.into()))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let Ok(folder) = clean_path(folder) else { return Vec::new() };
        let start = if folder.is_empty() { folder } else { folder + "/" };
        self.files.keys().filter(|path| path.starts_with(&start)).cloned().collect()
    }
}

/// Several trees as one. The first that has a path wins, as in Salt's `file_roots`.
#[derive(Clone, Default)]
pub struct Layers(pub Vec<Arc<dyn FileTree>>);

impl Layers {
    fn first<T>(
        &self,
        path: &str,
        look: impl Fn(&dyn FileTree) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        let mut answers = self.0.iter().map(|tree| look(tree.as_ref()));
        answers
            .find(|answer| !matches!(answer, Err(SourceError::Missing(_))))
            .unwrap_or_else(|| Err(SourceError::Missing(path.into())))
    }
}

impl FileTree for Layers {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        self.first(path, |tree| tree.find(path))
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.first(path, |tree| tree.read(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let paths: BTreeSet<_> = self.0.iter().flat_map(|tree| tree.list(folder)).collect();
        paths.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_climbs_out_of_the_root() {
        assert_eq!(clean_path("/a/./b/../c").unwrap(), "a/c");
        assert!(matches!(clean_path("a/../../etc/passwd"), Err(SourceError::Outside(_))));
    }

    #[test]
    fn the_first_layer_wins() {
        let own = MemoryTree::new("own/", [("a", "1")]);
        let shipped = MemoryTree::new("shipped/", [("a", "2"), ("b", "3")]);
        let layers = Layers(vec![Arc::new(own), Arc::new(shipped)]);
        assert_eq!(&*layers.find("a").unwrap().shown, "own/a");
        assert_eq!(layers.list(""), ["a", "b"]);
    }
}
