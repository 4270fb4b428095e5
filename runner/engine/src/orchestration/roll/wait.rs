//! Waiting with a name and a deadline.

use std::time::Duration;

use saltern_contract::Failure;
use saltern_model::Diagnostic;
use tokio::time::{Instant, sleep};

use crate::fleet::{INTERRUPTED, RUNNER};
use crate::{Event, Fleet};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) fn span(seconds: f64) -> Duration {
    const TEN_YEARS: f64 = 315e6;
    Duration::try_from_secs_f64(seconds.min(TEN_YEARS)).unwrap_or_default()
}

pub(super) fn failure(error: Diagnostic) -> Failure {
    let hint = error.hint.iter().map(|hint| format!("; {hint}"));
    Failure::new(error.message.clone() + &hint.collect::<String>())
}

pub(super) async fn pause(fleet: &Fleet, span: Duration) -> Result<(), Failure> {
    fleet.stop().run_until_cancelled(sleep(span)).await.ok_or_else(|| Failure::new(INTERRUPTED))
}

pub(super) fn tell(fleet: &Fleet, note: &str) {
    fleet.emit(Event::Waiting { host: RUNNER, note: &fleet.mask(note) });
}

pub(super) struct Wait<'a> {
    fleet: &'a Fleet,
    /// "server a to be Ready"
    what: String,
    /// Follows the message of a timeout.
    next_step: String,
    timeout: Duration,
    started: Instant,
    pause: Duration,
    last_seen: String,
}

impl<'a> Wait<'a> {
    pub fn new(fleet: &'a Fleet, what: String, timeout: Duration, next_step: String) -> Self {
        let (started, pause) = (Instant::now(), FIRST_PAUSE);
        Self { fleet, what, next_step, timeout, started, pause, last_seen: String::new() }
    }

    /// Pauses before the next look, or gives up.
    pub async fn not_yet(&mut self, seen: String) -> Result<(), Failure> {
        let Self { fleet, what, next_step, timeout, .. } = &*self;
        let Some(left) = timeout.checked_sub(self.started.elapsed()) else {
            let seconds = timeout.as_secs_f32();
            return Err(Failure::new(format!(
                "gave up after {seconds}s on {what}; last seen: {seen}\n{next_step}"
            )));
        };
        if seen != self.last_seen {
            tell(fleet, &format!("waiting for {what}; now: {seen}"));
        }
        pause(fleet, self.pause.min(left)).await?;
        (self.pause, self.last_seen) = (LONGEST_PAUSE.min(self.pause * 2), seen);
        Ok(())
    }

    /// An outage is waited out, as replacing a server may cause one.
    pub async fn despite(&mut self, error: Diagnostic) -> Result<(), Failure> {
        if error.is_outage() { self.not_yet(error.message).await } else { Err(failure(error)) }
    }
}
