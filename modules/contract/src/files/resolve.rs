//! From a path to the entry that it names, as the kernel would walk it.

use std::borrow::Cow;

use super::known::{Detail, FolderId, Inside, Node, Seen, Slot, Want};
use super::names::join;
use super::permission::SEARCH;
use super::read::Files;
use super::saved::as_unknown;
use crate::{Halt, Observed};

/// As Linux has it.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastLink {
    Follow,
    Keep,
}

/// Where a path leads, whether or not anything is there.
pub(super) struct Place {
    /// With no link, `.` or `..` in it.
    pub(super) path: String,
    pub(super) name: String,
    /// What stands where the folder should be.
    pub(super) parent: Option<Node>,
    pub(super) node: Option<Node>,
}

impl Place {
    pub(super) fn slot(&self) -> Option<Slot> {
        if self.path == "/" {
            return Some((FolderId::TOP, String::new()));
        }
        Some((self.parent.as_ref()?.folder_id()?, self.name.clone()))
    }
}

/// The parts of a path that are still to be walked, the next one last.
fn parts_of(path: &str) -> impl Iterator<Item = Cow<'_, str>> {
    path.rsplit('/').filter(|part| !matches!(*part, "" | ".")).map(Cow::Borrowed)
}

/// Borrowed if this run has laid it.
type Found<'a> = Option<Cow<'a, Node>>;

impl Files<'_> {
    /// If the host must be asked, it is asked for `detail` in the same breath.
    pub(super) fn locate(&self, path: &str, last: LastLink, detail: &Detail) -> Observed<Place> {
        let path = &self.expand_home(path)?;
        let note =
            |path: &str| self.facts.inspect(|it| it.note_path(path, *detail == Detail::Listing));
        note(path);
        if !path.starts_with('/') || path.contains('\0') {
            return Err(Halt::refuse(format!("`{path}` is not an absolute path")));
        }
        let mut ahead: Vec<_> = parts_of(path).collect();
        let root = match self.laid(&(FolderId::TOP, String::new())) {
            Some(root) => root.as_ref().map(Cow::Borrowed),
            None => self.observed("/".into(), &ahead, detail)?,
        };
        let mut walked: Vec<(Cow<str>, Found)> = Vec::with_capacity(ahead.len());
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            if name == ".." {
                walked.pop();
                continue;
            }
            let node = match walked.last().map_or(&root, |(_, node)| node) {
                Some(parent) => self.child(parent, &name, path, &ahead, detail)?,
                None => None,
            };
            match node.as_ref().and_then(|node| node.entry.link_target()) {
                Some(target) if last == LastLink::Follow || !ahead.is_empty() => {
                    links += 1;
                    if links > MOST_LINKS {
                        return Err(Halt::refuse(format!("{path} leads into a symlink loop")));
                    }
                    if target.starts_with('/') {
                        walked.clear();
                    }
                    ahead.extend(parts_of(target).map(|part| Cow::Owned(part.into_owned())));
                }
                _ => walked.push((name, node)),
            }
        }
        let mut whole = String::with_capacity(path.len());
        walked.iter().for_each(|(name, _)| whole.extend(["/", name]));
        let path = if whole.is_empty() { "/".into() } else { whole };
        note(&path);
        let (name, parent, node) = match walked.pop() {
            None => (String::new(), None, root),
            Some((name, node)) => (name.into(), walked.pop().map_or(root, |(_, node)| node), node),
        };
        Ok(Place {
            path,
            name,
            parent: parent.map(Cow::into_owned),
            node: node.map(Cow::into_owned),
        })
    }

    fn child(
        &self,
        parent: &Node,
        name: &str,
        whole: &str,
        ahead: &[Cow<str>],
        detail: &Detail,
    ) -> Observed<Found<'_>> {
        let Some(folder) = parent.folder_id() else { return Ok(None) };
        // For a folder that is as it was observed, the host has the last word.
        if parent.entry.access & SEARCH == 0 && !parent.entry.is_as_observed {
            return Err(unreadable(whole, "Permission denied"));
        }
        let slot = (folder, name.to_owned());
        match (self.laid(&slot), &slot.0) {
            (Some(node), _) => Ok(node.as_ref().map(Cow::Borrowed)),
            (None, FolderId::Host(folder)) => self.observed(join(folder, name), ahead, detail),
            (None, FolderId::Made(_)) => Ok(None),
        }
    }

    fn laid(&self, slot: &Slot) -> Option<&Option<Node>> {
        self.drafted.get(slot).or_else(|| self.known.laid.get(slot))
    }

    fn observed(&self, path: String, ahead: &[Cow<str>], detail: &Detail) -> Observed<Found<'_>> {
        match self.known.entries.get(&path) {
            Some(Ok(entry)) => Ok(entry
                .clone()
                .map(|entry| Cow::Owned(Node { entry, inside: Inside::Host(path) }))),
            Some(Err(cause)) => Err(self.unseen(&path, cause, ahead)),
            None => {
                let plain: Vec<_> = ahead.iter().rev().take_while(|part| *part != "..").collect();
                let detail = if plain.len() == ahead.len() { detail } else { &Detail::Entry };
                let path = plain.into_iter().fold(path, |path, name| join(&path, name));
                Err(Want::Path(path, detail.clone()).halt())
            }
        }
    }

    /// One detail of what was observed at `path`.
    pub(super) fn recall<T: Clone>(
        &self,
        seen: &Seen<T>,
        path: &str,
        detail: &Detail,
    ) -> Observed<T> {
        let answer =
            seen.get(path).ok_or_else(|| Want::Path(path.into(), detail.clone()).halt())?;
        answer.clone().map_err(|cause| self.unseen(path, &cause, &[]))
    }

    fn unseen(&self, path: &str, cause: &str, ahead: &[Cow<str>]) -> Halt {
        let whole = ahead.iter().rev().fold(path.to_owned(), |path, name| join(&path, name));
        match as_unknown(&format!("file {whole}"), cause) {
            Some(failure) => self.halt_for(failure),
            None => unreadable(path, cause),
        }
    }
}

pub(super) fn unreadable(path: &str, cause: &str) -> Halt {
    let next_step = match cause.contains("Permission denied") {
        true => "; use an account that has permission, or `sudo: true` in the roster",
        false => "",
    };
    Halt::refuse(format!("cannot read {path}: {cause}{next_step}"))
}
