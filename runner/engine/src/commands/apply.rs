//! `apply`: check every host's playbook, and only then run any.

use std::sync::Arc;

use saltern_model::Diagnostic;
use tokio::task::block_in_place;

use crate::fleet::{Host, Setback};
use crate::prepare::{self, Checked, Contradictions, Playbook};
use crate::review::{HostWork, fleet_digest};
use crate::run::{self, SharedStates};
use crate::{Applied, Event, Fleet, HostReport, Report, Verdict};

#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    /// None means the top file's.
    pub sls: Vec<String>,
    /// The digest that `diff` printed. The fleet must keep inputs.
    pub expect: Option<String>,
}

pub async fn apply(fleet: &Arc<Fleet>, options: ApplyOptions) -> Report<Applied> {
    match fleet.targeted().await {
        Ok(hosts) => apply_to(fleet, &hosts, options).await,
        Err(error) => Report::invalid(error.into()),
    }
}

pub(crate) async fn apply_to(
    fleet: &Arc<Fleet>,
    hosts: &[Arc<Host>],
    options: ApplyOptions,
) -> Report<Applied> {
    let options = Arc::new(options);
    let mut report = Report::starting(fleet);
    let ready = check_all(fleet, hosts, &options, &mut report).await;
    refuse_if_top_matches_nothing(fleet, &mut report);
    if report.verdict() == Verdict::Invalid {
        return report;
    }
    if let Some(refusal) =
        options.expect.as_deref().and_then(|digest| unexpected(digest, &ready, hosts.len()))
    {
        report.note(None, refusal.into(), &fleet.project.secrets);
        return report;
    }
    fleet.emit(Event::Running { hosts: ready.len() });
    let shared = Arc::new(SharedStates::default());
    let ids: Vec<_> = ready.iter().map(|ready| ready.host.id.clone()).collect();
    let finished = fleet.each(ready, |fleet, ready| {
        let (options, shared) = (options.clone(), shared.clone());
        async move { Ok(run_one(&fleet, ready, &options, &shared).await) }
    });
    for (id, finished) in ids.iter().zip(finished.await) {
        let finished = finished.unwrap_or_else(|crash| HostReport::failure(crash.describe()));
        let failed = finished.body.failed();
        report.record(id, finished, failed);
    }
    report
}

/// A host whose playbook has passed the check.
struct Ready {
    host: Arc<Host>,
    playbook: Option<Playbook>,
    /// Of its rendered work, if one is expected.
    digest: Option<String>,
}

fn unexpected(expected: &str, ready: &[Ready], targeted: usize) -> Option<Diagnostic> {
    if ready.len() < targeted {
        let message = "the digest cannot be confirmed without every host, so nothing was changed";
        return Some(
            Diagnostic::error("host-unreachable", message)
                .hint("bring the host back, or review a narrower --target"),
        );
    }
    let digests =
        ready.iter().filter_map(|ready| Some((ready.host.id.clone(), ready.digest.clone()?)));
    let actual = fleet_digest(&digests.collect());
    (actual.trim_start_matches("sha256:") != expected.trim().trim_start_matches("sha256:")).then(
        || {
            Diagnostic::error(
                "unexpected-work",
                format!("this is not the work that was approved: its digest is {actual}"),
            )
            .hint(
                "use the same revision, SLS and --target as the review; if the hosts have changed, \
             run `saltern facts save DIR` and review `saltern diff` again",
            )
        },
    )
}

fn digest_if_expected(playbook: &Playbook, options: &ApplyOptions) -> Option<String> {
    options.expect.as_ref().map(|_| block_in_place(|| HostWork::of_playbook(playbook).digest()))
}

/// Some hosts may well be left out of the top file, but a run for none of them is a mistake.
fn refuse_if_top_matches_nothing(fleet: &Fleet, report: &mut Report<Applied>) {
    let findings = report.findings();
    let left_out: Vec<_> =
        findings.iter().filter(|found| found.diagnostic.code == "no-top-match").collect();
    if let Some(first) = left_out.first()
        && left_out.iter().map(|found| found.hosts.len()).sum::<usize>() == report.hosts.len()
    {
        let error =
            Diagnostic::error("nothing-to-run", "the top file gives no state to any targeted host")
                .hint("add the hosts to it, or name the states: saltern apply SLS");
        let error = Diagnostic { position: first.diagnostic.position.clone(), ..error };
        report.note(None, error.into(), &fleet.project.secrets);
    }
}

/// The hosts that may run. One that could not keep its connection gives up its playbook too, and
/// renders it again at its turn, so that memory stays bounded on a large fleet.
async fn check_all(
    fleet: &Arc<Fleet>,
    hosts: &[Arc<Host>],
    options: &Arc<ApplyOptions>,
    report: &mut Report<Applied>,
) -> Vec<Ready> {
    fleet.emit(Event::Checking { hosts: hosts.len() });
    let checks = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let options = options.clone();
        async move {
            let checked = fleet.unless_stopped(prepare::check(&fleet, &host, &options.sls)).await;
            let digest = checked
                .as_ref()
                .ok()
                .and_then(|checked| digest_if_expected(&checked.playbook, &options));
            let kept = host.link.rest().await;
            fleet.emit(Event::Checked { host: &host.id });
            let Checked { playbook, warnings, claims } = checked?;
            Ok((Ready { host, playbook: kept.then_some(playbook), digest }, warnings, claims))
        }
    });
    let (mut ready, mut contradictions) = (Vec::new(), Contradictions::default());
    for (host, checked) in hosts.iter().zip(checks.await) {
        match checked {
            Ok((checked, mut findings, claims)) => {
                findings.extend(contradictions.add(&host.id, claims));
                report.note(Some(&host.id), findings, &fleet.project.secrets);
                report.record(&host.id, HostReport::default(), false);
                ready.push(checked);
            }
            Err(setback) => {
                if let Setback::Failed(cause) = &setback {
                    fleet.emit(Event::HostFinished {
                        host: &host.id,
                        error: Some(&fleet.mask(cause)),
                    });
                }
                report.set_back(fleet, &host.id, setback);
            }
        }
    }
    ready
}

async fn run_one(
    fleet: &Arc<Fleet>,
    Ready { host, playbook, digest }: Ready,
    options: &ApplyOptions,
    shared: &SharedStates,
) -> HostReport<Applied> {
    let host = &host;
    let playbook = match playbook {
        Some(playbook) => Ok(playbook),
        None => fleet
            .unless_stopped(prepare::check(fleet, host, &options.sls))
            .await
            .map(|checked| checked.playbook)
            .and_then(|playbook| match digest_if_expected(&playbook, options) == digest {
                true => Ok(playbook),
                false => Err(Setback::Failed("its work is no longer what was approved".into())),
            }),
    };
    let finished = match playbook {
        Ok(playbook) => run::run(fleet, host, &playbook, shared, None).await,
        // Other hosts may have been changed by now, so this is a failure and not invalid input.
        Err(setback) => HostReport::failure(fleet.mask(&setback.describe())),
    };
    fleet.emit(Event::HostFinished { host: &host.id, error: finished.error.as_deref() });
    *host.facts.lock().await = Default::default();
    host.link.close().await;
    finished
}
