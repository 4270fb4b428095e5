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
    /// What each change will report, and how many of the ops are its own. One that has none has
    /// joined the write before it.
    changes: Vec<(Outcome, usize)>,
}

impl WriteQueue {
    /// Takes a change that is nothing but quick, plain writes, and lays their effect over the facts.
    pub fn offer(&mut self, change: Change, facts: &mut Facts) -> Option<&Outcome> {
        let (mut writes, outcome) = change.into_only_action::<FileOps>()?;
        let is_slow = |op: &FileOp| !op.is_plain_edit() && op.needs_own_request(Staging::Together);
        if !writes.is_plain_file_write() || writes.ops.iter().any(is_slow) {
            return None;
        }
        writes.ops.first_mut()?.starts_a_change = true;
        writes.simulate(facts);
        facts.forget_all_but_files();
        let first = self.ops.len();
        let alone = writes.ops.len() == 1 && self.changes.last().is_some_and(|(_, ops)| *ops <= 1);
        for op in writes.ops {
            let left = match self.ops.last_mut().filter(|_| alone) {
                Some(last) => last.absorb(op),
                None => Some(op),
            };
            self.ops.extend(left);
        }
        self.changes.push((outcome, self.ops.len() - first));
        self.changes.last().map(|(outcome, _)| outcome)
    }

    pub fn is_full(&self) -> bool {
        // The last write, however large, may yet take in more edits.
        let settled = self.ops.iter().rev().skip(1).filter_map(FileOp::plain_bytes);
        self.ops.len() >= MOST_OPS_A_REQUEST
            || settled.map(<[u8]>::len).sum::<usize>() >= MOST_BYTES_A_REQUEST
    }

    /// How the changes ended, in order, up to the first that failed. Those that are left out must be
    /// decided again. If the host was lost, what follows the failure may have been done too.
    pub async fn perform(
        self,
        writer: &Writer,
        facts: &mut Facts,
    ) -> Vec<(Outcome, Option<Failure>)> {
        let mut changes = self.changes.into_iter().peekable();
        let Err(Stopped { mut done, failure, was_answered }) = carry_out(&self.ops, writer).await
        else {
            return changes.map(|(outcome, _)| (outcome, None)).collect();
        };
        facts.forget();
        let mut ended = Vec::new();
        while let Some((outcome, ops)) = changes.next() {
            if let Some(left) = done.checked_sub(ops) {
                done = left;
                ended.push((outcome, None));
                continue;
            }
            // Which of the edits in one write is to blame shows once they are made one by one.
            let is_shared = changes.peek().is_some_and(|(_, ops)| *ops == 0);
            let is_final = match failure.kind {
                FailureKind::Failed => was_answered && !is_shared,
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
