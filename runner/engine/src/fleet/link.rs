//! The connection to one host, made when it is first needed.

use std::sync::Arc;

use futures::future::BoxFuture;
use saltern_contract::{Failure, FailureKind};
use saltern_transport::{ConnectOptions, Observations, RosterEntry, Shell};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::saved_facts::SavedHost;

/// How a host is reached.
#[derive(Clone)]
pub enum Route {
    Local,
    Ssh(Box<RosterEntry>),
    /// Only what was saved of it is known, and it is never contacted.
    Saved(Arc<SavedHost>),
    /// There is no machine: the playbook acts on the cluster alone.
    Nowhere,
}

pub struct Link {
    pub(crate) route: Route,
    pub observations: Observations,
    options: ConnectOptions,
    /// Places for connections that stay open while their host waits for its turn.
    places: Arc<Semaphore>,
    open: Mutex<Option<Open>>,
}

struct Open {
    shell: Arc<Shell>,
    place: Option<OwnedSemaphorePermit>,
}

impl Link {
    pub(super) fn new(
        route: Route,
        options: ConnectOptions,
        places: Arc<Semaphore>,
        observations: Observations,
    ) -> Self {
        Self { route, observations, options, places, open: Mutex::default() }
    }

    /// Another connection to the same host, which its long requests do not hold up.
    pub fn twin(&self) -> Self {
        Self::new(
            self.route.clone(),
            self.options.clone(),
            self.places.clone(),
            self.observations.clone(),
        )
    }

    pub fn shell(&self) -> BoxFuture<'_, Result<Option<Arc<Shell>>, Failure>> {
        Box::pin(async move {
            let mut open = self.open.lock().await;
            if open.is_none() {
                let shell = match &self.route {
                    Route::Local => Shell::local().await,
                    Route::Ssh(entry) => Shell::connect(entry, &self.options).await,
                    Route::Saved(_) | Route::Nowhere => return Ok(None),
                };
                let lost = |error| Failure { kind: FailureKind::HostLost, ..Failure::from(error) };
                let place = self.places.clone().try_acquire_owned().ok();
                *open = Some(Open { shell: Arc::new(shell.map_err(lost)?), place });
            }
            Ok(open.as_ref().map(|open| open.shell.clone()))
        })
    }

    /// The host has to wait. Says whether its connection stays open meanwhile.
    pub async fn rest(&self) -> bool {
        let unplaced = self.open.lock().await.take_if(|open| open.place.is_none());
        let kept = unplaced.is_none();
        Self::end(unplaced).await;
        kept
    }

    pub async fn close(&self) {
        let open = self.open.lock().await.take();
        Self::end(open).await;
    }

    /// Whoever else still uses the shell ends it by dropping it.
    async fn end(open: Option<Open>) {
        if let Some(shell) = open.and_then(|open| Arc::into_inner(open.shell)) {
            tracing::debug!(round_trips = shell.round_trips(), "closing the connection");
            shell.close().await;
        }
    }
}
