//! What a simulated host has, and which state gave it that, so that two hosts can be compared.

use std::collections::BTreeMap;
use std::path::Path;

use saltern_model::Position;

use crate::files::{Entry, EntryKind, sha256};
use crate::{Facts, Given, HostQuestion, Observed, ServiceState};

/// No file that a state has made lies deeper.
const MOST_LEVELS: usize = 256;

/// By name: a path, or a kind and a name such as `service nginx`.
pub type Items = BTreeMap<String, Item>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// Messages show `summary`. The digest stands for the rest, which may be secret.
    Known { summary: String, digest: String },
    /// What a state has said of a program or a command. A host of which none has may have it too.
    Declared(String),
    /// It has changed, and cannot be told from another.
    Unknown,
}

impl Item {
    pub fn new(summary: impl Into<String>) -> Self {
        Self::with_contents(summary, "")
    }

    pub fn with_contents(summary: impl Into<String>, contents: &str) -> Self {
        Self::Known { summary: summary.into(), digest: sha256(contents.as_bytes()) }
    }

    /// None for one that is neither, like any service that nobody has named.
    pub fn of_service(name: &str, is_running: bool, is_enabled: bool) -> Option<(String, Self)> {
        let summary = match (is_running, is_enabled) {
            (true, true) => "running and enabled",
            (true, false) => "running and disabled",
            (false, true) => "stopped and enabled",
            (false, false) => return None,
        };
        Some((service(name), Self::new(summary)))
    }
}

fn service(name: &str) -> String {
    format!("service {}", name.trim_end_matches(".service"))
}

/// A state that has run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ran {
    pub position: Position,
    pub id: String,
    pub name: String,
}

#[derive(Clone, Default)]
pub struct Snapshot {
    pub items: Items,
    /// The last state to change each, also to remove it.
    authors: BTreeMap<String, Position>,
    /// The commands that have run, and are not known to be idempotent.
    pub commands: Vec<Ran>,
    /// The states of which something was taken on trust, each with the reason.
    pub assumed: Vec<(Ran, String)>,
    /// What the current state has changed so far.
    pending: Vec<String>,
}

impl Snapshot {
    pub fn author(&self, name: &str) -> Option<&Position> {
        Path::new(name).ancestors().find_map(|it| self.authors.get(it.to_str()?))
    }
}

impl Facts {
    pub fn note_item(&mut self, name: String, item: Option<Item>) {
        if !self.is_test() {
            return;
        }
        let Snapshot { items, pending, .. } = &mut self.test.snapshot;
        match item {
            Some(item) => items.insert(name.clone(), item),
            None => items.remove(&name),
        };
        pending.push(name);
    }

    /// An object that no state has made was given, so its absence is worth an entry.
    pub fn note_deletion(&mut self, name: String) {
        let was_given = !self.test.snapshot.items.contains_key(&name);
        self.note_item(name, was_given.then(|| Item::new("deleted")));
    }

    pub(crate) fn note_paths(&mut self, first: usize) {
        if self.is_test() {
            self.test
                .snapshot
                .pending
                .extend(self.doubts.touched.paths.iter().skip(first).cloned());
        }
    }

    /// Comes before `answer` is stored.
    pub(crate) fn note_answer<Q: HostQuestion>(&mut self, question: &Q, answer: &Q::Answer) {
        if !self.is_test() {
            return;
        }
        let earlier = self.host(question).ok();
        let (after, before) = match &earlier {
            Some(it) => (question.items_beyond(answer, it), question.items_beyond(it, answer)),
            None => (question.items(answer), None),
        };
        let Some(after) = after else {
            return self.note_item(
                question.name().unwrap_or_else(|| format!("{question:?}")),
                Some(Item::Unknown),
            );
        };
        let mut before = before.unwrap_or_default();
        for (name, item) in after {
            if before.remove(&name).as_ref() != Some(&item) {
                self.note_item(name, Some(item));
            }
        }
        before.into_keys().for_each(|name| self.note_item(name, None));
    }

    pub(crate) fn note_given(&mut self, given: &Given) {
        for (name, version) in &given.packages {
            self.note_item(format!("package {name}"), version.as_ref().map(Item::new));
        }
        for (name, state) in &given.services {
            let is_running = *state == Some(ServiceState::Running);
            self.note_item(
                service(name),
                Item::of_service(name, is_running, is_running).map(|it| it.1),
            );
        }
        let accounts = given.users.iter().map(|it| format!("user {it}"));
        for name in
            accounts.chain(given.users.iter().chain(&given.groups).map(|it| format!("group {it}")))
        {
            self.note_item(name, Some(Item::Declared("there".into())));
        }
        for (name, version) in &given.programs {
            self.note_item(
                format!("program {name}"),
                Some(Item::Declared(version.clone().unwrap_or("absent".into()))),
            );
        }
        for (command, output) in &given.commands {
            let answer = format!("`{}` with status {}", output.text(), output.status);
            self.note_item(format!("the answer of `{command}`"), Some(Item::Declared(answer)));
        }
    }

    /// What has changed since the last call is the work of the state at `position`, or of none.
    pub fn note_author(&mut self, position: Option<&Position>) {
        let Snapshot { authors, pending, .. } = &mut self.test.snapshot;
        authors.extend(pending.drain(..).filter_map(|name| Some((name, position?.clone()))));
    }

    pub fn note_command(&mut self, ran: Ran) {
        self.test.snapshot.commands.push(ran);
    }

    pub fn note_assumption(&mut self, ran: Ran, reason: String) {
        self.test.snapshot.assumed.push((ran, reason));
    }

    /// How many have been noted.
    pub fn assumptions(&self) -> usize {
        self.test.snapshot.assumed.len()
    }

    /// Only a simulated host can list all of its files.
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.test.snapshot.clone();
        match self.files().walk("/", MOST_LEVELS) {
            Ok(files) => snapshot.items.extend(
                files.iter().map(|(path, entry)| (path.clone(), self.file_item(path, entry))),
            ),
            Err(_) => drop(snapshot.items.insert("the files".into(), Item::Unknown)),
        }
        snapshot
    }

    /// As far as `given` could change it.
    pub(crate) fn items_about(&self, given: &Given) -> Items {
        let file = |path: &String| {
            let item =
                self.files().entry(path).map(|it| it.map(|entry| self.file_item(path, &entry)));
            Some((path.clone(), item.unwrap_or(Some(Item::Unknown))?))
        };
        self.test
            .snapshot
            .items
            .clone()
            .into_iter()
            .chain(given.files.keys().filter_map(file))
            .collect()
    }

    fn file_item(&self, path: &str, entry: &Entry) -> Item {
        let files = self.files();
        let describe = || -> Observed<Item> {
            let (uid, gid) = (entry.uid.to_string(), entry.gid.to_string());
            let user = files.user(&uid)?.map_or(uid, |it| it.name);
            let group = files.group(&gid)?.map_or(gid, |it| it.name);
            let summary = format!(
                "{} of {user}:{group} with mode {:04o}",
                entry.kind.describe(),
                entry.mode & 0o7777
            );
            Ok(match &entry.kind {
                EntryKind::Link(target) => Item::new(format!("a link to {target}")),
                EntryKind::File => {
                    Item::Known { summary, digest: files.digest(path)?.unwrap_or_default() }
                }
                EntryKind::Folder | EntryKind::Special => Item::new(summary),
            })
        };
        describe().unwrap_or(Item::Unknown)
    }
}
