//! A restarted controller manager or scheduler is ready long before it leads: the old lease has to
//! run out first. A drain in between ends pods that nothing takes out of their Services.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use saltern_transport::kube::{ClusterReader, Resource};

use crate::json::text;

const COMPONENTS: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];

/// Enough for a leader, which renews its lease every two seconds.
const LOOKS: usize = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// An older lease is left from before leader election was turned off.
const OLDEST_IN_USE: SignedDuration = SignedDuration::from_hours(1);

/// Fails unless each lease that is in use is seen to be renewed.
pub async fn are_leading(server: &ClusterReader) -> Result<(), String> {
    let [manager, scheduler] = COMPONENTS.map(|name| is_leading(server, name));
    tokio::try_join!(manager, scheduler).map(drop)
}

async fn is_leading(server: &ClusterReader, name: &str) -> Result<(), String> {
    let id = Resource::LEASE.object("kube-system", name);
    let renewed_at = || async {
        let lease = server.get(&id).await.map_err(|error| format!("cannot read {id}: {error}"))?;
        Ok::<_, String>(
            lease.and_then(|it| text(&it["spec"]["renewTime"]).parse::<Timestamp>().ok()),
        )
    };
    let first = renewed_at().await?;
    if first.is_none_or(|it| Timestamp::now().duration_since(it) > OLDEST_IN_USE) {
        return Ok(());
    }
    for _ in 0..LOOKS {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        if renewed_at().await? != first {
            return Ok(());
        }
    }
    Err(format!(
        "no {name} holds the leader lease; see `kubectl -n kube-system logs -l component={name}`"
    ))
}
