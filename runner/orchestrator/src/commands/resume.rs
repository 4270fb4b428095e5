//! `resume` and `abort`: taking up a run that another runner has left.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use saltern_engine::{Event, Fleet, RUNNER, Report, Verdict};
use saltern_journal::{JournalScan, Opening, Override, Plan, Run, RunOutcome, StepState};
use saltern_model::{Code, Diagnostic, list_briefly};
use saltern_transport::Deadline;
use tokio::task::block_in_place;

use super::start::{Launch, new_plan};
use super::status::{ELSEWHERE, find_runs, recall_hosts};
use crate::execute::RunLog;
use crate::options::{LockOptions, ResumeOptions, covers};
use crate::plan::{ExecutionPlan, changed_inputs, digest_inputs, narrowed, with_shipped_files_of};
use crate::procedure::{Procedure, Procedures};
use crate::report::Orchestrated;
use crate::run_status::RunStatus;

const BETWEEN_TRIES: Duration = Duration::from_secs(3);

/// An unfinished run, and all that was read on the way to it.
struct Found {
    scan: JournalScan,
    runs: Vec<Run>,
    run: Run,
    procedure: &'static dyn Procedure,
    lock_options: LockOptions,
}

impl Found {
    /// The error is the whole answer, which may be that there is nothing to do.
    async fn unfinished(
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        lock_options: LockOptions,
    ) -> Result<Self, Orchestrated> {
        let refuse = |error: Diagnostic| Orchestrated::refused(fleet, error);
        let (scan, runs) = find_runs(fleet, lock_options, true).await.map_err(refuse)?;
        scan.may_lock(&runs, lock_options.take_over).map_err(refuse)?;
        let Some(run) = runs.last().filter(|run| !run.is_finished()).cloned() else {
            return Err(Self::nothing(fleet, procedures, &scan, &runs));
        };
        let found = Self { scan, runs, procedure: procedures.of(&run.plan), run, lock_options };
        found.refuse_other_fleet(fleet).map_err(refuse)?;
        Ok(found)
    }

    fn nothing(
        fleet: &Fleet,
        procedures: Procedures,
        scan: &JournalScan,
        runs: &[Run],
    ) -> Orchestrated {
        match (scan.unread_copies(), runs.last()) {
            (Some(error), _) => Orchestrated::refused(fleet, error.hint(ELSEWHERE)),
            (None, Some(last)) if last.outcome == Some(RunOutcome::Done) => {
                let note = Some("nothing to do: the last run has finished".into());
                Orchestrated {
                    run: Some(RunStatus::of(procedures.of(&last.plan), last, None)),
                    note,
                    ..Orchestrated::empty(fleet)
                }
            }
            (None, _) => {
                let error = Diagnostic::error(Code::NoRun, "there is no unfinished run");
                Orchestrated::refused(fleet, error.hint("start one with `saltern orchestrate` or `saltern upgrade apply`, or give the roster and cluster that the run used"))
            }
        }
    }

    fn has_cluster(&self) -> bool {
        self.run.has_cluster && !self.lock_options.no_cluster
    }

    fn refuse_other_fleet(&self, fleet: &Fleet) -> Result<(), Diagnostic> {
        let run = &self.run;
        if self.has_cluster() {
            let without = "--no-cluster continues with only the hosts' locks";
            if let Some(error) = self.scan.cluster_error() {
                return Err(error.hint(format!("this run holds the cluster's Lease; {without}")));
            }
            if !matches!(&self.scan.cluster, Some(Ok(ids)) if ids.contains(&run.id)) {
                let error = Diagnostic::error(
                    Code::OtherCluster,
                    format!("this cluster has no journal of run {}", run.id),
                );
                return Err(error.hint(format!(
                    "give the kubeconfig and context that the run used; {without}"
                )));
            }
        }
        // The API came back between the read that recalls the hosts and the one that found the run.
        if !fleet.has_machines() && !self.procedure.recall_hosts(&run.plan).is_empty() {
            let message = format!("could not get the hosts of run {} from the API server", run.id);
            return Err(Diagnostic::error(Code::ClusterUnreachable, message).hint(ELSEWHERE));
        }
        let hosts = run.plan.hosts();
        // A run may have taken its only host out of the cluster.
        let has_its_peers = self
            .procedure
            .recall_hosts(&run.plan)
            .iter()
            .any(|(id, _)| fleet.hosts.contains_key(id));
        if !self.procedure.policy().finds_its_hosts
            && !has_its_peers
            && !hosts.is_empty()
            && !hosts.iter().any(|id| fleet.hosts.contains_key(*id))
        {
            let ids: Vec<_> = hosts.into_iter().map(String::from).collect();
            let message = format!("the run's hosts are not in the roster: {}", list_briefly(&ids));
            return Err(Diagnostic::error(Code::NoHostMatches, message)
                .hint("give the same --roster or --local that the run used"));
        }
        Ok(())
    }

    fn opening(&self, is_replanned: bool) -> Opening<'_> {
        let Self { scan, runs, run, lock_options, .. } = self;
        Opening {
            scan,
            runs,
            run: run.clone(),
            is_replanned,
            has_cluster: self.has_cluster(),
            take_over: lock_options.take_over,
        }
    }
}

/// A command of the last runner's may be restarting the API. With no roster, that is waited for.
pub fn resume(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    options: ResumeOptions,
) -> BoxFuture<'_, Orchestrated> {
    Box::pin(async move {
        let patience = fleet.project.settings.journal().patience;
        let mut deadline =
            Deadline::new("the API", Duration::from_secs(patience.into()), BETWEEN_TRIES);
        let mut has_told = false;
        loop {
            let answer = match try_resume(fleet, procedures, &options).await {
                Ok(done) => return done,
                Err(answer) => answer,
            };
            let findings = answer.report.findings();
            let outage =
                findings.iter().find(|found| found.diagnostic.code == Code::ClusterUnreachable);
            let may_wait = !fleet.project.settings.has_roster() && !fleet.project.settings.local;
            let Some(outage) = outage.filter(|_| may_wait && !deadline.left().is_zero()) else {
                return answer;
            };
            if !std::mem::replace(&mut has_told, true) {
                let now = &outage.diagnostic.message;
                let note = format!("waiting up to {patience}s for the API; now: {now}");
                fleet.emit(Event::Waiting { host: RUNNER, note: &note });
            }
            if fleet.stop().run_until_cancelled(deadline.pause()).await.is_none() {
                return answer;
            }
        }
    })
}

async fn try_resume(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    options: &ResumeOptions,
) -> Result<Orchestrated, Orchestrated> {
    let ResumeOptions { run_options, accept_changes, choices, .. } = options.clone();
    let fleet = &recall_hosts(fleet, procedures, run_options.lock_options).await;
    let mut found = Found::unfinished(fleet, procedures, run_options.lock_options).await?;
    let chosen_before = found.run.plan.choices();
    let reopened = async {
        let fleet = with_shipped_files_of(fleet, &found.run.plan, accept_changes)?;
        found.procedure.reopen(&fleet, &mut found.run.plan, options).await
    };
    let fleet = &reopened.await.map_err(|errors| Orchestrated::refused(fleet, errors))?;
    let refuse = |error: Diagnostic| Orchestrated::refused(fleet, error);
    let earlier = &found.run.plan;
    let inputs = block_in_place(|| digest_inputs(&fleet.project, earlier));
    let changes = changed_inputs(Some(&fleet.project), &earlier.inputs, &inputs);
    if !changes.is_empty() && !accept_changes {
        return Err(refuse(playbooks_changed(&changes)));
    }
    let mut report = Report::starting(fleet);
    let Some(mut execution) = ExecutionPlan::list(
        fleet,
        found.procedure,
        Plan { inputs, ..earlier.clone() },
        Some(&found.run),
        &mut report,
    )
    .await
    else {
        return Err(Orchestrated::of(report));
    };
    let is_replanned =
        accept_changes && (!changes.is_empty() || execution.plan.steps != earlier.steps);
    let mut errors = execution.unknown_in(&run_options);
    if !is_replanned {
        errors.extend(lost_step(&found.run, &execution.plan));
        errors.extend(new_steps(earlier, &execution.plan));
        execution.plan = earlier.clone();
    }
    errors.extend(execution.put_last(&run_options.last, Some(&found.run)));
    let is_replanned = is_replanned || execution.plan.choices() != chosen_before;
    errors.extend(
        choices
            .iter()
            .flat_map(|(stage, choice)| misplaced(&execution, &found.run, stage, *choice)),
    );
    report.note(None, errors);
    report.note(None, found.scan.damaged_copies());
    execution.check(fleet, Some(&found.run), &mut report).await;
    if report.verdict() != Verdict::Fine {
        return Err(Orchestrated::of(report));
    }
    let target = new_plan(fleet).target.filter(|target| Some(target) != earlier.target.as_ref());
    let narrowed = narrowed(fleet, target.as_deref()).await.map_err(refuse)?;
    found.run.plan = execution.plan.clone();
    let journal = found.opening(is_replanned).open(fleet).await.map_err(refuse)?;
    let launch =
        Launch::new(procedures, execution, run_options, report).resuming(choices, narrowed);
    Ok(launch.execute(fleet, found.run, RunLog::Journal(journal)).await)
}

/// Goes on with a test's run that was stopped. No host has a record of its step, so one that was
/// at work starts that step again.
pub fn simulate_resume(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    mut run: Run,
) -> BoxFuture<'_, Orchestrated> {
    Box::pin(async move {
        let procedure = procedures.of(&run.plan);
        let fleet = &match procedure.reopen(fleet, &mut run.plan, &ResumeOptions::default()).await {
            Ok(fleet) => fleet,
            Err(errors) => return Orchestrated::refused(fleet, errors),
        };
        let mut report = Report::empty(fleet);
        let Some(mut execution) =
            ExecutionPlan::list(fleet, procedure, run.plan.clone(), Some(&run), &mut report).await
        else {
            return Orchestrated::of(report);
        };
        report.note(
            None,
            lost_step(&run, &execution.plan)
                .into_iter()
                .chain(new_steps(&run.plan, &execution.plan))
                .collect(),
        );
        execution.plan = run.plan.clone();
        execution.check(fleet, Some(&run), &mut report).await;
        if report.verdict() != Verdict::Fine {
            return Orchestrated::of(report);
        }
        let log = RunLog::Scratch(Box::new(run.clone().into()));
        Launch::new(procedures, execution, Default::default(), report)
            .execute(fleet, run, log)
            .await
    })
}

fn playbooks_changed(changes: &[String]) -> Diagnostic {
    let hint = match changes.iter().any(|change| change.starts_with("--")) {
        true => {
            "give the same flags that the run used, since the journal does not store the pillar; or add --accept-changes"
        }
        false => {
            "go back to the files that the run started with, or add --accept-changes; what has finished stays finished"
        }
    };
    Diagnostic::error(
        Code::PlaybooksChanged,
        format!("the playbooks have changed since the run started: {}", list_briefly(changes)),
    )
    .hint(hint)
}

/// The same files may render other steps from other facts. The journal's list is what counts.
fn lost_step(run: &Run, now: &Plan) -> Option<Diagnostic> {
    let mut rendered = now.steps.iter();
    let due = run.plan.steps.iter().filter(|step| {
        !step.name.contains(['/', '#']) && !run.step(&step.name).state.is_finished()
    });
    let lost = due.into_iter().find(|step| !rendered.any(|other| other.name == step.name))?;
    let message = format!(
        "the orchestration no longer renders its unfinished step `{}` in that place",
        lost.name
    );
    Some(
        Diagnostic::error(Code::PlaybooksChanged, message)
            .hint("add --accept-changes to go on with the steps that it renders now"),
    )
}

fn new_steps(earlier: &Plan, now: &Plan) -> Option<Diagnostic> {
    let is_new =
        |name: &String| !name.contains('/') && earlier.steps.iter().all(|step| step.name != *name);
    let names: Vec<_> = now.steps.iter().map(|step| step.name.clone()).filter(is_new).collect();
    let message =
        format!("steps that the run did not start with are left out: {}", list_briefly(&names));
    (!names.is_empty()).then(|| {
        Diagnostic::warning(Code::StepsLeftOut, message)
            .hint("add --accept-changes to include them")
    })
}

fn misplaced(
    execution: &ExecutionPlan,
    run: &Run,
    stage: &String,
    choice: Override,
) -> Vec<Diagnostic> {
    let flag = if choice == Override::Retry { "--retry" } else { "--skip" };
    let mut named = run
        .plan
        .steps
        .iter()
        .filter(|step| covers(stage, &step.name))
        .map(|step| run.step(&step.name).state)
        .peekable();
    if named.peek().is_none() || !named.all(StepState::is_finished) {
        return execution.unknown_stages(flag, std::slice::from_ref(stage));
    }
    Diagnostic::error(Code::StepFinished, format!("{flag} names `{stage}`, which has finished"))
        .hint("`saltern status` lists the unfinished steps")
        .into()
}

/// Gives an unfinished run up. Nothing is undone, and a command that runs is left to end.
pub async fn abort(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    lock_options: LockOptions,
) -> Orchestrated {
    let fleet = &recall_hosts(fleet, procedures, lock_options).await;
    let found = match Found::unfinished(fleet, procedures, lock_options).await {
        Ok(found) => found,
        Err(answer) => return answer,
    };
    let journal = match found.opening(false).open(fleet).await {
        Ok(journal) => journal,
        Err(error) => return Orchestrated::refused(fleet, error),
    };
    let warning = found.procedure.on_abort(fleet, &journal).await;
    journal.close(RunOutcome::Aborted, "aborted".into()).await;
    let run = RunStatus::of(found.procedure, &journal.run(), None).with_commands(&found.scan);
    Orchestrated { run: Some(run), ..Orchestrated::empty(fleet) }.and(Vec::from_iter(warning))
}
