//! One step across its hosts: the canary, the batches, and the limit on failures.

use std::sync::Arc;

use saltern_cluster::batch::{Batch, divide};
use saltern_model::{Code, Diagnostic, list_briefly};

use super::Campaign;
use super::campaign::Halt;

use super::stage::Rollout;
use super::visit::{Assignment, Visit};
use crate::Event;
use crate::fleet::Setback;
use crate::journal::{Choice, Standing};
use crate::run::{Ending, SharedStates, Status};

pub(super) async fn run(campaign: &Arc<Campaign>, step: &str, rollout: &Arc<Rollout>) -> Ending {
    let planned = campaign.run().planned(step).cloned().unwrap_or_default();
    let fleet = campaign.fleet_now(&rollout.pillar);
    let assignment = Arc::new(Assignment {
        campaign: campaign.clone(),
        fleet,
        step: planned,
        rollout: rollout.clone(),
    });
    let batches = divide(&assignment.step.hosts, rollout.canary, rollout.batch);
    campaign
        .tally()
        .batches
        .insert(step.into(), batches.iter().map(|batch| batch.hosts.into()).collect());
    let mut score = Score::default();
    for batch in batches {
        let due = due_hosts(&assignment, batch.hosts).await;
        if !due.is_empty() && score.has_stopped {
            score.not_started += due.len();
            continue;
        }
        score.add(&assignment, batch, run_batch(&assignment, due).await);
    }
    if campaign.tally().left.contains(step) {
        campaign.halt(Halt::Pause(format!("paused in {step}, which has hosts left to do")));
    }
    score.ending(&assignment)
}

/// Those of a batch that this runner has to work on.
async fn due_hosts(assignment: &Assignment, hosts: &[String]) -> Vec<String> {
    let (campaign, step) = (&assignment.campaign, &assignment.step.name);
    let mut due = Vec::new();
    for host in hosts {
        let standing = campaign.run().host(step, host).standing;
        let had_failed = campaign.earlier.host(step, host).standing == Standing::Failed;
        if standing.is_finished() {
        } else if campaign.narrowed.as_ref().is_some_and(|ids| !ids.contains(host)) {
            campaign.leave(step);
        } else if had_failed && campaign.choice(step) == Some(Choice::Skip) {
            campaign.mark(step, Some(host), Standing::Skipped, "").await;
        } else {
            due.push(host.clone());
        }
    }
    due
}

/// Every host finishes a phase before any starts the next.
async fn run_batch(assignment: &Arc<Assignment>, hosts: Vec<String>) -> Vec<Visit> {
    let fleet = &assignment.fleet;
    fleet.emit(Event::Running { hosts: hosts.len() });
    let mut active: Vec<_> =
        hosts.into_iter().map(|host| Visit::new(assignment.clone(), host)).collect();
    let mut over = Vec::new();
    for phase in 0..assignment.rollout.phases.len() {
        if !fleet.dry_run() {
            fleet.cluster_facts.lock().await.forget();
        }
        let shared = Arc::new(SharedStates::default());
        let ids: Vec<_> = active.iter().map(|visit| visit.host.clone()).collect();
        let visits = fleet.each(std::mem::take(&mut active), |_, visit| {
            let shared = shared.clone();
            async move { Ok(visit.take(phase, &shared).await) }
        });
        for (host, visit) in ids.into_iter().zip(visits.await) {
            let visit = visit
                .unwrap_or_else(|crash| Visit::crashed(assignment.clone(), host, crash.describe()));
            if visit.standing == Standing::Started { active.push(visit) } else { over.push(visit) }
        }
    }
    over
}

#[derive(Default)]
struct Score {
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

impl Score {
    fn add(&mut self, assignment: &Assignment, batch: Batch<String>, visits: Vec<Visit>) {
        let Assignment { campaign, rollout, step, .. } = assignment;
        for Visit { host, standing, note, report, may_fail, .. } in visits {
            let uncertainty =
                || report.body.states.iter().find_map(|state| state.uncertainty.clone());
            self.uncertainty = self.uncertainty.take().or_else(uncertainty);
            self.may_fail |= may_fail;
            match standing {
                Standing::Waiting => {
                    campaign.leave(&step.name);
                    continue;
                }
                Standing::Failed if rollout.may_fail.contains(&host) => {
                    self.excused.push(host.clone())
                }
                Standing::Failed | Standing::Undecided => {
                    self.is_fatal |= batch.is_canary || standing == Standing::Undecided;
                    self.failures.push((host.clone(), note));
                }
                _ => {}
            }
            campaign.tally().visits.insert((step.name.clone(), host), report);
        }
        // A dry run goes on, to find every problem at once.
        self.has_stopped = !campaign.fleet.dry_run()
            && (self.is_fatal || self.failures.len() > rollout.max_failures);
    }

    fn ending(mut self, assignment: &Assignment) -> Ending {
        let Assignment { campaign, rollout, step, .. } = assignment;
        let standings: Vec<_> =
            step.hosts.iter().map(|host| campaign.run().host(&step.name, host).standing).collect();
        let changed = standings.iter().filter(|standing| **standing == Standing::Changed).count();
        let finished = standings.iter().filter(|standing| standing.is_finished()).count();
        let (uncertainty, may_fail) = (self.uncertainty.take(), self.may_fail);
        let as_result =
            |status, comment| Ending { uncertainty, may_fail, ..Ending::new(status, comment) };
        if self.is_fatal
            || self.not_started > 0
            || self.failures.len() > rollout.allow_fail
            || campaign.fleet.stop().is_cancelled()
        {
            return as_result(Status::failed(changed > 0), self.account());
        }
        self.excused.extend(self.failures.into_iter().map(|(host, _)| host));
        if !self.excused.is_empty() {
            let message = format!(
                "step `{}` failed on {}, which it allows",
                step.name,
                list_briefly(&self.excused)
            );
            campaign.warn(
                Diagnostic::warning(Code::FailureAllowed, message)
                    .hint("mend those hosts; no later step does"),
            );
        }
        let comment = match campaign.fleet.dry_run() {
            _ if standings.is_empty() => "it has no hosts".into(),
            true => format!("{changed} of {} hosts would change", standings.len()),
            false => format!("{finished} of {} hosts finished, {changed} changed", standings.len()),
        };
        let is_predicted = changed > 0 && campaign.fleet.dry_run();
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

/// The ending of what could not be rendered at its turn. A dry run has not made what it looks for.
pub(super) fn unprepared(campaign: &Campaign, setback: &Setback) -> Ending {
    let lacks_only_facts = matches!(setback, Setback::Invalid(found) if found.iter().all(|one| !one.is_error() || one.code == Code::LookupFailed));
    match campaign.fleet.dry_run() && lacks_only_facts {
        true => Ending::unknown(
            format!("cannot be rendered before the earlier steps have run: {}", setback.describe()),
            "it looks for something that earlier steps may make",
        ),
        false => Ending::failure(setback.describe()),
    }
}
