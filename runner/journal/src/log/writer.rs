//! An open journal: intents that must be stored before anything is done, outcomes, and renewal.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::future::join_all;
use jiff::Timestamp;
use saltern_contract::Failure;
use saltern_engine::{Event, Fleet, Host, INTERRUPTED, RUNNER};
use saltern_transport::Deadline;
use saltern_transport::kube::ApiError;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::lease::{Lease, Refusal};
use super::replay::Run;
use super::replica::Replica;
use super::{Segment, pages};
use crate::failpoint::{self, failpoint};
use crate::format::{Entry, Line, RunOutcome};
use crate::host_store::{FencingToken, Records};

const LONGEST_HEARTBEAT: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// A renewal this recent needs no other. No lease is short enough to have expired since.
const FRESH: jiff::SignedDuration = jiff::SignedDuration::from_millis(500);

pub struct Journal {
    fleet: Arc<Fleet>,
    pub fencing: Arc<FencingToken>,
    pub(super) lease: Option<Lease>,
    pub(super) replicas: Vec<Replica>,
    run: Mutex<Run>,
    text: Mutex<String>,
    /// Bytes that the cluster has, and that the replicas were offered. Entries that arrive while
    /// these are locked are written together.
    in_cluster: tokio::sync::Mutex<usize>,
    offered: tokio::sync::Mutex<usize>,
    /// By the wall clock, which goes on while the machine sleeps.
    renewed: tokio::sync::Mutex<Timestamp>,
    closed: CancellationToken,
}

impl Line {
    pub fn now(entry: Entry) -> Self {
        Self { at: Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(), entry }
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    pub(super) fn new(
        fleet: Arc<Fleet>,
        fencing: Arc<FencingToken>,
        lease: Option<Lease>,
        replicas: Vec<Replica>,
        run: Run,
    ) -> Self {
        Self {
            fleet,
            fencing,
            lease,
            replicas,
            run: Mutex::new(run),
            text: Mutex::default(),
            in_cluster: Default::default(),
            offered: Default::default(),
            renewed: Timestamp::now().into(),
            closed: CancellationToken::new(),
        }
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        locked(&self.run)
    }

    pub fn has_cluster(&self) -> bool {
        self.lease.is_some()
    }

    pub fn records(&self, host: &Host) -> Records {
        Records::of(&self.fleet, host).fenced_by(&self.fencing)
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.fleet.mask(text)
    }

    /// No record, no action: this returns once the lock is confirmed and the entry is stored.
    pub fn record_intent(&self, entry: Entry) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move {
            self.confirm_lease().await?;
            self.append(entry);
            self.store().await
        })
    }

    /// An outcome does not wait for the API, which the step itself may have restarted. The copies
    /// that can be reached get it, and the others with the next entry.
    pub fn note(&self, entry: Entry) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if self.fencing.taken_over.is_cancelled() {
                return;
            }
            self.append(entry);
            failpoint();
            let _ = tokio::join!(self.update_cluster(), self.update_replicas(false));
            failpoint();
        })
    }

    /// Waits for the API if it is away.
    pub async fn confirm_lease(&self) -> Result<(), Failure> {
        self.patiently(|| self.renew_lease()).await
    }

    /// Writes the last entry and gives up the locks. Says whether the cluster has it all.
    pub fn close(&self, outcome: RunOutcome, note: String) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            self.note(Entry::Closed { outcome, note }).await;
            if self.fencing.taken_over.is_cancelled() {
                self.closed.cancel();
                return true;
            }
            let is_whole = self.update_cluster().await.is_ok();
            let ids: Vec<_> = self.run().plan.hosts().into_iter().map(String::from).collect();
            let hosts = ids.iter().filter_map(|id| self.fleet.hosts.get(id)).cloned();
            self.closed.cancel();
            let releases = self.fleet.each(hosts.collect::<Vec<_>>(), |_, host| {
                let records = self.records(&host);
                async move {
                    let released = tokio::time::timeout(
                        LONGEST_HEARTBEAT,
                        records.release(outcome.is_final()),
                    )
                    .await;
                    host.link.close().await;
                    Ok(released.is_ok())
                }
            });
            // The journal shows that a lock which stays behind is over.
            releases.await;
            self.release(Some(outcome)).await;
            is_whole
        })
    }

    /// With no `closing`, the run never began.
    pub(super) async fn release(&self, outcome: Option<RunOutcome>) {
        let replicas =
            self.replicas.iter().take(if self.closed.is_cancelled() { 1 } else { usize::MAX });
        join_all(
            replicas
                .map(|replica| replica.records.release(outcome.is_none_or(RunOutcome::is_final))),
        )
        .await;
        join_all(self.replicas.iter().map(|replica| replica.records.disconnect())).await;
        if let Some(lease) = &self.lease {
            let _ = lease.release(&self.fencing).await;
        }
    }

    pub(super) fn append(&self, entry: Entry) {
        if let Entry::Marked { step, .. } = &entry {
            failpoint::enter(step);
        }
        let line = Line::now(entry);
        let mut text = locked(&self.text);
        text.push_str(&line.to_text());
        self.run().apply(self.fencing.epoch, line);
    }

    /// The cluster must have it, or without one, at least one replica.
    pub(super) async fn store(&self) -> Result<(), Failure> {
        failpoint();
        self.patiently(|| async { Ok(self.update_cluster().await?) }).await?;
        let kept = self.update_replicas(false).await;
        failpoint();
        if self.fencing.taken_over.is_cancelled() {
            return Err(self.fencing.lose());
        }
        if self.has_cluster() { Ok(()) } else { kept }
    }

    pub(super) async fn copy(&self, segment: &Segment) -> Result<(), Failure> {
        if let Some(lease) = &self.lease {
            pages::write(&lease.cluster, &lease.namespace, segment, 0).await?;
        }
        join_all(self.replicas.iter().map(|replica| replica.write(segment, 0)))
            .await
            .into_iter()
            .collect()
    }

    /// The two renewals are apart, so that a host that hangs cannot cost the Lease, nor the reverse.
    pub(super) fn start_heartbeat(self: &Arc<Self>, lease: Duration) {
        for of_cluster in [true, false] {
            let journal = self.clone();
            tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
                while !journal.fencing.taken_over.is_cancelled() {
                    sleep(LONGEST_HEARTBEAT.min(lease / 4)).await;
                    if !of_cluster {
                        let _ = journal.update_replicas(true).await;
                    } else if let Err(Refusal::Taken) = journal.renew_lease().await {
                        journal.fencing.lose();
                    }
                }
            }));
        }
    }

    fn segment(&self) -> Segment {
        Segment {
            run: self.fencing.run.clone(),
            epoch: self.fencing.epoch,
            text: locked(&self.text).clone(),
        }
    }

    async fn renew_lease(&self) -> Result<(), Refusal> {
        let Some(lease) = &self.lease else { return Ok(()) };
        let mut renewed = self.renewed.lock().await;
        let now = Timestamp::now();
        if now.duration_since(*renewed).abs() > FRESH {
            lease.renew(&self.fencing).await?;
            *renewed = now;
        }
        Ok(())
    }

    async fn update_cluster(&self) -> Result<(), ApiError> {
        let Some(lease) = &self.lease else { return Ok(()) };
        let wanted = locked(&self.text).len();
        let mut stored = self.in_cluster.lock().await;
        if *stored < wanted {
            let segment = self.segment();
            pages::write(&lease.cluster, &lease.namespace, &segment, *stored).await?;
            *stored = segment.text.len();
        }
        Ok(())
    }

    async fn update_replicas(&self, even_with_no_news: bool) -> Result<(), Failure> {
        let wanted = locked(&self.text).len();
        let mut offered = self.offered.lock().await;
        if *offered < wanted || even_with_no_news {
            let segment = self.segment();
            let answers =
                join_all(self.replicas.iter().map(|replica| replica.update(&segment))).await;
            answers.into_iter().reduce(Result::or).transpose()?;
            *offered = segment.text.len();
        }
        Ok(())
    }

    async fn patiently<F>(&self, attempt: impl Fn() -> F) -> Result<(), Failure>
    where
        F: Future<Output = Result<(), Refusal>>,
    {
        let patience = self.fleet.project.settings.journal().patience;
        let mut deadline =
            Deadline::new("the API", Duration::from_secs(patience.into()), BETWEEN_TRIES);
        let mut has_told = false;
        while !self.fencing.taken_over.is_cancelled() {
            let error = match attempt().await {
                Ok(()) => return Ok(()),
                Err(Refusal::Taken) => break,
                Err(Refusal::Api(error)) => error,
            };
            // A server that is starting refuses everyone until its roles are loaded.
            let may_pass =
                error.is_passing() || (has_told && matches!(error.status(), Some(401 | 403)));
            if !may_pass || deadline.left().is_zero() {
                return Err(Failure::new(format!(
                    "no step starts without the Lease and the journal: {error}"
                )));
            }
            if !std::mem::replace(&mut has_told, true) {
                let note = format!(
                    "waiting up to {patience}s for the API, which holds the Lease; now: {error}"
                );
                self.fleet.emit(Event::Waiting { host: RUNNER, note: &note });
            }
            let paused = self.fleet.stop().run_until_cancelled(deadline.pause()).await;
            paused.ok_or_else(|| Failure::new(INTERRUPTED))?;
        }
        Err(self.fencing.lose())
    }
}
