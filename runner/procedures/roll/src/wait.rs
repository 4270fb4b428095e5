//! A roll's waits: they report what they see, ride out outages, and end on Ctrl-C.

use std::time::Duration;

use saltern_contract::Failure;
use saltern_engine::{Event, Fleet, INTERRUPTED, RUNNER};
use saltern_model::{Code, Diagnostic};
use saltern_transport::Deadline;
use saltern_transport::kube::{ApiError, ApiErrorKind};
use tokio::time::sleep;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) fn span(seconds: f64) -> Duration {
    const TEN_YEARS: f64 = 315e6;
    Duration::try_from_secs_f64(seconds.min(TEN_YEARS)).unwrap_or_default()
}

pub(crate) fn failure(error: Diagnostic) -> Failure {
    let hint = error.hint.iter().map(|hint| format!("; {hint}"));
    Failure::new(error.message.clone() + &hint.collect::<String>())
}

pub(crate) async fn pause(fleet: &Fleet, span: Duration) -> Result<(), Failure> {
    unless_stopped(fleet, sleep(span)).await
}

async fn unless_stopped(fleet: &Fleet, pause: impl Future<Output = ()>) -> Result<(), Failure> {
    fleet.stop().run_until_cancelled(pause).await.ok_or_else(|| Failure::new(INTERRUPTED))
}

pub(crate) fn tell(fleet: &Fleet, note: &str) {
    fleet.emit(Event::Waiting { host: RUNNER, note: &fleet.mask(note) });
}

pub(crate) struct Wait<'a> {
    fleet: &'a Fleet,
    deadline: Deadline,
    /// Follows the message of a timeout.
    next_step: String,
}

impl<'a> Wait<'a> {
    pub fn new(fleet: &'a Fleet, what: String, timeout: Duration, next_step: String) -> Self {
        let deadline = Deadline::new(what, timeout, FIRST_PAUSE).backing_off_to(LONGEST_PAUSE);
        Self { fleet, deadline, next_step }
    }

    /// Pauses before the next look, or gives up.
    pub async fn not_yet(&mut self, seen: String) -> Result<(), Failure> {
        let Self { fleet, deadline, next_step } = self;
        if deadline
            .saw(&seen)
            .map_err(|timed_out| Failure::new(format!("{timed_out}\n{next_step}")))?
        {
            tell(fleet, &format!("waiting for {}; now: {seen}", deadline.what()));
        }
        unless_stopped(fleet, deadline.pause()).await
    }

    /// An outage is waited out, as replacing a server may cause one.
    pub async fn despite(&mut self, error: Diagnostic) -> Result<(), Failure> {
        if error.is_outage() { self.not_yet(error.message).await } else { Err(failure(error)) }
    }
}

/// What an admin can do about a new server that does not come up.
pub(crate) fn advice(name: &str) -> String {
    format!(
        "read `openstack console log show {name}`; the next roll continues with this server once it is fixed, and replaces it if the group's spec changes or with --replace {name}"
    )
}

pub(crate) fn unreadable(error: ApiError) -> Diagnostic {
    let code = if error.kind == ApiErrorKind::Invalid {
        Code::NoCluster
    } else {
        Code::ClusterUnreachable
    };
    Diagnostic::error(code, error.message)
        .hint("a roll drains and validates through the API; --cloudonly does neither")
}
