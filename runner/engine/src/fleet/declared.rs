//! Versions that programs will have once the states checked, or simulated, so far have run.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use semver::Version;

pub type Versions = HashMap<String, Version>;

/// Empty during a real run, which asks the host.
#[derive(Default)]
pub struct Declared(Mutex<Versions>);

impl Declared {
    fn lock(&self) -> MutexGuard<'_, Versions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self, program: &str) -> Option<Version> {
        self.lock().get(program).cloned()
    }

    pub fn add(&self, provided: &[(String, Version)]) {
        self.lock().extend(provided.iter().cloned());
    }

    pub fn snapshot(&self) -> Versions {
        self.lock().clone()
    }

    /// Returns what it replaces.
    pub fn restore(&self, versions: Versions) -> Versions {
        std::mem::replace(&mut self.lock(), versions)
    }
}
