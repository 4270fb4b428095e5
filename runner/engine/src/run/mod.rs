//! Running one host's playbook, state by state.

mod composite;
mod converge;
mod ending;
mod oversight;
mod prefetch;
mod reboot;
mod requisites;
mod stretch;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use saltern_contract::Failure;
use saltern_model::CompiledState;
use tokio::task::block_in_place;

use crate::fleet::{Host, INTERRUPTED, Once, Setback};
use crate::prepare::{Playbook, SharedKey, Step};
use crate::{Applied, Event, Fleet, HostReport, StateReport};

pub(crate) use ending::{Ending, Status};
pub(crate) use oversight::{Admission, Escort, Overseer, Oversight, Place};
use prefetch::Prefetch;
use requisites::{Gate, History, Passage};
pub(crate) use turn::{Part, Turn};

/// After Ctrl-C, the state in hand gets this long to finish.
const GRACE: Duration = Duration::from_secs(2);

/// The cluster states that some host has run, or is running.
pub(crate) type SharedStates = Once<(SharedKey, Part), Ending>;

pub(crate) async fn run(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    playbook: &Playbook,
    shared: &SharedStates,
    overseer: Option<&dyn Overseer>,
) -> HostReport<Applied> {
    fleet.emit(Event::HostStarted { host: &host.id, states: playbook.states.len() });
    let mut run = HostRun { overseer, ..HostRun::new(fleet, host, playbook, shared) };
    let error = match run.all().await {
        Ok(()) | Err(Stop::FailedHard | Stop::Halted) => None,
        Err(Stop::HostLost(cause)) => Some(fleet.mask(&cause)),
        Err(Stop::Interrupted) => Some(INTERRUPTED.into()),
    };
    let facts = host.facts.lock().await;
    let probes =
        facts.probes_run().filter(|_| fleet.dry_run()).map(|probe| fleet.mask(probe)).collect();
    let not_run = playbook.states.len().saturating_sub(run.history.turns());
    HostReport { error, body: Applied { states: run.reports, not_run, probes } }
}

/// Why a host's run ends early.
enum Stop {
    FailedHard,
    HostLost(String),
    Interrupted,
    Halted,
}

/// Whether a turn is taken, or only predicted for a `prereq`.
enum Mode<'a> {
    Run(Place<'a>),
    Predict,
}

struct HostRun<'a> {
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    playbook: &'a Playbook,
    shared: &'a SharedStates,
    overseer: Option<&'a dyn Overseer>,
    prefetch: Prefetch,
    /// How many states may write in the next stretch.
    stretch_length: usize,
    history: History,
    reports: Vec<StateReport>,
    /// What the host told a template or a module's choice may no longer hold.
    has_changed: bool,
    /// Inside a composite state, which reports for its parts and passes on what is asked of it.
    within: Option<Part>,
    /// A dry run has gone on past a `failhard` state that fails, or might.
    may_have_stopped: bool,
}

impl<'a> HostRun<'a> {
    fn new(
        fleet: &'a Arc<Fleet>,
        host: &'a Arc<Host>,
        playbook: &'a Playbook,
        shared: &'a SharedStates,
    ) -> Self {
        Self {
            fleet,
            host,
            playbook,
            shared,
            overseer: None,
            prefetch: Prefetch::default(),
            stretch_length: stretch::LONGEST,
            history: History::default(),
            reports: Vec::new(),
            has_changed: false,
            within: None,
            may_have_stopped: false,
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
        while self.history.turns() < self.playbook.states.len().min(self.playbook.steps.len()) {
            if self.run_stretch().await? {
                self.run_alone().await?;
            }
        }
        Ok(())
    }

    /// The next state's turn, if one is left.
    async fn run_alone(&mut self) -> Result<(), Stop> {
        let (Playbook { states, steps, .. }, index) = (self.playbook, self.history.turns());
        let Some((state, step)) = states.get(index).zip(steps.get(index)) else { return Ok(()) };
        let place = Place { index, state, playbook: self.playbook, listening: false };
        if let Some(known) = self.admit(place)? {
            self.history.end(&known);
            return Ok(());
        }
        let ending = interruptible(self.fleet, self.grace(), self.pass_gate(place, step)).await;
        let ending = ending.unwrap_or_else(Ending::from);
        self.history.end(&ending);
        self.record(place, step, ending).await
    }

    async fn listeners(&mut self) -> Result<(), Stop> {
        let Playbook { states, steps, .. } = self.playbook;
        for (index, uncertainty) in self.history.listeners(states) {
            let Some((state, step)) = states.get(index).zip(steps.get(index)) else { continue };
            let place = Place { index, state, playbook: self.playbook, listening: true };
            if self.admit(place)?.is_some() {
                continue;
            }
            let turn = self.take_turn(state, step, Part::Reaction, Mode::Run(place));
            let ending = interruptible(self.fleet, self.grace(), turn).await;
            let ending = ending.unwrap_or_else(Ending::from);
            self.record(place, step, ending.uncertain_if(uncertainty)).await?;
        }
        Ok(())
    }

    fn grace(&self) -> Duration {
        GRACE + self.overseer.map_or(Duration::ZERO, Overseer::extra_grace)
    }

    /// Announces a state's turn, or gives the ending of one that takes none.
    fn admit(&self, place: Place) -> Result<Option<Ending>, Stop> {
        if self.fleet.stop().is_cancelled() {
            return Err(Stop::Interrupted);
        }
        match self.overseer.map_or(Admission::Open, |overseer| overseer.admit(place)) {
            Admission::Open => {}
            Admission::Known(ending) => return Ok(Some(ending)),
            Admission::Halt => return Err(Stop::Halted),
        }
        self.announce(place.state);
        Ok(None)
    }

    fn announce(&self, state: &CompiledState) {
        let label = self.fleet.mask(&format!("{} {}", state.function, state.id));
        tracing::debug!(host = self.host.id, "{label}");
        self.fleet.emit(Event::StateStarted { host: &self.host.id, label: &label });
    }

    async fn pass_gate(&mut self, place: Place<'_>, step: &Step) -> Ending {
        let Place { index, state, .. } = place;
        self.foresee_for(index).await;
        let Gate { passage, uncertainty } = self.history.gate(state, &self.playbook.states);
        let ending = match passage {
            Passage::Held(ending) => ending,
            Passage::Run { watched_change } => match self.fetch_ahead(index).await {
                Ok(()) => {
                    let passed_on =
                        self.within.filter(|part| *part != Part::Own && !watched_change);
                    let part = passed_on.unwrap_or(Part::after(watched_change));
                    self.take_turn(state, step, part, Mode::Run(place)).await
                }
                Err(failure) => failure.into(),
            },
        };
        // A real run has no doubts, whatever its predictions for a `prereq` had.
        let stopped =
            self.may_have_stopped.then(|| "an earlier `failhard` state may end the run".into());
        ending.uncertain_if(uncertainty.or(stopped).filter(|_| self.fleet.dry_run()))
    }

    /// Predicts the targets of a state's `prereq`, each behind its own requisites.
    async fn foresee_for(&mut self, index: usize) {
        let Playbook { states, steps, .. } = self.playbook;
        for target in self.history.to_foresee(index, states) {
            let Some((state, step)) = states.get(target).zip(steps.get(target)) else { continue };
            let Gate { passage, uncertainty } = self.history.gate(state, states);
            let ending = match passage {
                Passage::Held(ending) => ending,
                Passage::Run { watched_change } => {
                    self.take_turn(state, step, Part::after(watched_change), Mode::Predict).await
                }
            };

            self.history.simulate(target, ending.uncertain_if(uncertainty));
        }
    }

    async fn fetch_ahead(&mut self, index: usize) -> Result<(), Failure> {
        let reader = self.host.reader(self.fleet).await?;
        let mut facts = self.host.facts.lock().await;
        self.prefetch.reach(&self.playbook.steps, index, &mut facts, &reader).await
    }

    async fn take_turn(
        &self,
        state: &CompiledState,
        step: &Step,
        part: Part,
        mode: Mode<'_>,
    ) -> Ending {
        let (mut fresh, mut uncertainty) = (None, None);
        if step.work.is_none() || (step.live && self.has_changed) {
            self.host.facts.lock().await.take_uncertainty();
            let Playbook { states, preparer, .. } = self.playbook;
            let mut findings = Vec::new();
            let declared = self.host.declared.snapshot();
            fresh = block_in_place(|| preparer.step(state, states, false, &mut findings));
            self.host.declared.restore(declared);
            uncertainty = self.host.facts.lock().await.take_uncertainty();
            if fresh.is_none() {
                return Ending::failure(Setback::Invalid(findings).describe())
                    .on_facts(uncertainty);
            }
        }
        let Some(work) = &fresh.as_ref().unwrap_or(step).work else {
            return Ending::failure("it could not be prepared");
        };
        let Self { fleet, host, shared, .. } = *self;
        let turn = Turn { fleet, host, shared, step, work, oversight: Oversight::default() };
        let ending = match (mode, self.overseer) {
            (Mode::Run(place), Some(overseer)) => overseer.oversee(place, turn, part).await,
            (Mode::Run(_), None) => turn.take(part).await,
            (Mode::Predict, _) => turn.predict(part).await,
        };
        ending.on_facts(uncertainty)
    }

    async fn record(&mut self, place: Place<'_>, step: &Step, ending: Ending) -> Result<(), Stop> {
        let state = place.state;
        let provides = &step.controls.provides;
        self.has_changed |= ending.changed() || ending.failed() || !provides.is_empty();
        if ending.status == Status::WouldChange {
            self.host.declared.add(provides);
        }
        self.may_have_stopped |=
            step.controls.failhard && (ending.may_fail || ending.is_uncertain() || ending.failed());
        // What may or may not be done leaves the facts that follow in doubt.
        if ending.is_uncertain() {
            self.host.facts.lock().await.mark_unknown_effect();
        }
        let secrets = &self.fleet.project.secrets;
        let masked = ending
            .changes
            .iter()
            .map(|(key, value)| (secrets.mask_value(key), secrets.mask_value(value)));
        let report = StateReport {
            id: secrets.mask(&place.id()),
            sls: state.sls.clone(),
            function: state.function.clone(),
            name: secrets.mask(&state.name.value.to_string()),
            result: ending.status.as_salt_result(),
            changed: ending.changed(),
            uncertainty: ending.uncertainty.as_deref().map(|reason| secrets.mask(reason)),
            comment: secrets.mask(&ending.comment),
            changes: masked.collect(),
            position: state.position.clone(),
            blocked: ending.held_back() && ending.failed(),
        };
        if self.within.is_none() {
            self.fleet.emit(Event::StateFinished { host: &self.host.id, state: &report });
        }
        if let Some(overseer) = self.overseer {
            overseer.conclude(place, &ending, &report).await;
        }
        self.reports.push(report);
        if ending.failed() && self.fleet.stop().is_cancelled() {
            Err(Stop::Interrupted)
        } else if ending.host_lost() {
            Err(Stop::HostLost(ending.comment))
        } else if ending.failed() && step.controls.failhard && !self.fleet.dry_run() {
            Err(Stop::FailedHard)
        } else {
            Ok(())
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
        done = work => Ok(done),
        () = patience => Err(Failure::new("interrupted; the outcome is unknown: a dry run will show what is left to do")),
    }
}

/// A random time, so that those who collided do not try again together.
fn up_to(most: Duration) -> Duration {
    most.mul_f64(fastrand::f64())
}
