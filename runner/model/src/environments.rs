//! Salt's environments as one tree, in which `saltenv=NAME/` before a path leads into that one.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::{FileTree, SourceError, SourceFile};

pub const BASE: &str = "base";
const PREFIX: &str = "saltenv=";

pub fn in_environment(name: &str, path: &str) -> String {
    format!("{PREFIX}{name}/{path}")
}

/// The path in the tree of `salt://PATH` or `salt://PATH?saltenv=NAME`.
pub fn salt_path(url: &str) -> Option<String> {
    let path = url.strip_prefix("salt://")?;
    let named = path.split_once("?saltenv=");
    Some(named.map_or_else(|| path.into(), |(path, name)| in_environment(name, path)))
}

pub struct Environments {
    /// The one that a plain path is in.
    pub current: String,
    pub trees: IndexMap<String, Arc<dyn FileTree>>,
}

impl Environments {
    /// The tree, the prefix, and the path within that tree.
    fn route<'a>(&self, path: &'a str) -> Result<(&dyn FileTree, String, &'a str), SourceError> {
        let named = path.strip_prefix(PREFIX).map(|it| it.split_once('/').unwrap_or((it, "")));
        let (name, rest) = named.unwrap_or((&self.current, path));
        let tree = self.trees.get(name).ok_or_else(|| SourceError::NoEnvironment(name.into()))?;
        Ok((tree.as_ref(), named.map(|_| in_environment(name, "")).unwrap_or_default(), rest))
    }
}

impl FileTree for Environments {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        self.route(path).and_then(|(tree, _, path)| tree.find(path))
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.route(path).and_then(|(tree, _, path)| tree.read(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let Ok((tree, prefix, folder)) = self.route(folder) else { return Vec::new() };
        tree.list(folder).into_iter().map(|path| format!("{prefix}{path}")).collect()
    }
}

/// [`Environments`] as the one of this name sees them.
pub struct Within(pub String, pub Arc<dyn FileTree>);

impl Within {
    fn whole(&self, path: &str) -> String {
        if path.starts_with(PREFIX) { path.into() } else { in_environment(&self.0, path) }
    }
}

impl FileTree for Within {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        self.1.find(&self.whole(path))
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        self.1.read(&self.whole(path))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let whole = self.whole(folder);
        let added = whole.len() - folder.len();
        self.1.list(&whole).iter().filter_map(|path| path.get(added..)).map(String::from).collect()
    }
}
