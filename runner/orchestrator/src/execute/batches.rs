//! One step across its hosts: the canary, the batches, and the limit on failures.

use std::collections::VecDeque;
use std::sync::Arc;

use saltern_cluster::batch::Batch;
use saltern_engine::{Event, HostError, SharedStates, StateResult, Status};
use saltern_journal::{Override, StepState};
use saltern_model::{Code, Diagnostic, list_briefly};

use super::host_step::{HostStep, StepContext};
use super::{Halt, RunContext, grouping};
use crate::plan::{Role, Rollout};

pub(super) async fn run_batches(
    context: &Arc<RunContext>,
    step: &str,
    rollout: &Arc<Rollout>,
) -> StateResult {
    let planned = context.run().planned(step).cloned().unwrap_or_default();
    let fleet = context.fleet_now(&rollout.pillar).for_step(&rollout.project, &Default::default());
    let step_context = Arc::new(StepContext {
        context: context.clone(),
        fleet,
        step: planned,
        rollout: rollout.clone(),
    });
    let mut batches = VecDeque::from(grouping::batches(&step_context));
    let all = batches.iter().flat_map(|batch| &batch.hosts);
    let hosts = all.filter(|host| !context.run().host(step, host).state.is_finished()).count();
    step_context.fleet.emit(Event::Running { hosts });
    let (mut results, mut order) = (BatchResults::default(), Vec::new());
    while let Some(Batch { mut hosts, is_canary }) = batches.pop_front() {
        let mut due = due_hosts(&step_context, &hosts).await;
        if !due.is_empty() && results.has_stopped {
            results.not_started += due.len();
        } else {
            let later = grouping::hold_back(&step_context, &mut due).await;
            hosts.retain(|host| !later.contains(host));
            if !later.is_empty() {
                batches.push_front(Batch { hosts: later, is_canary });
            }
            results.add(&step_context, is_canary, run_batch(&step_context, due).await);
        }
        order.push(hosts);
    }
    context.results().batches.insert(step.into(), order);
    if context.results().left.contains(step) {
        context.halt(Halt::Pause(format!("paused in {step}, which has hosts left to do")));
    }
    results.result(&step_context)
}

/// Those of a batch that this runner has to work on.
async fn due_hosts(step_context: &StepContext, hosts: &[String]) -> Vec<String> {
    let (context, step) = (&step_context.context, &step_context.step.name);
    let mut due = Vec::new();
    for host in hosts {
        let state = context.run().host(step, host).state;
        let had_failed = context.earlier.host(step, host).state == StepState::Failed;
        if state.is_finished() {
        } else if context.narrowed.as_ref().is_some_and(|ids| !ids.contains(host)) {
            context.leave(step);
        } else if had_failed && context.choice(step) == Some(Override::Skip) {
            context.mark(step, Some(host), StepState::Skipped, "").await;
        } else {
            due.push(host.clone());
        }
    }
    due
}

/// Every host finishes a phase before any starts the next.
async fn run_batch(step_context: &Arc<StepContext>, hosts: Vec<String>) -> Vec<HostStep> {
    let fleet = &step_context.fleet;

    let mut active: Vec<_> =
        hosts.into_iter().map(|host| HostStep::new(step_context.clone(), host)).collect();
    let mut over = Vec::new();
    for (phase, role) in step_context.rollout.phases.iter().map(|it| it.role).enumerate() {
        if !fleet.dry_run() {
            let soak = step_context.rollout.soak;
            if let Some(first) = active.first().filter(|_| role == Role::Health && !soak.is_zero())
            {
                let note = format!("letting this batch soak for {}s", soak.as_secs());
                fleet.emit(Event::Waiting { host: &first.host, note: &note });
                fleet.stop().run_until_cancelled(tokio::time::sleep(soak)).await;
            }
            fleet.cluster_facts.lock().await.forget();
        }
        let shared = Arc::new(SharedStates::default());
        let ids: Vec<_> = active.iter().map(|host_step| host_step.host.clone()).collect();
        let host_steps = fleet.each(std::mem::take(&mut active), |_, host_step| {
            let shared = shared.clone();
            async move { Ok(host_step.advance(phase, &shared).await) }
        });
        for (host, host_step) in ids.into_iter().zip(host_steps.await) {
            let host_step = host_step.unwrap_or_else(|crash| {
                HostStep::crashed(step_context.clone(), host, crash.describe())
            });
            if host_step.state == StepState::Started {
                active.push(host_step)
            } else {
                over.push(host_step)
            }
        }
    }
    over
}

#[derive(Default)]
struct BatchResults {
    /// Each host with its cause.
    failures: Vec<(String, String)>,
    excused: Vec<String>,
    /// A canary has failed, or an outcome is unknown, which no allowance covers.
    is_fatal: bool,
    has_stopped: bool,
    not_started: usize,
    uncertainty: Option<String>,
    may_fail: bool,
}

impl BatchResults {
    fn add(&mut self, step_context: &StepContext, is_canary: bool, host_steps: Vec<HostStep>) {
        let StepContext { context, rollout, step, .. } = step_context;
        for HostStep { host, state, note, report, may_fail, uncertainty, .. } in host_steps {
            self.uncertainty = self.uncertainty.take().or(uncertainty);
            self.may_fail |= may_fail;
            match state {
                StepState::Waiting => {
                    context.leave(&step.name);
                    continue;
                }
                StepState::Failed if rollout.may_fail.contains(&host) => {
                    self.excused.push(host.clone())
                }
                StepState::Failed | StepState::Undecided => {
                    self.is_fatal |= is_canary || state == StepState::Undecided;
                    self.failures.push((host.clone(), note));
                }
                _ => {}
            }
            context.results().host_reports.insert((step.name.clone(), host), report);
        }
        // A dry run goes on, to find every problem at once.
        self.has_stopped = !context.fleet.dry_run()
            && (self.is_fatal || self.failures.len() > rollout.max_failures);
    }

    fn result(mut self, step_context: &StepContext) -> StateResult {
        let StepContext { context, rollout, step, .. } = step_context;
        let states: Vec<_> =
            step.hosts.iter().map(|host| context.run().host(&step.name, host).state).collect();
        let changed = states.iter().filter(|state| **state == StepState::Changed).count();
        let finished = states.iter().filter(|state| state.is_finished()).count();
        let (uncertainty, may_fail) = (self.uncertainty.take(), self.may_fail);
        let as_result = |status, comment| StateResult {
            uncertainty,
            may_fail,
            ..StateResult::new(status, comment)
        };
        if self.is_fatal
            || self.not_started > 0
            || self.failures.len() > rollout.allow_fail
            || context.fleet.stop().is_cancelled()
        {
            return as_result(Status::failed(changed > 0), self.account());
        }
        self.excused.extend(self.failures.into_iter().map(|(host, _)| host));
        if !self.excused.is_empty() {
            let message = format!(
                "step `{}` failed on {}; the step allows these failures",
                step.name,
                list_briefly(&self.excused)
            );
            context.warn(
                Diagnostic::warning(Code::FailureAllowed, message)
                    .hint("fix those hosts yourself; no later step will"),
            );
        }
        let comment = match context.fleet.dry_run() {
            _ if states.is_empty() => "it has no hosts".into(),
            true => format!("{changed} of {} hosts would change", states.len()),
            false => format!("{finished} of {} hosts finished, {changed} changed", states.len()),
        };
        let is_predicted = changed > 0 && context.fleet.dry_run();
        as_result(
            if is_predicted { Status::WouldChange } else { Status::succeeded(changed > 0) },
            comment,
        )
    }

    fn account(&self) -> String {
        let Some((_, cause)) = self.failures.first() else { return "interrupted".into() };
        let hosts: Vec<_> = self.failures.iter().map(|(host, _)| host.clone()).collect();
        let spared = if self.not_started > 0 {
            format!(", so {} more did not start", self.not_started)
        } else {
            String::new()
        };
        format!("failed on {}{spared}: {cause}", list_briefly(&hosts))
    }
}

/// The result of what could not be rendered at its turn. A dry run has not made what it looks for.
pub(super) fn unprepared(context: &RunContext, error: &HostError) -> StateResult {
    let lacks_only_facts = matches!(error, HostError::Invalid(found) if found.iter().all(|one| !one.is_error() || one.code == Code::LookupFailed));
    match context.fleet.dry_run() && lacks_only_facts {
        true => StateResult::unknown(
            format!("cannot be rendered before the earlier steps have run: {}", error.describe()),
            "it looks up something that earlier steps may create",
        ),
        false => StateResult::failure(error.describe()),
    }
}
