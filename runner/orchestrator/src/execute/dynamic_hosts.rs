//! Hosts that join a run after it has started.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use saltern_engine::{Fleet, Host};
use saltern_model::Value;
use tempfile::NamedTempFile;

use super::RunContext;

const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Each with the file that has its host key, which must last as long as it does.
#[derive(Default)]
pub(crate) struct DynamicHosts(IndexMap<String, (Arc<Host>, Option<NamedTempFile>)>);

impl RunContext {
    /// The fleet with the hosts that have joined, and with more pillar.
    pub fn fleet_now(&self, pillar: &Value) -> Arc<Fleet> {
        let dynamic_hosts: Vec<_> =
            self.results().dynamic_hosts.0.values().map(|(host, _)| host.clone()).collect();
        if dynamic_hosts.is_empty() {
            return self.fleet.with_pillar(pillar);
        }
        let listed = self.fleet.hosts.values().filter(|host| host.has_machine()).cloned();
        self.fleet.with_hosts(listed.chain(dynamic_hosts)).with_pillar(pillar)
    }

    pub fn add_host(&self, host: Arc<Host>, known_hosts: Option<NamedTempFile>) {
        self.results().dynamic_hosts.0.insert(host.id.clone(), (host, known_hosts));
    }

    pub fn remove_host(&self, id: &str) {
        self.results().dynamic_hosts.0.shift_remove(id);
    }

    /// Gives up their locks. One that stays behind is shown by the journal to be over.
    pub(super) async fn release_dynamic_hosts(&self, is_finished: bool) {
        let Some(journal) = self.journal() else { return };
        let dynamic_hosts = std::mem::take(&mut self.results().dynamic_hosts);
        let releases =
            self.fleet.each(dynamic_hosts.0.values(), |_, (host, _)| {
                let records = journal.records(host);
                async move {
                    Ok(tokio::time::timeout(RELEASE_TIMEOUT, records.release(is_finished)).await)
                }
            });
        releases.await;
    }
}
