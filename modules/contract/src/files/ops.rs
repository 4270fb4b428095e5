//! Drafted writes as one action, in as few requests as their inputs allow.

use std::sync::Arc;

use async_trait::async_trait;
use saltern_transport::{Input, Output, Request};

use super::draft::Write;
use super::entry::Attributes;
use super::known::Laid;
use super::names::quote_path;
use super::scripts::{self, Placing, STALE};
use super::source::{Source, sha256};
use super::staging::{NOT_STAGED, Staging};
use crate::{Action, Facts, Failure, Outcome, Writer};

/// Keeps command lines short.
pub(super) const MOST_OPS_A_REQUEST: usize = 200;
/// Of small files' contents.
pub(super) const MOST_BYTES_A_REQUEST: usize = 256 << 10;

pub(super) struct FileOp {
    /// With its links resolved.
    pub(super) path: String,
    pub(super) operation: Operation,
    /// Whether the drafted effect is all that a real run needs to know afterwards.
    pub(super) is_plain: bool,
    /// In a queue, the op before it is another state's.
    pub(super) starts_a_change: bool,
    /// The path that messages name, if that is another.
    pub(super) shown: Option<String>,
    /// What is half built, and has to go, if this fails.
    pub(super) staging: Option<String>,
}

pub(super) enum Operation {
    Write {
        write: Write,
        placing: Placing,
        expected: Option<Expected>,
        inherits: Option<Original>,
    },
    /// `inherits`: the parent hands down its set-group-id bit.
    MakeFolder {
        attributes: Attributes,
        inherits: bool,
    },
    Link {
        target: String,
        owner: Attributes,
        replaces: bool,
    },
    Alter(Attributes),
    Remove,
    /// In place of anything that is there.
    MoveFrom {
        from: String,
        crosses_mounts: bool,
    },
    /// What was built at its staging path replaces anything that is there.
    TakePlace,
    Touch {
        read: Option<i64>,
        written: Option<i64>,
    },
}

/// What an edit started from.
pub(super) enum Expected {
    /// None for no file.
    Digest(Option<String>),
    /// Written by this run. Of many edits in a row, only the first's are ever hashed.
    Bytes(Arc<[u8]>),
}

impl Expected {
    pub(super) fn digest(&self) -> Option<String> {
        match self {
            Self::Digest(digest) => digest.clone(),
            Self::Bytes(bytes) => Some(sha256(bytes)),
        }
    }
}

/// The file whose ACL and extended attributes a new one gets.
#[derive(Clone)]
pub(super) struct Original {
    pub(super) path: String,
    pub(super) mode: u32,
    /// It is being replaced, and has no other name.
    pub(super) is_last_name: bool,
}

impl FileOp {
    pub(super) fn new(path: String, operation: Operation, is_plain: bool) -> Self {
        Self { path, operation, is_plain, starts_a_change: false, shown: None, staging: None }
    }

    pub(super) fn replaces_by_itself(&self) -> bool {
        matches!(self.operation, Operation::MoveFrom { .. } | Operation::TakePlace)
    }

    pub(super) fn makes_its_path(&self) -> bool {
        !matches!(self.operation, Operation::Alter(_) | Operation::Remove | Operation::Touch { .. })
    }

    fn input(&self, staging: Staging) -> Option<Input> {
        let Operation::Write { write, .. } = &self.operation else { return None };
        write.source.input().filter(|_| staging.takes(self).is_none())
    }

    fn runs_a_check(&self) -> bool {
        matches!(&self.operation, Operation::Write { write, .. } if write.check.is_some())
    }

    /// A request has one standard input, and the author's command may have to run detached.
    pub(super) fn needs_own_request(&self, staging: Staging) -> bool {
        self.input(staging).is_some() || self.runs_a_check()
    }

    /// The new contents, if they are at hand and are simply renamed into place.
    pub(super) fn plain_bytes(&self) -> Option<&[u8]> {
        match &self.operation {
            Operation::Write {
                write: Write { source: Source::Bytes(bytes), check: None, .. },
                placing: Placing::Rename,
                ..
            } => Some(bytes),
            _ => None,
        }
    }

    pub(super) fn is_plain_edit(&self) -> bool {
        let is_edit = matches!(self.operation, Operation::Write { expected: Some(_), .. });
        is_edit && self.plain_bytes().is_some()
    }

    /// Makes one write of this and the next to the same file: the later bytes replace what this
    /// one started from. Gives `next` back if it is anything else.
    pub(super) fn absorb(&mut self, next: Self) -> Option<Self> {
        let fits = self.path == next.path && self.plain_bytes().and(next.plain_bytes()).is_some();
        match (&mut self.operation, next.operation) {
            (Operation::Write { write, .. }, Operation::Write { write: later, .. }) if fits => {
                *write = later;
                None
            }
            (_, operation) => Some(Self { operation, ..next }),
        }
    }

    fn bytes_in_script(&self, staging: Staging) -> usize {
        staging.takes(self).map_or(0, |small| small.bytes.len())
    }

    fn failure(&self, output: &Output) -> Failure {
        let path = self.shown.as_ref().unwrap_or(&self.path);
        let verb = match self.operation {
            Operation::Write { expected: Some(_), .. } if output.status == STALE => {
                return Failure::stale(format!("{path} changed while it was being edited"));
            }
            Operation::Write { .. } => "write",
            Operation::MakeFolder { .. } | Operation::Link { .. } => "make",
            Operation::Alter(_) => "set the mode or owner of",
            Operation::Remove => "remove",
            Operation::MoveFrom { .. } => "move to",
            Operation::TakePlace => "replace",
            Operation::Touch { .. } => "touch",
        };
        Failure::new(format!("could not {verb} {path}: {}", output.error_text()))
    }
}

/// As many of the first ops as go in one request.
fn first_group(ops: &[FileOp], staging: Staging) -> &[FileOp] {
    let mut bytes = 0;
    let fitting = ops.iter().take(MOST_OPS_A_REQUEST).take_while(|op| {
        bytes += op.bytes_in_script(staging);
        bytes <= MOST_BYTES_A_REQUEST && !op.needs_own_request(staging)
    });
    ops.get(..fitting.count().max(1)).unwrap_or_default()
}

fn request(ops: &[FileOp], staging: Staging) -> Request {
    let input = ops.first().and_then(|op| op.input(staging)).unwrap_or(Input::None);
    let request = Request::new(scripts::script(ops, staging)).input(input);
    if ops.iter().any(FileOp::runs_a_check) { request } else { request.leaves_no_process() }
}

/// How far some ops got, and why no further.
pub(super) struct Stopped {
    pub(super) done: usize,
    pub(super) failure: Failure,
    /// The host itself named the next op as the one that failed.
    pub(super) was_answered: bool,
}

pub(super) async fn carry_out(ops: &[FileOp], writer: &Writer) -> Result<(), Stopped> {
    let (mut done, mut staging) = (0, Staging::Together);
    while let Some(rest @ [_, ..]) = ops.get(done..) {
        let group = first_group(rest, staging);
        let output = writer.run(request(group, staging)).await;
        let output = output.map_err(|failure| Stopped { done, failure, was_answered: false })?;
        if output.succeeded() {
            done += group.len();
            continue;
        }
        let finished = output.stdout.len().min(group.len().saturating_sub(1));
        done += finished;
        if output.status == NOT_STAGED && staging == Staging::Together {
            staging = Staging::Apart;
        } else if let Some(op) = group.get(finished) {
            if let Some(staging) = &op.staging {
                // What stays is cleared by the next try.
                let removal = Request::new(format!("rm -rf -- {}", quote_path(staging)));
                let _ = writer.run(removal.leaves_no_process()).await;
            }
            return Err(Stopped { done, failure: op.failure(&output), was_answered: true });
        }
    }
    Ok(())
}

pub(super) fn note_progress(outcome: &mut Outcome, done: usize, all: usize) {
    if done > 0 {
        outcome.changes.insert("partly done".into(), format!("{done} of {all} writes").into());
    }
}

pub(super) struct FileOps {
    pub(super) ops: Vec<FileOp>,
    pub(super) effect: Laid,
}

#[async_trait]
impl Action for FileOps {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        carry_out(&self.ops, writer).await.map_err(|Stopped { done, failure, .. }| {
            note_progress(outcome, done, self.ops.len());
            failure
        })
    }

    fn simulate(&self, facts: &mut Facts) {
        facts.files.laid.extend(self.effect.clone());
        let first = facts.doubts.touched.paths.len();
        for FileOp { path, operation, .. } in &self.ops {
            facts.doubts.touched.paths.push(path.clone());
            if let Operation::MoveFrom { from, .. } = operation {
                facts.doubts.touched.paths.push(from.clone());
            }
        }
        facts.note_paths(first);
    }

    fn is_plain_file_write(&self) -> bool {
        self.ops.iter().all(|op| op.is_plain)
    }
}
