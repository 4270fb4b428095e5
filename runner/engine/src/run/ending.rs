//! How one state's turn ended.

use saltern_contract::{Failure, FailureKind, Outcome};
use saltern_model::Map;

#[derive(Clone, Debug, Default)]
pub(crate) struct Ending {
    /// None for a change that a dry run predicts.
    pub(crate) result: Option<bool>,
    pub(crate) comment: String,
    pub(crate) changes: Map,
    pub(crate) uncertain: bool,
    /// A dry run passed over a command here, and cannot know whether it would succeed.
    pub(crate) may_fail: bool,
    /// A failed requisite kept it from running, or the want of a trigger (`onchanges`, `onfail`).
    pub(crate) held_back: bool,
    pub(crate) host_lost: bool,
}

impl Ending {
    pub(crate) fn unchanged(comment: impl Into<String>) -> Self {
        Self { result: Some(true), comment: comment.into(), ..Self::default() }
    }

    pub(crate) fn failure(comment: impl Into<String>) -> Self {
        Self { result: Some(false), ..Self::unchanged(comment) }
    }

    /// Only the real run will tell.
    pub(crate) fn unknown(comment: impl Into<String>) -> Self {
        Self { result: None, uncertain: true, may_fail: true, ..Self::unchanged(comment) }
    }

    pub(crate) fn of(result: Option<bool>, outcome: Outcome) -> Self {
        Self { result, comment: outcome.comment, changes: outcome.changes, ..Self::default() }
    }

    /// Fails, keeping the changes that were made on the way.
    pub(crate) fn failing(mut self, failure: Failure) -> Self {
        self.changes.extend(failure.not_done.map(|what| ("not done".into(), what.into())));
        let host_lost = failure.kind == FailureKind::HostLost;
        Self { result: Some(false), comment: failure.message, host_lost, ..self }
    }

    /// All that the requisites of later states need: no text, and only whether there were changes.
    pub(crate) fn summary(&self) -> Self {
        let changes = Map::from_iter(self.changed().then(Default::default));
        Self { comment: String::new(), changes, ..*self }
    }

    pub(crate) fn changed(&self) -> bool {
        self.result.is_none() || !self.changes.is_empty()
    }

    pub(crate) fn failed(&self) -> bool {
        self.result == Some(false)
    }
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        Self::default().failing(failure)
    }
}
