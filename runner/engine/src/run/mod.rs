//! Running one host's playbook, state by state.

mod converge;
mod ending;
mod prefetch;
mod reboot;
mod requisites;
mod turn;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use saltern_contract::Failure;
use saltern_model::{CompiledState, Map, RequisiteKind};
use tokio::task::block_in_place;

use crate::fleet::{Host, INTERRUPTED, Once, Setback};
use crate::prepare::{Playbook, SharedKey, Step};
use crate::{Applied, Event, Fleet, HostReport, StateReport};
use converge::doubted;
use ending::Ending;
use prefetch::Prefetch;
use requisites::{Gate, Passage};
use turn::{Part, Turn};

/// After Ctrl-C, the state in hand gets this long to finish.
const GRACE: Duration = Duration::from_secs(2);

/// The cluster states that some host has run, or is running.
pub(crate) type SharedStates = Once<(SharedKey, Part), Ending>;

pub(crate) async fn run(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    playbook: &Playbook,
    shared: &SharedStates,
) -> HostReport<Applied> {
    fleet.emit(Event::HostStarted { host: &host.id, states: playbook.states.len() });
    let mut run = HostRun {
        fleet,
        host,
        playbook,
        shared,
        prefetch: Prefetch::default(),
        ended: Vec::new(),
        reports: Vec::new(),
        has_changed: false,
        may_have_stopped: false,
    };
    let error = match run.all().await {
        Ok(()) | Err(Stop::FailedHard) => None,
        Err(Stop::HostLost(cause)) => Some(fleet.mask(&cause)),
        Err(Stop::Interrupted) => Some(INTERRUPTED.into()),
    };
    let facts = host.facts.lock().await;
    let probes =
        facts.probes_run().filter(|_| fleet.dry_run()).map(|probe| fleet.mask(probe)).collect();
    let not_run = playbook.states.len().saturating_sub(run.ended.len());
    HostReport { error, body: Applied { states: run.reports, not_run, probes } }
}

/// Why a host's run ends early.
enum Stop {
    FailedHard,
    HostLost(String),
    Interrupted,
}

struct HostRun<'a> {
    fleet: &'a Arc<Fleet>,
    host: &'a Arc<Host>,
    playbook: &'a Playbook,
    shared: &'a SharedStates,
    prefetch: Prefetch,
    ended: Vec<Ending>,
    reports: Vec<StateReport>,
    has_changed: bool,
    /// A dry run has passed a `failhard` state that might fail.
    may_have_stopped: bool,
}

impl HostRun<'_> {
    async fn all(&mut self) -> Result<(), Stop> {
        let Playbook { states, steps, .. } = self.playbook;
        for (index, (state, step)) in states.iter().zip(steps).enumerate() {
            self.announce(state)?;
            let ending = interruptible(self.fleet, self.pass_gate(index, state, step)).await;
            // The gates of later states need no more than whether there were changes.
            let changes = Map::from_iter(ending.changed().then(Default::default));
            self.ended.push(Ending { comment: String::new(), changes, ..ending });
            self.record(state.id.clone(), state, step, ending).await?;
        }
        for (index, gate) in requisites::listeners(states, &self.ended) {
            let Some((state, step)) = states.get(index).zip(steps.get(index)) else { continue };
            self.announce(state)?;
            let ending =
                interruptible(self.fleet, self.take_turn(state, step, Some(Part::Reaction))).await;
            let ending = Ending { uncertain: ending.uncertain || gate.uncertain, ..ending };
            self.record(format!("listener_{}", state.id), state, step, ending).await?;
        }
        Ok(())
    }

    fn announce(&self, state: &CompiledState) -> Result<(), Stop> {
        if self.fleet.stop().is_cancelled() {
            return Err(Stop::Interrupted);
        }
        let label = self.fleet.mask(&format!("{} {}", state.function, state.id));
        tracing::debug!(host = self.host.id, "{label}");
        self.fleet.emit(Event::StateStarted { host: &self.host.id, label: &label });
        Ok(())
    }

    async fn pass_gate(&mut self, index: usize, state: &CompiledState, step: &Step) -> Ending {
        let Playbook { states, steps, .. } = self.playbook;
        let mut foreseen = Vec::new();
        for target in state.targets(RequisiteKind::Prereq) {
            if let Some((later, its_step)) = states.get(target).zip(steps.get(target)) {
                foreseen.push((target, self.take_turn(later, its_step, None).await));
            }
        }
        let Gate { passage, uncertain } = requisites::gate(state, states, &self.ended, &foreseen);
        let ending = match passage {
            Passage::Blocked(ids) => Ending {
                held_back: true,
                ..Ending::failure(format!("not run: it needs {}, which failed", ids.join(", ")))
            },
            Passage::Skip(reason) => {
                Ending { held_back: true, ..Ending::unchanged(format!("skipped: {reason}")) }
            }
            Passage::Run { watched_change } => match self.fetch_ahead(index).await {
                Ok(()) => {
                    let part = if watched_change { Part::OwnOrReaction } else { Part::Own };
                    self.take_turn(state, step, Some(part)).await
                }
                Err(failure) => failure.into(),
            },
        };
        Ending { uncertain: ending.uncertain || uncertain || self.may_have_stopped, ..ending }
    }

    async fn fetch_ahead(&mut self, index: usize) -> Result<(), Failure> {
        let reader = self.host.reader(self.fleet).await?;
        let mut facts = self.host.facts.lock().await;
        self.prefetch.reach(&self.playbook.steps, index, &mut facts, &reader).await
    }

    /// With no `part`, only predicts.
    async fn take_turn(&self, state: &CompiledState, step: &Step, part: Option<Part>) -> Ending {
        let (mut fresh, mut doubt) = (None, false);
        if step.state.is_none() || (step.live && self.has_changed) {
            self.host.facts.lock().await.take_doubt();
            let Playbook { states, preparer, .. } = self.playbook;
            let mut findings = Vec::new();
            fresh = block_in_place(|| preparer.step(state, states, false, &mut findings));
            doubt = self.host.facts.lock().await.take_doubt();
            if fresh.is_none() {
                return doubted(Ending::failure(Setback::Invalid(findings).describe()), doubt);
            }
        }
        let Some(prepared) = fresh.as_ref().unwrap_or(step).state.as_deref() else {
            return Ending::failure("it could not be prepared");
        };
        let turn =
            Turn { fleet: self.fleet, host: self.host, shared: self.shared, step, state: prepared };
        let ending = match part {
            Some(part) => turn.take(part).await,
            None => turn.predict().await,
        };
        doubted(ending, doubt)
    }

    async fn record(
        &mut self,
        id: String,
        state: &CompiledState,
        step: &Step,
        ending: Ending,
    ) -> Result<(), Stop> {
        self.has_changed |= ending.changed() || ending.failed();
        self.may_have_stopped |= step.controls.failhard && (ending.may_fail || ending.uncertain);
        // What may or may not be done leaves the facts that follow in doubt.
        if ending.uncertain {
            self.host.facts.lock().await.lose_sight();
        }
        let secrets = &self.fleet.project.secrets;
        let masked = ending
            .changes
            .iter()
            .map(|(key, value)| (secrets.mask_value(key), secrets.mask_value(value)));
        let report = StateReport {
            id: secrets.mask(&id),
            sls: state.sls.clone(),
            function: state.function.clone(),
            name: secrets.mask(&state.name.value.to_string()),
            result: ending.result,
            changed: ending.changed(),
            uncertain: ending.uncertain,
            comment: secrets.mask(&ending.comment),
            changes: masked.collect(),
            position: state.position.clone(),
            blocked: ending.held_back && ending.failed(),
        };
        self.fleet.emit(Event::StateFinished { host: &self.host.id, state: &report });
        self.reports.push(report);
        if ending.failed() && self.fleet.stop().is_cancelled() {
            Err(Stop::Interrupted)
        } else if ending.host_lost {
            Err(Stop::HostLost(ending.comment))
        } else if ending.failed() && step.controls.failhard {
            Err(Stop::FailedHard)
        } else {
            Ok(())
        }
    }
}

async fn interruptible(fleet: &Fleet, work: impl Future<Output = Ending>) -> Ending {
    let patience = async {
        fleet.stop().cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        ending = work => ending,
        () = patience => Ending::failure("interrupted; the outcome is unknown: a dry run will show what is left to do"),
    }
}

/// A random time, so that those who collided do not try again together.
fn up_to(most: Duration) -> Duration {
    let draw = RandomState::new().hash_one(()) % 1000;
    most.mul_f64(draw as f64 / 1000.0)
}
