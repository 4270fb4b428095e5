//! What a playbook test says of its host. Each question reads its own answer from it.

use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::Value;
use saltern_transport::Output;

use crate::doubts::Reach;
use crate::question::{self, AnyAnswer};
use crate::{Action, Facts, Failure, HostQuestion, Reader, Snapshot};

/// It is merged over what was known before. `None` says that a thing is not there.
#[derive(Clone, Debug, Default)]
pub struct Given {
    /// Set for the first on an simulated host, where what is not named does not exist.
    pub os_family: Option<String>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub files: IndexMap<String, Option<GivenFile>>,
    /// With their versions.
    pub packages: IndexMap<String, Option<String>>,
    /// The available versions, the newest first.
    pub repository: IndexMap<String, Vec<String>>,
    pub services: IndexMap<String, Option<ServiceState>>,
    /// With their versions.
    pub programs: IndexMap<String, Option<String>>,
    /// With the versions that their records have.
    pub products: IndexMap<String, String>,
    /// By the command as the playbook has it, or by the name of a question.
    pub commands: IndexMap<String, Output>,
    /// By the function, or by the call as saved facts spell it.
    pub lookups: IndexMap<String, Value>,
    /// By state id: all that it does beside what it says.
    pub effects: IndexMap<String, Arc<Given>>,
    /// In `effects`: how the state ends.
    pub result: Option<GivenResult>,
    /// In `effects`: running the command twice does no harm.
    pub is_idempotent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GivenResult {
    Unchanged,
    Changed,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub struct GivenFile {
    /// A folder has neither these nor a link's target.
    pub contents: Option<String>,
    pub link: Option<String>,
    pub mode: Option<u32>,
    pub user: Option<String>,
    pub group: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceState {
    /// And enabled.
    Running,
    /// And disabled.
    Stopped,
}

/// What only the facts of a test have.
#[derive(Clone, Default)]
pub(crate) struct TestFacts {
    layers: Vec<Arc<Given>>,
    /// The states whose programs may have made anything that is not known to be there.
    side_effects: Vec<String>,
    pub(crate) snapshot: Snapshot,
    /// A state whose effects are unknown is noted, and taken to have none.
    assumes: bool,
    /// What a run starts from.
    start: Option<Arc<Facts>>,
}

impl Given {
    /// Whether what it does not name is absent, and not merely as it was.
    pub fn is_whole(&self) -> bool {
        self.os_family.is_some()
    }

    /// It names nothing that a host could have.
    pub fn is_empty(&self) -> bool {
        let Self { users, groups, files, packages, services, programs, commands, .. } = self;
        users.len()
            + groups.len()
            + files.len()
            + packages.len()
            + services.len()
            + programs.len()
            + commands.len()
            == 0
    }
}

impl Facts {
    pub fn is_test(&self) -> bool {
        !self.test.layers.is_empty()
    }

    /// On an simulated host, what a state has simulated is so.
    pub fn is_invented(&self) -> bool {
        self.test.layers.first().is_some_and(|first| first.is_whole())
    }

    /// The latest word on something.
    pub fn given<'a, T>(&'a self, find: impl Fn(&'a Given) -> Option<T>) -> Option<T> {
        self.test.layers.iter().rev().find_map(|layer| find(layer))
    }

    pub(crate) fn layers(&self) -> usize {
        self.test.layers.len()
    }

    /// `answer`, under the layers from `first` on.
    pub(crate) fn overlay<Q: HostQuestion>(
        &self,
        question: &Q,
        first: usize,
        mut answer: Option<AnyAnswer>,
    ) -> Option<AnyAnswer> {
        let layers = self.test.layers.get(first..).unwrap_or_default();
        let name = if layers.is_empty() { None } else { question.name() };
        for layer in layers {
            let before = answer.as_ref().and_then(|it| it.as_ref().ok()?.downcast_ref());
            let new = match name.as_ref().and_then(|name| layer.commands.get(name)) {
                Some(output) => Some(question::parse(question, output.clone())),
                None => question.given(layer, before).map(Ok),
            };
            answer = new.map(|new| Ok(Arc::new(new?) as _)).or(answer);
        }
        answer
    }

    pub async fn lay(&mut self, reader: &Reader, given: Arc<Given>) -> Result<(), Failure> {
        self.files.lay_accounts(&given);
        self.test.layers.push(given.clone());
        self.note_given(&given);
        let home = |user: &String| {
            let (path, user) = (Given::home_of(user), Some(user.clone()));
            (path, Some(GivenFile { group: user.clone(), user, ..GivenFile::default() }))
        };
        for (path, file) in
            given.users.iter().map(home).chain(given.files.clone()).collect::<Vec<_>>()
        {
            let draft = |facts: &Facts| facts.files().lay(&path, file.as_ref());
            self.settle(reader, draft).await?.simulate(self);
        }
        self.take_uncertainty();
        self.doubts.touched = Reach::default();
        Ok(())
    }

    /// Whether laying it would change nothing.
    pub async fn holds(&self, reader: &Reader, given: &Arc<Given>) -> bool {
        let mut laid = self.clone();
        laid.lay(reader, given.clone()).await.is_ok()
            && laid.items_about(given) == self.items_about(given)
    }

    /// From now on a run goes past what it cannot know, and notes that.
    pub fn make_assumptions(&mut self) {
        self.test.assumes = true;
    }

    pub fn makes_assumptions(&self) -> bool {
        self.test.assumes
    }

    pub(crate) fn note_side_effects(&mut self, id: &str, touched: &Reach) {
        self.test.side_effects.extend(touched.has_side_effects.then(|| id.into()));
    }

    /// A state that has run programs of which the test has said nothing.
    pub fn first_side_effect(&self) -> Option<&str> {
        self.test.side_effects.first().map(String::as_str)
    }

    /// What is simulated so far has happened, and [`Self::start_over`] comes back to it.
    pub fn commit(&mut self) {
        self.test.start = None;
        self.test.start = Some(Arc::new(self.clone()));
    }

    /// Drops what was observed, and what a check or a dry run has simulated.
    pub fn start_over(&mut self) {
        let start = self.test.start.take();
        *self = start.as_deref().cloned().unwrap_or_default();
        self.test.start = start;
    }
}
