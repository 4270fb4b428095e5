//! How often a change that waits asks the API.

use std::time::Duration;

use saltern_contract::Failure;
use saltern_transport::{Deadline, TimedOut};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub fn deadline(what: String, timeout: Duration) -> Deadline {
    Deadline::new(what, timeout, FIRST_PAUSE).backing_off_to(LONGEST_PAUSE)
}

pub fn gave_up(timed_out: TimedOut) -> Failure {
    Failure::new(timed_out.to_string())
}
