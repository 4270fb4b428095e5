//! Stands beside the run of one orchestration file: skips what is finished, journals each step,
//! runs its hooks, and does the work of the `salt.*` states.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use saltern_contract::{Failure, Scope};
use saltern_model::Diagnostic;

use super::campaign::Halt;
use super::script::{Script, Source, Stage};
use super::stage::Task;
use super::{Campaign, StepReport, covers, is_chosen, is_entered, rollout};
use crate::fleet::RUNNER;
use crate::journal::{Choice, Entry, Standing};
use crate::records::{Recovery, StepRecord, Tracker};
use crate::run::{
    self, Admission, Ending, Escort, Overseer, Oversight, Part, Place, SharedStates, Status, Turn,
};
use crate::{Applied, Event, HostReport, StateReport};

/// After Ctrl-C, the hosts' own states get their time first.
const GRACE: Duration = Duration::from_secs(15);

/// Runs a script's steps, and sums them up as one.
pub(super) async fn perform(campaign: &Arc<Campaign>, script: &Script) -> Ending {
    let conductor =
        Conductor { campaign, script, has_changed: false.into(), is_undecided: false.into() };
    let shared = SharedStates::default();
    let HostReport { error, body } =
        run::run(&script.fleet, &script.fleet.runner, &script.playbook, &shared, Some(&conductor))
            .await;
    if !body.probes.is_empty() {
        let probes =
            HostReport { error: None, body: Applied { probes: body.probes, ..Applied::default() } };
        campaign.tally().visits.insert((String::new(), RUNNER.into()), probes);
    }
    let failed: Vec<_> =
        body.states.iter().filter(|step| step.failed()).map(|step| step.id.as_str()).collect();
    let changed = body.states.iter().any(|step| step.changed) || conductor.has_changed.into_inner();
    let ending = match (failed.first(), error) {
        (Some(first), _) => {
            Ending::new(Status::failed(changed), format!("its step `{first}` failed"))
        }
        (None, Some(error)) => Ending::new(Status::failed(changed), error),
        _ if body.states.iter().any(|step| step.result.is_none()) => {
            Ending::new(Status::WouldChange, "")
        }
        _ => Ending::new(Status::succeeded(changed), ""),
    };
    ending.uncertain_if(body.states.iter().find_map(|step| step.uncertainty.clone()))
}

struct Conductor<'a> {
    campaign: &'a Arc<Campaign>,
    script: &'a Script,
    /// A step that an earlier runner finished had made a change.
    has_changed: AtomicBool,
    /// The runner's own command in hand has an outcome that cannot be learned.
    is_undecided: AtomicBool,
}

#[async_trait]
impl Overseer for Conductor<'_> {
    fn admit(&self, place: Place) -> Admission {
        let (campaign, name) = (self.campaign, self.name(place));
        let standing = campaign.earlier.step(&name).standing;
        // What is left out counts as changed, so that a stage that is run alone does run.
        let passed = |changed| Admission::Known(Ending::new(Status::succeeded(changed), ""));
        // What a procedure's step has brought about may have been lost since.
        let looks_again = matches!(self.task(place), Some(Task::Procedure { .. }))
            && standing != Standing::Skipped;
        if standing.is_finished() && !looks_again {
            self.has_changed.fetch_or(standing == Standing::Changed, Ordering::Relaxed);
            return passed(standing != Standing::Unchanged);
        }
        let is_planned = place.listening || campaign.earlier.planned(&name).is_some();
        if !is_entered(&campaign.earlier.plan.only, &name)
            || (!is_planned && self.script.source.is_top())
        {
            return passed(true);
        }
        if !is_entered(&campaign.course.only, &name) {
            campaign.leave(&name);
            return passed(true);
        }
        // A hook before it comes first in the plan.
        if self.must_wait(&name, |step| covers(&name, step)) {
            Admission::Halt
        } else {
            Admission::Open
        }
    }

    async fn oversee(&self, place: Place<'_>, turn: Turn<'_>, part: Part) -> Ending {
        let (campaign, name) = (self.campaign, self.name(place));
        let Some(stage) = self.fresh_stage(place).await else {
            return Ending::failure("it could not be prepared");
        };
        let stage = Stage { name, ..stage };
        let has_started = campaign.earlier.step(&stage.name).standing != Standing::Waiting;
        if campaign.choice(&stage.name) == Some(Choice::Skip)
            && (!has_started || matches!(stage.task, Task::Own | Task::Procedure { .. }))
        {
            campaign.mark(&stage.name, None, Standing::Skipped, "").await;
            return Ending::unchanged("skipped, by --skip")
                .with_changes([("skipped".into(), true.into())].into());
        }
        let before = self.hook(stage.before.as_ref(), "before").await;
        if before.failed() {
            return before;
        }
        if self.must_wait(&stage.name, |step| step == stage.name) {
            return Ending::unchanged("paused");
        }
        let own = self.take(place, turn, part, &stage).await.unwrap_or_else(Ending::from);
        if own.failed() || campaign.tally().left.contains(&stage.name) {
            return own;
        }
        let after = self.hook(stage.after.as_ref(), "after").await;
        if !after.failed() {
            return own;
        }
        Ending { status: Status::failed(own.changed()), changes: own.changes, ..after }
    }

    async fn conclude(&self, place: Place<'_>, ending: &Ending, report: &StateReport) {
        let (campaign, name) = (self.campaign, self.name(place));
        let paused = !ending.failed() && campaign.has_work_left(&name);
        let standing = match (ending.failed(), self.is_undecided.swap(false, Ordering::Relaxed)) {
            (true, true) => Standing::Undecided,
            (true, false) => Standing::Failed,
            (false, _) => Standing::done(ending.changed()),
        };
        // What its requisites held back, they decide again on a resume. So does a record that
        // Ctrl-C cut short.
        let is_open = paused
            || ending.held_back()
            || (ending.failed() && campaign.fleet.stop().is_cancelled());
        if !is_open && campaign.run().step(&name).standing != Standing::Skipped {
            campaign
                .mark(&name, None, standing, if ending.failed() { &ending.comment } else { "" })
                .await;
        }
        let restarts = campaign.run().planned(&name).and_then(|step| step.restarts.clone());
        let mut tally = campaign.tally();
        if matches!(self.task(place), Some(Task::Own | Task::Procedure { .. })) {
            let body = Applied { states: vec![report.clone()], ..Applied::default() };
            tally.visits.insert((name.clone(), RUNNER.into()), HostReport { error: None, body });
        }
        let step = StepReport {
            function: report.function.clone(),
            result: report.result,
            changed: report.changed,
            uncertainty: report.uncertainty.clone(),
            blocked: report.blocked,
            paused,
            comment: report.comment.clone(),
            batches: tally.batches.remove(&name).unwrap_or_default(),
            irreversible: self
                .script
                .stages
                .get(place.index)
                .and_then(|stage| stage.irreversible.clone()),
            restarts,
            position: report.position.clone(),
            step: name,
        };
        tally.steps.push(step);
    }

    fn extra_grace(&self) -> Duration {
        GRACE
    }
}

impl Conductor<'_> {
    fn task(&self, place: Place) -> Option<&Task> {
        Some(&self.script.stages.get(place.index)?.task)
    }

    fn name(&self, place: Place) -> String {
        let name = self.script.stages.get(place.index).map_or("", |stage| &stage.name);
        if place.listening { format!("{name}#listener") } else { name.into() }
    }

    /// Leaves the step for a later runner if the run has halted, or if the plan has the first step
    /// that `is_due` after all that `--until` names.
    fn must_wait(&self, name: &str, is_due: impl Fn(&str) -> bool) -> bool {
        let campaign = self.campaign;
        if let Some(until) = &campaign.course.until {
            let steps = &campaign.earlier.plan.steps;
            let last = steps.iter().rposition(|step| covers(until, &step.name));
            let due = steps.iter().position(|step| is_due(&step.name));
            if last.zip(due).is_some_and(|(last, due)| due > last) {
                campaign.halt(Halt::Pause(format!("paused after {until}")));
            }
        }
        let must_wait = !campaign.may_start();
        if must_wait {
            campaign.leave(name);
        }
        must_wait
    }

    /// A file that asked the hosts or the cluster something is rendered again for each step.
    async fn fresh_stage(&self, place: Place<'_>) -> Option<Stage> {
        let stage = self.script.stages.get(place.index)?;
        let may_be_stale = place.index > 0 && self.script.playbook.preparer.has_looked_up();
        if !may_be_stale
            || self.campaign.fleet.dry_run()
            || !matches!(stage.task, Task::Hosts(_) | Task::Nested { .. })
        {
            return Some(stage.clone());
        }
        let again = Script::render(&self.campaign.fleet, &self.script.source).await;
        let same = again
            .into_iter()
            .flat_map(|script| script.stages)
            .find(|other| other.name == stage.name);
        same.or_else(|| Some(stage.clone()))
    }

    async fn hook(&self, source: Option<&Source>, when: &str) -> Ending {
        let Some(source) = source else { return Ending::unchanged("") };
        let ending = nested(self.campaign, source).await;
        Ending { comment: format!("the hook {when} it: {}", ending.comment), ..ending }
    }

    async fn take(
        &self,
        place: Place<'_>,
        turn: Turn<'_>,
        part: Part,
        stage: &Stage,
    ) -> Result<Ending, Failure> {
        let campaign = self.campaign;
        let only = [&campaign.course.only, &campaign.earlier.plan.only];
        if stage.nested.is_none() && !only.iter().all(|only| is_chosen(only, &stage.name)) {
            if is_chosen(&campaign.earlier.plan.only, &stage.name) {
                campaign.leave(&stage.name);
            }
            return Ok(Ending::unchanged("only its hook was asked for"));
        }
        if campaign.run().planned(&stage.name).is_none() {
            self.add_to_plan(stage, &place.state.function)
                .await
                .map_err(|error| Failure::new(error.to_string()))?;
        }
        campaign.fleet.emit(Event::StepStarted { step: &stage.name });
        if let Task::Own = stage.task {
            return self.on_runner(place, turn, part, &stage.name).await;
        }
        let work = Work { campaign, stage };
        let oversight = Oversight { escort: Some(&work), ..Oversight::default() };
        Ok(turn.under(oversight).take(part).await)
    }

    async fn add_to_plan(&self, stage: &Stage, function: &str) -> Result<(), Diagnostic> {
        let fleet = self.campaign.fleet_now(&Default::default());
        let step =
            stage.plan(&fleet, function, self.campaign.earlier.plan.target.as_deref()).await?;
        self.campaign.note(Entry::Added { step }).await;
        Ok(())
    }

    async fn on_runner(
        &self,
        place: Place<'_>,
        turn: Turn<'_>,
        part: Part,
        name: &str,
    ) -> Result<Ending, Failure> {
        let campaign = self.campaign;
        let Some(journal) = campaign.journal() else { return Ok(turn.take(part).await) };
        let waiting = |note: &str| campaign.fleet.emit(Event::Waiting { host: RUNNER, note });
        let record =
            StepRecord::open(journal.records(&campaign.fleet.runner), name, RUNNER, waiting)
                .await?;
        let earlier = campaign.earlier.step(name);
        let is_cut_short = matches!(earlier.standing, Standing::Started | Standing::Undecided);
        let may_have_acted = is_cut_short
            && (turn.step.scope != Scope::Nothing
                || matches!(turn.work, crate::prepare::Work::Composite(_)));
        let started_elsewhere =
            may_have_acted && earlier.started_by.is_some_and(|epoch| !record.is_signed(epoch));
        let choice = campaign.choice(name);
        if !started_elsewhere || choice.is_some() {
            record.sign(journal.tenure.epoch).await?;
        }
        campaign.intend(name, None).await?;
        let recovery = Recovery {
            choice,
            after_failure: earlier.standing == Standing::Failed,
            started_elsewhere,
        };
        let tracker = Tracker {
            journal,
            record: &record,
            recovery,
            scope: String::new(),
            repeats: false,
            undecided: &self.is_undecided,
        };
        Ok(tracker.oversee(place, turn, part).await)
    }
}

/// It is rendered at its turn, as in Salt.
fn nested<'a>(campaign: &'a Arc<Campaign>, source: &'a Source) -> BoxFuture<'a, Ending> {
    Box::pin(async move {
        match Script::render(&campaign.fleet, source).await {
            Ok(script) => perform(campaign, &script).await,
            Err(setback) => rollout::unprepared(campaign, &setback),
        }
    })
}

/// The work of a `salt.*` state, inside its guards and retries.
struct Work<'a> {
    campaign: &'a Arc<Campaign>,
    stage: &'a Stage,
}

#[async_trait]
impl Escort for Work<'_> {
    async fn instead(&self) -> Option<Ending> {
        let Self { campaign, stage } = *self;
        if let Err(failure) = campaign.intend(&stage.name, None).await {
            return Some(failure.into());
        }
        let ending = match (&stage.task, &stage.nested) {
            (Task::Hosts(hosts), _) => rollout::run(campaign, &stage.name, hosts).await,
            (Task::Procedure { function, args }, _) => {
                campaign.procedure.step(campaign, &stage.name, function, args).await
            }
            (_, source) => nested(campaign, source.as_ref()?).await,
        };
        let mut facts = campaign.fleet.runner.facts.lock().await;
        match campaign.fleet.dry_run() {
            true if ending.changed() => facts.mark_simulated(),
            true => {}
            false => facts.forget(),
        }
        Some(ending)
    }
}
