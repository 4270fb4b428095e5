//! Getting the pods off a cordoned Node.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;
use saltern_cluster::drain::{self, Budget, Pod, Verdict};
use saltern_contract::{Action, Facts, Failure, Outcome, Writer};
use saltern_model::Value;
use saltern_transport::kube::{ApiError, ClusterWriter, Resource};
use tokio::time::Instant;

use super::pods::{self, PodQuery};
use crate::polling;
use crate::simulated::Simulated;

const AT_ONCE: usize = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Refusals in a row that are not a budget's, after which a pod is given up on.
const MOST_ERRORS: u32 = 8;

#[derive(Clone)]
pub struct Eviction {
    pub query: PodQuery,
    pub grace: Option<u64>,
    pub timeout: Duration,
    pub advice: Option<String>,
    /// The pods that were there before the cordon. More may have landed since.
    pub expected: Vec<Pod>,
}

#[async_trait]
impl Action for Eviction {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        let cluster = writer.cluster();
        let mut deadline = polling::deadline("the pods to be evicted".into(), self.timeout);
        let version = cluster.reader().eviction_version().await?;
        let pods = self.query.verdicts(cluster.reader()).await?;
        pods::check_allowed(&self.query.node, &pods, self.advice.as_deref())?;
        let mut departures: Vec<_> = pods.into_iter().map(Departure::new).collect();
        let watched = loop {
            let mut due: Vec<_> = departures.iter_mut().filter(|it| it.is_due()).collect();
            for group in due.chunks_mut(AT_ONCE) {
                join_all(group.iter_mut().map(|it| it.request(cluster, self.grace, &version)))
                    .await;
            }
            let watched = self.note_who_has_gone(cluster, &mut departures).await;
            let may_pass = watched.as_ref().err().is_none_or(ApiError::is_passing);
            if !may_pass
                || departures.iter().all(Departure::is_settled)
                || deadline.left().is_zero()
            {
                break watched;
            }
            deadline.pause().await;
        };
        let is_complete = departures.iter().all(|it| it.status == Status::Gone);
        report(&departures, is_complete, outcome);
        if is_complete {
            Ok(())
        } else {
            Err(self.explain(cluster, &departures, watched.err()).await)
        }
    }

    fn simulate(&self, facts: &mut Facts) {
        for pod in &self.expected {
            Simulated::record(facts, &Resource::POD.object(&pod.namespace, &pod.name), None);
        }
    }
}

impl Eviction {
    /// By uid: a StatefulSet's replacement has the same name.
    async fn note_who_has_gone(
        &self,
        cluster: &ClusterWriter,
        departures: &mut [Departure],
    ) -> Result<(), ApiError> {
        let everyone = PodQuery { pod_selector: None, ..self.query.clone() };
        let mut present = everyone.pods(cluster.reader()).await?;
        present.retain(|pod| !self.query.rules.is_overdue(pod, Timestamp::now()));
        for departure in departures {
            if !present.iter().any(|pod| pod.uid == departure.pod.uid) {
                departure.status = Status::Gone;
            }
        }
        Ok(())
    }

    async fn explain(
        &self,
        cluster: &ClusterWriter,
        departures: &[Departure],
        unwatched: Option<ApiError>,
    ) -> Failure {
        let left: Vec<_> = departures.iter().filter(|it| it.status != Status::Gone).collect();
        let namespaces = left.iter().map(|it| it.pod.namespace.clone()).collect();
        // Without the budgets, the server's own words still say why.
        let budgets = pods::budgets(cluster.reader(), namespaces).await.unwrap_or_default();
        let lines: String =
            left.iter().map(|it| format!("\n  {}: {}", it.pod, it.reason(&budgets))).collect();
        let unwatched = unwatched.map(|error| format!("\n  {error}")).unwrap_or_default();
        let Self { query: PodQuery { node, .. }, timeout, .. } = self;
        Failure::new(match &self.advice {
            Some(advice) => {
                format!("could not drain Node {node} in {timeout:?}:{lines}{unwatched}\n{advice}")
            }
            None => format!(
                "could not drain Node {node}, which stays cordoned:{lines}{unwatched}\n\
                 Fix that and run this again, or raise `timeout` from {timeout:?}. \
                 A pod named in `delete_pods` is deleted regardless of its PodDisruptionBudget."
            ),
        })
    }
}

/// The change's lists give way to what happened.
fn report(departures: &[Departure], is_complete: bool, outcome: &mut Outcome) {
    for (key, verdict) in [("evicted", Verdict::Evict), ("deleted", Verdict::Delete)] {
        let is_taken = |it: &&Departure| {
            it.verdict == verdict && matches!(it.status, Status::Accepted | Status::Gone)
        };
        let names: Vec<Value> =
            departures.iter().filter(is_taken).map(|it| it.pod.full_name().into()).collect();
        outcome.changes.shift_remove(key);
        if !names.is_empty() {
            let key = if is_complete { key.into() } else { format!("{key} so far") };
            outcome.changes.insert(key.into(), names.into());
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    /// To be asked for at this time.
    Due(Instant),
    Accepted,
    Gone,
    GivenUp,
}

/// One pod on its way out.
struct Departure {
    pod: Pod,
    verdict: Verdict,
    status: Status,
    pause: Duration,
    errors: u32,
    last_refusal: Option<ApiError>,
}

impl Departure {
    fn new((pod, verdict): (Pod, Verdict)) -> Self {
        let status = Status::Due(Instant::now());
        Self { pod, verdict, status, pause: FIRST_PAUSE, errors: 0, last_refusal: None }
    }

    fn is_due(&self) -> bool {
        matches!(self.status, Status::Due(at) if at <= Instant::now())
    }

    fn is_settled(&self) -> bool {
        matches!(self.status, Status::Gone | Status::GivenUp)
    }

    async fn request(&mut self, cluster: &ClusterWriter, grace: Option<u64>, version: &str) {
        let Pod { namespace, name, uid, .. } = &self.pod;
        let id = Resource::POD.object(namespace, name);
        let answer = match self.verdict {
            Verdict::Delete => cluster.delete_within(&id, Some(uid), grace).await.map(drop),
            _ => cluster.evict(&id, uid, grace, version).await,
        };
        match answer {
            Err(error) if !error.is_not_found() => self.note_refusal(error),
            _ => (self.status, self.last_refusal) = (Status::Accepted, None),
        }
    }

    fn note_refusal(&mut self, error: ApiError) {
        let is_wait = error.status() == Some(429)
            || error.causes.iter().any(|it| it == "NamespaceTerminating");
        self.errors = if is_wait { 0 } else { self.errors + 1 };
        // An API server that has just started refuses with 403 until it has read the roles.
        let may_pass = is_wait || error.is_passing() || matches!(error.status(), Some(403 | 409));
        self.status = if may_pass && !is_overlap(&error) && self.errors < MOST_ERRORS {
            Status::Due(Instant::now() + error.retry_after.unwrap_or(self.pause))
        } else {
            Status::GivenUp
        };
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        self.last_refusal = Some(error);
    }

    fn reason(&self, budgets: &[Budget]) -> String {
        let Some(refusal) = &self.last_refusal else {
            return "still terminating; check its finalizers, its grace period and the kubelet"
                .into();
        };
        let is_budgets = refusal.status() == Some(429) || is_overlap(refusal);
        let hindrance = drain::hindrances([&self.pod], budgets).pop().filter(|_| is_budgets);
        match (hindrance, budgets.iter().find(|budget| budget.covers(&self.pod))) {
            (Some((_, hindrance)), _) => hindrance.reason,
            (None, Some(budget)) => format!("{refusal} (its PodDisruptionBudget is {budget})"),
            (None, None) => refusal.to_string(),
        }
    }
}

fn is_overlap(error: &ApiError) -> bool {
    error.said.contains("more than one PodDisruptionBudget")
}
