//! `orchestrate`, and what every new run goes through.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use saltern_model::{Code, Diagnostic};
use tokio::task::block_in_place;

use super::campaign::Book;
use super::{
    Access, Campaign, Course, Orchestrated, Outline, Procedures, RestartPolicy, digest_inputs,
};
use crate::journal::{
    Choice, Closing, Liveness, Opening, Plan, Run, Survey, new_run_id, random_word,
};
use crate::{Applied, Fleet, Report, Verdict};

pub async fn orchestrate(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    sls: Vec<String>,
    course: Course,
) -> Orchestrated {
    let plan = Plan { sls, only: course.only.clone(), ..new_plan(fleet) };
    let last = course.last.clone();
    let edit = |outline: &mut Outline, report: &mut Report<Applied>| {
        report.note(None, outline.put_last(&last, None));
        ControlFlow::Continue(())
    };
    match Launch::prepare(fleet, procedures, plan, course, Report::starting(fleet), edit).await {
        Ok(launch) => launch.start(fleet, Survey::default()).await,
        Err(refused) => refused,
    }
}

/// With no steps yet.
pub(crate) fn new_plan(fleet: &Fleet) -> Plan {
    let target = fleet.project.settings.target.clone().filter(|target| target != "*");
    Plan { target, salt: random_word(), ..Plan::default() }
}

/// Reads the journals that bear on `hosts`: the cluster's if `has_cluster`, and the copies.
pub(crate) async fn look_around(
    fleet: &Arc<Fleet>,
    survey: &mut Survey,
    hosts: &[&str],
    has_cluster: bool,
) -> Result<Vec<Run>, Diagnostic> {
    if has_cluster {
        survey.ask_cluster(fleet).await;
        if let Some(error) = survey.cluster_error() {
            return Err(error.hint(
                "a run starts only with the Lease; --no-cluster goes by the hosts' locks alone",
            ));
        }
    }
    survey.ask_hosts(fleet, hosts).await;
    // Another runner may have gone on with it, and left its copies on other hosts.
    if survey.names_unknown_run() || survey.runs()?.iter().any(|run| !run.is_finished()) {
        survey.ask_all_hosts(fleet).await;
    }
    survey.runs()
}

/// The run that a new one has to wait for.
pub(crate) fn unfinished_run(procedures: Procedures, runs: &[Run]) -> Option<&Run> {
    let may_be_replaced = |run: &Run| {
        run.closing == Some(Closing::Failed)
            && procedures.of(&run.plan).policy().restart == RestartPolicy::AfreshAfterFailure
            && run.undecided().is_none()
    };
    runs.iter().rfind(|run| !run.is_finished() && !may_be_replaced(run))
}

pub(crate) fn in_the_way(procedures: Procedures, run: &Run) -> Diagnostic {
    Diagnostic::error(
        Code::RunUnfinished,
        format!("the {} (run {}) is in progress", procedures.title(&run.plan), run.id),
    )
    .hint(
        "see `saltern status`; finish it with `saltern resume`, or give it up with `saltern abort`",
    )
}

/// A checked outline, and how to run it.
pub(crate) struct Launch {
    procedures: Procedures,
    pub(crate) outline: Outline,
    pub(crate) course: Course,
    pub(crate) report: Report<Applied>,
    choices: Vec<(String, Choice)>,
    narrowed: Option<HashSet<String>>,
}

impl Launch {
    pub(crate) fn new(
        procedures: Procedures,
        outline: Outline,
        course: Course,
        report: Report<Applied>,
    ) -> Self {
        Self { procedures, outline, course, report, choices: Vec::new(), narrowed: None }
    }

    /// Lists the steps of a new run, lets `edit` adjust them, and checks them on every host. `edit`
    /// may break off, with the reason why there is nothing to do. The error is the whole answer.
    pub(crate) async fn prepare(
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        plan: Plan,
        course: Course,
        mut report: Report<Applied>,
        edit: impl FnOnce(&mut Outline, &mut Report<Applied>) -> ControlFlow<String>,
    ) -> Result<Self, Orchestrated> {
        let procedure = procedures.of(&plan);
        let Some(mut outline) = Outline::list(fleet, procedure, plan, None, &mut report).await
        else {
            return Err(Orchestrated::of(report));
        };
        if let ControlFlow::Break(note) = edit(&mut outline, &mut report) {
            return Err(Orchestrated { note: Some(note), ..Orchestrated::of(report) });
        }
        report.note(None, outline.unknown_in(&course));
        outline.check(fleet, None, &mut report).await;
        match report.verdict() {
            Verdict::Fine => Ok(Self::new(procedures, outline, course, report)),
            _ => Err(Orchestrated::of(report)),
        }
    }

    pub(super) fn resuming(
        self,
        choices: Vec<(String, Choice)>,
        narrowed: Option<HashSet<String>>,
    ) -> Self {
        Self { choices, narrowed, ..self }
    }

    /// Starts the run, or its dry run.
    pub(crate) async fn start(mut self, fleet: &Arc<Fleet>, mut survey: Survey) -> Orchestrated {
        let mut run = Run::new(new_run_id());
        run.plan = self.outline.plan.clone();
        if fleet.dry_run() {
            let book = Book::Scratch(Box::new(Mutex::new(run.clone())));
            return self.conduct(fleet, run, book).await;
        }
        if run.plan.inputs.is_empty() {
            run.plan.inputs = block_in_place(|| digest_inputs(&fleet.project, &run.plan));
        }
        let Access { take_over, .. } = self.course.access;
        let has_cluster =
            self.course.access.names_cluster(fleet).unwrap_or(self.outline.uses_cluster);
        let opened = async {
            let hosts: Vec<_> = self.outline.plan.hosts().into_iter().collect();
            let runs = look_around(fleet, &mut survey, &hosts, has_cluster).await?;
            let replaced = make_way(self.procedures, &survey, &runs, &run.plan, take_over)?;
            let opening = Opening {
                survey: &survey,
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
                self.conduct(fleet, run, Book::Journal(journal)).await
            }
            Err(error) => Orchestrated::of(self.report).and(error),
        }
    }

    pub(super) async fn conduct(
        self,
        fleet: &Arc<Fleet>,
        earlier: Run,
        book: Book,
    ) -> Orchestrated {
        let Self { outline, course, report, choices, narrowed, .. } = self;
        let campaign = Campaign {
            fleet: fleet.clone(),
            procedure: outline.procedure,
            course,
            earlier,
            choices,
            narrowed,
            book,
            tally: Mutex::default(),
        };
        Arc::new(campaign).conduct(&outline.script, report).await
    }
}

/// Refuses while another run needs the hosts. Warns of each that the new one replaces.
fn make_way(
    procedures: Procedures,
    survey: &Survey,
    runs: &[Run],
    plan: &Plan,
    take_over: bool,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let holder = survey.hold(runs).map(|sighting| sighting.liveness());
    let new = procedures.of(plan);
    let is_continued =
        |run: &Run| new.policy().restart == RestartPolicy::ReplacesOwnKind && new.claims(&run.plan);
    if let Some(run) = unfinished_run(procedures, runs)
        .filter(|run| holder != Some(Liveness::Live) && !is_continued(run))
    {
        return Err(in_the_way(procedures, run));
    }
    survey.may_lock(runs, take_over)?;
    if survey.names_unknown_run() && holder != Some(Liveness::Dead) && !take_over {
        let message = "a host's lock names an unfinished run whose journal cannot be found";
        let hint = "try `saltern status` with the roster and cluster of that run; --take-over sets it aside";
        return Err(Diagnostic::error(Code::RunUnfinished, message).hint(hint));
    }
    let replaced = runs.iter().filter(|run| !run.is_finished() && !is_continued(run)).map(|run| {
        let message = format!(
            "this run starts afresh, in place of the {} that failed (run {})",
            procedures.title(&run.plan),
            run.id
        );
        Diagnostic::warning(Code::RunReplaced, message)
            .hint("after a failure, `saltern resume` repeats nothing that has finished")
    });
    Ok(replaced.collect())
}
