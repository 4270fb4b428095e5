//! A state with its arguments read, ready to decide.

use std::time::Duration;

use async_trait::async_trait;
use saltern_model::{Diagnostic, Map, Position, Value};

use crate::{Change, Content, Facts, Observed, Query, Reader, WARNING};

#[async_trait]
pub trait State: Send + Sync {
    /// What [`Self::decide`] will probably ask, so that many states' facts come in one round trip.
    fn needs(&self) -> Vec<Query> {
        Vec::new()
    }

    /// Pure. It is called again after each observation that it halts for.
    fn decide(&self, facts: &Facts) -> Observed<Decision>;

    /// What to do when a watched state has changed and this one has not: Salt's `mod_watch`.
    fn react(&self, _facts: &Facts) -> Observed<Option<Decision>> {
        Ok(None)
    }

    /// Whether a `watch` makes it do anything.
    fn reacts(&self) -> bool {
        !matches!(self.react(&Facts::default()), Ok(None))
    }

    /// Whether it reacts even though it has just made these changes of its own.
    fn reacts_after(&self, _changes: &Map) -> bool {
        false
    }

    /// Whether the states after it see the grains, the pillar and the mine afresh.
    fn refreshes(&self) -> bool {
        false
    }

    /// What this state asks of things that other states may ask about too.
    fn claims(&self) -> Vec<Claim> {
        Vec::new()
    }

    /// The parts of files that it sets, such as a block or a key. Two states that give one part
    /// different values draw a warning.
    fn edits(&self) -> Vec<Claim> {
        Vec::new()
    }

    /// The bytes that it would put in place, for `diff`. A state that says nothing here is
    /// compared by its arguments and the sources that it read.
    fn contents(&self) -> Vec<Content> {
        Vec::new()
    }

    /// The Kubernetes objects that it would send, for checks that have no cluster.
    fn manifests(&self) -> Vec<Manifest> {
        Vec::new()
    }

    /// A check against the live world before any host is changed; an error here is invalid
    /// input. `earlier` holds the claims of the states that run before this one.
    async fn preflight(&self, _reader: &Reader, _earlier: &[Claim]) -> Result<(), Diagnostic> {
        Ok(())
    }
}

pub enum Decision {
    /// Nothing to do, and why: "already present".
    Done(String),
    Change(Change),
    /// Not yet; the engine asks again until the deadline.
    Wait(Wait),
}

impl Decision {
    pub fn done(comment: impl Into<String>) -> Self {
        Self::Done(comment.into())
    }

    /// With lines that are shown among the run's warnings.
    pub fn warnings(self, texts: impl IntoIterator<Item = String>) -> Self {
        texts.into_iter().fold(self, |decision, text| match decision {
            Self::Done(comment) => Self::Done(format!("{comment}\n{WARNING}{text}")),
            Self::Change(change) => Self::Change(change.warning(text)),
            wait @ Self::Wait(_) => wait,
        })
    }
}

impl From<Change> for Decision {
    fn from(change: Change) -> Self {
        Self::Change(change)
    }
}

/// "gave up after 5m on {what}; last seen: {last_seen}"
#[derive(Clone, Debug)]
pub struct Wait {
    /// "node cp2 to be Ready"
    pub what: String,
    pub last_seen: String,
    pub timeout: Duration,
    pub interval: Duration,
}

/// Two claims on the same aspect of one thing, with different values, contradict each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// As a message names it: "file /etc/motd", "ConfigMap kube-system/peers".
    pub thing: String,
    /// "existence", "mode", "contents"
    pub aspect: String,
    pub value: Value,
}

impl Claim {
    pub fn new(
        thing: impl Into<String>,
        aspect: impl Into<String>,
        value: impl Into<Value>,
    ) -> Self {
        Self { thing: thing.into(), aspect: aspect.into(), value: value.into() }
    }
}

/// One Kubernetes object as a state would send it.
#[derive(Clone)]
pub struct Manifest {
    /// The first that the server serves is sent. `apiVersion` may be missing. A Secret's values
    /// are in here.
    pub alternatives: Vec<Value>,
    /// As YAML, with a Secret's values hidden.
    pub shown: String,
    pub position: Position,
}
