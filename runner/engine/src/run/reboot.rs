//! Carrying out a plan that restarts the host, and waiting for the host to return.

use std::time::Duration;

use saltern_contract::{Change, Facts, Failure, FailureKind, HostQuestion, Outcome, Writer};
use saltern_transport::Output;
use tokio::time::{sleep, timeout};

use super::converge::Site;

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
    site: Site<'_>,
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
    site.note("waiting for the host to return with a new boot id");
    let mut last_seen = String::from("no answer");
    let Ok(new) = timeout(limit, next_boot(site, &old, &mut last_seen)).await else {
        let message = format!(
            "gave up after {}s on the host to return from its reboot; last seen: {last_seen}; look at its console",
            limit.as_secs()
        );
        return (outcome, Some(Failure { kind: FailureKind::HostLost, ..Failure::new(message) }));
    };
    outcome
        .changes
        .insert("boot_id".into(), saltern_model::Value::map([("old", old), ("new", new)]));
    (outcome, None)
}

async fn next_boot(site: Site<'_>, old: &str, last_seen: &mut String) -> String {
    loop {
        site.host.link.close().await;
        sleep(BETWEEN_TRIES).await;
        let ask = async { site.host.reader(site.fleet).await?.ask(&BootId).await };
        *last_seen = match timeout(ONE_TRY, ask).await {
            Ok(Ok(id)) if id != old => return id,
            Ok(Ok(_)) => "still up, with the old boot id".into(),
            Ok(Err(failure)) => failure.message,
            Err(_) => "no answer".into(),
        };
    }
}
