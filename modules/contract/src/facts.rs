//! What is known of one host and the cluster: observed, or simulated by a dry run.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures::future::BoxFuture;
use indexmap::{IndexMap, IndexSet};
use saltern_transport::Output;

use crate::files::FileFacts;
use crate::question::{AnyAnswer, Key, Wanted, key};
use crate::{Failure, FailureKind, HostQuestion, LiveQuestion, Probe, Query, Reader};

/// Rounds of asking after which a decision is taken to be going round in circles.
const MOST_ROUNDS: usize = 1000;

/// Why a decision stopped short.
pub enum Halt {
    /// Observe these and ask again.
    Needs(Vec<Query>),
    /// The state refuses, or a question failed.
    Failed(Failure),
}

pub type Observed<T> = Result<T, Halt>;

impl Halt {
    pub fn refuse(message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(message))
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Why whatever follows [`Facts::mark_unknown_effect`] is uncertain.
pub const UNKNOWN_EFFECT: &str = "an earlier state has effects that a dry run cannot know";

#[derive(Default)]
pub struct Facts {
    pub(crate) files: FileFacts,
    /// Answers about the host, until something changes.
    kept: HashMap<Key, AnyAnswer>,
    /// Live answers and probes, for the current decision.
    fresh: HashMap<Key, AnyAnswer>,
    /// Until when some of those outlast it.
    fresh_until: HashMap<Key, Instant>,
    /// What a dry run's actions would have made true.
    simulated: HashMap<Key, AnyAnswer>,
    /// A dry run has simulated a change, so the author's probes see a host that is behind.
    has_simulated: bool,
    /// How many changes a dry run has simulated whose effects nobody knows.
    unknown_effects: usize,
    /// Why a dry run cannot be sure of the current decision.
    uncertainty: OnceLock<String>,
    probes_run: IndexSet<String>,
    pub(crate) has_written: bool,
}

/// What a decision may read.
impl Facts {
    pub fn host<Q: HostQuestion>(&self, question: &Q) -> Observed<Arc<Q::Answer>> {
        self.look_up(&key(question), || Query::host(question.clone()))
    }

    pub fn live<Q: LiveQuestion>(&self, question: &Q) -> Observed<Arc<Q::Answer>> {
        self.look_up(&key(question), || Query::live(question.clone()))
    }

    pub fn probe(&self, probe: &Probe) -> Observed<Arc<Output>> {
        if self.has_simulated {
            self.mark_uncertain("its command saw the host without the changes before it");
        }
        self.look_up(&key(probe), || Query::probe(probe.clone()))
    }

    /// Halts until all of these are known, so that they are fetched in one round trip.
    pub fn need(&self, queries: impl IntoIterator<Item = Query>) -> Observed<()> {
        let missing: Vec<_> = queries.into_iter().filter(|query| !self.knows(query)).collect();
        if missing.is_empty() { Ok(()) } else { Err(Halt::Needs(missing)) }
    }

    /// Whether a dry run has simulated any change so far.
    pub fn has_simulated(&self) -> bool {
        self.has_simulated
    }

    /// A dry run cannot be sure of the current decision. The first reason is kept.
    pub fn mark_uncertain(&self, reason: &str) {
        self.uncertainty.get_or_init(|| reason.into());
    }

    /// Every read of a fact passes through here.
    pub(crate) fn note_read(&self) {
        if self.unknown_effects > 0 {
            self.mark_uncertain(UNKNOWN_EFFECT);
        }
    }

    fn answer(&self, key: &Key) -> Option<&AnyAnswer> {
        [&self.simulated, &self.fresh, &self.kept].into_iter().find_map(|answers| answers.get(key))
    }

    fn look_up<A: Send + Sync + 'static>(
        &self,
        key: &Key,
        query: impl FnOnce() -> Query,
    ) -> Observed<Arc<A>> {
        self.note_read();
        let answer = self.answer(key).ok_or_else(|| Halt::Needs(vec![query()]))?.clone()?;
        answer.downcast().map_err(|_| Halt::refuse("an answer was stored under another question"))
    }

    fn knows(&self, query: &Query) -> bool {
        match &query.0 {
            Wanted::File(query) => self.files.knows(query),
            Wanted::Host(key, _) | Wanted::Live(key, _) | Wanted::Probe(key, _) => {
                self.answer(key).is_some()
            }
        }
    }
}

/// What an action tells a dry run.
impl Facts {
    pub fn simulate_host<Q: HostQuestion>(&mut self, question: &Q, answer: Q::Answer) {
        self.simulated.insert(key(question), Ok(Arc::new(answer)));
    }

    pub fn simulate_live<Q: LiveQuestion>(&mut self, question: &Q, answer: Q::Answer) {
        self.simulated.insert(key(question), Ok(Arc::new(answer)));
    }

    /// Anything might have changed: whatever is decided from facts after this is uncertain.
    pub fn mark_unknown_effect(&mut self) {
        self.mark_simulated();
        self.unknown_effects += 1;
    }

    /// Something has changed that the author's probes will not see.
    pub fn mark_simulated(&mut self) {
        self.has_simulated = true;
    }
}

/// What the engine does.
impl Facts {
    /// Observes whatever `decide` halts for, until it has an answer.
    pub async fn settle<T>(
        &mut self,
        reader: &Reader,
        decide: impl Fn(&Self) -> Observed<T>,
    ) -> Result<T, Failure> {
        self.expire();
        for _ in 0..MOST_ROUNDS {
            let queries = match decide(self) {
                Ok(answer) => return Ok(answer),
                Err(Halt::Failed(failure)) => return Err(failure),
                Err(Halt::Needs(queries)) => queries,
            };
            self.observe(reader, queries).await?;
        }
        Err(Failure::new("the facts never settled: the host's answers do not fit the questions"))
    }

    /// As [`Self::settle`], from what is known already.
    pub fn consult<T>(&mut self, decide: impl Fn(&Self) -> Observed<T>) -> Observed<T> {
        self.expire();
        decide(self)
    }

    fn expire(&mut self) {
        self.fresh_until.retain(|_, until| *until > Instant::now());
        self.fresh.retain(|key, answer| answer.is_ok() && self.fresh_until.contains_key(key));
    }

    /// Fetches what is not known yet. File and host questions share one round trip. Only the loss
    /// of the host is an error here: any other failure is kept as that question's answer.
    pub fn observe<'a>(
        &'a mut self,
        reader: &'a Reader,
        queries: Vec<Query>,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let (mut files, mut questions, mut single) = (Vec::new(), IndexMap::new(), Vec::new());
            for query in queries.into_iter().filter(|query| !self.knows(query)) {
                match query.0 {
                    Wanted::File(query) => files.push(query),
                    Wanted::Host(key, question) => drop(questions.insert(key, question)),
                    other => single.push(other),
                }
            }
            if !files.is_empty() || !questions.is_empty() {
                let mut requests: Vec<_> =
                    questions.values().map(|asked| asked.to_request()).collect();
                let fetch = self.files.fetch(files);
                requests.extend(fetch.requests());
                let mut outputs = reader.shell()?.run_all(requests).await?.into_iter();
                for ((key, question), output) in questions.into_iter().zip(outputs.by_ref()) {
                    self.kept.insert(key, question.answer(output));
                }
                self.files.absorb(fetch, outputs.collect())?;
            }
            for wanted in single {
                let (key, answer): (Key, AnyAnswer) = match wanted {
                    Wanted::Live(key, question) => {
                        let answer = question.answer(reader).await;
                        self.fresh_until.insert(key.clone(), Instant::now() + question.fresh_for());
                        (key, answer)
                    }
                    Wanted::Probe(key, probe) => {
                        self.probes_run.insert(probe.shown);
                        (key, Ok(Arc::new(reader.run(probe.request).await?)))
                    }
                    Wanted::File(_) | Wanted::Host(..) => continue,
                };
                match answer {
                    Err(failure) if failure.kind == FailureKind::HostLost => return Err(failure),
                    answer => drop(self.fresh.insert(key, answer)),
                }
            }
            Ok(())
        })
    }

    /// After a real change or a wait. A dry run never forgets.
    pub fn forget(&mut self) {
        self.files = FileFacts::default();
        self.forget_all_but_files();
    }

    pub(crate) fn forget_all_but_files(&mut self) {
        self.kept.clear();
        self.fresh.clear();
        self.simulated.clear();
    }

    /// Why anything decided since the last call is uncertain, if it is.
    pub fn take_uncertainty(&mut self) -> Option<String> {
        self.uncertainty.take()
    }

    /// Grows each time a dry run simulates a change with unknown effects.
    pub fn unknown_effects(&self) -> usize {
        self.unknown_effects
    }

    /// A command of the author's that failed in the last decision.
    pub fn failed_probe(&self) -> Option<&Output> {
        let mut outputs = self.fresh.values().flatten().filter_map(|answer| answer.downcast_ref());
        outputs.find(|output: &&Output| !output.succeeded())
    }

    /// Whether a change was made, or a command of the author's was run, which may have made one.
    pub fn has_acted(&self) -> bool {
        self.has_written || !self.probes_run.is_empty()
    }

    /// The author's commands that were run to learn something.
    pub fn probes_run(&self) -> impl Iterator<Item = &str> {
        self.probes_run.iter().map(String::as_str)
    }
}
