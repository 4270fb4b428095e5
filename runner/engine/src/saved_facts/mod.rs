//! Saved facts: what `check` and `diff` know of a fleet that they cannot reach.
//!
//! Format 1 is a folder of JSON: `facts.json`, `schemas.json`, and one file a host in `hosts/`.
//! Format 2 adds `observed/`.

mod observed;
mod profiles;
mod schemas;
mod store;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::civil::Date;
use saltern_model::{Call, Code, Diagnostic, Value};
use serde::{Deserialize, Serialize};

pub use observed::{FleetObservations, SavedObservations};
pub use profiles::{profile, profiles};
pub use schemas::Schemas;

#[derive(Clone, Debug, PartialEq)]
pub struct SavedFacts {
    /// Only the day, so that saving again what has not changed gives the same text.
    pub saved_on: Date,
    pub cluster: Option<SavedCluster>,
    pub hosts: Vec<Arc<SavedHost>>,
    /// The hosts that have observations, which are read only when they are needed.
    pub observed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedCluster {
    /// The API server's.
    pub version: String,
    /// In a file of their own.
    #[serde(skip)]
    pub schemas: Arc<Schemas>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedHost {
    pub(crate) id: String,
    /// False for the stand-in host of a project that has only cluster states.
    pub(crate) machine: bool,
    pub grains: Value,
    /// From its roster entry.
    pub mine_functions: Value,
    pub lookups: Lookups,
    /// A built-in profile: an simulated host, of which only the system and addresses are known.
    #[serde(skip)]
    pub(crate) is_profile: bool,
}

/// By [`spell`].
pub(crate) type Lookups = BTreeMap<String, Lookup>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lookup {
    Value(Value),
    Error(String),
}

/// The answers that live hosts have given, by host.
#[derive(Default)]
pub struct LookupRecorder(Mutex<BTreeMap<String, Lookups>>);

impl LookupRecorder {
    pub(crate) fn write(&self, host: &str, call: String, answer: &Result<Value, Diagnostic>) {
        let lookup = match answer {
            Ok(value) => Lookup::Value(value.clone()),
            Err(error) if error.is_outage() => return,
            Err(error) => Lookup::Error(error.message.clone()),
        };
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(host.into())
            .or_default()
            .insert(call, lookup);
    }

    pub fn copy(&self, host: &str) -> Lookups {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(host).cloned().unwrap_or_default()
    }

    pub fn take(&self, host: &str) -> Lookups {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(host).unwrap_or_default()
    }
}

/// A call as one line that is the same however its arguments were passed.
pub(crate) fn spell<'a>(
    function: &str,
    args: impl Iterator<Item = (&'a str, &'a Value)>,
) -> String {
    let mut args: Vec<_> = args.map(|(key, value)| format!("{key}={}", value.to_json())).collect();
    args.sort();
    format!("{function}({})", args.join(", "))
}

impl SavedHost {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The same host under another id.
    pub fn called(self, id: &str) -> Self {
        Self { id: id.into(), ..self }
    }

    /// `spelled` is the call with only the arguments that differ from their defaults.
    pub(crate) fn answer(&self, call: &Call, spelled: &str) -> Result<Value, Diagnostic> {
        match self.lookups.get(spelled) {
            Some(Lookup::Value(value)) => Ok(value.clone()),
            Some(Lookup::Error(cause)) => Err(Diagnostic::error(Code::LookupFailed, cause)),
            None => self
                .is_profile
                .then(|| profiles::answer(&self.grains, call))
                .flatten()
                .ok_or_else(|| {
                    Diagnostic::error(Code::NotChecked, format!("{spelled} has no saved answer"))
                        .hint("`saltern facts save DIR` records it, unless it is a secret")
                }),
        }
    }
}
