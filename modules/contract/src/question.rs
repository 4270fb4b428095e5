//! What a state may ask, as data.

use std::any::{Any, type_name};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use saltern_transport::{Input, Output, Request};

use crate::files::{FileQuery, sha256};
use crate::{Failure, Given, Items, Reader};

/// A host that takes longer than this over one question is taken to hang.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(300);

/// A script of ours that only reads, and its parser. These are batched and fetched ahead, and an
/// answer is kept until something changes. Two questions are the same if they print the same.
pub trait HostQuestion: Clone + Debug + Send + Sync + 'static {
    type Answer: Send + Sync + 'static;

    fn script(&self) -> String;

    fn parse(&self, output: Output) -> Result<Self::Answer, Failure>;

    /// What saved facts keep its output under. It is part of their format: a script whose output
    /// changes shape needs a new name. With none, nothing is saved, as for what reads a secret.
    fn name(&self) -> Option<String> {
        None
    }

    /// The answer in a test, once `given` is merged over what it was. None if `given` does not tell.
    fn given(&self, _given: &Given, _before: Option<&Self::Answer>) -> Option<Self::Answer> {
        None
    }

    /// What an answer says that the host has, for comparing two hosts. None if that is not known.
    fn items(&self, _answer: &Self::Answer) -> Option<Items> {
        None
    }

    /// [`Self::items`] of an answer, which may leave out those that `other` has too.
    fn items_beyond(&self, answer: &Self::Answer, _other: &Self::Answer) -> Option<Items> {
        self.items(answer)
    }

    fn request(&self) -> Request {
        Request { timeout: Some(QUESTION_TIMEOUT), ..Request::new(self.script()) }
            .leaves_no_process()
    }
}

/// A question about something that moves by itself, such as the API or etcd. It is never fetched
/// ahead, and its answer serves one decision.
#[async_trait]
pub trait LiveQuestion: Clone + Debug + Send + Sync + 'static {
    type Answer: Send + Sync + 'static;

    /// For a costly question: how long its answer serves later decisions too, if nothing is changed.
    const FRESH_FOR: Duration = Duration::ZERO;

    /// It reaches nothing but through [`Reader::cluster`], [`Reader::ask`] and
    /// [`Reader::observations`]. Any other is not asked offline, and is unknown.
    const WORKS_OFFLINE: bool = false;

    async fn ask(&self, reader: &Reader) -> Result<Self::Answer, Failure>;
}

/// The author's own command, such as an `unless`. No type can promise that it only reads, so it
/// runs only when its turn has come, and a dry run lists it.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The command as the author wrote it.
    pub shown: String,
    pub request: Request,
}

impl Probe {
    /// The digest tells apart the folders, users and variables that one command is run with.
    pub(crate) fn name(&self) -> String {
        let input = if let Input::Bytes(bytes) = &self.request.input { &bytes[..] } else { &[] };
        let digest = sha256(&[self.request.script.as_bytes(), input].concat());
        let kind = if self.request.output_limit == 0 { "status of" } else { "output of" };
        format!("{kind} {} {digest:.8}", self.shown)
    }
}

/// A question of any kind, waiting to be observed.
#[derive(Clone)]
pub struct Query(pub(crate) Wanted);

#[derive(Clone)]
pub(crate) enum Wanted {
    File(FileQuery),
    Host(Key, Arc<dyn AnyHostQuestion>),
    Live(Key, Arc<dyn AnyLiveQuestion>),
    Probe(Key, Probe),
}

impl Query {
    pub fn host(question: impl HostQuestion) -> Self {
        Self(Wanted::Host(key(&question), Arc::new(question)))
    }

    pub fn live(question: impl LiveQuestion) -> Self {
        Self(Wanted::Live(key(&question), Arc::new(question)))
    }

    pub(crate) fn probe(probe: Probe) -> Self {
        Self(Wanted::Probe(key(&probe), probe))
    }

    pub fn can_fetch_ahead(&self) -> bool {
        matches!(self.0, Wanted::File(_) | Wanted::Host(..))
    }
}

impl From<FileQuery> for Query {
    fn from(query: FileQuery) -> Self {
        Self(Wanted::File(query))
    }
}

pub(crate) type Key = String;
pub(crate) type AnyAnswer = Result<Arc<dyn Any + Send + Sync>, Failure>;

pub(crate) fn key<Q: Debug>(question: &Q) -> Key {
    format!("{} {question:?}", type_name::<Q>())
}

/// Half an answer must never pass for a whole one.
pub(crate) fn parse<Q: HostQuestion>(question: &Q, output: Output) -> Result<Q::Answer, Failure> {
    match output {
        Output { timed_out: true, .. } => {
            Err(Failure::new(format!("no answer in time to {question:?}")))
        }
        Output { truncated: true, .. } => {
            Err(Failure::new(format!("too long an answer to {question:?}")))
        }
        whole => question.parse(whole),
    }
}

pub(crate) trait AnyHostQuestion: Send + Sync {
    fn to_request(&self) -> Request;
    fn saved_as(&self) -> Result<String, Failure>;
    fn answer(&self, output: Output) -> AnyAnswer;
}

impl<Q: HostQuestion> AnyHostQuestion for Q {
    fn to_request(&self) -> Request {
        self.request()
    }

    fn saved_as(&self) -> Result<String, Failure> {
        self.name().ok_or_else(never_saved::<Q>)
    }

    fn answer(&self, output: Output) -> AnyAnswer {
        Ok(Arc::new(parse(self, output)?))
    }
}

#[async_trait]
pub(crate) trait AnyLiveQuestion: Send + Sync {
    fn fresh_for(&self) -> Duration;
    async fn answer(&self, reader: &Reader) -> AnyAnswer;
}

#[async_trait]
impl<Q: LiveQuestion> AnyLiveQuestion for Q {
    fn fresh_for(&self) -> Duration {
        Q::FRESH_FOR
    }

    async fn answer(&self, reader: &Reader) -> AnyAnswer {
        if reader.observations().is_offline() && !Q::WORKS_OFFLINE {
            return Err(never_saved::<Q>());
        }
        let reader = reader.noting_misses();
        let answer = self.ask(&reader).await;
        match reader.observations().missed() {
            Some(missed) => Err(missed.into()),
            None => Ok(Arc::new(answer?)),
        }
    }
}

/// Its own words may hold a secret, so only the module is named.
fn never_saved<Q>() -> Failure {
    let path =
        type_name::<Q>().split('<').next().unwrap_or_default().trim_start_matches("saltern_");
    let module = path.rsplit_once("::").map_or(path, |(module, _)| module).replace("::", "/");
    Failure::unknown(format!("saved facts never include this information ({module})"))
}
