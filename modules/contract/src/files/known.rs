//! What was seen on the host, and what this run's writes lay over it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::accounts::{Accounts, Database, Identity};
use super::entry::Entry;
use super::read::Files;
use super::source::Source;
use crate::question::Wanted;
use crate::{Halt, Observed};

/// What to fetch ahead. All but `Entry` follow a final link.
#[derive(Clone, Debug)]
pub enum FileQuery {
    Entry(String),
    Target(String),
    Digest(String),
    /// The digest and, if it is not this one, enough of the contents for a diff.
    Compare {
        path: String,
        sha256: String,
    },
    Contents(String),
    Listing(String),
    /// Made by [`Self::user`], [`Self::group`] and the reads that halt.
    Raw(Want),
}

/// A question as the host gets it: any path has its known links resolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Want {
    Path(String, Detail),
    Account(Database, String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Entry,
    Digest,
    Compare(String),
    Contents,
    Listing,
}

impl Want {
    pub(super) fn halt(self) -> Halt {
        Halt::Needs(vec![FileQuery::Raw(self).into()])
    }
}

/// The answer, or why the host could not give it.
pub(super) type Seen<T> = HashMap<String, Result<T, String>>;

/// What a folder is, whatever it is called by now.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FolderId {
    /// What was observed at this path.
    Host(String),
    /// Made by this run, so it holds nothing else than what is laid in it.
    Made(u64),
}

impl FolderId {
    /// Holds the root, under the empty name.
    pub(super) const TOP: Self = Self::Made(0);

    pub(super) fn fresh() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        Self::Made(MADE.fetch_add(1, Ordering::Relaxed))
    }
}

/// Where to learn what an entry holds.
#[derive(Clone, Debug)]
pub(super) enum Inside {
    Host(String),
    MadeFolder(FolderId),
    Written(Source),
    Nothing,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) entry: Entry,
    pub(super) inside: Inside,
}

impl Node {
    pub(super) fn folder_id(&self) -> Option<FolderId> {
        match &self.inside {
            Inside::Host(path) if self.entry.is_folder() => Some(FolderId::Host(path.clone())),
            Inside::MadeFolder(id) => Some(id.clone()),
            _ => None,
        }
    }
}

/// A name in a folder. Keyed like this, removing or renaming a whole tree changes one or two slots.
pub(super) type Slot = (FolderId, String);

/// `None` is a removal.
pub(super) type Laid = BTreeMap<Slot, Option<Node>>;

#[derive(Clone, Default)]
pub(crate) struct FileFacts {
    pub(super) identity: Option<Identity>,
    /// The saved facts do not have it.
    pub(super) lacks_identity: bool,
    /// There are no other accounts.
    pub(super) is_invented: bool,
    pub(super) accounts: Accounts,
    pub(super) entries: Seen<Option<Entry>>,
    pub(super) digests: Seen<String>,
    pub(super) contents: Seen<Arc<[u8]>>,
    pub(super) listings: Seen<Vec<String>>,
    pub(super) laid: Laid,
    /// Queries that met a link. They go along with the next fetch, so that many states under one
    /// link cost one more round trip between them.
    pub(super) unfinished: Vec<FileQuery>,
}

impl FileFacts {
    pub(crate) fn knows(&self, query: &FileQuery) -> bool {
        self.wants(query).is_empty()
    }

    /// What the host must still be asked for this query.
    pub(super) fn wants(&self, query: &FileQuery) -> Vec<Want> {
        if let FileQuery::Raw(want) = query {
            return if self.has(want) { Vec::new() } else { vec![want.clone()] };
        }
        let Err(Halt::Needs(queries)) = Files::over(self, None).attempt(query) else {
            return Vec::new();
        };
        let wants = queries.into_iter().filter_map(|query| match query.0 {
            Wanted::File(FileQuery::Raw(want)) => Some(want),
            _ => None,
        });
        wants.collect()
    }

    fn has(&self, want: &Want) -> bool {
        match want {
            Want::Account(database, key) => {
                self.is_invented || self.accounts.contains_key(&(*database, key.clone()))
            }
            Want::Path(path, Detail::Entry) => self.entries.contains_key(path),
            Want::Path(path, Detail::Digest | Detail::Compare(_)) => {
                self.digests.contains_key(path)
            }
            Want::Path(path, Detail::Contents) => self.contents.contains_key(path),
            Want::Path(path, Detail::Listing) => self.listings.contains_key(path),
        }
    }
}

impl Files<'_> {
    fn attempt(&self, query: &FileQuery) -> Observed<()> {
        match query {
            FileQuery::Entry(path) => self.entry(path).map(drop),
            FileQuery::Target(path) => self.target(path).map(drop),
            FileQuery::Digest(path) => self.digest(path).map(drop),
            FileQuery::Compare { path, sha256 } => self.has_digest(path, sha256).map(drop),
            FileQuery::Contents(path) => self.read(path).map(drop),
            FileQuery::Listing(path) => self.list(path).map(drop),
            FileQuery::Raw(_) => Ok(()),
        }
    }
}
