//! What is known of one host and the cluster: observed, or simulated by a dry run.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use indexmap::IndexSet;
use saltern_transport::Output;

use crate::doubts::Doubts;
use crate::files::FileFacts;
use crate::given::TestFacts;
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

#[derive(Clone, Default)]
pub struct Facts {
    pub(crate) files: FileFacts,
    /// Answers about the host, until something changes.
    pub(crate) kept: HashMap<Key, AnyAnswer>,
    /// Live answers and probes, for the current decision.
    pub(crate) fresh: HashMap<Key, AnyAnswer>,
    /// Until when some of those outlast it.
    pub(crate) fresh_until: HashMap<Key, Instant>,
    /// What a dry run's actions would have made true, and how much a test had given by then.
    simulated: HashMap<Key, (AnyAnswer, usize)>,
    /// A dry run has simulated a change, so the author's probes see a host that is behind.
    has_simulated: bool,
    pub(crate) doubts: Doubts,
    /// Why a dry run cannot be sure of the current decision.
    uncertainty: OnceLock<String>,
    /// The current decision has read a question that has no saved answer.
    unanswered: OnceLock<Failure>,
    is_recording: bool,
    pub(crate) probes_run: IndexSet<String>,
    pub(crate) has_written: bool,
    pub(crate) test: TestFacts,
}

/// What a decision may read.
impl Facts {
    pub fn host<Q: HostQuestion>(&self, question: &Q) -> Observed<Arc<Q::Answer>> {
        let (key, query) = (key(question), || Query::host(question.clone()));
        let (answer, layers) = match self.simulated.get(&key) {
            Some((answer, layers)) => (Some(answer.clone()), *layers),
            None => (self.answer(&key), 0),
        };
        // A saved answer has to be there before a test lays anything over it.
        let answer = answer.and_then(|answer| self.overlay(question, layers, Some(answer)));
        self.read(&key, answer, query)
    }

    pub fn live<Q: LiveQuestion>(&self, question: &Q) -> Observed<Arc<Q::Answer>> {
        let key = key(question);
        self.read(&key, self.answer(&key), || Query::live(question.clone()))
    }

    /// Only what [`Self::simulate_live`] has stored. It makes no decision uncertain.
    pub fn simulated<Q: LiveQuestion>(&self, question: &Q) -> Option<Arc<Q::Answer>> {
        self.simulated.get(&key(question))?.0.clone().ok()?.downcast().ok()
    }

    pub fn probe(&self, probe: &Probe) -> Observed<Arc<Output>> {
        if let Some(output) = self.given(|given| given.commands.get(probe.shown.trim())) {
            self.note_read();
            return Ok(Arc::new(output.clone()));
        }
        let key = key(probe);
        let output = self.read(&key, self.answer(&key), || Query::probe(probe.clone()));
        if self.has_simulated() {
            self.mark_uncertain(
                "its command ran on the host as it is now, without the changes of earlier states",
            );
        }
        output
    }

    /// Halts until all of these are known, so that they are fetched in one round trip.
    pub fn need(&self, queries: impl IntoIterator<Item = Query>) -> Observed<()> {
        let missing: Vec<_> = queries.into_iter().filter(|query| !self.knows(query)).collect();
        if missing.is_empty() { Ok(()) } else { Err(Halt::Needs(missing)) }
    }

    /// Whether a dry run has simulated any change so far.
    pub fn has_simulated(&self) -> bool {
        self.has_simulated && !self.is_invented()
    }

    /// Whether the answers are being saved. A decision then also asks what it would need after a
    /// change that a later revision may bring.
    pub fn is_recording(&self) -> bool {
        self.is_recording
    }

    /// A dry run cannot be sure of the current decision. The first reason is kept.
    pub fn mark_uncertain(&self, reason: &str) {
        self.uncertainty.get_or_init(|| reason.into());
    }

    /// Whatever the decision makes of such a failure, it ends as unknown.
    pub(crate) fn halt_for(&self, failure: Failure) -> Halt {
        if failure.kind == FailureKind::Unknown {
            self.unanswered.get_or_init(|| failure.clone());
        }
        Halt::Failed(failure)
    }

    fn answer(&self, key: &Key) -> Option<AnyAnswer> {
        let simulated = self.simulated.get(key).map(|(answer, _)| answer);
        simulated.or_else(|| self.fresh.get(key)).or_else(|| self.kept.get(key)).cloned()
    }

    fn read<A: Send + Sync + 'static>(
        &self,
        key: &Key,
        answer: Option<AnyAnswer>,
        query: impl FnOnce() -> Query,
    ) -> Observed<Arc<A>> {
        self.note_question(key);
        let answer = answer.ok_or_else(|| Halt::Needs(vec![query()]))?;
        let answer = answer.map_err(|failure| self.halt_for(failure))?;
        answer
            .downcast()
            .map_err(|_| Halt::refuse("internal error: a cached fact has the wrong type"))
    }

    pub(crate) fn knows(&self, query: &Query) -> bool {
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
        self.note_answer(question, &answer);
        self.simulate(key(question), Ok(Arc::new(answer)));
    }

    pub fn simulate_live<Q: LiveQuestion>(&mut self, question: &Q, answer: Q::Answer) {
        self.simulate(key(question), Ok(Arc::new(answer)));
    }

    fn simulate(&mut self, key: Key, answer: AnyAnswer) {
        self.doubts.touched.questions.push(key.clone());
        self.simulated.insert(key, (answer, self.layers()));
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
        self.is_recording = reader.observations().is_recording();
        for _ in 0..MOST_ROUNDS {
            let queries = match self.decide(&decide) {
                Ok(answer) => return Ok(answer),
                Err(Halt::Failed(failure)) => return Err(failure),
                Err(Halt::Needs(queries)) => queries,
            };
            self.observe(reader, queries).await?;
        }
        Err(Failure::new(
            "could not finish gathering facts: the host's replies do not match the queries",
        ))
    }

    /// As [`Self::settle`], from what is known already.
    pub fn consult<T>(&mut self, decide: impl Fn(&Self) -> Observed<T>) -> Observed<T> {
        self.expire();
        self.decide(decide)
    }

    fn decide<T>(&mut self, decide: impl Fn(&Self) -> Observed<T>) -> Observed<T> {
        self.unanswered.take();
        let decision = decide(self);
        self.unanswered.take().map_or(decision, |failure| Err(failure.into()))
    }

    fn expire(&mut self) {
        self.fresh_until.retain(|_, until| *until > Instant::now());
        self.fresh.retain(|key, answer| answer.is_ok() && self.fresh_until.contains_key(key));
    }

    /// After a real change or a wait. A dry run never forgets.
    pub fn forget(&mut self) {
        self.doubts.touched = Default::default();
        self.files = FileFacts::default();
        self.forget_all_but_files();
    }

    /// It is asked again if it is needed.
    pub fn forget_answer<Q: HostQuestion>(&mut self, question: &Q) {
        self.kept.remove(&key(question));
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
