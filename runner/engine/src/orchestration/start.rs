//! `orchestrate`, and what every new run goes through.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use saltern_model::{Code, Diagnostic};
use tokio::task::block_in_place;

use super::campaign::Book;
use super::{Access, Campaign, Course, Orchestrated, Outline, digest_inputs};
use crate::journal::{
    Choice, Closing, JournalSettings, Liveness, Opening, Plan, Run, Survey, new_run_id, random_word,
};
use crate::{Applied, Fleet, Report, Verdict};

pub async fn orchestrate(fleet: &Arc<Fleet>, sls: Vec<String>, course: Course) -> Orchestrated {
    let mut report = Report::starting(fleet);
    let plan = Plan { sls, only: course.only.clone(), ..Plan::for_fleet(fleet) };
    let Some(mut outline) = Outline::list(fleet, plan, None, &mut report).await else {
        return Orchestrated::of(report);
    };
    let errors = [outline.unknown_in(&course), outline.put_last(&course.last, None)].concat();
    report.note(None, errors, &fleet.project.secrets);
    outline.check(fleet, None, &mut report).await;
    let launch = Launch::new(outline, course, report);
    if launch.report.verdict() != Verdict::Fine {
        return Orchestrated::of(launch.report);
    }
    launch.start(fleet, Survey::default()).await
}

impl Plan {
    /// With no steps yet.
    pub(crate) fn for_fleet(fleet: &Fleet) -> Self {
        let target = fleet.project.settings.target.clone().filter(|target| target != "*");
        Self { target, salt: random_word(), ..Self::default() }
    }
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

/// The run that a new one has to wait for. One that is no upgrade or roll and has ended in a plain
/// failure may be started afresh, as in Salt.
pub(crate) fn unfinished_run(runs: &[Run]) -> Option<&Run> {
    let may_be_replaced = |run: &Run| {
        run.closing == Some(Closing::Failed)
            && run.plan.release.is_none()
            && run.plan.roll.is_none()
            && run.undecided().is_none()
    };
    runs.iter().rfind(|run| !run.is_finished() && !may_be_replaced(run))
}

impl Run {
    pub(crate) fn in_the_way(&self) -> Diagnostic {
        Diagnostic::error(Code::RunUnfinished, format!("the {} (run {}) is in progress", self.plan.title(), self.id))
            .hint("see `saltern status`; finish it with `saltern resume`, or give it up with `saltern abort`")
    }
}

/// A checked outline, and how to run it.
pub(crate) struct Launch {
    pub(crate) outline: Outline,
    pub(crate) course: Course,
    pub(crate) report: Report<Applied>,
    pub(super) choices: Vec<(String, Choice)>,
    pub(super) narrowed: Option<HashSet<String>>,
}

impl Access {
    pub(crate) fn names_cluster(self, fleet: &Fleet) -> Option<bool> {
        if self.no_cluster {
            Some(false)
        } else {
            JournalSettings::cluster_choice(&fleet.project.settings)
        }
    }
}

impl Launch {
    pub(crate) fn new(outline: Outline, course: Course, report: Report<Applied>) -> Self {
        Self { outline, course, report, choices: Vec::new(), narrowed: None }
    }

    /// Starts a new run, or foresees one.
    pub(crate) async fn start(mut self, fleet: &Arc<Fleet>, mut survey: Survey) -> Orchestrated {
        let mut run = Run::new(new_run_id());
        run.plan = self.outline.plan.clone();
        if fleet.dry_run() {
            let book = Book::Scratch(Box::new(Mutex::new(run.clone())));
            return self.conduct(fleet, run, book).await;
        }
        if run.plan.inputs.is_empty() {
            run.plan.inputs = block_in_place(|| digest_inputs(&fleet.project, &run.plan.salt));
        }
        let Access { take_over, .. } = self.course.access;
        let has_cluster =
            self.course.access.names_cluster(fleet).unwrap_or(self.outline.uses_cluster);
        let opened = async {
            let hosts: Vec<_> = self.outline.plan.hosts().into_iter().collect();
            let runs = look_around(fleet, &mut survey, &hosts, has_cluster).await?;
            let replaced = make_way(&survey, &runs, &run.plan, take_over)?;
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
                self.report.note(None, replaced, &fleet.project.secrets);
                self.conduct(fleet, run, Book::Journal(journal)).await
            }
            Err(error) => Orchestrated::of(self.report).and(fleet, error),
        }
    }

    pub(super) async fn conduct(
        self,
        fleet: &Arc<Fleet>,
        earlier: Run,
        book: Book,
    ) -> Orchestrated {
        let Self { outline, course, report, choices, narrowed } = self;
        let campaign = Campaign {
            fleet: fleet.clone(),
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
    survey: &Survey,
    runs: &[Run],
    plan: &Plan,
    take_over: bool,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let holder = survey.hold(runs).map(|sighting| sighting.liveness());
    // A roll starts from what it finds, so it loses nothing by replacing another.
    let is_continued = |run: &Run| plan.roll.is_some() && run.plan.roll.is_some();
    if let Some(run) =
        unfinished_run(runs).filter(|run| holder != Some(Liveness::Live) && !is_continued(run))
    {
        return Err(run.in_the_way());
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
            run.plan.title(),
            run.id
        );
        Diagnostic::warning(Code::RunReplaced, message)
            .hint("after a failure, `saltern resume` repeats nothing that has finished")
    });
    Ok(replaced.collect())
}
