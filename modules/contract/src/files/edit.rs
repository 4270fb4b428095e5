//! The short way to change one file: read it with [`Files::read`], then hand over the new bytes.

use super::diff::unified_diff;
use super::draft::Write;
use super::entry::Attributes;
use super::known::FileQuery;
use super::names::parent_of;
use super::read::Files;
use crate::{Change, Facts, Observed, Query};

/// Thousands of states may each back up one file, and the run would hold every version.
const LARGEST_KEPT_BACKUP: usize = 8 << 10;

/// The file keeps its mode and owner, a link to it stays a link, and a mount point works. If
/// someone else changes the file meanwhile, the state is decided again.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: String,
    /// Where the old file is copied first. Its folder is made if need be.
    pub backup: Option<String>,
    /// Each state makes a backup of its own, which no other can name.
    pub has_new_backup_name: bool,
    /// Whether to make the missing folders of a new file.
    pub makedirs: bool,
    pub show_changes: bool,
    /// Set along with the bytes, where given.
    pub attributes: Attributes,
}

impl Edit {
    pub fn new(path: impl Into<String>) -> Self {
        let (path, attributes) = (path.into(), Attributes::default());
        Self {
            path,
            backup: None,
            has_new_backup_name: false,
            makedirs: false,
            show_changes: true,
            attributes,
        }
    }

    pub fn needs(&self) -> Vec<Query> {
        let backup = self.backup.iter().cloned().map(FileQuery::Entry);
        backup.chain([FileQuery::Contents(self.path.clone())]).map(Query::from).collect()
    }

    /// A change with a `diff`, or `None` if the file has these bytes already.
    pub fn change(&self, facts: &Facts, new: Vec<u8>) -> Observed<Option<Change>> {
        let mut files = facts.files();
        let change = match files.target(&self.path)? {
            Some(_) => Change::new("would edit the file", "edited the file"),
            None => Change::new("would create the file", "created the file"),
        };
        Ok(self.draft(&mut files, new)?.map(|diff| files.add_to(change.change("diff", diff))))
    }

    /// As [`Self::change`], among other writes or with other comments. Returns the diff.
    pub fn draft(&self, files: &mut Files, new: Vec<u8>) -> Observed<Option<String>> {
        let old = files.read(&self.path)?;
        if old.as_deref() == Some(&new) {
            return Ok(None);
        }
        if self.makedirs {
            let file = files.resolve(&self.path)?;
            files.make_folders(parent_of(&file), Attributes::default())?;
        }
        if let Some(copy) = &self.backup {
            files.back_up(&self.path, copy)?;
            if self.has_new_backup_name
                && old.as_ref().is_some_and(|it| it.len() > LARGEST_KEPT_BACKUP)
            {
                files.forget_contents(copy)?;
            }
        }
        let diff = match self.show_changes {
            true => unified_diff(&self.path, old.as_deref(), &new),
            false => super::NOT_SHOWN.into(),
        };
        files.write(&self.path, Write { is_edit: true, ..Write::new(new, self.attributes) })?;
        Ok(Some(diff))
    }
}
