//! Files and accounts as saved facts keep them.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use saltern_transport::{Answers, NotSaved, Observations};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::accounts::Database;
use super::diff::LARGEST_DIFF;
use super::entry::Entry;
use super::fetch::Batch;
use super::known::{Detail, FileFacts, FileQuery};
use crate::{Facts, Failure, Query, Reach};

const LOGIN: &str = "login";
const FILE: &str = "file ";
const CONTENTS: &str = "contents ";
const FOLDER: &str = "folder ";
/// Only until the answers are saved.
const SECRET: &str = "secret ";

/// What stands for the host's complaint, offline.
const NOT_SAVED: &str = "not saved";
/// It stands in place of the diff too.
pub const DIGEST_ONLY: &str = "(saved as a digest, not shown)";

/// As lines if it is text, so that a revision of saved facts can be read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Spelled", try_from = "Spelled")]
pub(crate) struct SavedBytes(pub(crate) Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelled {
    Lines(Vec<String>),
    Binary { base64: String },
}

impl SavedBytes {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<SavedBytes> for Spelled {
    fn from(SavedBytes(bytes): SavedBytes) -> Self {
        match str::from_utf8(&bytes) {
            Ok(text) => Self::Lines(text.split_inclusive('\n').map(String::from).collect()),
            Err(_) => Self::Binary { base64: BASE64_STANDARD.encode(bytes) },
        }
    }
}

impl TryFrom<Spelled> for SavedBytes {
    type Error = base64::DecodeError;

    fn try_from(spelled: Spelled) -> Result<Self, Self::Error> {
        match spelled {
            Spelled::Lines(lines) => Ok(Self(lines.concat().into())),
            Spelled::Binary { base64 } => BASE64_STANDARD.decode(base64).map(Self),
        }
    }
}

/// What was seen, or why the host could not tell.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Saved<T> {
    Refused { error: String },
    Seen(T),
}

#[derive(Serialize, Deserialize)]
struct Contents {
    sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<SavedBytes>,
}

fn record<T: Serialize>(into: &Observations, name: &str, seen: Option<Result<T, String>>) {
    let saved = seen.map(|seen| seen.map_or_else(|error| Saved::Refused { error }, Saved::Seen));
    saved.inspect(|saved| into.record(name, saved));
}

fn recall<T: DeserializeOwned>(from: &Observations, name: &str) -> Result<T, String> {
    match from.get(name).ok_or(NOT_SAVED)? {
        Saved::Refused { error } => Err(error),
        Saved::Seen(seen) => Ok(seen),
    }
}

fn account_name(database: Database, key: &str) -> String {
    format!("{} {key}", if database == Database::Users { "user" } else { "group" })
}

/// None if `cause` is the host's own.
pub(super) fn as_unknown(what: &str, cause: &str) -> Option<Failure> {
    match cause {
        NOT_SAVED => Some(NotSaved(what.into()).into()),
        DIGEST_ONLY => Some(Failure::unknown(format!("only a digest of {what} was saved"))),
        _ => None,
    }
}

impl FileFacts {
    pub(super) fn record(&self, batch: &Batch, into: &Observations) {
        record(into, LOGIN, self.identity.as_ref().map(Ok));
        for path in &batch.entries {
            record(into, &format!("{FILE}{path}"), self.entries.get(path).cloned());
        }
        for (path, detail) in &batch.details {
            let bytes = self.contents.get(path);
            let is_there = matches!(self.entries.get(path), Some(Ok(Some(_))));
            match detail {
                _ if !is_there => {}
                Detail::Entry => {}
                Detail::Listing => {
                    record(into, &format!("{FOLDER}{path}"), self.listings.get(path).cloned());
                }
                _ => {
                    let small = bytes.and_then(|it| it.as_deref().ok());
                    let small = small.filter(|it| it.len() as u64 <= LARGEST_DIFF);
                    let with_bytes =
                        |sha256| Contents { sha256, bytes: small.map(|it| SavedBytes(it.into())) };
                    let refusal = || bytes?.clone().err().map(Err);
                    let digest = self.digests.get(path).cloned().or_else(refusal);
                    record(into, &format!("{CONTENTS}{path}"), digest.map(|it| it.map(with_bytes)));
                }
            }
        }
        for key in &batch.accounts {
            record(into, &account_name(key.0, &key.1), self.accounts.get(key).cloned());
        }
    }

    /// As a fetch, from what was saved.
    pub(crate) fn recall(&mut self, queries: Vec<FileQuery>, from: &Observations) {
        for batch in self.fetch(queries, false).batches {
            if batch.identity {
                self.identity = recall(from, LOGIN).ok();
                self.lacks_identity = self.identity.is_none();
            }
            for path in batch.entries {
                self.entries.insert(path.clone(), recall(from, &format!("{FILE}{path}")));
            }
            for (path, _) in batch.details.into_iter().filter(|(_, it)| *it != Detail::Entry) {
                let contents: Result<Contents, _> = recall(from, &format!("{CONTENTS}{path}"));
                let (digest, bytes) = match contents {
                    Ok(Contents { sha256, bytes }) => {
                        (Ok(sha256), bytes.map(|it| Arc::from(it.0)).ok_or(DIGEST_ONLY.into()))
                    }
                    Err(cause) => (Err(cause.clone()), Err(cause)),
                };
                self.listings.insert(path.clone(), recall(from, &format!("{FOLDER}{path}")));
                self.digests.insert(path.clone(), digest);
                self.contents.insert(path, bytes);
            }
            for (database, key) in batch.accounts {
                let account = recall(from, &account_name(database, &key));
                self.accounts.insert((database, key), account);
            }
        }
    }
}

impl Facts {
    /// Has the files that a state looks at, and all under them, saved as digests.
    pub fn withhold(&self, needs: Vec<Query>, from: &Observations) {
        for path in
            needs.into_iter().filter_map(|it| Reach::of_files(vec![it])).flat_map(|it| it.paths)
        {
            let real = self.files().resolve(&path).unwrap_or(path);
            from.record(&format!("{SECRET}{real}"), &true);
        }
    }
}

/// Leaves only the digest of each file that is its owner's alone, that [`Facts::withhold`] has
/// named, or that `is_secret` says so of, given its path and bytes. Returns their paths.
pub fn withhold_contents(
    answers: &mut Answers,
    is_secret: impl Fn(&str, &[u8]) -> bool,
) -> Vec<String> {
    let named: Vec<_> =
        answers.keys().filter_map(|it| it.strip_prefix(SECRET)).map(String::from).collect();
    answers.retain(|name, _| !name.starts_with(SECRET));
    let withheld = |(name, saved): (&String, _)| {
        let (path, Contents { sha256, bytes }) =
            (name.strip_prefix(CONTENTS)?, Contents::deserialize(saved).ok()?);
        let entry =
            answers.get(&format!("{FILE}{path}")).and_then(|it| Entry::deserialize(it).ok());
        let is_kept = entry.is_some_and(|entry| entry.mode & 0o044 != 0)
            && !named.iter().any(|above| Path::new(path).starts_with(above))
            && bytes.is_some_and(|bytes| !is_secret(path, &bytes.0));
        let digest = serde_json::to_value(Contents { sha256, bytes: None }).ok()?;
        (!is_kept).then(|| (path.to_owned(), digest))
    };
    let withheld: Vec<_> = answers.iter().filter_map(withheld).collect();
    let replace = |(path, digest)| {
        answers.insert(format!("{CONTENTS}{path}"), digest);
        path
    };
    withheld.into_iter().map(replace).collect()
}

/// Every text in a saved answer, with binary output as it was.
pub fn saved_texts(answer: &serde_json::Value) -> Vec<String> {
    use serde_json::Value::{Array, Object, String as Text};
    match (SavedBytes::deserialize(answer), answer) {
        (Ok(bytes), _) => vec![String::from_utf8_lossy(&bytes.0).into()],
        (_, Text(text)) => vec![text.clone()],
        (_, Array(items)) => items.iter().flat_map(saved_texts).collect(),
        (_, Object(fields)) => fields.values().flat_map(saved_texts).collect(),
        _ => Vec::new(),
    }
}
