//! One host of a run, and what has been learned of it.

use std::sync::Arc;

use futures::future::BoxFuture;
use saltern_cluster::node::Node;
use saltern_contract::{Facts, Failure, Observed, Query, Reader};
use saltern_model::{Call, CallError, Code, Diagnostic, Functions, Map, Value};
use saltern_modules::Grains;
use saltern_playbook::HostView;
use tokio::sync::{Mutex, OnceCell};
use tokio::task::block_in_place;

use super::declared::Declared;
use super::functions::{HostFunctions, Tree};
use super::link::{Link, Route};
use super::{Fleet, LARGE_FLEET};
use crate::project::load_yaml;
use crate::records::{AskLeftOver, find_home};
use crate::saved_facts::SavedHost;

/// Why a host cannot go on.
#[derive(Clone, Debug)]
pub enum HostError {
    /// It, or something that it depends on, cannot be reached. Other hosts go on.
    Failed(String),
    /// The input is wrong. No host is changed.
    Invalid(Vec<Diagnostic>),
}

impl HostError {
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        match self {
            Self::Failed(cause) => Diagnostic::error(Code::HostUnreachable, cause).into(),
            Self::Invalid(diagnostics) => diagnostics,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Failed(cause) => cause.clone(),
            Self::Invalid(diagnostics) => {
                let errors = diagnostics.iter().filter(|found| found.is_error());
                errors.map(ToString::to_string).collect::<Vec<_>>().join("\n")
            }
        }
    }
}

impl From<Failure> for HostError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.message)
    }
}

impl From<Vec<Diagnostic>> for HostError {
    /// What a template could not reach is not its author's mistake, and explains what followed.
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        match diagnostics.iter().find(|found| found.is_outage()) {
            Some(cause) => Self::Failed(cause.to_string()),
            None => Self::Invalid(diagnostics),
        }
    }
}

pub struct Host {
    pub id: String,
    pub link: Arc<Link>,
    pub facts: Arc<Mutex<Facts>>,
    pub declared: Arc<Declared>,
    /// The Node that it is known to be.
    pub node: Option<Arc<Node>>,
    grains: OnceCell<Result<Arc<Value>, Failure>>,
    pillar: OnceCell<Result<Arc<Value>, HostError>>,
}

impl Host {
    pub(super) fn new(id: String, link: Link) -> Self {
        Self {
            id,
            link: Arc::new(link),
            facts: Arc::default(),
            declared: Arc::default(),
            node: None,
            grains: OnceCell::new(),
            pillar: OnceCell::new(),
        }
    }

    /// The same host and connection, with grains and pillar still to be learned.
    pub fn renewed(&self) -> Arc<Self> {
        self.renewed_as(self.node.clone())
    }

    pub fn as_node(&self, node: Node) -> Arc<Self> {
        self.renewed_as(Some(Arc::new(node)))
    }

    fn renewed_as(&self, node: Option<Arc<Node>>) -> Arc<Self> {
        Arc::new(Self {
            node,
            id: self.id.clone(),
            link: self.link.clone(),
            facts: self.facts.clone(),
            declared: self.declared.clone(),
            grains: OnceCell::new(),
            pillar: OnceCell::new(),
        })
    }

    /// Drops what was observed, and what a check or a dry run has simulated.
    pub async fn forget(&self) {
        self.facts.lock().await.start_over();
        self.declared.restore(Default::default());
    }

    pub fn has_machine(&self) -> bool {
        self.saved().map_or(!matches!(self.link.route, Route::Nowhere), |saved| saved.machine)
    }

    /// What `ssh` is given.
    pub fn destination(&self) -> Option<&str> {
        if let Route::Ssh(entry) = &self.link.route { Some(&entry.host) } else { None }
    }

    pub(crate) fn saved(&self) -> Option<&SavedHost> {
        if let Route::Saved(saved) = &self.link.route { Some(saved) } else { None }
    }

    /// Those of its roster entry.
    pub(crate) fn mine_functions(&self) -> Option<&Map> {
        match &self.link.route {
            Route::Ssh(entry) => Some(&entry.mine_functions),
            Route::Saved(saved) => saved.mine_functions.as_map(),
            Route::Local | Route::Nowhere => None,
        }
    }

    /// What a host that has answered would be saved as, less its lookups.
    pub fn as_saved(&self) -> Option<SavedHost> {
        Some(SavedHost {
            id: self.id.clone(),
            machine: self.has_machine(),
            grains: Value::clone(self.grains.get()?.as_ref().ok()?),
            mine_functions: self.mine_functions().cloned().into(),
            ..SavedHost::default()
        })
    }

    /// With the lookups that the fleet has recorded so far.
    pub fn offline_copy(&self, fleet: &Fleet) -> Option<Arc<SavedHost>> {
        if let Route::Saved(saved) = &self.link.route {
            return Some(saved.clone());
        }
        Some(Arc::new(SavedHost {
            lookups: fleet.lookup_recorder()?.copy(&self.id),
            ..self.as_saved()?
        }))
    }

    pub async fn reader(&self, fleet: &Fleet) -> Result<Reader, Failure> {
        Ok(Reader::new(self.link.shell().await?, fleet.cluster().clone())
            .observing(self.link.observations.clone())
            .sharing(fleet.notes().clone()))
    }

    /// Observes what `decide` needs of this host.
    pub async fn settle<T>(
        &self,
        fleet: &Fleet,
        decide: impl Fn(&Facts) -> Observed<T>,
    ) -> Result<T, Failure> {
        let reader = self.reader(fleet).await?;
        self.facts.lock().await.settle(&reader, decide).await
    }

    /// The probed grains, then the modules', then the roster's, then `--grains`.
    pub fn grains<'a>(&'a self, fleet: &'a Fleet) -> BoxFuture<'a, Result<Arc<Value>, Failure>> {
        Box::pin(async move {
            let probe = || async {
                let mut grains = Map::default();
                if let Some(saved) = self.saved() {
                    grains.extend(saved.grains.as_map().cloned().unwrap_or_default());
                } else if self.has_machine() {
                    let (asked, left_over) =
                        (Grains { load_yaml }, AskLeftOver(find_home(&fleet.project.settings)));
                    let probe = |facts: &Facts| {
                        facts.need([Query::host(asked.clone()), Query::host(left_over.clone())])?;
                        facts.host(&asked)
                    };
                    let probed = self.settle(fleet, probe).await?;
                    if fleet.hosts.len() > LARGE_FLEET {
                        // A second copy of every host's grains would be a third of the run's memory.
                        self.facts.lock().await.forget_answer(&asked);
                    }
                    grains.extend(probed.as_map().cloned().unwrap_or_default());
                }
                self.add_given_grains(fleet, &mut grains);
                // Saved grains have the modules' already.
                if self.has_machine()
                    && self.saved().is_none()
                    && self.id != super::RUNNER
                    && !fleet.project.grain_sources.is_empty()
                {
                    let own = block_in_place(|| {
                        super::pillar::module_grains(fleet, self, grains.clone())
                    });
                    grains.extend(own.map_err(|error| {
                        Failure::new(format!("could not read the grains: {error}"))
                    })?);
                    self.add_given_grains(fleet, &mut grains);
                }
                Ok(Arc::new(grains.into()))
            };
            self.grains.get_or_init(probe).await.clone()
        })
    }

    fn add_given_grains(&self, fleet: &Fleet, grains: &mut Map) {
        if let Route::Ssh(entry) = &self.link.route {
            grains.extend(entry.grains.clone());
        }
        grains.extend(fleet.project.grains.as_map().cloned().unwrap_or_default());
        self.node.iter().for_each(|node| super::nodes::add_grains(node, grains));
        grains.insert("id".into(), self.id.as_str().into());
    }

    pub fn pillar<'a>(
        self: &'a Arc<Self>,
        fleet: &'a Arc<Fleet>,
    ) -> BoxFuture<'a, Result<Arc<Value>, HostError>> {
        Box::pin(async move {
            let render = || async {
                let project = &fleet.project;
                let grains = self.grains(fleet).await?;
                let pillar = block_in_place(|| super::pillar::compile(fleet, self, &grains))?;
                project.learn_secrets(&pillar);
                Ok(Arc::new(pillar))
            };
            self.pillar.get_or_init(render).await.clone()
        })
    }

    /// What this host's templates see, and the functions behind their `salt[...]`.
    pub async fn view(
        self: &Arc<Self>,
        fleet: &Arc<Fleet>,
        tree: Tree,
    ) -> Result<(HostView, Arc<HostFunctions>), HostError> {
        let grains = self.grains(fleet).await?;
        let pillar = match tree {
            Tree::Grains | Tree::Pillar => fleet.pillar.clone(),
            Tree::States => self.boxed_pillar(fleet).await?,
        };
        let functions = HostFunctions::new(fleet.clone(), self.clone(), tree, grains, pillar);
        Ok((functions.view(), functions))
    }

    /// A function that only reads, as a template would call it.
    pub async fn look_up(
        self: &Arc<Self>,
        fleet: &Arc<Fleet>,
        call: &Call,
    ) -> Result<Value, String> {
        let (_, functions) = self.view(fleet, Tree::States).await.map_err(|it| it.describe())?;
        tokio::task::block_in_place(|| functions.call(call)).map_err(|error| match error {
            CallError::Unknown => format!("there is no function `{}`", call.function),
            CallError::Failed(diagnostic) => diagnostic.message,
        })
    }

    // `view` and `pillar` call each other, so one of the futures needs a named type.
    fn boxed_pillar<'a>(
        self: &'a Arc<Self>,
        fleet: &'a Arc<Fleet>,
    ) -> futures::future::BoxFuture<'a, Result<Arc<Value>, HostError>> {
        Box::pin(self.pillar(fleet))
    }
}
