//! Waiting with a name and a deadline.

use std::fmt;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// Paces the polls of one wait, and words its timeout.
///
/// The caller keeps the loop, since most waits act between their polls.
pub struct Deadline {
    /// "node cp2 to be Ready"
    what: String,
    timeout: Duration,
    started: Instant,
    pause: Duration,
    longest_pause: Duration,
    last_seen: Option<String>,
}

/// "gave up after 300s on node cp2 to be Ready; last seen: NotReady"
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedOut {
    pub what: String,
    pub timeout: Duration,
    pub last_seen: String,
}

impl Deadline {
    /// The pause between two polls is always `pause`.
    pub fn new(what: impl Into<String>, timeout: Duration, pause: Duration) -> Self {
        let (what, started) = (what.into(), Instant::now());
        Self { what, timeout, started, pause, longest_pause: pause, last_seen: None }
    }

    /// Each pause is twice the one before, up to `longest_pause`.
    pub fn backing_off_to(self, longest_pause: Duration) -> Self {
        Self { longest_pause, ..self }
    }

    pub fn what(&self) -> &str {
        &self.what
    }

    pub fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }

    /// Notes what a poll saw instead, and gives up if the time is over. Says whether that is news.
    pub fn saw(&mut self, seen: impl Into<String>) -> Result<bool, TimedOut> {
        let is_news = self.last_seen.replace(seen.into()) != self.last_seen;
        if self.left().is_zero() { Err(self.timed_out()) } else { Ok(is_news) }
    }

    /// Never sleeps past the deadline, so that there is one last poll at it.
    pub async fn pause(&mut self) {
        sleep(self.pause.min(self.left())).await;
        self.pause = self.pause.saturating_mul(2).min(self.longest_pause);
    }

    /// [`Self::saw`], and then [`Self::pause`].
    pub async fn not_yet(&mut self, seen: impl Into<String>) -> Result<(), TimedOut> {
        self.saw(seen)?;
        self.pause().await;
        Ok(())
    }

    /// Gives up on a poll that hangs. However near the deadline is, the poll gets `at_least`.
    pub async fn bound<T>(
        &self,
        at_least: Duration,
        poll: impl Future<Output = T>,
    ) -> Result<T, TimedOut> {
        timeout(self.left().max(at_least), poll).await.map_err(|_| self.timed_out())
    }

    pub fn timed_out(&self) -> TimedOut {
        let last_seen = self.last_seen.clone().unwrap_or_else(|| "no answer".into());
        TimedOut { what: self.what.clone(), timeout: self.timeout, last_seen }
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { what, timeout, last_seen } = self;
        write!(out, "gave up after {}s on {what}; last seen: {last_seen}", timeout.as_secs_f32())
    }
}

impl std::error::Error for TimedOut {}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn pauses_double_and_the_last_poll_is_at_the_deadline() {
        let mut deadline = Deadline::new("it", 10 * SECOND, SECOND).backing_off_to(4 * SECOND);
        let (start, mut polls) = (Instant::now(), Vec::new());
        let timed_out = loop {
            polls.push(start.elapsed().as_secs());
            if let Err(timed_out) = deadline.not_yet(format!("poll {}", polls.len())).await {
                break timed_out;
            }
        };
        assert_eq!(polls, [0, 1, 3, 7, 10]);
        assert_eq!(timed_out.to_string(), "gave up after 10s on it; last seen: poll 5");
    }

    #[tokio::test(start_paused = true)]
    async fn a_poll_that_hangs_ends_with_what_was_seen_before() {
        let mut deadline = Deadline::new("it", SECOND, SECOND);
        assert_eq!([deadline.saw("down"), deadline.saw("down")], [Ok(true), Ok(false)]);
        let hung = deadline.bound(Duration::ZERO, std::future::pending::<()>()).await;
        assert_eq!(hung.unwrap_err().last_seen, "down");
    }
}
