//! Carrying out a plan that restarts the host, and waiting for the host to return.

use std::time::Duration;

use saltern_contract::{Change, Facts, Failure, FailureKind, HostQuestion, Outcome, Writer};
use saltern_transport::{Deadline, Output, TimedOut};
use tokio::time::timeout;

use super::converge::Target;

/// sshd penalises a source that keeps knocking.
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

/// A shell that was opened just before the host went down may never answer.
const ONE_TRY: Duration = Duration::from_secs(45);

#[derive(Clone, Debug)]
struct BootId;

impl HostQuestion for BootId {
    type Answer = String;

    fn script(&self) -> String {
        "cat /proc/sys/kernel/random/boot_id".into()
    }

    fn parse(&self, output: Output) -> Result<String, Failure> {
        if output.succeeded() {
            Ok(output.text())
        } else {
            Err(Failure::of_command("read the boot id", &output))
        }
    }
}

pub(super) async fn perform(
    target: Target<'_>,
    plan: Change,
    writer: &Writer,
    facts: &mut Facts,
    limit: Duration,
) -> (Outcome, Option<Failure>) {
    let old = match writer.reader().ask(&BootId).await {
        Ok(id) => id,
        Err(failure) => return (Outcome::default(), Some(failure)),
    };
    let (mut outcome, failure) = plan.perform(writer, facts).await;
    if let Some(failure) = failure.filter(|failure| failure.kind != FailureKind::HostLost) {
        return (outcome, Some(failure));
    }
    target.note("waiting for the host to return with a new boot id");
    let mut deadline = Deadline::new("the host to return from its reboot", limit, BETWEEN_TRIES);
    let new = match next_boot(target, &old, &mut deadline).await {
        Ok(new) => new,
        Err(timed_out) => {
            return (
                outcome,
                Some(Failure::host_lost(format!("{timed_out}; look at its console"))),
            );
        }
    };
    outcome
        .changes
        .insert("boot_id".into(), saltern_model::Value::map([("old", old), ("new", new)]));
    let noted = async { target.host.reader(target.fleet).await?.note_restart().await };
    (outcome, noted.await.err())
}

async fn next_boot(
    target: Target<'_>,
    old: &str,
    deadline: &mut Deadline,
) -> Result<String, TimedOut> {
    loop {
        target.host.link.close().await;
        deadline.pause().await;
        let ask = async { target.host.reader(target.fleet).await?.ask(&BootId).await };
        let seen = match deadline.bound(Duration::ZERO, timeout(ONE_TRY, ask)).await? {
            Ok(Ok(id)) if id != old => return Ok(id),
            Ok(Ok(_)) => "still up, with the old boot id".into(),
            Ok(Err(failure)) => failure.message,
            Err(_) => "no answer".into(),
        };
        deadline.saw(seen)?;
    }
}
