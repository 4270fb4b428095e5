//! Pacing the waits that are part of a change.

use std::fmt;
use std::time::Duration;

use saltern_contract::Failure;
use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// It prints as the time that was allowed.
pub struct Deadline {
    allowed: Duration,
    start: Instant,
    pause: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        Self { allowed, start: Instant::now(), pause: FIRST_PAUSE }
    }

    /// Waits before the next look. False if the time is up.
    pub async fn pause(&mut self) -> bool {
        let left = self.allowed.saturating_sub(self.start.elapsed());
        sleep(self.pause.min(left)).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        !left.is_zero()
    }

    pub fn gave_up(&self, what: &str, last_seen: &str) -> Failure {
        Failure::new(format!("gave up after {self} on {what}; last seen: {last_seen}"))
    }
}

impl fmt::Display for Deadline {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?}", self.allowed)
    }
}
