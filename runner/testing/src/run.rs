//! Making one run of a test.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use indexmap::IndexMap;
use saltern_engine::{
    Admission, Fleet, Host, Playbook, Report, SharedStates, StateHooks, StateRef, StateReport,
    StateResult, StateRun, Trigger, check_playbook, run_playbook,
};
use saltern_model::{Code, Diagnostic, Position, Value};
use saltern_orchestrator::{Orchestrated, Procedures, RunOptions, orchestrate};
use saltern_playbook::TargetKind;
use saltern_upgrade::{Upgrade, upgrade};

use crate::expect::look_up;
use crate::file::{Action, Run};

/// How a run has ended.
#[derive(Default)]
pub(crate) struct Outcome {
    /// With their hosts, in the order of each host's run.
    pub(crate) states: Vec<(String, StateReport)>,
    /// What kept the run, or a host, from starting or going on.
    pub(crate) errors: Vec<Diagnostic>,
    /// By host, what a `call` has returned.
    pub(crate) returned: Vec<(String, Value)>,
    pub(crate) steps: Vec<Position>,
}

/// By host, those that render the same each time.
pub(crate) type Playbooks = IndexMap<String, Playbook>;

impl Run {
    pub(crate) async fn make(
        &self,
        fleet: &Arc<Fleet>,
        procedures: Procedures,
        playbooks: &mut Playbooks,
    ) -> Outcome {
        let run_options = RunOptions {
            only: self.only.clone(),
            until: self.stop_after.clone(),
            ..RunOptions::default()
        };
        let mut outcome = Outcome::default();
        let hosts = match &self.action {
            Action::Orchestrate(sls) => {
                return orchestrate(fleet, procedures, sls.clone(), run_options).await.into();
            }
            Action::Upgrade(wanted) => {
                return upgrade(
                    fleet,
                    procedures,
                    Upgrade { run_options, ..Upgrade::clone(wanted) },
                )
                .await
                .into();
            }
            _ => fleet.select(self.target.as_deref().unwrap_or("*"), TargetKind::Compound).await,
        };
        let hosts = hosts.map_err(|error| outcome.errors.push(error)).unwrap_or_default();
        match &self.action {
            Action::Apply(sls) => {
                outcome.apply(fleet, &hosts, sls, self.stop_after.as_deref(), playbooks).await
            }
            Action::Call(call) => {
                for host in &hosts {
                    match look_up(fleet, host, call).await {
                        Ok(value) => outcome.returned.push((host.id.clone(), value)),
                        Err(error) => outcome.errors.push(error),
                    }
                }
            }
            _ => {}
        }
        outcome
    }
}

impl Outcome {
    /// As a real apply, it changes no host unless it can run on all.
    pub(crate) async fn apply(
        &mut self,
        fleet: &Arc<Fleet>,
        hosts: &[Arc<Host>],
        sls: &[String],
        stop_after: Option<&str>,
        playbooks: &mut Playbooks,
    ) {
        playbooks.retain(|_, playbook| !playbook.preparer.has_looked_up());
        for host in hosts {
            if playbooks.contains_key(&host.id) {
                continue;
            }
            match check_playbook(fleet, host, sls).await {
                Ok(checked) => {
                    let matches_none = checked
                        .warnings
                        .into_iter()
                        .filter(|it| it.code == Code::NoTopMatch && hosts.len() == 1);
                    self.errors.extend(matches_none);
                    playbooks.insert(host.id.clone(), checked.playbook);
                }
                Err(error) => self
                    .errors
                    .extend(error.into_diagnostics().into_iter().filter(Diagnostic::is_error)),
            }
            let doubts = [
                host.facts.lock().await.take_uncertainty(),
                fleet.cluster_facts.lock().await.take_uncertainty(),
            ];
            self.errors.extend(
                doubts
                    .into_iter()
                    .flatten()
                    .map(|reason| unknown("what a template has looked up", &reason)),
            );
        }
        let (shared, mut has_stopped) = (SharedStates::default(), false);
        let is_valid = self.errors.is_empty();
        for playbook in playbooks.values().filter(|_| is_valid) {
            let (host, stop) = (&playbook.preparer.host, StopAfter(stop_after, false.into()));
            let report = run_playbook(fleet, host, playbook, &shared, Some(&stop)).await;
            has_stopped |= stop.1.into_inner();
            self.errors
                .extend(report.error.map(|cause| Diagnostic::error(Code::HostUnreachable, cause)));
            self.states.extend(
                report
                    .body
                    .states
                    .unpacked()
                    .into_owned()
                    .into_iter()
                    .map(|state| (host.id.clone(), state)),
            );
        }
        if let Some(id) = stop_after.filter(|_| is_valid && !has_stopped) {
            let error = Diagnostic::error(
                Code::InvalidFile,
                format!("no state `{id}` has run, so it could not stop there"),
            );
            self.errors.push(error.hint("give `stop_after` the id of a state"));
        }
    }
}

/// Something that the test cannot know.
pub(crate) fn unknown(what: &str, reason: &str) -> Diagnostic {
    Diagnostic::error(Code::NotChecked, format!("{what} is unknown: {reason}"))
}

impl From<Orchestrated> for Outcome {
    fn from(Orchestrated { report, steps, .. }: Orchestrated) -> Self {
        let findings = Report::findings(&report).into_iter().map(|it| it.diagnostic);
        let mut errors: Vec<_> = findings.filter(|it| it.is_error()).cloned().collect();
        // A step speaks only where none of its states does.
        let [has_failure, has_doubt] = [
            report.any_state(StateReport::failed),
            report.any_state(|it| it.uncertainty.is_some()),
        ];
        for step in &steps {
            let what = format!("the step `{}`", step.step);
            let error = match &step.uncertainty {
                Some(reason) if !has_doubt => {
                    unknown(&what, &format!("{reason}; {}", step.comment))
                }
                None if step.result == Some(false) && !step.blocked && !has_failure => {
                    Diagnostic::error(Code::InvalidFile, format!("{what} failed: {}", step.comment))
                }
                _ => continue,
            };
            errors.push(error.at(&step.position));
            break;
        }
        let of_hosts = report.hosts.into_iter().flat_map(|(id, host)| {
            host.body.states.unpacked().into_owned().into_iter().map(move |it| (id.clone(), it))
        });
        let steps = steps.into_iter().filter(|it| !it.blocked).map(|it| it.position).collect();
        Self { states: of_hosts.collect(), errors, returned: Vec::new(), steps }
    }
}

/// As if the runner were killed once the state with this id has ended. The flag says that it has.
struct StopAfter<'a>(Option<&'a str>, AtomicBool);

#[async_trait]
impl StateHooks for StopAfter<'_> {
    fn admit(&self, _: StateRef) -> Admission {
        if self.1.load(Ordering::Relaxed) { Admission::Halt } else { Admission::Open }
    }

    async fn around(
        &self,
        _: StateRef<'_>,
        state_run: StateRun<'_>,
        trigger: Trigger,
    ) -> StateResult {
        state_run.run(trigger).await
    }

    async fn on_result(&self, place: StateRef<'_>, _: &StateResult, _: &StateReport) {
        self.1.fetch_or(self.0 == Some(&place.id()), Ordering::Relaxed);
    }
}
