//! The plain writes of several states, sent in one round trip.

use super::ops::{
    FileOp, FileOps, MOST_BYTES_A_REQUEST, MOST_OPS_A_REQUEST, Stopped, carry_out, note_progress,
};
use super::staging::Staging;
use crate::{Action, Change, Facts, Failure, FailureKind, Outcome, Writer};

/// The host makes the writes in order and stops at the first that fails. So a state may be decided
/// as if those before it were done: if one was not, its own writes are never made.
#[derive(Default)]
pub struct WriteQueue {
    ops: Vec<FileOp>,
    /// What each change will report, and how many of the ops are its own.
    changes: Vec<(Outcome, usize)>,
    bytes: usize,
}

impl WriteQueue {
    /// Takes a change that is nothing but quick, plain writes, and lays their effect over the facts.
    pub fn offer(&mut self, change: Change, facts: &mut Facts) -> Option<&Outcome> {
        let (mut writes, outcome) = change.into_only_action::<FileOps>()?;
        let is_slow = |op: &FileOp| op.needs_own_request(Staging::Together);
        if !writes.is_plain_file_write() || writes.ops.iter().any(is_slow) {
            return None;
        }
        writes.ops.first_mut()?.starts_a_change = true;
        writes.simulate(facts);
        facts.forget_all_but_files();
        self.bytes +=
            writes.ops.iter().map(|op| op.bytes_in_script(Staging::Together)).sum::<usize>();
        self.changes.push((outcome, writes.ops.len()));
        self.ops.extend(writes.ops);
        self.changes.last().map(|(outcome, _)| outcome)
    }

    pub fn is_full(&self) -> bool {
        self.ops.len() >= MOST_OPS_A_REQUEST || self.bytes >= MOST_BYTES_A_REQUEST
    }

    /// How the changes ended, in order, up to the first that failed. Those that are left out must be
    /// decided again. If the host was lost, what follows the failure may have been done too.
    pub async fn perform(
        self,
        writer: &Writer,
        facts: &mut Facts,
    ) -> Vec<(Outcome, Option<Failure>)> {
        let changes = self.changes.into_iter();
        let Err(Stopped { mut done, failure, was_answered }) = carry_out(&self.ops, writer).await
        else {
            return changes.map(|(outcome, _)| (outcome, None)).collect();
        };
        facts.forget();
        let mut ended = Vec::new();
        for (outcome, ops) in changes {
            if let Some(left) = done.checked_sub(ops) {
                done = left;
                ended.push((outcome, None));
                continue;
            }
            let is_final = match failure.kind {
                FailureKind::Failed => was_answered,
                FailureKind::Stale | FailureKind::Unknown => false,
                FailureKind::HostLost => true,
            };
            let mut outcome = Outcome::default();
            note_progress(&mut outcome, done, ops);
            ended.extend(is_final.then_some((outcome, Some(failure))));
            break;
        }
        ended
    }
}
