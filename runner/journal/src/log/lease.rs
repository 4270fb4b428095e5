//! The Lease that keeps two runs on one cluster apart. `leaseTransitions` is the epoch.

use jiff::Timestamp;
use saltern_transport::kube::{ApiError, ClusterReader, ClusterWriter, ObjectId, Resource};
use serde_json::{Value as Json, json};

use super::holder::ObservedLock;
use crate::format::Lock;
use crate::host_store::FencingToken;

const NAME: &str = "saltern";
const HOLD: &str = "saltern/hold";

pub(super) enum Refusal {
    Taken,
    Api(ApiError),
}

impl From<ApiError> for Refusal {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

fn id(namespace: &str) -> ObjectId {
    Resource::LEASE.object(namespace, NAME)
}

/// The API wants exactly six digits.
fn now() -> Json {
    format!("{:.6}", Timestamp::now()).into()
}

fn hold_of(lease: &Json) -> Option<Lock> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    serde_json::from_str(lease["metadata"]["annotations"][HOLD].as_str()?).ok()
}

fn epoch_of(lease: &Json) -> u64 {
    lease["spec"]["leaseTransitions"].as_u64().unwrap_or(0)
}

/// The last epoch, and who holds it.
pub(super) async fn read(
    cluster: &ClusterReader,
    namespace: &str,
) -> Result<(u64, Option<ObservedLock>), ApiError> {
    let lease = cluster.get(&id(namespace)).await?.unwrap_or_default();
    let renewed = lease["spec"]["renewTime"].as_str().and_then(|time| time.parse().ok());
    let age = Timestamp::now().duration_since(renewed.unwrap_or(Timestamp::UNIX_EPOCH)).as_secs();
    let observed = hold_of(&lease).map(|lock| ObservedLock { lock, age });
    Ok((epoch_of(&lease), observed))
}

pub(super) struct Lease {
    pub(super) cluster: ClusterWriter,
    pub(super) namespace: String,
    pub(super) lock: Lock,
}

impl Lease {
    /// `seen` is the hold that the Lease had when it was found fit to take.
    pub(super) async fn acquire(
        &self,
        fencing: &FencingToken,
        seen: Option<&Lock>,
    ) -> Result<(), Refusal> {
        let (id, identity) = (id(&self.namespace), self.identity(fencing));
        let take = |lease: &mut Json| {
            let is_free = hold_of(lease).is_none_or(|lock| Some(&lock) == seen);
            if lease["spec"]["holderIdentity"] != identity
                && !(is_free && epoch_of(lease) < fencing.epoch)
            {
                return Err(Refusal::Taken);
            }
            lease["metadata"]["annotations"][HOLD] = fencing.lock.as_str().into();
            lease["spec"] = json!({
                "holderIdentity": identity,
                "leaseDurationSeconds": self.lock.seconds,
                "leaseTransitions": fencing.epoch,
                "acquireTime": now(),
                "renewTime": now(),
            });
            Ok(())
        };
        self.cluster.create_or_mutate(&id, take).await.map(drop)
    }

    pub(super) async fn renew(&self, fencing: &FencingToken) -> Result<(), Refusal> {
        self.while_ours(fencing, |spec| spec["renewTime"] = now()).await
    }

    pub(super) async fn release(&self, fencing: &FencingToken) -> Result<(), Refusal> {
        self.while_ours(fencing, |spec| {
            spec["holderIdentity"] = "".into();
            spec["leaseDurationSeconds"] = 1.into();
        })
        .await
    }

    fn identity(&self, fencing: &FencingToken) -> Json {
        format!("{} {}", self.lock.holder, fencing.token).into()
    }

    async fn while_ours(
        &self,
        fencing: &FencingToken,
        change: impl Fn(&mut Json) + Sync,
    ) -> Result<(), Refusal> {
        let (id, identity) = (id(&self.namespace), self.identity(fencing));
        let mutate = |lease: &mut Json| {
            if lease["spec"]["holderIdentity"] != identity {
                return Err(Refusal::Taken);
            }
            change(&mut lease["spec"]);
            Ok(())
        };
        self.cluster.create_or_mutate(&id, mutate).await.map(drop)
    }
}
