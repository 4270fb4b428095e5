//! Taking the locks and starting a segment of the journal.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::future::join_all;
use jiff::Timestamp;
use saltern_contract::Failure;
use saltern_engine::Fleet;
use saltern_model::{Code, Diagnostic};
use saltern_transport::kube::ClusterWriter;

use super::holder::Liveness;
use super::lease::{Lease, Refusal};
use super::replay::Run;
use super::replica::Replica;
use super::scan::JournalScan;
use super::writer::Journal;
use super::{Segment, pages};
use crate::format::{Entry, FORMAT, Holder, Line, Lock, RunOutcome};
use crate::host_store::{FencingToken, Records};

/// How many of a run's hosts keep the whole journal. Each keeps the record of its own steps.
pub(super) const REPLICA_HOSTS: usize = 3;
const KEPT_RUNS: usize = 20;
const API_DEADLINE: Duration = Duration::from_secs(10);

pub fn random_word() -> String {
    format!("{:016x}", fastrand::u64(..))
}

pub fn new_run_id() -> String {
    format!("{}-{:.4}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), random_word())
}

pub struct Opening<'a> {
    pub scan: &'a JournalScan,
    /// All that the scan found.
    pub runs: &'a [Run],
    /// Its plan says which hosts to lock.
    pub run: Run,
    /// The journal does not have this plan yet.
    pub is_replanned: bool,
    pub has_cluster: bool,
    pub take_over: bool,
}

impl JournalScan {
    /// Refuses while another runner may be at work. Returns the one whose lock has to be taken.
    pub fn may_lock(&self, runs: &[Run], take_over: bool) -> Result<Option<Holder>, Diagnostic> {
        let Some(observed) = self.current_lock(runs) else { return Ok(None) };
        let (Lock { run, holder, seconds, .. }, age) = (&observed.lock, observed.age);
        match observed.liveness() {
            Liveness::Live => {
                let message = format!(
                    "{holder} holds the lock for run {run}, and renewed it {}s ago",
                    age.max(0)
                );
                Err(Diagnostic::error(Code::RunInProgress, message).hint(format!(
                    "watch it with `saltern status`; if that runner is gone, its lock expires {seconds}s after its last renewal"
                )))
            }
            Liveness::Expired if !take_over => {
                let since = match age {
                    ..0 => format!(
                        "its last renewal is dated {}s in the future, so a clock has jumped",
                        age.unsigned_abs()
                    ),
                    _ => format!("has not renewed it for {age}s"),
                };
                let message = format!("{holder} holds the lock for run {run}, and {since}");
                Err(Diagnostic::error(Code::LockExpired, message)
                    .hint("add --take-over; if that runner comes back, it will be locked out"))
            }
            Liveness::Expired | Liveness::Dead => Ok(Some(holder.clone())),
        }
    }
}

impl<'a> Opening<'a> {
    pub fn open(self, fleet: &'a Arc<Fleet>) -> BoxFuture<'a, Result<Arc<Journal>, Diagnostic>> {
        Box::pin(async move {
            let took_over = self.scan.may_lock(self.runs, self.take_over)?;
            let settings = fleet.project.settings.journal();
            let lock = Lock {
                run: self.run.id.clone(),
                epoch: self.scan.epoch.saturating_add(1),
                holder: Holder::this_process(),
                seconds: settings.lease.max(2),
            };
            let fencing = Arc::new(self.fencing(fleet, &lock));
            let opened = Entry::Opened {
                format: FORMAT,
                holder: lock.holder.clone(),
                has_cluster: self.has_cluster,
                took_over,
            };
            let lease = self.take_lease(fleet, &fencing, &lock).await?;
            let plan_hosts = self.run.plan.hosts();
            let reachable = plan_hosts.iter().filter(|id| self.scan.has_answered(id));
            let hosts: Vec<_> = reachable.filter_map(|id| fleet.hosts.get(*id)).cloned().collect();
            let keeping = [&fleet.runner].into_iter().chain(hosts.iter().take(REPLICA_HOSTS));
            let replicas = keeping
                .map(|host| Replica::new(Records::of(fleet, host).fenced_by(&fencing)))
                .collect();
            let run = if self.scan.segments.contains_key(&self.run.id) {
                self.run.clone()
            } else {
                Run::new(self.run.id.clone())
            };
            let journal = Arc::new(Journal::new(fleet.clone(), fencing, lease, replicas, run));
            if let Err(failure) = self.begin(&journal, opened).await {
                journal
                    .release(
                        self.scan.segments.contains_key(&self.run.id).then_some(RunOutcome::Failed),
                    )
                    .await;
                let message = format!("cannot start the journal: {}", fleet.mask(&failure.message));
                return Err(Diagnostic::error(Code::JournalUnreachable, message).hint(
                "no step was run; to keep the records elsewhere, set `journal.folder` in saltern.yaml for the hosts, or XDG_STATE_HOME for this machine",
            ));
            }
            journal.start_heartbeat(Duration::from_secs(lock.seconds.into()));
            // A host that refuses now does so again at its turn, and fails its step.
            fleet
                .each(hosts, |_, host| {
                    let records = journal.records(&host);
                    async move {
                        let claimed = records.claim().await;
                        host.link.rest().await;
                        Ok(claimed?)
                    }
                })
                .await;
            self.prune(&journal).await;
            Ok(journal)
        })
    }

    fn fencing(&self, fleet: &Fleet, lock: &Lock) -> FencingToken {
        // The caller has made sure that no other run is to be resumed.
        let others = self.runs.iter().map(|run| &run.id).chain(&self.scan.named);
        FencingToken {
            run: lock.run.clone(),
            epoch: lock.epoch,
            token: random_word(),
            lock: serde_json::to_string(lock).unwrap_or_default(),
            finished_runs: others.cloned().collect(),
            taken_over: Default::default(),
            stop: fleet.stop().clone(),
        }
    }

    async fn take_lease(
        &self,
        fleet: &Fleet,
        fencing: &FencingToken,
        lock: &Lock,
    ) -> Result<Option<Lease>, Diagnostic> {
        if !self.has_cluster {
            return Ok(None);
        }
        let lease = Lease {
            cluster: ClusterWriter::new(fleet.cluster().one_attempt(API_DEADLINE)),
            namespace: fleet.project.settings.journal().namespace,
            lock: lock.clone(),
        };
        match lease.acquire(fencing, self.scan.lease.as_ref()).await {
            Ok(()) => Ok(Some(lease)),
            Err(Refusal::Taken) => Err(Diagnostic::error(Code::RunInProgress, "another runner has just taken the Lease")
                .hint("watch it with `saltern status`")),
            Err(Refusal::Api(error)) => Err(Diagnostic::error(Code::ClusterUnreachable, error.message)
                .hint("a run needs to write Leases and ConfigMaps in `journal.namespace`; add --no-cluster to run without them")),
        }
    }

    async fn begin(&self, journal: &Journal, opened: Entry) -> Result<(), Failure> {
        let claims = join_all(journal.replicas.iter().map(|replica| replica.records.claim())).await;
        claims.into_iter().collect::<Result<(), _>>()?;
        for segment in self.inherited(journal.fencing.epoch, &opened) {
            journal.copy(&segment).await?;
        }
        journal.append(opened);
        if self.is_replanned {
            journal.append(Entry::Planned { plan: self.run.plan.clone() });
        }
        journal.store().await
    }

    /// The run's earlier segments, which a copy may lack, and the end of any run that it replaces.
    fn inherited(&self, epoch: u64, opened: &Entry) -> Vec<Segment> {
        let mut segments = Vec::new();
        for run in self.runs.iter().filter(|run| !run.is_finished()) {
            let earlier = self.scan.segments.get(&run.id).into_iter().flatten();
            segments.extend(earlier.map(|(epoch, text)| Segment {
                run: run.id.clone(),
                epoch: *epoch,
                text: text.clone(),
            }));
            if run.id != self.run.id
                && self.is_replanned
                && !self.scan.segments.contains_key(&self.run.id)
            {
                let closed = Entry::Closed {
                    outcome: RunOutcome::Aborted,
                    note: format!("replaced by run {}", self.run.id),
                };
                let text =
                    [opened.clone(), closed].map(|entry| Line::now(entry).to_text()).concat();
                segments.push(Segment { run: run.id.clone(), epoch, text });
            }
        }
        segments
    }

    /// A journal that cannot be removed now is tried again by the next run.
    async fn prune(&self, journal: &Journal) {
        for run in self.runs.iter().rev().skip(KEPT_RUNS).filter(|run| run.is_finished()) {
            join_all(journal.replicas.iter().map(|replica| replica.delete(&run.id))).await;
            if let Some(lease) = &journal.lease {
                let _ = pages::delete(&lease.cluster, &lease.namespace, &run.id).await;
            }
        }
    }
}
