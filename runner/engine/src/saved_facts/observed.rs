//! What states have observed of each host and of the cluster.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use saltern_transport::{Answers, Observations};

/// As they are stored.
#[derive(Default)]
pub struct SavedObservations {
    /// The runner's too.
    pub hosts: BTreeMap<String, Answers>,
    pub cluster: Answers,
}

pub struct FleetObservations {
    pub cluster: Observations,
    hosts: Mutex<BTreeMap<String, Observations>>,
}

impl FleetObservations {
    pub fn recording() -> Self {
        Self { cluster: Observations::recording(), hosts: Mutex::default() }
    }

    pub fn offline(SavedObservations { hosts, cluster }: SavedObservations) -> Self {
        let hosts = hosts.into_iter().map(|(id, answers)| (id, Observations::offline(answers)));
        Self { cluster: Observations::offline(cluster), hosts: Mutex::new(hosts.collect()) }
    }

    pub(crate) fn has(&self, host: &str) -> bool {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner).contains_key(host)
    }

    pub fn of(&self, host: &str) -> Observations {
        let none_yet = || match self.cluster.is_offline() {
            true => Observations::offline(Answers::new()),
            false => Observations::recording(),
        };
        let mut hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        hosts.entry(host.into()).or_insert_with(none_yet).clone()
    }
}
