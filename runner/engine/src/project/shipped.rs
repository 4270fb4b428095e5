//! The playbooks inside the binary. They are the last state root, so a project's own files win.
//!
//! The binary also holds each version of them that has shipped before, so that a run goes on with
//! the files that it began with.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, DirEntry, include_dir};
use saltern_model::{FileTree, SourceError, SourceFile, clean_path};

/// Goes before a shipped file's path in messages.
pub const SHIPPED_PREFIX: &str = "<shipped>/";

static PLAYBOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../playbooks");

/// By path, oldest first. A test adds each new version, and none is ever taken out.
static HISTORY: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../shipped-history.json")).unwrap_or_default()
});

/// One version of each file. None stands for a version that this binary does not have.
#[derive(Clone, PartialEq, Eq)]
pub struct Shipped(BTreeMap<String, Option<&'static str>>);

impl Shipped {
    pub fn current() -> Self {
        let (mut files, mut folders) = (BTreeMap::new(), vec![&PLAYBOOKS]);
        while let Some(folder) = folders.pop() {
            for entry in folder.entries() {
                match entry {
                    DirEntry::Dir(inner) => folders.push(inner),
                    DirEntry::File(file) => {
                        files.insert(file.path().to_string_lossy().into(), file.contents_utf8());
                    }
                }
            }
        }
        Self(files)
    }

    /// The versions that `was_shipped` accepts, given a path and a text. A file that has no such
    /// version is as `otherwise` says.
    pub fn as_before(
        was_shipped: impl Fn(&str, &str) -> bool,
        otherwise: impl Fn(&str) -> Unmatched,
    ) -> Self {
        let current = Self::current().0;
        let choose = |path: &String| {
            let now = current.get(path).copied().flatten();
            let earlier = HISTORY.get(path).into_iter().flatten().map(String::as_str);
            let text = match now.into_iter().chain(earlier).find(|text| was_shipped(path, text)) {
                Some(text) => Some(text),
                None => match otherwise(path) {
                    Unmatched::Current => Some(now?),
                    Unmatched::Absent => return None,
                    Unmatched::Lacking => None,
                },
            };
            Some((path.clone(), text))
        };
        Self(current.keys().chain(HISTORY.keys()).filter_map(choose).collect())
    }

    /// Whether the file is meant to be there, in a version that this binary does not have.
    pub fn lacks(&self, path: &str) -> bool {
        self.0.get(path) == Some(&None)
    }

    pub fn text(&self, path: &str) -> Result<&'static str, SourceError> {
        let version =
            self.0.get(&clean_path(path)?).ok_or_else(|| SourceError::Missing(path.into()))?;
        version.ok_or_else(|| SourceError::OtherVersion(format!("{SHIPPED_PREFIX}{path}")))
    }
}

/// What becomes of a shipped file of which no version is the one that is looked for.
pub enum Unmatched {
    Current,
    Absent,
    /// Reading it is an error, so that it stops only a run that uses it.
    Lacking,
}

impl FileTree for Shipped {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        let size = self.text(path)?.len() as u64;
        let shown = format!("{SHIPPED_PREFIX}{}", clean_path(path)?).into();
        Ok(SourceFile { shown, size, executable: false, on_disk: None })
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        Ok(self.text(path)?.as_bytes().into())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let Ok(folder) = clean_path(folder) else { return Vec::new() };
        let start = if folder.is_empty() { folder } else { folder + "/" };
        self.0.keys().filter(|path| path.starts_with(&start)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So the next edit of a playbook cannot strand a run that this build begins.
    #[test]
    fn the_history_has_every_shipped_file() {
        let mut history = HISTORY.clone();
        for (path, text) in Shipped::current().0 {
            let (versions, text) = (history.entry(path).or_default(), text.unwrap().to_owned());
            if !versions.contains(&text) {
                versions.push(text);
            }
        }
        if std::env::var_os("SALTERN_UPDATE").is_some() {
            let file = concat!(env!("CARGO_MANIFEST_DIR"), "/shipped-history.json");
            return std::fs::write(file, serde_json::to_string_pretty(&history).unwrap() + "\n")
                .unwrap();
        }
        assert!(history == *HISTORY, "a playbook has changed: run this test with SALTERN_UPDATE=1");
    }
}
