//! Many questions about files as one round trip with a few processes.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use saltern_transport::{Observations, Output, Request, quote};

use super::accounts::Database;
use super::diff::LARGEST_DIFF;
use super::known::{Detail, FileFacts, FileQuery, Want};
use super::names::{path_and_ancestors, quote_all, quote_path};
use super::read::LARGEST_READ;
use super::reply::Reply;
use super::scripts::without_comments;
use crate::Failure;

/// Questions to a script. It keeps command lines short and the shell's lists quick.
const BATCH: usize = 200;
const LARGEST_REPLY: usize = 256 << 20;
/// Enough to take the digest of a very large file.
const PATIENCE: Duration = Duration::from_secs(900);

static HELPERS: LazyLock<String> = LazyLock::new(|| without_comments(include_str!("observe.sh")));

/// The requests of one round trip, and what is needed to read their replies.
pub(crate) struct Fetch {
    queries: Vec<FileQuery>,
    pub(super) batches: Vec<Batch>,
}

#[derive(Default)]
pub(super) struct Batch {
    /// Starts each section of the reply. It is random, so no file holds it.
    pub(super) mark: String,
    pub(super) identity: bool,
    pub(super) entries: Vec<String>,
    pub(super) details: Vec<(String, Detail)>,
    pub(super) accounts: Vec<(Database, String)>,
}

impl Fetch {
    pub(crate) fn requests(&self) -> Vec<Request> {
        let request = |batch: &Batch| Request {
            timeout: Some(PATIENCE),
            output_limit: LARGEST_REPLY,
            ..Request::new(batch.script()).leaves_no_process()
        };
        self.batches.iter().map(request).collect()
    }
}

impl FileFacts {
    /// `with_contents` brings those of each file that is compared, for the diff of a later revision.
    pub(crate) fn fetch(&self, mut queries: Vec<FileQuery>, with_contents: bool) -> Fetch {
        queries.extend(self.unfinished.iter().cloned());
        let wants = queries.iter().flat_map(|query| self.wants(query)).map(|want| match want {
            Want::Path(path, Detail::Compare(_)) if with_contents => {
                Want::Path(path, Detail::Compare("none".into()))
            }
            other => other,
        });
        let wants: BTreeSet<_> = wants.collect();
        let wants = Vec::from_iter(wants);
        let mut batches: Vec<_> = wants.chunks(BATCH).map(|wants| self.batch(wants)).collect();
        if let Some(first) = batches.first_mut() {
            first.identity = self.identity.is_none();
        }
        Fetch { queries, batches }
    }

    fn batch(&self, wants: &[Want]) -> Batch {
        let mark = format!("<{:016x}>", RandomState::new().hash_one(()));
        let mut batch = Batch { mark, ..Batch::default() };
        let mut entries = BTreeSet::new();
        for want in wants {
            match want {
                Want::Account(database, key) => batch.accounts.push((*database, key.clone())),
                Want::Path(path, detail) => {
                    entries.extend(path_and_ancestors(path));
                    batch.details.push((path.clone(), detail.clone()));
                }
            }
        }
        entries.retain(|path| !self.entries.contains_key(*path));
        Batch { entries: entries.into_iter().map(str::to_owned).collect(), ..batch }
    }

    pub(crate) fn absorb(
        &mut self,
        fetch: Fetch,
        outputs: Vec<Output>,
        observations: &Observations,
    ) -> Result<(), Failure> {
        for (batch, output) in fetch.batches.iter().zip(&outputs) {
            Reply::new(batch, output)?.store(self)?;
            if observations.is_recording() {
                self.record(batch, observations);
            }
        }
        let mut unfinished = fetch.queries;
        unfinished.retain(|query| !matches!(query, FileQuery::Raw(_)) && !self.knows(query));
        self.unfinished = unfinished;
        Ok(())
    }
}

/// Whether `sha256sum` prints this name as it is.
pub(super) fn prints_plainly(path: &str) -> bool {
    !path.contains(['\\', '\n', '\r'])
}

impl Batch {
    fn script(&self) -> String {
        let mut lines = vec![format!("mark={}", quote(&self.mark)), HELPERS.clone()];
        if self.identity {
            lines.push("identity".into());
        }
        if !self.entries.is_empty() {
            lines.push(format!("entries {}", quote_all(&self.entries)));
        }
        let summed = self.details.iter().filter(|(path, detail)| {
            matches!(detail, Detail::Digest | Detail::Compare(_)) && prints_plainly(path)
        });
        let summed: BTreeSet<_> = summed.map(|(path, _)| path).collect();
        lines.push(format!("digests {}", quote_all(summed)));
        let details = self.details.iter().enumerate();
        lines.extend(details.filter_map(|(key, (path, detail))| ask_detail(key, path, detail)));
        for database in [Database::Users, Database::Groups] {
            // No account's name starts with a dash, and getent would take it for an option.
            let keys = (self.accounts.iter())
                .filter(|(asked, key)| *asked == database && !key.starts_with('-'));
            let keys = quote_all(keys.map(|(_, key)| key));
            if !keys.is_empty() {
                lines.push(format!("accounts {} {keys}", database.file()));
            }
        }
        lines.push("section end\n".into());
        lines.join("\n")
    }
}

fn ask_detail(key: usize, path: &str, detail: &Detail) -> Option<String> {
    let word = quote_path(path);
    Some(match detail {
        Detail::Digest | Detail::Compare(_) if !prints_plainly(path) => {
            format!("lone_digest {key} {word}")
        }
        Detail::Entry | Detail::Digest => return None,
        Detail::Compare(digest) => {
            format!("contents_unless {key} {word} {} {}", LARGEST_DIFF + 1, quote(digest))
        }
        Detail::Contents => format!("contents {key} {word} {}", LARGEST_READ + 1),
        Detail::Listing => format!("listing {key} {word}"),
    })
}
