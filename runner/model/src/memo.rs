//! Work that is the same for every host, done once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Bounds what is kept when each host brings texts of its own.
const MAX_KEY_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 256;

/// Results by the text that they were made from.
pub struct Memo<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    fn locked(&self) -> MutexGuard<'_, HashMap<String, Arc<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get<E>(&self, key: &str, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        if let Some(known) = self.locked().get(key) {
            return Ok(known.clone());
        }
        let made = Arc::new(make()?);
        let mut known = self.locked();
        if known.len() >= MAX_ENTRIES
            || known.keys().map(String::len).sum::<usize>() > MAX_KEY_BYTES
        {
            known.clear();
        }
        known.insert(key.into(), made.clone());
        Ok(made)
    }
}
