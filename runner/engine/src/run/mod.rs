//! Running one host's playbook, state by state.

mod composite;
mod converge;
mod dry_run;
mod effects;
mod hooks;
mod prefetch;
mod reactions;
mod reboot;
mod requisites;
mod result;
mod state_run;
#[cfg(test)]
mod tests;
mod write_batch;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use saltern_contract::Failure;
use saltern_model::{Code, CompiledState};
use tokio::task::block_in_place;

use crate::events::Event;
use crate::fleet::{Fleet, Host, HostError, INTERRUPTED, Once, RUNNER};
use crate::prepare::{Playbook, PreparedState, SharedKey};
use crate::records::Ledger;
use crate::report::{Applied, HostReport, StateReport};
pub use hooks::{Admission, ChangeHooks, Hooks, StateHooks, StateRef};
use prefetch::Prefetch;
use reactions::Reactions;
pub(crate) use reactions::{left_undone, triggers};
use requisites::{Gate, History, Passage};
pub use result::{StateResult, Status};
pub use state_run::{StateRun, Trigger};

/// After Ctrl-C, the current state gets this long to finish.
const GRACE: Duration = Duration::from_secs(2);

/// The cluster states that some host has run, or is running.
pub type SharedStates = Once<(SharedKey, Trigger), StateResult>;

/// For a step of an orchestration.
pub fn run_playbook<'a>(
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    playbook: &'a Playbook,
    shared: &'a SharedStates,
    state_hooks: Option<&'a dyn StateHooks>,
) -> BoxFuture<'a, HostReport<Applied>> {
    Box::pin(async move {
        // The journal knows which of the runner's own steps have changed.
        let ledger = match host.id != RUNNER && reactions::has_any(playbook) {
            true => Ledger::open(fleet, host, None).await,
            false => Ok(Ledger::none()),
        };
        match ledger {
            Ok(ledger) => run_with(fleet, host, playbook, shared, state_hooks, &ledger).await,
            Err(failure) => HostReport::failure(fleet.mask(&failure.message)),
        }
    })
}

pub(crate) fn run_with<'a>(
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    playbook: &'a Playbook,
    shared: &'a SharedStates,
    state_hooks: Option<&'a dyn StateHooks>,
    ledger: &'a Ledger,
) -> BoxFuture<'a, HostReport<Applied>> {
    Box::pin(async move {
        fleet.emit(Event::HostStarted { host: &host.id, states: playbook.states.len() });
        let reactions = Reactions::new(fleet, ledger, playbook);
        let mut run =
            HostRun { state_hooks, ..HostRun::new(fleet, host, playbook, shared, reactions) };
        let stopped = run.all().await;
        if !matches!(stopped, Err(Stop::HostLost(_))) {
            let is_cut_short = matches!(stopped, Err(Stop::Interrupted));
            let closing = ledger.close(|record| record.finish(&run.reports) || is_cut_short);
            // A record that stays unfinished says so itself.
            let _ = interruptible(fleet, GRACE, closing).await;
        }
        let error = match stopped {
            Ok(()) | Err(Stop::FailedHard | Stop::Halted) => None,
            Err(Stop::HostLost(cause)) => Some(fleet.mask(&cause)),
            Err(Stop::Interrupted) => Some(INTERRUPTED.into()),
        };
        let facts = host.facts.lock().await;
        let probes =
            facts.probes_run().filter(|_| fleet.dry_run()).map(|probe| fleet.mask(probe)).collect();
        let not_run = playbook.states.len().saturating_sub(run.history.finished());
        HostReport { error, body: Applied { states: run.reports.into(), not_run, probes } }
    })
}

/// Why a host's run ends early.
enum Stop {
    FailedHard,
    HostLost(String),
    Interrupted,
    Halted,
}

/// Whether a state is run, or only predicted for a `prereq`.
enum Mode<'a> {
    Run(StateRef<'a>),
    /// With its index.
    Predict(usize),
}

struct HostRun<'a> {
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    playbook: &'a Playbook,
    shared: &'a SharedStates,
    state_hooks: Option<&'a dyn StateHooks>,
    prefetch: Prefetch,
    /// How many states may write in the next batch.
    batch_length: usize,
    history: History,
    reactions: Reactions<'a>,
    reports: Vec<StateReport>,
    /// What the host told a template or a module's choice may no longer hold.
    has_changed: bool,
    /// Inside a composite state, which reports for its parts and passes on what is asked of it.
    within: Option<Trigger>,
    /// A dry run has gone on past a `failhard` state that fails, or might.
    may_have_stopped: bool,
    /// In place of the playbook's, once a state has had the grains and the pillar read again.
    refreshed: Option<crate::Preparer>,
    /// A dry run has read them without the changes before that.
    has_stale_refresh: bool,
}

impl<'a> HostRun<'a> {
    fn new(
        fleet: &'a Arc<Fleet>,
        host: &'a Arc<Host>,
        playbook: &'a Playbook,
        shared: &'a SharedStates,
        reactions: Reactions<'a>,
    ) -> Self {
        Self {
            fleet,
            host,
            playbook,
            shared,
            state_hooks: None,
            prefetch: Prefetch::default(),
            batch_length: write_batch::LONGEST,
            history: History::after(reactions.due()),
            reactions,
            reports: Vec::new(),
            has_changed: false,
            within: None,
            may_have_stopped: false,
            refreshed: None,
            has_stale_refresh: false,
        }
    }

    async fn all(&mut self) -> Result<(), Stop> {
        match self.states().await {
            // What was changed before a `failhard` still gets its reaction, as in Salt.
            Ok(()) | Err(Stop::FailedHard) => self.listeners().await,
            stopped => stopped,
        }
    }

    async fn states(&mut self) -> Result<(), Stop> {
        while self.history.finished()
            < self.playbook.states.len().min(self.playbook.prepared_states.len())
        {
            if self.run_batch().await? {
                self.run_alone().await?;
            }
        }
        Ok(())
    }

    /// Runs the next state, if one is left.
    async fn run_alone(&mut self) -> Result<(), Stop> {
        let (Playbook { states, prepared_states, .. }, index) =
            (self.playbook, self.history.finished());
        let Some((state, prepared)) = states.get(index).zip(prepared_states.get(index)) else {
            return Ok(());
        };
        let state_ref = StateRef { index, state, playbook: self.playbook, listening: false };
        if let Some(known) = self.admit(state_ref)? {
            self.history.end(&known);
            return Ok(());
        }
        let result =
            interruptible(self.fleet, self.grace(), self.pass_gate(state_ref, prepared)).await;
        let result = result.unwrap_or_else(StateResult::from);
        self.history.end(&result);
        self.record(state_ref, prepared, result).await
    }

    async fn listeners(&mut self) -> Result<(), Stop> {
        let Playbook { states, prepared_states, .. } = self.playbook;
        for (index, uncertainty) in self.history.listeners(states) {
            let Some((state, prepared)) = states.get(index).zip(prepared_states.get(index)) else {
                continue;
            };
            let state_ref = StateRef { index, state, playbook: self.playbook, listening: true };
            if self.admit(state_ref)?.is_some() {
                continue;
            }
            let state_run =
                self.run_state(state, prepared, Trigger::Reaction, Mode::Run(state_ref));
            let result = interruptible(self.fleet, self.grace(), state_run).await;
            let result = result.unwrap_or_else(StateResult::from);
            self.record(state_ref, prepared, result.uncertain_if(uncertainty)).await?;
        }
        Ok(())
    }

    fn grace(&self) -> Duration {
        GRACE + self.state_hooks.map_or(Duration::ZERO, StateHooks::extra_grace)
    }

    /// Announces a state, or gives the result of one that is not to run.
    fn admit(&self, state_ref: StateRef) -> Result<Option<StateResult>, Stop> {
        if self.fleet.stop().is_cancelled() {
            return Err(Stop::Interrupted);
        }
        match self.state_hooks.map_or(Admission::Open, |state_hooks| state_hooks.admit(state_ref)) {
            Admission::Open => {}
            Admission::Known(result) => return Ok(Some(result)),
            Admission::Halt => return Err(Stop::Halted),
        }
        self.announce(state_ref.state);
        Ok(None)
    }

    fn announce(&self, state: &CompiledState) {
        if self.fleet.is_test() {
            return;
        }
        let label = self.fleet.mask(&format!("{} {}", state.function, state.id));
        tracing::debug!(host = self.host.id, "{label}");
        self.fleet.emit(Event::StateStarted { host: &self.host.id, label: &label });
    }

    async fn pass_gate(
        &mut self,
        state_ref: StateRef<'_>,
        prepared: &PreparedState,
    ) -> StateResult {
        let StateRef { index, state, .. } = state_ref;
        self.predict_prereqs(index).await;
        let Gate { passage, uncertainty } = self.history.gate(index, &self.playbook.states);
        let result = match passage {
            Passage::Held(result) => result,
            Passage::Run { watched_change } => match self.fetch_ahead(index).await {
                Ok(()) => {
                    let passed_on =
                        self.within.filter(|trigger| *trigger != Trigger::Own && !watched_change);
                    let trigger = passed_on.unwrap_or(Trigger::after(watched_change));
                    self.run_state(state, prepared, trigger, Mode::Run(state_ref)).await
                }
                Err(failure) => failure.into(),
            },
        };
        // A real run is never uncertain, whatever its predictions for a `prereq` had.
        let stopped =
            self.may_have_stopped.then(|| "an earlier `failhard` state may end the run".into());
        let knows =
            prepared.reads_dry_run_flag.then(|| "one of its templates reads `opts.test`".into());
        let stale = self
            .has_stale_refresh
            .then(|| "the grains and the pillar were refreshed, but a dry run has not made the earlier changes".into());
        let reason =
            uncertainty.or(stopped).or(knows).or(stale).or_else(|| self.placeholder_doubt(&result));
        result.uncertain_if(reason.filter(|_| self.fleet.dry_run()))
    }

    /// Predicts the targets of a state's `prereq`, each behind its own requisites.
    async fn predict_prereqs(&mut self, index: usize) {
        let Playbook { states, prepared_states, .. } = self.playbook;
        for target in self.history.to_predict(index, states) {
            let Some((state, prepared)) = states.get(target).zip(prepared_states.get(target))
            else {
                continue;
            };
            let Gate { passage, uncertainty } = self.history.gate(target, states);
            let result = match passage {
                Passage::Held(result) => result,
                Passage::Run { watched_change } => {
                    self.run_state(
                        state,
                        prepared,
                        Trigger::after(watched_change),
                        Mode::Predict(target),
                    )
                    .await
                }
            };

            self.history.simulate(target, result.uncertain_if(uncertainty));
        }
    }

    async fn fetch_ahead(&mut self, index: usize) -> Result<(), Failure> {
        // There is no round trip to save.
        if self.host.link.observations.is_offline() {
            return Ok(());
        }
        let reader = self.host.reader(self.fleet).await?;
        let mut facts = self.host.facts.lock().await;
        self.prefetch.reach(&self.playbook.prepared_states, index, &mut facts, &reader).await
    }

    async fn run_state(
        &self,
        state: &CompiledState,
        prepared: &PreparedState,
        trigger: Trigger,
        mode: Mode<'_>,
    ) -> StateResult {
        let (states, preparer) =
            (&self.playbook.states, self.refreshed.as_ref().unwrap_or(&self.playbook.preparer));
        let (mut fresh, mut uncertainty) = (None, None);
        if prepared.work.is_none() || (prepared.live && self.has_changed) {
            match prepare_now(self.host, |findings| {
                preparer.prepare(state, states, false, findings)
            })
            .await
            {
                Ok((again, doubt)) => (fresh, uncertainty) = (Some(again), doubt),
                Err(result) if self.has_stale_refresh => {
                    return result.on_facts(Some(
                        "in a real run, an earlier refresh of the grains or pillar may fix this"
                            .into(),
                    ));
                }
                Err(result) => return result,
            }
        }
        let Some(work) = &fresh.as_ref().unwrap_or(prepared).work else {
            return StateResult::failure("it could not be prepared");
        };
        let Self { fleet, host, shared, .. } = *self;
        let cause = match &mode {
            Mode::Run(state_ref) => self.reactions.cause(state_ref.index, state_ref.listening),
            Mode::Predict(index) => self.reactions.cause(*index, false),
        };
        let state_run = StateRun {
            fleet,
            host,
            shared,
            state,
            states,
            preparer,
            prepared,
            work,
            cause,
            hooks: Hooks::default(),
        };
        let result = match (mode, self.state_hooks) {
            (Mode::Run(state_ref), Some(state_hooks)) => {
                state_hooks.around(state_ref, state_run, trigger).await
            }
            (Mode::Run(_), None) => state_run.run(trigger).await,
            (Mode::Predict(_), _) => state_run.predict(trigger).await,
        };
        result.on_facts(uncertainty)
    }

    async fn refresh(&mut self, has_just_changed: bool) -> Result<(), HostError> {
        if self.fleet.dry_run() {
            self.has_stale_refresh |=
                has_just_changed || self.host.facts.lock().await.has_simulated();
        } else {
            self.host.facts.lock().await.forget();
        }
        self.refreshed =
            Some(self.fleet.unless_stopped(Box::pin(self.playbook.preparer.refreshed())).await?);
        self.has_changed = true;
        Ok(())
    }

    async fn record(
        &mut self,
        state_ref: StateRef<'_>,
        prepared: &PreparedState,
        mut result: StateResult,
    ) -> Result<(), Stop> {
        let (state, cause) =
            (state_ref.state, self.reactions.cause(state_ref.index, state_ref.listening));
        let settling = self.reactions.settle(cause, &self.history, &mut result);
        let _ = interruptible(self.fleet, GRACE, settling).await;
        if prepared.refreshes()
            && !result.held_back()
            && !result.failed()
            && let Err(error) = self.refresh(result.changed()).await
        {
            result = result.failing(Failure::new(format!(
                "could not read the grains and the pillar again: {}",
                error.describe()
            )));
        }
        let provides = &prepared.controls.provides;
        self.has_changed |= result.changed() || result.failed() || !provides.is_empty();
        if self.fleet.dry_run() && result.changed() && !result.failed() {
            self.host.declared.add(provides);
        }
        self.may_have_stopped |= prepared.controls.failhard
            && (result.may_fail || result.is_uncertain() || result.failed());
        if self.fleet.dry_run() {
            self.end_in_dry_run(state_ref, prepared, &result).await;
        }
        let secrets = &self.fleet.project.secrets;
        let masked = result
            .changes
            .iter()
            .map(|(key, value)| (secrets.mask_value(key), secrets.mask_value(value)));
        let report = StateReport {
            id: secrets.mask(&state_ref.id()),
            sls: state.sls.clone(),
            function: state.function.clone(),
            name: secrets.mask(&state.name.value.to_string()),
            result: result.status.as_salt_result(),
            changed: result.changed(),
            uncertainty: result.uncertainty.as_deref().map(|reason| secrets.mask(reason)),
            comment: secrets.mask(&result.comment),
            changes: masked.collect(),
            position: state.position.clone(),
            blocked: result.held_back() && result.failed(),
            held_back: result.held_back(),
        };
        if self.within.is_none() {
            self.fleet.emit(Event::StateFinished { host: &self.host.id, state: &report });
        }
        if let Some(state_hooks) = self.state_hooks {
            state_hooks.on_result(state_ref, &result, &report).await;
        }
        self.reports.push(report);
        if result.failed() && self.fleet.stop().is_cancelled() {
            Err(Stop::Interrupted)
        } else if result.host_lost() {
            Err(Stop::HostLost(result.comment))
        } else if result.failed()
            && prepared.controls.failhard
            && (!self.fleet.dry_run() || self.fleet.is_test())
        {
            Err(Stop::FailedHard)
        } else {
            Ok(())
        }
    }
}

/// Prepares a state at its turn, and says why a dry run is uncertain of what that has read.
async fn prepare_now(
    host: &Host,
    prepare: impl FnOnce(&mut Vec<saltern_model::Diagnostic>) -> Option<PreparedState>,
) -> Result<(PreparedState, Option<String>), StateResult> {
    host.facts.lock().await.take_uncertainty();
    let (mut findings, declared) = (Vec::new(), host.declared.snapshot());
    let fresh = block_in_place(|| prepare(&mut findings));
    host.declared.restore(declared);
    let uncertainty = host.facts.lock().await.take_uncertainty();
    if let Some(lookup) = findings.iter().find(|it| it.is_error() && it.code == Code::NotChecked) {
        return Err(StateResult::unanswered(lookup.message.clone()));
    }
    match fresh {
        Some(fresh) => Ok((fresh, uncertainty)),
        None => {
            Err(StateResult::failure(HostError::Invalid(findings).describe()).on_facts(uncertainty))
        }
    }
}

async fn interruptible<T>(
    fleet: &Fleet,
    grace: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    let patience = async {
        fleet.stop().cancelled().await;
        tokio::time::sleep(grace).await;
    };
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = patience => Err(Failure::new("interrupted; the outcome is unknown: a dry run will show what is left to do")),
    }
}

/// A random time, so that those who collided do not try again together.
fn up_to(most: Duration) -> Duration {
    most.mul_f64(fastrand::f64())
}
