//! The plain writes of several states, sent in one round trip.

use super::staging::Staging;
use super::steps::{
    MOST_BYTES_A_REQUEST, MOST_STEPS_A_REQUEST, Step, Steps, Stopped, carry_out, note_progress,
};
use crate::{Action, Change, Facts, Failure, FailureKind, Outcome, Writer};

/// The host makes the writes in order and stops at the first that fails. So a state may be decided
/// as if those before it were done: if one was not, its own writes are never made.
#[derive(Default)]
pub struct WriteQueue {
    steps: Vec<Step>,
    /// What each plan will report, and how many of the steps are its own.
    plans: Vec<(Outcome, usize)>,
    bytes: usize,
}

impl WriteQueue {
    /// Takes a plan that is nothing but quick, plain writes, and lays their effect over the facts.
    pub fn offer(&mut self, plan: Change, facts: &mut Facts) -> Option<&Outcome> {
        let (mut writes, outcome) = plan.into_only_action::<Steps>()?;
        let is_slow = |step: &Step| step.needs_own_request(Staging::Together);
        if !writes.is_plain_file_write() || writes.steps.iter().any(is_slow) {
            return None;
        }
        writes.steps.first_mut()?.opens_a_plan = true;
        writes.simulate(facts);
        facts.forget_all_but_files();
        self.bytes +=
            writes.steps.iter().map(|step| step.bytes_in_script(Staging::Together)).sum::<usize>();
        self.plans.push((outcome, writes.steps.len()));
        self.steps.extend(writes.steps);
        self.plans.last().map(|(outcome, _)| outcome)
    }

    pub fn is_full(&self) -> bool {
        self.steps.len() >= MOST_STEPS_A_REQUEST || self.bytes >= MOST_BYTES_A_REQUEST
    }

    /// How the plans ended, in order, up to the first that failed. Those that are left out must be
    /// decided again. If the host was lost, what follows the failure may have been done too.
    pub async fn perform(
        self,
        writer: &Writer,
        facts: &mut Facts,
    ) -> Vec<(Outcome, Option<Failure>)> {
        let plans = self.plans.into_iter();
        let Err(Stopped { mut done, failure, was_answered }) = carry_out(&self.steps, writer).await
        else {
            return plans.map(|(outcome, _)| (outcome, None)).collect();
        };
        facts.forget();
        let mut ended = Vec::new();
        for (outcome, steps) in plans {
            if let Some(left) = done.checked_sub(steps) {
                done = left;
                ended.push((outcome, None));
                continue;
            }
            let is_final = match failure.kind {
                FailureKind::Failed => was_answered,
                FailureKind::Stale => false,
                FailureKind::HostLost => true,
            };
            let mut outcome = Outcome::default();
            note_progress(&mut outcome, done, steps);
            ended.extend(is_final.then_some((outcome, Some(failure))));
            break;
        }
        ended
    }
}
