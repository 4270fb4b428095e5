//! `apply`: check every host's playbook, and only then run any.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use saltern_model::{Code, Diagnostic};

use super::BatchSize;
use super::batches::in_batches;
use super::selection::{Selection, unknown_ids};
use crate::events::Event;
use crate::fleet::{Fleet, Host, HostError};
use crate::prepare::{Checked, Contradictions, Playbook};
use crate::records::{Invocation, Ledger};
use crate::report::{Applied, HostReport, Report, Verdict};
use crate::run::SharedStates;
use crate::{prepare, run};

#[derive(Default)]
pub struct ApplyOptions {
    /// None means the top file's.
    pub sls: Vec<String>,
    pub approval: Option<Box<dyn Approval>>,
    /// Drop the reactions that earlier runs have left pending.
    pub forgets_reactions: bool,
    /// Only these states run, with what they require. None means all.
    pub ids: Vec<String>,
    pub batch: Option<BatchSize>,
}

/// A last check, once every host's playbook is valid and before the first write.
#[async_trait]
pub trait Approval: Send + Sync {
    /// `answering` are those of the `targeted` hosts that could be checked.
    async fn confirm(
        &self,
        fleet: &Arc<Fleet>,
        answering: Vec<String>,
        targeted: usize,
        sls: &[String],
    ) -> Result<(), Vec<Diagnostic>>;
}

pub async fn apply(fleet: &Arc<Fleet>, options: ApplyOptions) -> Report<Applied> {
    match fleet.targeted().await {
        Ok(hosts) => apply_to(fleet, &hosts, options).await,
        Err(error) => Report::invalid(error.into()),
    }
}

pub async fn apply_to(
    fleet: &Arc<Fleet>,
    hosts: &[Arc<Host>],
    options: ApplyOptions,
) -> Report<Applied> {
    let options = Arc::new(options);
    let mut report = Report::starting(fleet);
    let ready = check_all(fleet, hosts, &options, &mut report).await;
    refuse_if_top_matches_nothing(&mut report);
    if report.verdict() == Verdict::Invalid {
        return report;
    }
    if let Some(approval) = &options.approval {
        let answering: Vec<_> = ready.iter().map(|(host, _)| host.id.clone()).collect();
        if let Err(refusal) = approval.confirm(fleet, answering, hosts.len(), &options.sls).await {
            report.note(None, refusal);
            return report;
        }
    }
    fleet.emit(Event::Running { hosts: ready.len() });
    let shared = Arc::new(SharedStates::default());
    let ids: Vec<_> = ready.iter().map(|(host, _)| host.id.clone()).collect();
    let invocation = Invocation::new(fleet, "apply", &options.sls);
    let run = |fleet, (host, playbook)| {
        let (options, shared, invocation) = (options.clone(), shared.clone(), invocation.clone());
        async move { Ok(run_one(&fleet, &host, playbook, &options, &shared, invocation).await) }
    };
    let failed = |it: &HostReport<Applied>| it.error.is_some() || it.body.failed();
    let finished = in_batches(fleet, ready, options.batch, run, failed);
    for (id, finished) in ids.iter().zip(finished.await) {
        let finished = finished.unwrap_or_else(|crash| HostReport::failure(crash.describe()));
        let failed = finished.body.failed();
        report.record(id, finished, failed);
    }
    report
}

/// Some hosts may well be left out of the top file, but a run for none of them is a mistake.
fn refuse_if_top_matches_nothing(report: &mut Report<Applied>) {
    let findings = report.findings();
    let left_out: Vec<_> =
        findings.iter().filter(|found| found.diagnostic.code == Code::NoTopMatch).collect();
    if let Some(first) = left_out.first()
        && left_out.iter().map(|found| found.hosts.len()).sum::<usize>() == report.hosts.len()
    {
        let error = Diagnostic::error(
            Code::NothingToRun,
            "the top file assigns no state to any targeted host",
        )
        .hint("add the hosts to it, or name the states: saltern apply SLS");
        let error = Diagnostic { position: first.diagnostic.position.clone(), ..error };
        report.note(None, error.into());
    }
}

/// The hosts that may run. One that could not keep its connection gives up its playbook too, and
/// renders it again at its turn, so that memory stays bounded on a large fleet.
async fn check_all(
    fleet: &Arc<Fleet>,
    hosts: &[Arc<Host>],
    options: &Arc<ApplyOptions>,
    report: &mut Report<Applied>,
) -> Vec<(Arc<Host>, Option<Playbook>)> {
    fleet.emit(Event::Checking { hosts: hosts.len() });
    let checks = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let options = options.clone();
        async move {
            let checked = fleet.unless_stopped(check_one(&fleet, &host, &options)).await;
            let kept = host.link.rest().await;
            if !kept {
                host.facts.lock().await.start_over();
            }
            fleet.emit(Event::Checked { host: &host.id });
            let Checked { playbook, warnings, claims } = checked?;
            let ids = playbook.states.iter().filter(|_| !options.ids.is_empty());
            let ids: Vec<_> = ids.map(|state| state.id.clone()).collect();
            Ok((kept.then_some(playbook), warnings, claims, ids))
        }
    });
    let (mut ready, mut contradictions) = (Vec::new(), Contradictions::default());
    let mut known_ids = BTreeSet::new();
    for (host, checked) in hosts.iter().zip(checks.await) {
        match checked {
            Ok((playbook, mut findings, claims, ids)) => {
                known_ids.extend(ids);
                findings.extend(contradictions.add(&host.id, claims));
                report.note(Some(&host.id), findings);
                report.record(&host.id, HostReport::default(), false);
                ready.push((host.clone(), playbook));
            }
            Err(error) => {
                if let HostError::Failed(cause) = &error {
                    fleet.emit(Event::HostFinished {
                        host: &host.id,
                        error: Some(&fleet.mask(cause)),
                    });
                }
                report.record_error(fleet, &host.id, error);
            }
        }
    }
    // A host that could not be checked may have the id.
    if ready.len() == hosts.len() {
        report.note(None, unknown_ids(&options.ids, &known_ids));
    }
    ready
}

async fn check_one(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    options: &ApplyOptions,
) -> Result<Checked, HostError> {
    let mut checked = prepare::check_playbook(fleet, host, &options.sls).await?;
    let ledger = Ledger::open(fleet, host, None).await?;
    checked.warnings.extend(run::left_undone(
        fleet,
        &ledger,
        &checked.playbook,
        options.forgets_reactions,
    ));
    let states = &checked.playbook.states;
    let selection = Selection::of(states, &options.ids);
    checked.warnings.extend(selection.iter().flat_map(|it| it.reactions_left_out(states)));
    Ok(checked)
}

async fn run_one(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    playbook: Option<Playbook>,
    options: &ApplyOptions,
    shared: &SharedStates,
    invocation: Arc<Invocation>,
) -> HostReport<Applied> {
    let preparing = async {
        let playbook = match playbook {
            Some(playbook) => playbook,
            None => prepare::check_playbook(fleet, host, &options.sls).await?.playbook,
        };
        let mut ledger = Ledger::open(fleet, host, Some(invocation)).await?;
        if options.forgets_reactions {
            ledger.forget().await?;
        }
        Ok((playbook, ledger))
    };
    let mut finished = match fleet.unless_stopped(preparing).await {
        Ok((playbook, ledger)) => {
            let selection = Selection::of(&playbook.states, &options.ids);
            let hooks = selection.as_ref().map(|it| it as _);
            run::run_with(fleet, host, &playbook, shared, hooks, &ledger).await
        }
        // Other hosts may have been changed by now, so this is a failure and not invalid input.
        Err(error) => HostReport::failure(fleet.mask(&error.describe())),
    };
    fleet.emit(Event::HostFinished { host: &host.id, error: finished.error.as_deref() });
    host.facts.lock().await.start_over();
    host.link.close().await;
    finished.body.states.pack(fleet.hosts.len());
    finished
}
