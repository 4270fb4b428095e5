//! Drafting writes. Each one is refused now if the host would refuse it, and later reads see it.

use saltern_model::memory;

use super::entry::{Attributes, Entry, EntryKind};
use super::known::{Detail, FolderId, Inside, Node};
use super::names::{parent_of, path_and_ancestors};
use super::ops::{Expected, FileOp, FileOps, Operation, Original};
use super::permission::WRITE;
use super::read::Files;
use super::replace::build_before_removing;
use super::resolve::{LastLink, Place};
use super::scripts::Placing;
use super::source::Source;
use crate::{Change, Halt, Observed};

/// New bytes for one file.
#[derive(Clone, Debug)]
pub struct Write {
    pub source: Source,
    pub attributes: Attributes,
    /// The bytes were made from the old ones, so nothing is written if those have moved.
    pub is_edit: bool,
    /// Whether to write where a link points. If not, the file takes the link's place.
    pub follow_link: bool,
    /// A script that must approve the file `"$new"` before it is put in place.
    pub check: Option<String>,
}

impl Write {
    pub fn new(source: impl Into<Source>, attributes: Attributes) -> Self {
        Self { source: source.into(), attributes, is_edit: false, follow_link: true, check: None }
    }
}

impl Files<'_> {
    pub fn has_writes(&self) -> bool {
        !self.ops.is_empty()
    }

    /// Adds the drafted writes to a change.
    pub fn add_to(self, change: Change) -> Change {
        let change = self.warnings.iter().fold(change, Change::warning);
        if self.has_writes() { change.action(self.into_action()) } else { change }
    }

    /// The drafted writes as one action. Another action may borrow its `simulate`, to tell a dry
    /// run what a command would do to files.
    pub fn into_action(self) -> impl crate::Action + use<> {
        FileOps { ops: build_before_removing(self.ops), effect: self.drafted }
    }

    fn place(&self, path: &str, last: LastLink) -> Observed<Place> {
        self.locate(path, last, &Detail::Entry)
    }

    /// Makes or replaces a file. An old file's ACL and extended attributes are kept, and so are its
    /// mode and owner unless others are given.
    pub fn write(&mut self, path: &str, write: Write) -> Observed<()> {
        self.write_like(path, write, None)
    }

    /// Copies a file with its ACL and extended attributes.
    pub fn copy(&mut self, from: &str, to: &str, attributes: Attributes) -> Observed<()> {
        let path = self.resolve(from)?;
        let original =
            self.target(from)?.map(|it| Original { path, mode: it.mode, is_last_name: false });
        let write = Write::new(Source::Copy(from.into()), attributes);
        self.write_like(to, Write { follow_link: false, ..write }, original)
    }

    fn write_like(&mut self, path: &str, mut write: Write, like: Option<Original>) -> Observed<()> {
        let last = if write.follow_link { LastLink::Follow } else { LastLink::Keep };
        let (place, identity) = (self.place(path, last)?, self.identity()?);
        let old = place.entry().filter(|entry| entry.link_target().is_none());
        if let Some(other) = old.filter(|entry| !entry.is_file()) {
            return Err(Halt::refuse(format!("{path} is {}, not a file", other.kind.describe())));
        }
        let (slot, parent) = place.folder()?;
        let staged = identity.new_entry(EntryKind::File, parent);
        let wanted = write.attributes.or(Attributes::of(old.unwrap_or(&staged)));
        let can_rename = identity.may_rename(parent, place.entry())
            && identity.may_alter(&staged, wanted.missing_from(&staged))
            && !identity.mount_points.contains(&place.path);
        let names = old.map_or(1, |old| old.names);
        let edits_all_names = |old: &Entry| write.is_edit && names > 1 && old.access & WRITE != 0;
        let placing = match old {
            Some(old) if !can_rename || edits_all_names(old) => {
                if old.access & WRITE == 0 {
                    return Err(identity.denied(&format!("write {path}")));
                }
                identity.check_alter(path, old, wanted.missing_from(old))?;
                write.attributes = after_change(wanted.missing_from(old), old);
                Placing::InPlace { beside: parent.access & WRITE != 0 }
            }
            _ => {
                self.open_slot(&place, "write")?;
                identity.check_alter(path, &staged, wanted.missing_from(&staged))?;
                write.attributes = Attributes { mode: wanted.mode, ..wanted.missing_from(&staged) };
                Placing::Rename
            }
        };
        let expected = write.is_edit.then(|| self.expected(path)).transpose()?;
        let (inside, size) = self.contents_of(&mut write.source)?;
        if let Source::Bytes(bytes) = &write.source {
            memory::reserve(bytes.len()).map_err(|it| {
                Halt::refuse(format!("{}; {}", it.message, it.hint.unwrap_or_default()))
            })?;
        }
        let is_exact = matches!(inside, Inside::Written(Source::Bytes(_) | Source::Disk { .. }));
        let is_parted = names > 1 && matches!(placing, Placing::Rename);
        if is_parted {
            self.warnings.push(format!(
                "{path} is one of {names} hard links to a file, and the others keep the old \
                 contents; `find / -xdev -inum {}` lists them",
                old.map_or(0, |old| old.inode)
            ));
        }
        let names = if is_parted { 1 } else { names };
        // What was observed under its other names no longer holds.
        let is_plain = is_exact && write.check.is_none() && names == 1;
        let entry = Entry { size, names, ..identity.altered(&staged, wanted) };
        let replaced = |old: &Entry| Original {
            path: place.path.clone(),
            mode: old.mode,
            is_last_name: !is_parted,
        };
        let inherits = like.or(old.map(replaced));
        self.drafted.insert(slot, Some(Node { entry, inside }));
        let operation = Operation::Write { write, placing, expected, inherits };
        self.ops.push(FileOp::new(place.path, operation, is_plain));
        Ok(())
    }

    fn expected(&self, path: &str) -> Observed<Expected> {
        Ok(match self.file(path, &Detail::Digest)?.map(|node| node.inside) {
            Some(Inside::Written(Source::Bytes(bytes))) => Expected::Bytes(bytes),
            _ => Expected::Digest(self.digest(path)?),
        })
    }

    /// For a copy that no state will read. Its bytes are let go.
    pub(super) fn forget_contents(&mut self, path: &str) -> Observed<()> {
        let slot = self.place(path, LastLink::Keep)?.slot();
        if let Some(Some(node)) = slot.and_then(|slot| self.drafted.get_mut(&slot)) {
            node.inside = Inside::Nothing;
        }
        Ok(())
    }

    /// What a file written from `source` holds, and its size.
    fn contents_of(&self, source: &mut Source) -> Observed<(Inside, u64)> {
        let size = match source {
            Source::Bytes(bytes) => bytes.len() as u64,
            Source::Disk { size, .. } => *size,
            Source::Script { .. } => 0,
            Source::Copy(path) => {
                let missing = || Halt::refuse(format!("cannot copy {path}: it does not exist"));
                let node = self.file(path, &Detail::Entry)?.ok_or_else(missing)?;
                *path = self.resolve(path)?;
                return Ok((node.inside, node.entry.size));
            }
        };
        Ok((Inside::Written(source.clone()), size))
    }

    /// Copies a file, with its mode and owner, and makes the folder of the copy if need be.
    pub fn back_up(&mut self, path: &str, copy: &str) -> Observed<()> {
        let Some(entry) = self.target(path)? else { return Ok(()) };
        let attributes = match self.identity()?.is_root() {
            true => Attributes::of(&entry),
            false => Attributes { mode: Some(entry.mode), ..Attributes::default() },
        };
        self.make_folders(parent_of(copy), Attributes::default())?;
        self.copy(path, copy, attributes)
    }

    /// What is drafted from now on at this free path, and under it, appears all at once.
    pub fn make_whole(&mut self, path: &str) -> Observed<()> {
        let place = self.place(path, LastLink::Keep)?;
        self.ops
            .extend(place.node.is_none().then(|| FileOp::new(place.path, Operation::Remove, true)));
        Ok(())
    }

    /// Makes one folder. Its parent must exist, and it must not.
    pub fn make_folder(&mut self, path: &str, attributes: Attributes) -> Observed<()> {
        let inside = Inside::MadeFolder(FolderId::fresh());
        self.make(self.place(path, LastLink::Follow)?, EntryKind::Folder, inside, attributes)
    }

    /// Makes a folder and those above it, as far as they are missing. Returns those that were.
    pub fn make_folders(&mut self, path: &str, attributes: Attributes) -> Observed<Vec<String>> {
        let mut made = Vec::new();
        for folder in path_and_ancestors(&self.resolve(path)?) {
            if self.entry(folder)?.is_none() {
                self.make_folder(folder, attributes)?;
                made.push(folder.to_owned());
            }
        }
        Ok(made)
    }

    /// Makes a link, in place of any link or file of that name.
    pub fn link(&mut self, path: &str, target: &str, owner: Attributes) -> Observed<()> {
        let (kind, owner) = (EntryKind::Link(target.into()), Attributes { mode: None, ..owner });
        self.make(self.place(path, LastLink::Keep)?, kind, Inside::Nothing, owner)
    }

    fn make(
        &mut self,
        place: Place,
        kind: EntryKind,
        inside: Inside,
        wanted: Attributes,
    ) -> Observed<()> {
        let is_in_the_way = |old: &&Entry| old.is_folder() || kind == EntryKind::Folder;
        if let Some(old) = place.entry().filter(is_in_the_way) {
            let (path, found) = (&place.path, old.kind.describe());
            return Err(Halt::refuse(format!("cannot make {path}: {found} is in the way")));
        }
        let (identity, (slot, parent)) = (self.identity()?, self.open_slot(&place, "make")?);
        let made = identity.new_entry(kind, parent);
        let changes = wanted.missing_from(&made);
        identity.check_alter(&place.path, &made, changes)?;
        let entry = identity.altered(&made, changes);
        let operation = match made.kind {
            EntryKind::Link(target) => {
                Operation::Link { target, owner: changes, replaces: place.node.is_some() }
            }
            _ => Operation::MakeFolder {
                attributes: Attributes { mode: Some(entry.mode), ..changes },
                inherits: made.mode > 0o777,
            },
        };
        self.drafted.insert(slot, Some(Node { entry, inside }));
        self.ops.push(FileOp::new(place.path, operation, true));
        Ok(())
    }

    /// Removes a name, and all that is under it. A link goes, and its target stays. If the same
    /// change puts something else there, the host builds that first.
    pub fn remove(&mut self, path: &str) -> Observed<()> {
        let place = self.place(path, LastLink::Keep)?;
        let Some(entry) = place.entry() else { return Ok(()) };
        let (slot, _) = self.open_slot(&place, "remove")?;
        if entry.is_folder() {
            self.check_emptiable(&place.path)?;
        }
        self.drafted.insert(slot, None);
        self.ops.push(FileOp::new(place.path, Operation::Remove, true));
        Ok(())
    }

    /// Sets what differs, and returns that. A final link is not followed: resolve it first.
    pub fn set_attributes(&mut self, path: &str, wanted: Attributes) -> Observed<Attributes> {
        let (place, identity) = (self.place(path, LastLink::Keep)?, self.identity()?);
        let (Some(slot), Some(node)) = (place.slot(), place.node) else {
            return Err(Halt::refuse(format!("{path} does not exist")));
        };
        let changes = wanted.missing_from(&node.entry);
        if !changes.is_empty() {
            identity.check_alter(path, &node.entry, changes)?;
            let operation = Operation::Alter(after_change(changes, &node.entry));
            let entry = identity.altered(&node.entry, changes);
            self.drafted.insert(slot, Some(Node { entry, ..node }));
            self.ops.push(FileOp::new(place.path, operation, true));
        }
        Ok(changes)
    }

    /// Moves a file, link or folder to a name that is free.
    pub fn rename(&mut self, from: &str, to: &str) -> Observed<()> {
        let (old, new) = (self.place(from, LastLink::Keep)?, self.place(to, LastLink::Keep)?);
        let obstacle = match (&old.node, &new.node) {
            (None, _) => Some("it does not exist"),
            (_, Some(_)) => Some("the destination already exists"),
            _ => new
                .path
                .starts_with(&format!("{}/", old.path))
                .then_some("the destination is inside the source"),
        };
        if let Some(obstacle) = obstacle {
            return Err(Halt::refuse(format!("cannot move {from} to {to}: {obstacle}")));
        }
        let (vacated, _) = self.open_slot(&old, "move")?;
        let (taken, _) = self.open_slot(&new, "make")?;
        self.drafted.extend([(vacated, None), (taken, old.node)]);
        let identity = self.identity()?;
        let crosses_mounts = identity.mount_of(&old.path) != identity.mount_of(&new.path);
        let operation = Operation::MoveFrom { from: old.path, crosses_mounts };
        // What was observed at the old path would be looked for there, so this is not plain.
        self.ops.push(FileOp::new(new.path, operation, false));
        Ok(())
    }

    /// Sets the times of what exists, in seconds since 1970. One that is not given becomes now.
    pub fn touch(&mut self, path: &str, read: Option<i64>, written: Option<i64>) -> Observed<()> {
        let (place, identity) = (self.place(path, LastLink::Follow)?, self.identity()?);
        let entry = place.entry().ok_or_else(|| Halt::refuse(format!("{path} does not exist")))?;
        let to_now = read.is_none() && written.is_none() && entry.access & WRITE != 0;
        if !(to_now || identity.is_root() || entry.uid == identity.uid) {
            return Err(identity.denied(&format!("touch {path}")));
        }
        if let Some((slot, mut node)) = place.slot().zip(place.node) {
            node.entry.times.read = read.unwrap_or_default();
            node.entry.times.written = written.unwrap_or_default();
            self.drafted.insert(slot, Some(node));
        }
        let operation = Operation::Touch { read, written };
        self.ops.push(FileOp::new(place.path, operation, false));
        Ok(())
    }
}

/// A new owner clears the set-id bits, so a mode that has them is set again.
fn after_change(changes: Attributes, entry: &Entry) -> Attributes {
    Attributes { mode: changes.mode.or((entry.mode > 0o777).then_some(entry.mode)), ..changes }
}
