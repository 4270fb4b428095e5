//! What a decision may ask about files.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::entry::Entry;
use super::known::{Detail, FileFacts, FolderId, Inside, Laid, Node};
use super::names::join;
use super::ops::FileOp;
use super::permission::READ;
use super::resolve::{LastLink, unreadable};
use super::saved::DIGEST_ONLY;
use super::source::{Source, sha256};
use crate::{Facts, Failure, Halt, Observed};

/// The largest file that is read whole, for an edit or a template.
pub(super) const LARGEST_READ: u64 = 64 << 20;

/// The host's files, with the writes that are drafted on this value already in effect.
///
/// `None` always means "not there". What cannot be read is a failure.
pub struct Files<'a> {
    pub(super) known: &'a FileFacts,
    pub(super) facts: Option<&'a Facts>,
    pub(super) drafted: Laid,
    pub(super) ops: Vec<FileOp>,
    pub(super) warnings: Vec<String>,
}

impl Facts {
    pub fn files(&self) -> Files<'_> {
        Files::over(&self.files, Some(self))
    }
}

impl<'a> Files<'a> {
    pub(super) fn over(known: &'a FileFacts, facts: Option<&'a Facts>) -> Self {
        Self { known, facts, drafted: Laid::new(), ops: Vec::new(), warnings: Vec::new() }
    }

    pub(super) fn halt_for(&self, failure: Failure) -> Halt {
        match self.facts {
            Some(facts) => facts.halt_for(failure),
            None => failure.into(),
        }
    }

    /// Marks the current decision as one that a dry run cannot be sure of.
    pub fn mark_uncertain(&self, reason: &str) {
        self.facts.inspect(|facts| facts.mark_uncertain(reason));
    }

    /// What has this name. A final link is not followed.
    pub fn entry(&self, path: &str) -> Observed<Option<Entry>> {
        Ok(self.locate(path, LastLink::Keep, &Detail::Entry)?.node.map(|node| node.entry))
    }

    /// What the path leads to; `None` for a dangling link too.
    pub fn target(&self, path: &str) -> Observed<Option<Entry>> {
        Ok(self.locate(path, LastLink::Follow, &Detail::Entry)?.node.map(|node| node.entry))
    }

    /// The path with every link resolved. It need not exist.
    pub fn resolve(&self, path: &str) -> Observed<String> {
        Ok(self.locate(path, LastLink::Follow, &Detail::Entry)?.path)
    }

    /// Where a question of one's own finds this file's bytes, unless this run has written them.
    pub fn observed_at(&self, path: &str) -> Observed<Option<String>> {
        Ok(match self.file(path, &Detail::Entry)?.map(|node| node.inside) {
            Some(Inside::Host(path)) => Some(path),
            _ => None,
        })
    }

    /// A file's bytes.
    pub fn read(&self, path: &str) -> Observed<Option<Arc<[u8]>>> {
        let Some(node) = self.file(path, &Detail::Contents)? else { return Ok(None) };
        if node.entry.size > LARGEST_READ {
            return Err(unreadable(path, &too_large()));
        }
        Ok(Some(match node.inside {
            Inside::Host(origin) => {
                self.recall(&self.known.contents, &origin, &Detail::Contents)?
            }
            Inside::Written(Source::Bytes(bytes)) => bytes,
            Inside::Written(Source::Disk { path: source, .. }) => {
                std::fs::read(source).map_err(|error| unreadable(path, &error.to_string()))?.into()
            }
            _ => {
                self.mark_uncertain("it reads a file that only the real run creates");
                Arc::default()
            }
        }))
    }

    /// Whether saved facts have only its digest, so that it cannot be read.
    pub fn is_digest_only(&self, path: &str) -> Observed<bool> {
        let contents = self.observed_at(path)?.and_then(|origin| self.known.contents.get(&origin));
        Ok(matches!(contents, Some(Err(cause)) if cause == DIGEST_ONLY))
    }

    /// A file's SHA-256, in hex.
    pub fn digest(&self, path: &str) -> Observed<Option<String>> {
        self.digest_with(path, &Detail::Digest)
    }

    /// Whether the file is there with this SHA-256. If it differs, a diff needs no more asking.
    pub fn has_digest(&self, path: &str, sha256: &str) -> Observed<bool> {
        Ok(self.digest_with(path, &Detail::Compare(sha256.into()))?.as_deref() == Some(sha256))
    }

    fn digest_with(&self, path: &str, detail: &Detail) -> Observed<Option<String>> {
        let Some(node) = self.file(path, detail)? else { return Ok(None) };
        Ok(Some(match node.inside {
            Inside::Host(origin) => self.recall(&self.known.digests, &origin, detail)?,
            Inside::Written(Source::Bytes(bytes)) => sha256(&bytes),
            Inside::Written(
                Source::Disk { sha256, .. } | Source::Script { sha256: Some(sha256), .. },
            ) => sha256,
            _ => {
                self.mark_uncertain("it reads a file that only the real run creates");
                String::new()
            }
        }))
    }

    pub(super) fn file(&self, path: &str, detail: &Detail) -> Observed<Option<Node>> {
        match self.locate(path, LastLink::Follow, detail)?.node {
            Some(Node { entry, .. }) if !entry.is_file() => {
                Err(Halt::refuse(format!("{path} is {}, not a file", entry.kind.describe())))
            }
            Some(Node { entry, .. }) if entry.access & READ == 0 && !entry.is_as_observed => {
                Err(unreadable(path, "Permission denied"))
            }
            node => Ok(node),
        }
    }

    /// The names in a folder, sorted. Empty if there is no such folder.
    pub fn list(&self, path: &str) -> Observed<Vec<String>> {
        let node = self.locate(path, LastLink::Follow, &Detail::Listing)?.node;
        let Some(folder) = node.and_then(|node| node.folder_id()) else { return Ok(Vec::new()) };
        let mut names = BTreeSet::new();
        if let FolderId::Host(origin) = &folder {
            names.extend(self.recall(&self.known.listings, origin, &Detail::Listing)?);
        }
        for layer in [&self.known.laid, &self.drafted] {
            let from_first = layer.range((folder.clone(), String::new())..);
            for ((_, name), node) in from_first.take_while(|((id, _), _)| *id == folder) {
                match node {
                    Some(_) => names.insert(name.clone()),
                    None => names.remove(name),
                };
            }
        }
        Ok(names.into_iter().collect())
    }

    /// Everything under a folder by its full path, level by level. Links in it are not followed.
    pub fn walk(&self, path: &str, most_levels: usize) -> Observed<Vec<(String, Entry)>> {
        let mut found = Vec::new();
        let mut folders = vec![path.to_owned()];
        for _ in 0..most_levels {
            let listings = Self::together(folders.iter().map(|folder| self.list(folder)))?;
            let paths: Vec<_> = (folders.drain(..).zip(listings))
                .flat_map(|(folder, names)| names.into_iter().map(move |name| join(&folder, &name)))
                .collect();
            let entries = Self::together(paths.iter().map(|path| self.entry(path)))?;
            for (path, entry) in paths.into_iter().zip(entries) {
                if entry.as_ref().is_some_and(Entry::is_folder) {
                    folders.push(path.clone());
                }
                found.extend(entry.map(|entry| (path, entry)));
            }
            if folders.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// All the answers, or one halt for all that they need, so that it costs one round trip.
    pub fn together<T>(reads: impl IntoIterator<Item = Observed<T>>) -> Observed<Vec<T>> {
        let (mut answers, mut needs) = (Vec::new(), Vec::new());
        for read in reads {
            match read {
                Ok(answer) => answers.push(answer),
                Err(Halt::Needs(queries)) => needs.extend(queries),
                Err(failed) => return Err(failed),
            }
        }
        if needs.is_empty() { Ok(answers) } else { Err(Halt::Needs(needs)) }
    }
}

pub(super) fn too_large() -> String {
    format!("it is larger than {} MB, the limit for reading a whole file", LARGEST_READ >> 20)
}
