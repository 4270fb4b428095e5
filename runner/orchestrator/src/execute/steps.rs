//! Hooks into the run of one orchestration file: skips what is finished, journals each step,
//! runs its hooks, and does the work of the `salt.*` states.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use saltern_contract::{Failure, Scope};
use saltern_engine::{
    Admission, Applied, ChangeHooks, Event, Hooks, HostReport, RUNNER, SharedStates, StateHooks,
    StateRef, StateReport, StateResult, StateRun, Status, Trigger, Work, run_playbook,
};
use saltern_journal::{Checkpointer, Entry, Override, Recovery, StepRecord, StepState};
use saltern_model::Diagnostic;

use super::batches::{run_batches, unprepared};
use super::{Halt, RunContext};
use crate::options::{covers, is_chosen, is_entered};
use crate::plan::{Orchestration, OrchestrationRef, Step, Task};
use crate::report::StepReport;

/// After Ctrl-C, the hosts' own states get their time first.
const GRACE: Duration = Duration::from_secs(15);

/// Runs an orchestration's steps, and sums them up as one.
pub fn run_steps<'a>(
    context: &'a Arc<RunContext>,
    orchestration: &'a Orchestration,
) -> BoxFuture<'a, StateResult> {
    Box::pin(async move {
        let executor = StepExecutor {
            context,
            orchestration,
            has_changed: false.into(),
            is_undecided: false.into(),
        };
        let shared = SharedStates::default();
        let HostReport { error, body } = run_playbook(
            &orchestration.fleet,
            &orchestration.fleet.runner,
            &orchestration.playbook,
            &shared,
            Some(&executor),
        )
        .await;
        if !body.probes.is_empty() {
            let probes = HostReport {
                error: None,
                body: Applied { probes: body.probes, ..Applied::default() },
            };
            context.results().host_reports.insert((String::new(), RUNNER.into()), probes);
        }
        let steps = body.states.unpacked();
        let failed: Vec<_> =
            steps.iter().filter(|step| step.failed()).map(|step| step.id.as_str()).collect();
        let changed = steps.iter().any(|step| step.changed) || executor.has_changed.into_inner();
        let result = match (failed.first(), error) {
            (Some(first), _) => {
                StateResult::new(Status::failed(changed), format!("its step `{first}` failed"))
            }
            (None, Some(error)) => StateResult::new(Status::failed(changed), error),
            _ if steps.iter().any(|step| step.result.is_none()) => {
                StateResult::new(Status::WouldChange, "")
            }
            _ => StateResult::new(Status::succeeded(changed), ""),
        };
        result.uncertain_if(steps.iter().find_map(|step| step.uncertainty.clone()))
    })
}

struct StepExecutor<'a> {
    context: &'a Arc<RunContext>,
    orchestration: &'a Orchestration,
    /// A step that an earlier runner finished had made a change.
    has_changed: AtomicBool,
    /// The runner's current command has an outcome that cannot be learned.
    is_undecided: AtomicBool,
}

#[async_trait]
impl StateHooks for StepExecutor<'_> {
    fn admit(&self, state_ref: StateRef) -> Admission {
        let (context, name) = (self.context, self.name(state_ref));
        let state = context.earlier.step(&name).state;
        // What is left out counts as changed, so that a stage that is run alone does run.
        let passed = |changed| Admission::Known(StateResult::new(Status::succeeded(changed), ""));
        // What a procedure's step has brought about may have been lost since.
        let looks_again = matches!(self.task(state_ref), Some(Task::Procedure { .. }))
            && state != StepState::Skipped;
        if state.is_finished() && !looks_again {
            self.has_changed.fetch_or(state == StepState::Changed, Ordering::Relaxed);
            return passed(state != StepState::Unchanged);
        }
        let is_planned = state_ref.listening || context.earlier.planned(&name).is_some();
        if !is_entered(&context.earlier.plan.only, &name)
            || (!is_planned && self.orchestration.source.is_top())
        {
            return passed(true);
        }
        if !is_entered(&context.run_options.only, &name) {
            context.leave(&name);
            return passed(true);
        }
        // A hook before it comes first in the plan.
        if self.must_wait(&name, |step| covers(&name, step)) {
            Admission::Halt
        } else {
            Admission::Open
        }
    }

    async fn around(
        &self,
        state_ref: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
    ) -> StateResult {
        let (context, name) = (self.context, self.name(state_ref));
        let Some(step) = self.fresh_step(state_ref).await else {
            return StateResult::failure("it could not be prepared");
        };
        let step = Step { name, ..step };
        let has_started = context.earlier.step(&step.name).state != StepState::Waiting;
        if context.choice(&step.name) == Some(Override::Skip)
            && (!has_started || matches!(step.task, Task::Own | Task::Procedure { .. }))
        {
            context.mark(&step.name, None, StepState::Skipped, "").await;
            return StateResult::unchanged("skipped, by --skip")
                .with_changes([("skipped".into(), true.into())].into_iter().collect());
        }
        let before = self.hook(step.before.as_ref(), "before").await;
        if before.failed() {
            return before;
        }
        if self.must_wait(&step.name, |name| name == step.name) {
            return StateResult::unchanged("paused");
        }
        let own =
            self.run(state_ref, state_run, trigger, &step).await.unwrap_or_else(StateResult::from);
        if own.failed() || context.results().left.contains(&step.name) {
            return own;
        }
        let after = self.hook(step.after.as_ref(), "after").await;
        if !after.failed() {
            return own;
        }
        StateResult { status: Status::failed(own.changed()), changes: own.changes, ..after }
    }

    async fn on_result(&self, state_ref: StateRef<'_>, result: &StateResult, report: &StateReport) {
        let (context, name) = (self.context, self.name(state_ref));
        let paused = !result.failed() && context.has_work_left(&name);
        let state = match (result.failed(), self.is_undecided.swap(false, Ordering::Relaxed)) {
            (true, true) => StepState::Undecided,
            (true, false) => StepState::Failed,
            (false, _) => StepState::done(result.changed()),
        };
        // What its requisites held back, they decide again on a resume. So does a record that
        // Ctrl-C cut short.
        let is_open = paused
            || result.held_back()
            || (result.failed() && context.fleet.stop().is_cancelled());
        if !is_open && context.run().step(&name).state != StepState::Skipped {
            context
                .mark(&name, None, state, if result.failed() { &result.comment } else { "" })
                .await;
        }
        let restarts = context.run().planned(&name).and_then(|step| step.restarts.clone());
        let mut results = context.results();
        if matches!(self.task(state_ref), Some(Task::Own | Task::Procedure { .. })) {
            let body = Applied { states: vec![report.clone()].into(), ..Applied::default() };
            results
                .host_reports
                .insert((name.clone(), RUNNER.into()), HostReport { error: None, body });
        }
        let step = StepReport {
            function: report.function.clone(),
            result: report.result,
            changed: report.changed,
            uncertainty: report.uncertainty.clone(),
            blocked: report.blocked,
            paused,
            comment: report.comment.clone(),
            batches: results.batches.remove(&name).unwrap_or_default(),
            irreversible: self
                .orchestration
                .steps
                .get(state_ref.index)
                .and_then(|step| step.irreversible.clone()),
            restarts,
            about: None,
            checks: Default::default(),
            position: report.position.clone(),
            step: name,
        };
        results.steps.push(step);
    }

    fn extra_grace(&self) -> Duration {
        GRACE
    }
}

impl StepExecutor<'_> {
    fn task(&self, state_ref: StateRef) -> Option<&Task> {
        Some(&self.orchestration.steps.get(state_ref.index)?.task)
    }

    fn name(&self, state_ref: StateRef) -> String {
        let name = self.orchestration.steps.get(state_ref.index).map_or("", |step| &step.name);
        if state_ref.listening { format!("{name}#listener") } else { name.into() }
    }

    /// Leaves the step for a later runner if the run has halted, or if the plan has the first step
    /// that `is_due` after all that `--until` names.
    fn must_wait(&self, name: &str, is_due: impl Fn(&str) -> bool) -> bool {
        let context = self.context;
        if let Some(until) = &context.run_options.until {
            let steps = &context.earlier.plan.steps;
            let last = steps.iter().rposition(|step| covers(until, &step.name));
            let due = steps.iter().position(|step| is_due(&step.name));
            if last.zip(due).is_some_and(|(last, due)| due > last) {
                context.halt(Halt::Pause(format!("paused after {until}")));
            }
        }
        let must_wait = !context.may_start();
        if must_wait {
            context.leave(name);
        }
        must_wait
    }

    /// A file that asked the hosts or the cluster something is rendered again for each step.
    async fn fresh_step(&self, state_ref: StateRef<'_>) -> Option<Step> {
        let step = self.orchestration.steps.get(state_ref.index)?;
        let may_be_stale =
            state_ref.index > 0 && self.orchestration.playbook.preparer.has_looked_up();
        if !may_be_stale
            || self.context.fleet.dry_run()
            || !matches!(step.task, Task::Hosts(_) | Task::Nested { .. })
        {
            return Some(step.clone());
        }
        let again = Orchestration::render(&self.context.fleet, &self.orchestration.source).await;
        let same = again
            .into_iter()
            .flat_map(|orchestration| orchestration.steps)
            .find(|other| other.name == step.name);
        same.or_else(|| Some(step.clone()))
    }

    async fn hook(&self, source: Option<&OrchestrationRef>, when: &str) -> StateResult {
        let Some(source) = source else { return StateResult::unchanged("") };
        let result = nested(self.context, source).await;
        StateResult { comment: format!("the hook {when} it: {}", result.comment), ..result }
    }

    async fn run(
        &self,
        state_ref: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
        step: &Step,
    ) -> Result<StateResult, Failure> {
        let context = self.context;
        let only = [&context.run_options.only, &context.earlier.plan.only];
        if step.nested.is_none() && !only.iter().all(|only| is_chosen(only, &step.name)) {
            if is_chosen(&context.earlier.plan.only, &step.name) {
                context.leave(&step.name);
            }
            return Ok(StateResult::unchanged("not run: --only selects just its hook"));
        }
        if context.run().planned(&step.name).is_none() {
            self.add_to_plan(step, &state_ref.state.function)
                .await
                .map_err(|error| Failure::new(error.to_string()))?;
        }
        context.fleet.emit(Event::StepStarted { step: &step.name });
        if let Task::Own = step.task {
            return self.on_runner(state_ref, state_run, trigger, &step.name).await;
        }
        let work = StepWork { context, step };
        let hooks = Hooks { change_hooks: Some(&work), ..Hooks::default() };
        Ok(state_run.with_hooks(hooks).run(trigger).await)
    }

    async fn add_to_plan(&self, step: &Step, function: &str) -> Result<(), Diagnostic> {
        let fleet = self.context.fleet_now(&Default::default());
        let planned =
            step.plan(&fleet, function, self.context.earlier.plan.target.as_deref()).await?;
        self.context.note(Entry::Added { step: planned }).await;
        Ok(())
    }

    async fn on_runner(
        &self,
        state_ref: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
        name: &str,
    ) -> Result<StateResult, Failure> {
        let context = self.context;
        let Some(journal) = context.journal() else { return Ok(state_run.run(trigger).await) };
        let waiting = |note: &str| context.fleet.emit(Event::Waiting { host: RUNNER, note });
        let record =
            StepRecord::open(journal.records(&context.fleet.runner), name, RUNNER, waiting).await?;
        let earlier = context.earlier.step(name);
        let is_cut_short = matches!(earlier.state, StepState::Started | StepState::Undecided);
        let may_have_acted = is_cut_short
            && (state_run.prepared.scope != Scope::Nothing
                || matches!(state_run.work, Work::Composite(_)));
        let started_elsewhere =
            may_have_acted && earlier.started_by.is_some_and(|epoch| !record.is_signed(epoch));
        let choice = context.choice(name);
        if !started_elsewhere || choice.is_some() {
            record.sign(journal.fencing.epoch).await?;
        }
        context.record_intent(name, None).await?;
        let recovery = Recovery {
            choice,
            after_failure: earlier.state == StepState::Failed,
            started_elsewhere,
        };
        let checkpointer = Checkpointer {
            journal,
            record: &record,
            recovery,
            scope: String::new(),
            repeats: false,
            undecided: &self.is_undecided,
        };
        Ok(checkpointer.around(state_ref, state_run, trigger).await)
    }
}

/// It is rendered at its turn, as in Salt.
fn nested<'a>(
    context: &'a Arc<RunContext>,
    source: &'a OrchestrationRef,
) -> BoxFuture<'a, StateResult> {
    Box::pin(async move {
        match Orchestration::render(&context.fleet, source).await {
            Ok(orchestration) => run_steps(context, &orchestration).await,
            Err(error) => unprepared(context, &error),
        }
    })
}

/// The work of a `salt.*` state, inside its guards and retries.
struct StepWork<'a> {
    context: &'a Arc<RunContext>,
    step: &'a Step,
}

#[async_trait]
impl ChangeHooks for StepWork<'_> {
    async fn instead(&self) -> Option<StateResult> {
        let Self { context, step } = *self;
        if let Err(failure) = context.record_intent(&step.name, None).await {
            return Some(failure.into());
        }
        let result = match (&step.task, &step.nested) {
            (Task::Hosts(hosts), _) => run_batches(context, &step.name, hosts).await,
            (Task::Procedure { function, args }, _) => {
                context.procedure.step(context, &step.name, function, args).await
            }
            (_, source) => nested(context, source.as_ref()?).await,
        };
        let mut facts = context.fleet.runner.facts.lock().await;
        match context.fleet.dry_run() {
            true if result.changed() => facts.mark_simulated(),
            true => {}
            false => facts.forget(),
        }
        Some(result)
    }
}
