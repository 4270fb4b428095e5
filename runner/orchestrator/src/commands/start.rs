//! `orchestrate`, and what every new run goes through.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use saltern_engine::{Applied, Fleet, Report, Verdict};
use saltern_journal::{
    JournalScan, Liveness, Opening, Override, Plan, Run, RunOutcome, new_run_id, random_word,
};
use saltern_model::{Code, Diagnostic};
use tokio::task::block_in_place;

use crate::execute::{RunContext, RunLog};
use crate::options::{LockOptions, RunOptions};
use crate::plan::{ExecutionPlan, digest_inputs};
use crate::procedure::{Procedures, RestartPolicy};
use crate::report::Orchestrated;

pub async fn orchestrate(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    sls: Vec<String>,
    run_options: RunOptions,
) -> Orchestrated {
    let plan = Plan { sls, only: run_options.only.clone(), ..new_plan(fleet) };
    let last = run_options.last.clone();
    let edit = |execution: &mut ExecutionPlan, report: &mut Report<Applied>| {
        report.note(None, execution.put_last(&last, None));
        ControlFlow::Continue(())
    };
    match Launch::prepare(fleet, procedures, plan, run_options, Report::starting(fleet), edit).await
    {
        Ok(launch) => launch.start(fleet, JournalScan::default()).await,
        Err(refused) => refused,
    }
}

/// With no steps yet.
pub fn new_plan(fleet: &Fleet) -> Plan {
    let target = fleet.project.settings.target.clone().filter(|target| target != "*");
    Plan { target, salt: random_word(), ..Plan::default() }
}

/// Reads the journals that bear on `hosts`: the cluster's if `has_cluster`, and the copies.
pub async fn scan_journals(
    fleet: &Arc<Fleet>,
    scan: &mut JournalScan,
    hosts: &[&str],
    has_cluster: bool,
) -> Result<Vec<Run>, Diagnostic> {
    if has_cluster {
        scan.ask_cluster(fleet).await;
        if let Some(error) = scan.cluster_error() {
            return Err(error.hint(
                "a run needs the cluster's Lease to start; --no-cluster uses only the hosts' locks",
            ));
        }
    }
    scan.ask_hosts(fleet, hosts).await;
    // Another runner may have gone on with it, and left its copies on other hosts.
    if scan.names_unknown_run() || scan.runs()?.iter().any(|run| !run.is_finished()) {
        scan.ask_all_hosts(fleet).await;
    }
    scan.runs()
}

/// The run that a new one has to wait for.
pub fn unfinished_run(procedures: Procedures, runs: &[Run]) -> Option<&Run> {
    let may_be_replaced = |run: &Run| {
        run.outcome == Some(RunOutcome::Failed)
            && procedures.of(&run.plan).policy().restart == RestartPolicy::AfreshAfterFailure
            && run.undecided().is_none()
    };
    runs.iter().rfind(|run| !run.is_finished() && !may_be_replaced(run))
}

pub fn run_in_progress(procedures: Procedures, run: &Run) -> Diagnostic {
    Diagnostic::error(
        Code::RunUnfinished,
        format!("the {} (run {}) is in progress", procedures.title(&run.plan), run.id),
    )
    .hint(
        "see `saltern status`; finish it with `saltern resume`, or abandon it with `saltern abort`",
    )
}

/// A checked execution plan, and how to run it.
pub struct Launch {
    procedures: Procedures,
    pub execution: ExecutionPlan,
    pub(crate) run_options: RunOptions,
    pub report: Report<Applied>,
    choices: Vec<(String, Override)>,
    narrowed: Option<HashSet<String>>,
}

impl Launch {
    pub fn new(
        procedures: Procedures,
        execution: ExecutionPlan,
        run_options: RunOptions,
        report: Report<Applied>,
    ) -> Self {
        Self { procedures, execution, run_options, report, choices: Vec::new(), narrowed: None }
    }

    /// Lists the steps of a new run, lets `edit` adjust them, and checks them on every host. `edit`
    /// may break off, with the reason why there is nothing to do. The error is the whole answer.
    pub async fn prepare(
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        plan: Plan,
        run_options: RunOptions,
        mut report: Report<Applied>,
        edit: impl FnOnce(&mut ExecutionPlan, &mut Report<Applied>) -> ControlFlow<String>,
    ) -> Result<Self, Orchestrated> {
        let procedure = procedures.of(&plan);
        let Some(mut execution) =
            ExecutionPlan::list(fleet, procedure, plan, None, &mut report).await
        else {
            return Err(Orchestrated::of(report));
        };
        if let ControlFlow::Break(note) = edit(&mut execution, &mut report) {
            return Err(Orchestrated { note: Some(note), ..Orchestrated::of(report) });
        }
        report.note(None, execution.unknown_in(&run_options));
        execution.check(fleet, None, &mut report).await;
        match report.verdict() {
            Verdict::Fine => Ok(Self::new(procedures, execution, run_options, report)),
            _ => Err(Orchestrated::of(report)),
        }
    }

    pub(super) fn resuming(
        self,
        choices: Vec<(String, Override)>,
        narrowed: Option<HashSet<String>>,
    ) -> Self {
        Self { choices, narrowed, ..self }
    }

    /// Starts the run, or its dry run.
    pub fn start(
        mut self,
        fleet: &Arc<Fleet>,
        mut scan: JournalScan,
    ) -> BoxFuture<'_, Orchestrated> {
        Box::pin(async move {
            let mut run = Run::new(new_run_id());
            run.plan = self.execution.plan.clone();
            if fleet.dry_run() {
                let log = RunLog::Scratch(Box::new(Mutex::new(run.clone())));
                return self.execute(fleet, run, log).await;
            }
            if run.plan.inputs.is_empty() {
                run.plan.inputs = block_in_place(|| digest_inputs(&fleet.project, &run.plan));
            }
            let LockOptions { take_over, .. } = self.run_options.lock_options;
            let has_cluster = self
                .run_options
                .lock_options
                .names_cluster(fleet)
                .unwrap_or(self.execution.uses_cluster);
            let opened = async {
                let hosts: Vec<_> = self.execution.plan.hosts().into_iter().collect();
                let runs = scan_journals(fleet, &mut scan, &hosts, has_cluster).await?;
                let replaced =
                    refuse_or_replace(self.procedures, &scan, &runs, &run.plan, take_over)?;
                let opening = Opening {
                    scan: &scan,
                    runs: &runs,
                    run: run.clone(),
                    is_replanned: true,
                    has_cluster,
                    take_over,
                };
                Ok::<_, Diagnostic>((opening.open(fleet).await?, replaced))
            };
            match opened.await {
                Ok((journal, replaced)) => {
                    self.report.note(None, replaced);
                    self.execute(fleet, run, RunLog::Journal(journal)).await
                }
                Err(error) => Orchestrated::of(self.report).and(error),
            }
        })
    }

    pub(super) async fn execute(
        self,
        fleet: &Arc<Fleet>,
        earlier: Run,
        log: RunLog,
    ) -> Orchestrated {
        let Self { execution, run_options, report, choices, narrowed, .. } = self;
        let context = RunContext {
            fleet: fleet.clone(),
            procedure: execution.procedure,
            run_options,
            earlier,
            choices,
            narrowed,
            log,
            results: Mutex::default(),
        };
        Arc::new(context).execute(&execution.orchestration, report).await
    }
}

/// Refuses while another run needs the hosts. Warns of each that the new one replaces.
fn refuse_or_replace(
    procedures: Procedures,
    scan: &JournalScan,
    runs: &[Run],
    plan: &Plan,
    take_over: bool,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let holder = scan.current_lock(runs).map(|observed| observed.liveness());
    let new = procedures.of(plan);
    let is_continued =
        |run: &Run| new.policy().restart == RestartPolicy::ReplacesOwnKind && new.claims(&run.plan);
    if let Some(run) = unfinished_run(procedures, runs)
        .filter(|run| holder != Some(Liveness::Live) && !is_continued(run))
    {
        return Err(run_in_progress(procedures, run));
    }
    scan.may_lock(runs, take_over)?;
    if scan.names_unknown_run() && holder != Some(Liveness::Dead) && !take_over {
        let message = "a host's lock names an unfinished run whose journal cannot be found";
        let hint = "try `saltern status` with the roster and cluster of that run; or add --take-over to ignore that lock";
        return Err(Diagnostic::error(Code::RunUnfinished, message).hint(hint));
    }
    let replaced = runs.iter().filter(|run| !run.is_finished() && !is_continued(run)).map(|run| {
        let message = format!(
            "this run starts from the beginning, in place of the {} that failed (run {})",
            procedures.title(&run.plan),
            run.id
        );
        Diagnostic::warning(Code::RunReplaced, message)
            .hint("after a failure, `saltern resume` repeats nothing that has finished")
    });
    Ok(replaced.collect())
}
