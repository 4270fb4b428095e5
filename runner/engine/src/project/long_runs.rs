//! The settings of orchestrations: where the journal is kept, and the hooks around steps.

use saltern_model::Value;
use serde::{Deserialize, Deserializer, Serialize};

use super::settings::Settings;

/// `journal` in `saltern.yaml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JournalSettings {
    /// Whether runs have a cluster. By default they do if one is named or their states use one.
    pub cluster: Option<bool>,
    pub namespace: String,
    /// Seconds after which a lock that is not renewed may be taken over.
    pub lease: u32,
    /// Seconds that a step waits for the API before it starts.
    pub patience: u32,
    /// Where hosts keep their records.
    pub folder: Option<String>,
}

impl Default for JournalSettings {
    fn default() -> Self {
        Self {
            cluster: None,
            namespace: "kube-system".into(),
            lease: 120,
            patience: 600,
            folder: None,
        }
    }
}

impl Settings {
    pub fn journal(&self) -> JournalSettings {
        self.journal.clone().unwrap_or_default()
    }

    /// Whether runs have a cluster, if the admin has said. A kubeconfig that merely exists says
    /// nothing.
    pub fn cluster_choice(&self) -> Option<bool> {
        self.journal
            .as_ref()
            .and_then(|journal| journal.cluster)
            .or(self.names_a_cluster().then_some(true))
    }

    pub fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.kube_via.is_some()
    }
}

/// What an admin adds around a stage, under `hooks` in `saltern.yaml`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookSettings {
    /// Orchestration files.
    #[serde(deserialize_with = "sls_names")]
    pub before: Vec<String>,
    #[serde(deserialize_with = "sls_names")]
    pub after: Vec<String>,
    /// State files, for each of the stage's hosts.
    #[serde(deserialize_with = "sls_names")]
    pub before_host: Vec<String>,
    #[serde(deserialize_with = "sls_names")]
    pub after_host: Vec<String>,
}

fn sls_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Value::deserialize(deserializer)?
        .items()
        .iter()
        .map(Value::scalar_text)
        .collect::<Option<_>>();
    names.ok_or_else(|| serde::de::Error::custom("expected an SLS name or a list of them"))
}

impl HookSettings {
    pub fn is_for_hosts(&self) -> bool {
        !self.before_host.is_empty() || !self.after_host.is_empty()
    }
}
