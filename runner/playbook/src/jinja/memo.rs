//! Work that is the same for every host, done once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use saltern_model::Pattern;

use super::{Data, locked};

/// Bounds what is kept when each host brings texts of its own.
const MAX_KEY_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 256;

#[derive(Default)]
pub struct Memos {
    pub yaml: Memo<Data>,
    pub patterns: Memo<Pattern>,
}

pub struct Memo<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    pub fn get<E>(&self, key: &str, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        if let Some(known) = locked(&self.0).get(key) {
            return Ok(known.clone());
        }
        let made = Arc::new(make()?);
        let mut known = locked(&self.0);
        if known.len() >= MAX_ENTRIES
            || known.keys().map(String::len).sum::<usize>() > MAX_KEY_BYTES
        {
            known.clear();
        }
        known.insert(key.into(), made.clone());
        Ok(made)
    }
}
