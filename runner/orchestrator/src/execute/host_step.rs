//! One host's part in a step: each of its phases.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use saltern_contract::{Failure, Reach};
use saltern_engine::{
    Applied, Event, Fleet, Host, HostReport, INTERRUPTED, SharedStates, StateHooks, run_playbook,
};
use saltern_journal::{Checkpointer, PlannedStep, Recovery, StepRecord, StepState};
use saltern_model::{Code, Diagnostic};

use super::RunContext;
use super::batches::unprepared;
use crate::plan::{Phase, Role, Rollout};

/// What all the hosts of a step share.
pub(super) struct StepContext {
    pub(super) context: Arc<RunContext>,
    /// With the step's pillar.
    pub(super) fleet: Arc<Fleet>,
    pub(super) step: PlannedStep,
    pub(super) rollout: Arc<Rollout>,
}

pub(super) struct HostStep {
    step_context: Arc<StepContext>,
    pub(super) host: String,
    /// `Started` while it has phases to go, and `Waiting` if it was not allowed to start.
    pub(super) state: StepState,
    pub(super) note: String,
    pub(super) report: HostReport<Applied>,
    /// A dry run has passed over a command.
    pub(super) may_fail: bool,
    /// Why a dry run is not sure of its first such state.
    pub(super) uncertainty: Option<String>,
    /// None in a dry run.
    record: Option<StepRecord>,
    after_failure: bool,
    has_changed: bool,
}

impl HostStep {
    pub(super) fn new(step_context: Arc<StepContext>, host: String) -> Self {
        let after_failure = step_context.context.run().host(&step_context.step.name, &host).state
            == StepState::Failed;
        let (state, note, report) = Default::default();
        Self {
            step_context,
            host,
            state,
            note,
            report,
            may_fail: false,
            uncertainty: None,
            record: None,
            after_failure,
            has_changed: false,
        }
    }

    pub(super) fn crashed(step_context: Arc<StepContext>, host: String, cause: String) -> Self {
        let report = HostReport::failure(cause.clone());
        Self { state: StepState::Failed, note: cause, report, ..Self::new(step_context, host) }
    }

    pub(super) async fn advance(mut self, number: usize, shared: &SharedStates) -> Self {
        let step_context = self.step_context.clone();
        let StepContext { context, fleet, step, rollout } = step_context.as_ref();
        if number == 0
            && (!context.may_start()
                || context.record_intent(&step.name, Some(&self.host)).await.is_err())
        {
            return self;
        }
        self.state = StepState::Started;
        let Some(host) = fleet.hosts.get(&self.host).map(|host| host.renewed()) else {
            self.fail("it is not in the roster");
            return self;
        };
        let work = self.work(&host, number, shared);
        let done = match rollout.timeout.filter(|_| !fleet.dry_run()) {
            None => work.await,
            Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
                let seconds = limit.as_secs_f32();
                Err(Failure::new(format!("timed out after {seconds}s; a command that was started keeps running, and a resume waits for it")))
            }),
        };
        if let Err(failure) = done {
            self.fail(&failure.message);
        }
        if self.state != StepState::Started {
            self.end(&host).await;
        }
        if !fleet.dry_run() {
            host.forget().await;
        }
        host.link.rest().await;
        self
    }

    fn fail(&mut self, cause: &str) {
        self.state = StepState::Failed;
        self.note = self.step_context.fleet.mask(cause);
        self.report.error = Some(self.note.clone());
    }

    async fn work(
        &mut self,
        host: &Arc<Host>,
        number: usize,
        shared: &SharedStates,
    ) -> Result<(), Failure> {
        let step_context = self.step_context.clone();
        let StepContext { context, fleet, step, rollout } = step_context.as_ref();
        if number == 0 {
            let arrived = fleet.stop().run_until_cancelled(self.begin(host)).await;
            arrived.unwrap_or_else(|| Err(Failure::new(INTERRUPTED)))?;
        }
        if let Some(phase) = rollout.phases.get(number).filter(|_| self.state == StepState::Started)
        {
            self.run_phase(host, phase, shared).await?;
        }
        if self.state == StepState::Started && number + 1 >= rollout.phases.len() {
            context.on_host_step(step, host, StepState::Changed).await?;
            if let Some(record) = &self.record {
                record.finish(self.has_changed).await?;
            }
            self.state = StepState::done(self.has_changed);
        }
        Ok(())
    }

    /// The host's own record wins over the journal, which may not have heard of its end.
    async fn begin(&mut self, host: &Arc<Host>) -> Result<(), Failure> {
        let StepContext { context, fleet, step, rollout } = self.step_context.as_ref();
        if step.unsure.contains(&host.id) {
            let matched = fleet.is_matched(host, &rollout.target, rollout.target_kind).await;
            if !matched.map_err(|error| Failure::new(error.describe()))? {
                self.state = StepState::Unchanged;
                return Ok(());
            }
        }
        if let Some(journal) = context.journal().filter(|_| host.has_machine()) {
            let waiting = |note: &str| fleet.emit(Event::Waiting { host: &host.id, note });
            let record =
                StepRecord::open(journal.records(host), &step.name, &host.id, waiting).await?;
            if let Some(changed) = record.finished().filter(|_| !self.after_failure) {
                self.state = StepState::done(changed);
                return Ok(());
            }
            self.record = Some(record);
            host.forget().await;
        }
        context.on_host_step(step, host, StepState::Started).await
    }

    async fn run_phase(
        &mut self,
        host: &Arc<Host>,
        phase: &Phase,
        shared: &SharedStates,
    ) -> Result<(), Failure> {
        let StepContext { context, fleet, step, .. } = self.step_context.as_ref();
        let playbook = match fleet.unless_stopped(phase.check(fleet, host)).await {
            Ok(checked) => checked.playbook,
            Err(error) => {
                let result = unprepared(context, &error);
                if result.failed() {
                    return Err(Failure::new(result.comment));
                }
                context.warn(Diagnostic::warning(
                    Code::NotForeseen,
                    format!("step `{}` {}", step.name, result.comment),
                ));
                host.facts.lock().await.end_state(&step.name, Some(vec![Reach::everything()]));
                (self.has_changed, self.may_fail) = (true, true);
                return Ok(());
            }
        };
        let undecided = AtomicBool::new(false);
        let checkpointer =
            context.journal().zip(self.record.as_ref()).map(|(journal, record)| Checkpointer {
                journal,
                record,
                recovery: Recovery {
                    choice: context.choice(&step.name),
                    after_failure: self.after_failure,
                    started_elsewhere: false,
                },
                scope: phase.role.stored_name(),
                repeats: phase.role == Role::Health,
                undecided: &undecided,
            });
        let unknown_effects = host.facts.lock().await.unknown_effects();
        let mut report = run_playbook(
            fleet,
            host,
            &playbook,
            shared,
            checkpointer.as_ref().map(|checkpointer| checkpointer as &dyn StateHooks),
        )
        .await;
        self.may_fail |= host.facts.lock().await.unknown_effects() > unknown_effects;
        let states = report.body.states.unpacked();
        let uncertainty = || states.iter().find_map(|state| state.uncertainty.clone());
        self.uncertainty = self.uncertainty.take().or_else(uncertainty);
        self.has_changed |= phase.role != Role::Health && states.iter().any(|state| state.changed);
        let cause = states.iter().find(|state| state.failed() && !state.blocked);
        let cause =
            cause.map(|state| format!("{} {}: {}", state.function, state.id, state.comment));
        if let Some(cause) = cause.or(report.error.clone()) {
            self.state =
                if undecided.into_inner() { StepState::Undecided } else { StepState::Failed };
            self.note =
                if phase.role == Role::Health { format!("not healthy: {cause}") } else { cause };
        }
        report.body.states.pack(fleet.hosts.len());
        self.report.extend(report);
        Ok(())
    }

    async fn end(&self, host: &Arc<Host>) {
        let StepContext { context, fleet, step, .. } = self.step_context.as_ref();
        let error = Some(self.note.as_str()).filter(|_| !self.state.is_finished());
        fleet.emit(Event::HostFinished { host: &self.host, error });
        // A host that Ctrl-C cut short stays as started: its command may be running still.
        if error.is_some() && fleet.stop().is_cancelled() {
            return;
        }
        if error.is_some() && self.record.is_some() {
            // The journal tells of the failure even if the host cannot be told.
            let _ = context.on_host_step(step, host, StepState::Failed).await;
        }
        context.mark(&step.name, Some(&self.host), self.state, &self.note).await;
    }
}
