//! One state's writes and what it will report of them, gathered while it decides.

use saltern_contract::files::{Attributes, Entry, Files};
use saltern_contract::{Change, Decision, Facts, Observed};
use saltern_model::{Map, Value};

use crate::owner::Owner;

/// How a dry run and a real run word a change.
#[derive(Clone, Copy)]
pub struct Verb(pub &'static str, pub &'static str);

pub const CREATE: Verb = Verb("create", "created");
pub const UPDATE: Verb = Verb("update", "updated");
pub const REMOVE: Verb = Verb("remove", "removed");

pub struct Draft<'a> {
    pub facts: &'a Facts,
    pub files: Files<'a>,
    pub changes: Map,
    /// Something that a dry run cannot try may still make the change fail.
    pub is_uncertain: bool,
}

impl<'a> Draft<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        Self { facts, files: facts.files(), changes: Map::default(), is_uncertain: false }
    }

    pub fn note(&mut self, key: &str, value: impl Into<Value>) {
        self.changes.insert(key.into(), value.into());
    }

    /// Adds to the list under `key`.
    pub fn note_among(&mut self, key: &str, item: impl Into<Value>) {
        if let Value::List(items) = self.changes.entry(key.into()).or_insert(Vec::new().into()) {
            items.push(item.into());
        }
    }

    /// Puts what `part` notes under `key`, for a state that manages many paths.
    pub fn under(
        &mut self,
        key: &str,
        part: impl FnOnce(&mut Self) -> Observed<()>,
    ) -> Observed<()> {
        let outer = std::mem::take(&mut self.changes);
        let result = part(self);
        let inner = std::mem::replace(&mut self.changes, outer);
        if !inner.is_empty() {
            self.note(key, inner);
        }
        result
    }

    /// Notes how `wanted` differs from `old`; for something new, all that was asked for.
    pub fn note_attributes(&mut self, owner: &Owner, wanted: Attributes, old: Option<&Entry>) {
        let differing = old.map_or(wanted, |old| wanted.missing_from(old));
        if let Some(mode) = differing.mode {
            let was = old.map(|old| format!(" (was {:04o})", old.mode)).unwrap_or_default();
            self.note("mode", format!("{mode:04o}{was}"));
        }
        let names = [("user", differing.uid, &owner.user), ("group", differing.gid, &owner.group)];
        for (key, id, name) in names {
            if let Some(id) = id {
                self.note(key, name.clone().unwrap_or_else(|| id.to_string()));
            }
        }
    }

    /// Gives what is at `path` its mode and owner, and notes what differed.
    pub fn enforce(&mut self, path: &str, owner: &Owner, mode: Option<u32>) -> Observed<()> {
        let (wanted, old) = (owner.with_mode(&self.files, mode)?, self.files.entry(path)?);
        self.files.set_attributes(path, wanted)?;
        self.note_attributes(owner, wanted, old.as_ref());
        Ok(())
    }

    /// Makes a folder and those above it, as far as they are missing.
    pub fn make_folders(&mut self, path: &str, attributes: Attributes) -> Observed<()> {
        for folder in self.files.make_folders(path, attributes)? {
            self.note_among("new folders", folder);
        }
        Ok(())
    }

    /// `what` follows the verb: "the file".
    pub fn decide(self, Verb(would, did): Verb, what: &str) -> Decision {
        if !self.files.has_writes() {
            return Decision::done(format!("{what} is as it should be"));
        }
        self.into_change(Change::new(format!("would {would} {what}"), format!("{did} {what}")))
            .into()
    }

    pub fn into_change(self, change: Change) -> Change {
        let change = if self.is_uncertain {
            change
                .uncertain("a download, an archive or a `check_cmd` may still make the change fail")
        } else {
            change
        };
        let change =
            self.changes.into_iter().fold(change, |change, (key, value)| change.change(key, value));
        self.files.add_to(change)
    }
}
