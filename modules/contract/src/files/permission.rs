//! What the host would refuse, so that a dry run predicts it.

use super::accounts::Identity;
use super::entry::{Attributes, Entry, EntryKind, Times};
use super::known::Slot;
use super::names::parent_of;
use super::read::Files;
use super::resolve::Place;
use crate::{Halt, Observed};

pub(super) const READ: u32 = 4;
pub(super) const WRITE: u32 = 2;
pub(super) const SEARCH: u32 = 1;
pub(super) const SET_GROUP: u32 = 0o2000;
const STICKY: u32 = 0o1000;

impl Identity {
    /// An entry as the host would make it in `parent`, given nothing more.
    pub(super) fn new_entry(&self, kind: EntryKind, parent: &Entry) -> Entry {
        let inherited = parent.mode & SET_GROUP;
        let mode = match kind {
            EntryKind::Folder => 0o777 & !self.umask | inherited,
            EntryKind::Link(_) => 0o777,
            _ => 0o666 & !self.umask,
        };
        let gid = if inherited == 0 { self.gid } else { parent.gid };
        let (uid, times) = (self.uid, Times::default());
        Entry {
            kind,
            mode,
            uid,
            gid,
            size: 0,
            inode: 0,
            times,
            names: 1,
            is_as_observed: false,
            access: 0,
        }
    }

    /// `entry` once it has these attributes.
    pub(super) fn altered(&self, entry: &Entry, attributes: Attributes) -> Entry {
        let mode = attributes.mode.unwrap_or(entry.mode);
        let (uid, gid) = (attributes.uid.unwrap_or(entry.uid), attributes.gid.unwrap_or(entry.gid));
        let access = match () {
            () if self.is_root() => 7,
            () if uid == self.uid => mode >> 6 & 7,
            () if self.is_in(gid) => mode >> 3 & 7,
            () => mode & 7,
        };
        Entry { mode, uid, gid, access, is_as_observed: false, ..entry.clone() }
    }

    /// Whether we may make these changes to the mode and owner of `entry`.
    pub(super) fn may_alter(&self, entry: &Entry, changes: Attributes) -> bool {
        let is_ours = entry.uid == self.uid && changes.uid.is_none();
        self.is_root()
            || changes.is_empty()
            || is_ours && changes.gid.is_none_or(|gid| self.is_in(gid))
    }

    pub(super) fn check_alter(&self, path: &str, entry: &Entry, to: Attributes) -> Observed<()> {
        if self.may_alter(entry, to) {
            return Ok(());
        }
        Err(self.denied(&format!(
            "set the {} of {path}",
            if to.sets_owner() { "owner" } else { "mode" }
        )))
    }

    /// Whether we may add this name to its folder, or take it out.
    pub(super) fn may_rename(&self, parent: &Entry, entry: Option<&Entry>) -> bool {
        let is_guarded = |entry: &Entry| {
            parent.mode & STICKY != 0 && ![0, entry.uid, parent.uid].contains(&self.uid)
        };
        parent.access & WRITE != 0 && !entry.is_some_and(is_guarded)
    }

    /// The mount point that holds a path.
    pub(super) fn mount_of(&self, path: &str) -> Option<&String> {
        let holds = |mount: &&String| std::path::Path::new(path).starts_with(mount);
        self.mount_points.iter().filter(holds).max_by_key(|mount| mount.len())
    }

    pub(super) fn denied(&self, doing: &str) -> Halt {
        Halt::refuse(match self.is_root() {
            true => {
                format!("cannot {doing}: the file system is read-only, or the path is immutable")
            }
            false => format!(
                "cannot {doing}: permission denied for uid {}; use an account that has permission, or \
                 `sudo: true` in the roster",
                self.uid
            ),
        })
    }
}

impl Place {
    /// The folder that holds this place, which must exist.
    pub(super) fn folder(&self) -> Observed<(Slot, &Entry)> {
        let (path, folder) = (&self.path, parent_of(&self.path));
        match (self.slot(), &self.parent) {
            (Some(slot), Some(parent)) => Ok((slot, &parent.entry)),
            (Some(_), None) => Err(Halt::refuse("the root folder cannot be replaced or removed")),
            (None, Some(other)) => Err(Halt::refuse(format!(
                "cannot make {path}: {folder} is {}, not a folder",
                other.entry.kind.describe()
            ))),
            (None, None) => Err(Halt::refuse(format!(
                "cannot make {path}: the folder {folder} does not exist; make it first with \
                 file.directory, or add `makedirs: true`"
            ))),
        }
    }

    pub(super) fn entry(&self) -> Option<&Entry> {
        self.node.as_ref().map(|node| &node.entry)
    }
}

impl Files<'_> {
    /// As [`Place::folder`], where we must also be allowed to `verb` the name.
    pub(super) fn open_slot<'p>(
        &self,
        place: &'p Place,
        verb: &str,
    ) -> Observed<(Slot, &'p Entry)> {
        let (identity, (slot, parent), path) = (self.identity()?, place.folder()?, &place.path);
        if place.node.is_some() && identity.mount_points.contains(path) {
            return Err(Halt::refuse(format!("cannot {verb} {path}: unmount it first")));
        }
        match identity.may_rename(parent, place.entry()) {
            true => Ok((slot, parent)),
            false => Err(identity.denied(&format!("{verb} {path}"))),
        }
    }

    /// Refuses a tree of which only a part could be removed.
    pub(super) fn check_emptiable(&self, folder: &str) -> Observed<()> {
        let identity = self.identity()?;
        let prefix = format!("{folder}/");
        if let Some(mount) = identity.mount_points.iter().filter(|m| m.starts_with(&prefix)).min() {
            return Err(Halt::refuse(format!("cannot remove {folder}: unmount {mount} first")));
        }
        if identity.is_root() {
            return Ok(());
        }
        for (path, entry) in self.walk(folder, usize::MAX)? {
            let parent = self.entry(parent_of(&path))?;
            if parent.is_some_and(|parent| !identity.may_rename(&parent, Some(&entry))) {
                return Err(identity.denied(&format!("remove {path}")));
            }
        }
        Ok(())
    }
}
