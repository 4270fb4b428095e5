//! A run, as a replay of its journal tells it.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use saltern_model::{Code, Diagnostic};
use serde::Serialize;

use super::opening::REPLICA_HOSTS;
use crate::format::{Entry, FORMAT, Line, Override, Plan, PlannedStep, RunOutcome, StepState};

/// One run's segments, by epoch.
pub(crate) type Segments = BTreeMap<u64, String>;

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub plan: Plan,
    /// Of its latest runner.
    pub(crate) epoch: u64,
    pub has_cluster: bool,
    /// None while a runner has it, or died with it.
    pub outcome: Option<RunOutcome>,
    pub events: Vec<HistoryEntry>,
    steps: HashMap<String, Progress>,
    hosts: HashMap<String, HashMap<String, Progress>>,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub state: StepState,
    pub note: String,
    /// Of the runner that last started it.
    pub started_by: Option<u64>,
}

/// What a person or a runner did to the run as a whole.
#[derive(Clone, Debug, Serialize)]
pub struct HistoryEntry {
    pub at: Timestamp,
    pub what: String,
}

impl Run {
    pub fn new(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    pub(crate) fn replay(id: &str, segments: &Segments) -> Result<Self, Diagnostic> {
        let mut run = Self::new(id.into());
        for (epoch, text) in segments {
            refuse_later_format(id, text)?;
            // The scan has passed over any copy with a line that cannot be read.
            text.lines().flat_map(serde_json::from_str).for_each(|line| run.apply(*epoch, line));
        }
        Ok(run)
    }

    pub fn apply(&mut self, epoch: u64, Line { at, entry }: Line) {
        let what = match entry {
            Entry::Opened { holder, has_cluster, took_over, .. } => {
                let verb = if self.events.is_empty() { "started" } else { "opened again" };
                (self.epoch, self.outcome) = (epoch, None);
                self.has_cluster |= has_cluster;
                let from = took_over.map(|other| format!(", who took the lock over from {other}"));
                format!("{verb} by {holder}{}", from.unwrap_or_default())
            }
            Entry::Planned { plan } => return self.replan(plan, at),
            Entry::Added { step } => return self.add(step),
            Entry::Marked { step, host, state, note } => {
                let progress = match host {
                    Some(host) => self.hosts.entry(step).or_default().entry(host).or_default(),
                    None => self.steps.entry(step).or_default(),
                };
                let started_by =
                    if state == StepState::Started { Some(epoch) } else { progress.started_by };
                return *progress = Progress { state, note, started_by };
            }
            Entry::Chose { step, choice: Override::Retry } => format!("--retry {step}"),
            Entry::Chose { step, choice: Override::Skip } => format!("--skip {step}"),
            Entry::Closed { outcome, note } => {
                self.outcome = Some(outcome);
                note
            }
        };
        self.events.push(HistoryEntry { at, what });
    }

    fn replan(&mut self, plan: Plan, at: Timestamp) {
        let (earlier, mut news) = (std::mem::replace(&mut self.plan, plan), self.plan.choices());
        let known = earlier.choices();
        news.retain(|choice| !known.contains(choice));
        if !earlier.sls.is_empty() && (news.is_empty() || earlier.inputs != self.plan.inputs) {
            news.push("changed playbooks were accepted".into());
        }
        if let Some(bundle) = self
            .plan
            .release
            .as_ref()
            .and_then(|it| it.bundle.as_ref())
            .filter(|_| earlier.sls.is_empty())
        {
            news.insert(0, format!("from {bundle}"));
        }
        self.events.extend(news.into_iter().map(|what| HistoryEntry { at, what }));
    }

    /// It goes after the last step that is known of its orchestration.
    fn add(&mut self, step: PlannedStep) {
        let parent = step.name.rsplit_once('/').map_or("", |(parent, _)| parent);
        let steps = &mut self.plan.steps;
        let last = steps.iter().rposition(|other| other.name.starts_with(parent));
        steps.insert(last.map_or(steps.len(), |index| index + 1), step);
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.is_some_and(RunOutcome::is_final)
    }

    /// Whether any step has been started.
    pub fn has_begun(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The first few hosts, which keep the journal, and those that were last at work.
    pub fn hosts_with_news(&self) -> Vec<&str> {
        let marked = self.hosts.values().flatten();
        let at_work = marked
            .filter(|(_, progress)| !progress.state.is_finished())
            .map(|(host, _)| host.as_str());
        let hosts: indexmap::IndexSet<_> =
            self.plan.hosts().into_iter().take(REPLICA_HOSTS).chain(at_work).collect();
        hosts.into_iter().collect()
    }

    pub fn planned(&self, step: &str) -> Option<&PlannedStep> {
        self.plan.steps.iter().find(|planned| planned.name == step)
    }

    pub fn step(&self, step: &str) -> Progress {
        self.steps.get(step).cloned().unwrap_or_default()
    }

    pub fn host(&self, step: &str, host: &str) -> Progress {
        self.hosts.get(step).and_then(|hosts| hosts.get(host)).cloned().unwrap_or_default()
    }
}

/// The number of the first line that cannot be read. A later format is no damage.
pub(super) fn damaged_line(segment: &str) -> Option<usize> {
    refuse_later_format("", segment).ok()?;
    Some(1 + segment.lines().position(|line| serde_json::from_str::<Line>(line).is_err())?)
}

fn refuse_later_format(id: &str, segment: &str) -> Result<(), Diagnostic> {
    let first: serde_json::Value =
        serde_json::from_str(segment.lines().next().unwrap_or_default()).unwrap_or_default();
    match first["format"].as_u64() {
        Some(format) if format > FORMAT.into() => {
            let message = format!(
                "the journal of run {id} has format {format}, and this saltern reads up to {FORMAT}"
            );
            Err(Diagnostic::error(Code::SalternTooOld, message).hint("upgrade saltern first"))
        }
        _ => Ok(()),
    }
}

impl Run {
    /// The first step with a command whose outcome cannot be learned.
    pub fn undecided(&self) -> Option<&str> {
        let is_undecided = |step: &&PlannedStep| {
            let hosts = step.hosts.iter().map(|host| self.host(&step.name, host));
            hosts
                .chain([self.step(&step.name)])
                .any(|progress| progress.state == StepState::Undecided)
        };
        self.plan.steps.iter().find(is_undecided).map(|step| step.name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frozen() -> Segments {
        let (first, second) =
            include_str!("../../../../tests/frozen/format-1.jsonl").split_once("\n\n").unwrap();
        [(1, first.into()), (2, second.into())].into()
    }

    #[test]
    fn the_first_format_stays_readable() {
        let run = Run::replay("r", &frozen()).unwrap();
        assert_eq!(run.plan.release.as_ref().unwrap().product, "acme");
        assert_eq!(run.plan.steps.len(), 2);
        assert_eq!(run.host("servers", "web1").state, StepState::Changed);
        assert_eq!(run.host("servers", "web2").state, StepState::Undecided);
        assert_eq!((run.epoch, run.outcome), (2, Some(RunOutcome::Failed)));
        assert!(run.events[1].what.contains("took the lock over from admin@one"));
    }

    #[test]
    fn a_later_format_asks_for_a_later_saltern() {
        let segments = [(1, r#"{"format": 2, "entry": "unheard-of"}"#.into())].into();
        assert_eq!(Run::replay("r", &segments).unwrap_err().code.as_str(), "saltern-too-old");
    }
}
