//! What a dry run can no longer be sure of, and because of which state.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::files::FileQuery;
use crate::question::{Key, Wanted};
use crate::{Change, Facts, Query};

/// Why whatever follows [`Facts::mark_unknown_effect`] is uncertain, until its state is named.
pub const UNKNOWN_EFFECT: &str = "an earlier state has effects that a dry run cannot know";

/// What a state changes, or might.
#[derive(Clone, Default)]
pub struct Reach {
    everything: bool,
    /// It runs programs, such as a service or a package's scripts.
    pub(crate) has_side_effects: bool,
    /// With all that is under them.
    pub(crate) paths: Vec<String>,
    pub(crate) questions: Vec<Key>,
    pub(crate) accounts: bool,
}

impl Reach {
    pub fn everything() -> Self {
        Self { everything: true, ..Self::default() }
    }

    /// The files that a state looks at, if it looks at nothing else. It writes no others.
    pub fn of_files(needs: Vec<Query>) -> Option<Self> {
        let mut paths = Vec::new();
        for query in needs {
            let Wanted::File(query) = query.0 else { return None };
            paths.extend(FileQuery::into_path(query));
        }
        let is_known = !paths.is_empty() && paths.iter().all(|path| path.starts_with('/'));
        is_known.then(|| Self { paths, ..Self::default() })
    }

    pub fn of_change(change: Change) -> Self {
        let mut scratch = Facts::default();
        change.simulate(&mut scratch);
        scratch.doubts.touched
    }
}

/// Each with its reason.
#[derive(Clone, Default)]
pub(crate) struct Doubts {
    everything: Option<String>,
    paths: BTreeMap<String, String>,
    questions: HashMap<Key, String>,
    accounts: Option<String>,
    /// By the current state.
    pub(crate) touched: Reach,
    /// How many changes were simulated whose effects nobody knows.
    unknown_effects: usize,
}

impl Doubts {
    fn of_everything(&self) -> Option<&str> {
        self.everything.as_deref().or(self.touched.everything.then_some(UNKNOWN_EFFECT))
    }
}

/// What a decision has read.
impl Facts {
    pub(crate) fn note_read(&self) {
        self.doubts.of_everything().inspect(|reason| self.mark_uncertain(reason));
    }

    pub(crate) fn note_question(&self, key: &Key) {
        self.note_read();
        self.doubts.questions.get(key).inspect(|reason| self.mark_uncertain(reason));
    }

    pub(crate) fn note_accounts(&self) {
        self.note_read();
        self.doubts.accounts.as_ref().inspect(|reason| self.mark_uncertain(reason));
    }

    /// With `is_listed`, what is in the folder counts too.
    pub(crate) fn note_path(&self, path: &str, is_listed: bool) {
        self.note_read();
        let doubts = &self.doubts.paths;
        if doubts.is_empty() {
            return;
        }
        let mut above = Path::new(path).ancestors().filter_map(|it| doubts.get(it.to_str()?));
        let inside = || {
            let start = format!("{}/", path.trim_end_matches('/'));
            let (first, reason) = doubts.range(start.clone()..).next()?;
            first.starts_with(&start).then_some(reason)
        };
        let reason = above.next().or_else(|| is_listed.then(inside)?);
        reason.inspect(|reason| self.mark_uncertain(reason));
    }
}

/// What an action tells a dry run.
impl Facts {
    /// Anything might have changed: whatever is decided from facts after this is uncertain.
    pub fn mark_unknown_effect(&mut self) {
        self.mark_simulated();
        self.doubts.touched.everything = true;
        self.doubts.unknown_effects += 1;
    }

    /// The action has said what it does, but it runs programs that may do more. A test takes it
    /// at its word.
    pub fn mark_side_effects(&mut self) {
        self.doubts.touched.has_side_effects = true;
        if !self.is_test() {
            self.mark_unknown_effect();
        }
    }
}

/// What the engine does.
impl Facts {
    /// Grows each time a dry run simulates a change with unknown effects.
    pub fn unknown_effects(&self) -> usize {
        self.doubts.unknown_effects
    }

    /// Why nothing is certain any more, if a state that has ended is the cause.
    pub fn general_doubt(&self) -> Option<&str> {
        self.doubts.everything.as_deref()
    }

    /// Whether the current state has simulated a change whose effects nobody knows.
    pub fn has_unknown_effect(&self) -> bool {
        self.doubts.touched.everything
    }

    /// Whether the current state has simulated any change.
    pub fn is_touched(&self) -> bool {
        let Reach { everything, has_side_effects, paths, questions, accounts } =
            &self.doubts.touched;
        *everything || *has_side_effects || *accounts || paths.len() + questions.len() > 0
    }

    /// Ends the state `id` of a dry run. If it is uncertain, `might` is what it could change beside
    /// what it has simulated.
    pub fn end_state(&mut self, id: &str, might: Option<Vec<Reach>>) {
        let touched = std::mem::take(&mut self.doubts.touched);
        self.note_side_effects(id, &touched);
        let (doubts, is_certain) = (&mut self.doubts, might.is_none());
        if touched.everything {
            let reason = || format!("`{id}` has effects that cannot be known without running it");
            doubts.everything.get_or_insert_with(reason);
        }
        if is_certain {
            return;
        }
        for reach in might.into_iter().flatten().chain([touched]) {
            let reason = |what: &str| format!("`{id}` is uncertain, and may change {what}");
            if reach.everything {
                doubts.unknown_effects += 1;
                doubts.everything.get_or_insert_with(|| reason("anything"));
            }
            if reach.accounts {
                doubts.accounts.get_or_insert_with(|| reason("users and groups"));
            }
            doubts.paths.extend(reach.paths.iter().map(|path| (path.clone(), reason(path))));
            let questions = reach.questions.into_iter();
            doubts.questions.extend(questions.map(|key| (key, reason("what this state reads"))));
        }
        self.mark_simulated();
    }

    /// A test has said all that the current state does.
    pub fn dismiss_effects(&mut self) {
        let touched = std::mem::take(&mut self.doubts.touched);
        self.doubts.unknown_effects =
            self.doubts.unknown_effects.saturating_sub(touched.everything.into());
    }
}
