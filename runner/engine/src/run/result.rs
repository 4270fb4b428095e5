//! The result of one state.

use saltern_contract::{Failure, FailureKind, Outcome};
use saltern_model::Map;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Unchanged,
    Changed,
    /// Only a dry run, or the test for a `prereq`, ends so.
    WouldChange,
    /// Its `onchanges` or `onfail` was not met.
    NotTriggered,
    Failed {
        cause: FailureCause,
        /// It made changes on the way.
        changed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCause {
    /// Its own work failed.
    Itself,
    /// It did not run, since a state that it needs had failed.
    Requisite,
    /// No later state can run either.
    HostLost,
}

#[derive(Clone, Debug)]
pub struct StateResult {
    pub status: Status,
    pub comment: String,
    /// What a report shows of the change. It may be empty for a state that has changed.
    pub changes: Map,
    /// Why a dry run cannot be sure of the status.
    pub uncertainty: Option<String>,
    /// A dry run left a command out here, and cannot know whether it would succeed.
    pub may_fail: bool,
    /// A question of its has no saved answer.
    pub is_unanswered: bool,
}

impl Status {
    pub fn succeeded(changed: bool) -> Self {
        if changed { Self::Changed } else { Self::Unchanged }
    }

    pub fn failed(changed: bool) -> Self {
        Self::Failed { cause: FailureCause::Itself, changed }
    }

    /// Salt's `result`, which is None for a predicted change.
    pub(crate) fn as_salt_result(self) -> Option<bool> {
        match self {
            Self::Unchanged | Self::Changed | Self::NotTriggered => Some(true),
            Self::WouldChange => None,
            Self::Failed { .. } => Some(false),
        }
    }
}

impl StateResult {
    pub fn new(status: Status, comment: impl Into<String>) -> Self {
        Self {
            status,
            comment: comment.into(),
            changes: Map::default(),
            uncertainty: None,
            may_fail: false,
            is_unanswered: false,
        }
    }

    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::new(Status::Unchanged, comment)
    }

    pub fn failure(comment: impl Into<String>) -> Self {
        Self::new(Status::failed(false), comment)
    }

    pub(super) fn blocked(comment: impl Into<String>) -> Self {
        Self::new(Status::Failed { cause: FailureCause::Requisite, changed: false }, comment)
    }

    /// Only the real run will tell.
    pub fn unknown(comment: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            uncertainty: Some(reason.into()),
            may_fail: true,
            ..Self::new(Status::WouldChange, comment)
        }
    }

    pub(super) fn unanswered(reason: String) -> Self {
        Self { is_unanswered: true, ..Self::unknown("unknown", reason) }
    }

    pub(super) fn done(outcome: Outcome) -> Self {
        Self::unchanged(outcome.comment).with_changes(outcome.changes)
    }

    /// Any changes make it a state that has changed.
    pub fn with_changes(mut self, changes: Map) -> Self {
        self.changes.extend(changes);
        if self.changes.is_empty() { self } else { self.having_changed() }
    }

    pub(crate) fn having_changed(self) -> Self {
        let status = match self.status {
            Status::WouldChange => Status::WouldChange,
            Status::Failed { cause, .. } => Status::Failed { cause, changed: true },
            Status::Unchanged | Status::Changed | Status::NotTriggered => Status::Changed,
        };
        Self { status, ..self }
    }

    /// Fails, keeping the changes that were made on the way.
    pub fn failing(self, failure: Failure) -> Self {
        let cause = match failure.kind {
            FailureKind::HostLost => FailureCause::HostLost,
            FailureKind::Failed | FailureKind::Stale => FailureCause::Itself,
            FailureKind::Unknown => {
                return Self::unanswered(failure.message).with_changes(self.changes);
            }
        };
        let status = Status::Failed { cause, changed: self.changed() };
        let not_done = failure.not_done.map(|what| ("not done".into(), what.into()));
        Self { status, comment: failure.message, ..self }.with_changes(Map::from_iter(not_done))
    }

    /// The first reason is kept.
    pub fn uncertain_if(self, reason: Option<String>) -> Self {
        Self { uncertainty: self.uncertainty.or(reason), ..self }
    }

    /// As [`Self::uncertain_if`], where the facts are uncertain. A refusal that rests on such facts
    /// is no failure yet: what was not run may remove its cause.
    pub(super) fn on_facts(self, uncertainty: Option<String>) -> Self {
        match uncertainty {
            Some(reason) if self.failed() && !self.host_lost() => {
                let start = "would fail as things stand, unless an earlier step fixes this";
                Self::unknown(format!("{start}: {}", self.comment), reason)
            }
            _ => self.uncertain_if(uncertainty),
        }
    }

    /// All that the requisites of later states need.
    pub(super) fn summary(&self) -> Self {
        Self {
            uncertainty: self.uncertainty.clone(),
            may_fail: self.may_fail,
            ..Self::new(self.status, "")
        }
    }

    pub fn changed(&self) -> bool {
        matches!(
            self.status,
            Status::Changed | Status::WouldChange | Status::Failed { changed: true, .. }
        )
    }

    pub fn failed(&self) -> bool {
        matches!(self.status, Status::Failed { .. })
    }

    pub fn host_lost(&self) -> bool {
        matches!(self.status, Status::Failed { cause: FailureCause::HostLost, .. })
    }

    /// Its requisites kept it from running.
    pub fn held_back(&self) -> bool {
        matches!(
            self.status,
            Status::NotTriggered | Status::Failed { cause: FailureCause::Requisite, .. }
        )
    }

    pub(super) fn is_uncertain(&self) -> bool {
        self.uncertainty.is_some()
    }
}

impl From<Failure> for StateResult {
    fn from(failure: Failure) -> Self {
        Self::unchanged("").failing(failure)
    }
}
