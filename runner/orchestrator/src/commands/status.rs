//! `status` and `history`: what the journals say. They write nothing.

use std::sync::Arc;

use saltern_engine::{Applied, Fleet, Report, Verdict};
use saltern_journal::{JournalScan, Run};
use saltern_model::{Diagnostic, Severity};

use crate::options::LockOptions;
use crate::procedure::Procedures;
use crate::report::Orchestrated;
use crate::run_status::RunStatus;

pub(super) const ELSEWHERE: &str = "try again, or read the journal's copy on one of the run's first hosts, with --roster FILE or --kube-via HOST";

/// Finds the runs that these hosts, this cluster or this machine know of. A kubeconfig that was
/// not named is read only if a run had a cluster, or if there is nowhere else to look.
pub(super) async fn find_runs(
    fleet: &Arc<Fleet>,
    lock_options: LockOptions,
    asks_every_host: bool,
) -> Result<(JournalScan, Vec<Run>), Diagnostic> {
    let mut scan = JournalScan::default();
    let choice = lock_options.names_cluster(fleet);
    if choice == Some(true) {
        scan.ask_cluster(fleet).await;
    }
    // Once a journal is found, only the hosts that its last run was working on can add to it.
    match scan.runs_so_far().last().filter(|run| !run.is_finished() && !asks_every_host) {
        Some(run) => scan.ask_hosts(fleet, &run.hosts_with_news()).await,
        None => scan.ask_all_hosts(fleet).await,
    }
    let may_have_one = scan
        .runs()
        .map_or(true, |runs| runs.last().map_or(!fleet.has_machines(), |run| run.has_cluster));
    if choice.is_none() && may_have_one {
        scan.ask_cluster(fleet).await;
    }
    let runs = scan.runs()?;
    // With no hosts, a cluster that is down may hide a run that nothing else knows of.
    let is_down = scan.cluster_error().is_some_and(|error| error.is_outage());
    if choice.is_none() && runs.is_empty() && (fleet.has_machines() || !is_down) {
        scan.cluster = None;
    }
    Ok((scan, runs))
}

/// The unfinished run, or else the last one.
pub async fn status(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    lock_options: LockOptions,
) -> Orchestrated {
    let (report, mut runs) = history(fleet, procedures, lock_options).await;
    let note = (runs.is_empty() && report.verdict() == Verdict::Fine)
        .then(|| "no run has been recorded".into());
    Orchestrated { run: runs.pop(), note, ..Orchestrated::of(report) }
}

/// Oldest first.
pub async fn history(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    lock_options: LockOptions,
) -> (Report<Applied>, Vec<RunStatus>) {
    let fleet = &recall_hosts(fleet, procedures, lock_options).await;
    let (scan, runs) = match find_runs(fleet, lock_options, false).await {
        Ok(found) => found,
        Err(error) => return (Report::invalid(error.into()), Vec::new()),
    };
    let mut report = Report::empty(fleet);
    report.note(None, gaps(&scan, !runs.is_empty()));
    let lock = scan.current_lock(&runs);
    (
        report,
        runs.iter()
            .map(|run| RunStatus::of(procedures.of(&run.plan), run, lock).with_commands(&scan))
            .collect(),
    )
}

/// Once a run is found, a copy that is out of reach is only a warning.
fn gaps(scan: &JournalScan, has_found_one: bool) -> Vec<Diagnostic> {
    let weigh = |gap: Diagnostic| match has_found_one {
        true => Diagnostic { severity: Severity::Warning, ..gap },
        false => gap.hint(ELSEWHERE),
    };
    scan.unread_copies().map(weigh).into_iter().chain(scan.damaged_copies()).collect()
}

/// With no roster: the hosts of the last run, if its plan has their addresses. This needs no API, as long as
/// this machine or the host of `--kube-via` has a copy of the journal.
pub(super) async fn recall_hosts(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    lock_options: LockOptions,
) -> Arc<Fleet> {
    if fleet.has_machines() {
        return fleet.clone();
    }
    let (mut scan, known) = (JournalScan::default(), fleet.with_hosts(fleet.via().cloned()));
    scan.ask_all_hosts(&known).await;
    if lock_options.names_cluster(fleet) != Some(false) {
        scan.ask_cluster(fleet).await;
    }
    let last = scan.runs_so_far().pop();
    let recalled =
        last.map(|run| procedures.of(&run.plan).recall_hosts(&run.plan)).unwrap_or_default();
    let hosts: Vec<_> =
        recalled.iter().filter_map(|(id, address)| fleet.node_host(id, address).ok()).collect();
    if hosts.is_empty() { fleet.clone() } else { fleet.with_hosts(hosts) }
}
