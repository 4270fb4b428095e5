//! Named answers of one host or of the cluster: recorded from it, or given in its place.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

/// By the question's name, which is part of a stored format.
pub type Answers = BTreeMap<String, Json>;

/// The default neither records nor answers. Clones share the answers.
#[derive(Clone, Default)]
pub struct Observations {
    mode: Mode,
    answers: Arc<Mutex<Answers>>,
    missed: Arc<OnceLock<String>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Live,
    Recording,
    Offline,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no saved answer to `{0}`")]
pub struct NotSaved(pub String);

impl Observations {
    pub fn recording() -> Self {
        Self { mode: Mode::Recording, ..Self::default() }
    }

    /// Nothing is asked: these are all the answers that there are.
    pub fn offline(answers: Answers) -> Self {
        Self { mode: Mode::Offline, answers: Arc::new(answers.into()), ..Self::default() }
    }

    pub fn is_offline(&self) -> bool {
        self.mode == Mode::Offline
    }

    pub fn is_recording(&self) -> bool {
        self.mode == Mode::Recording
    }

    /// The same answers, with `other`'s note of what was missed.
    pub fn missing_into(&self, other: &Self) -> Self {
        Self { missed: other.missed.clone(), ..self.clone() }
    }

    /// The first question that had no answer, even if whoever asked went on without it.
    pub fn missed(&self) -> Option<NotSaved> {
        self.missed.get().cloned().map(NotSaved)
    }

    pub fn miss(&self, name: &str) -> NotSaved {
        self.missed.get_or_init(|| name.into());
        NotSaved(name.into())
    }

    /// One of another shape is no answer.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.lock().get(name)?).ok()
    }

    pub fn record(&self, name: &str, answer: &impl Serialize) {
        if self.is_recording()
            && let Ok(answer) = serde_json::to_value(answer)
        {
            self.lock().insert(name.into(), answer);
        }
    }

    /// The saved answer if offline, and else what `live` gives.
    pub async fn answer<T: Serialize + DeserializeOwned, E: From<NotSaved>>(
        &self,
        name: &str,
        live: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        match self.is_offline() {
            true => Ok(self.get(name).ok_or_else(|| self.miss(name))?),
            false => live.await.inspect(|answer| self.record(name, answer)),
        }
    }

    pub fn take(&self) -> Answers {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Answers> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
