//! The hosts of a run and the cluster: reaching them, and working on many at once.

mod declared;
mod functions;
mod host;
mod link;
mod mine;
mod nodes;
mod offline;
mod once;
mod others;
mod pillar;
pub(crate) mod pool;
mod programs;
mod roster;
mod select;
mod session;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use indexmap::IndexMap;
use saltern_contract::{Facts, RunNotes};
use saltern_model::{Code, Diagnostic, Value};
use saltern_transport::kube::{ClusterOptions, ClusterReader};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::events::Event;
use crate::project::Project;
use crate::saved_facts::LookupRecorder;
pub use declared::Versions;
pub(crate) use functions::HostFunctions;
pub use functions::Tree;
pub use host::{Host, HostError};
pub use link::{Link, Route};
pub(crate) use once::Once;
use session::{Connections, Session};
pub use session::{Environment, TemplateCommands};

/// The id of this machine, where an orchestration's own states run.
pub const RUNNER: &str = "_runner";

pub const INTERRUPTED: &str = "interrupted";

/// Past this many hosts, memory counts for more than time.
pub(crate) const LARGE_FLEET: usize = 100;

/// A view of the hosts: which they are, what they are rendered from, and what is known of them.
///
/// Each `with_*` method gives another view over the same connections, in which grains, pillar and
/// the mine are learned anew.
#[derive(Clone)]
pub struct Fleet {
    session: Arc<Session>,
    pub project: Arc<Project>,
    pub hosts: IndexMap<String, Arc<Host>>,
    pub runner: Arc<Host>,
    /// One for all hosts, so that a dry run on each sees what the others would have made.
    pub cluster_facts: Arc<Mutex<Facts>>,
    /// Why the Nodes, which were to be the hosts, could not be listed.
    hostless: Option<Diagnostic>,
    /// What is merged over every host's pillar.
    pillar: Arc<Value>,
    dry_run: bool,
    mine: Arc<mine::Mine>,
}

impl Fleet {
    /// Reads the roster. No host is contacted until it is needed, except that of `--kube-via`.
    pub async fn new(
        project: Arc<Project>,
        environment: Environment,
    ) -> Result<Arc<Self>, Vec<Diagnostic>> {
        let settings = &project.settings;
        let connections = Connections::new(settings, &environment);
        let mut warnings = project.module_warnings();
        let routes = roster::routes(&project, &mut warnings)?.into_iter();
        let hosts: IndexMap<_, _> =
            routes.map(|(id, route)| (id.clone(), connections.host(&id, route))).collect();
        let via = match &settings.kube_via {
            Some(id) if !settings.has_roster() && !settings.local => {
                Some(connections.host(id, Route::Ssh(Box::new(nodes::login(settings, id, id)?))))
            }
            Some(id) => Some(hosts.get(id).cloned().ok_or_else(|| select::not_listed(&hosts, id))?),
            None => None,
        };
        let tunnel = match &via {
            Some(host) => way_to_the_api(host).await?,
            None => None,
        };
        let (kubeconfig, context) = (settings.kubeconfig.clone(), settings.context.clone());
        let cluster =
            ClusterReader::new(ClusterOptions { kubeconfig, context, via: tunnel, server: None });
        let cluster = match &environment.observations {
            Some(all) => cluster.observing(all.cluster.clone()),
            None => cluster,
        };
        let session = Session {
            commands: Default::default(),
            environment,
            connections,
            cluster,
            via,
            warnings,
            notes: RunNotes::default(),
        };
        let fleet = Self::assemble(session, project, hosts, Route::Local);
        if !fleet.project.settings.wants_nodes() {
            return Ok(Arc::new(fleet));
        }
        // `status` has to work while the API is down, so only choosing hosts fails.
        match fleet.list_nodes().await {
            Ok(nodes) => fleet.on_nodes(&nodes).await,
            Err(error) => Ok(Arc::new(Self { hostless: Some(error), ..fleet })),
        }
    }

    fn assemble(
        session: Session,
        project: Arc<Project>,
        hosts: IndexMap<String, Arc<Host>>,
        runner: Route,
    ) -> Self {
        Self {
            runner: session.connections.host(RUNNER, runner),
            dry_run: session.environment.dry_run,
            session: Arc::new(session),
            pillar: Arc::new(project.settings.pillar.clone()),
            project,
            hosts,
            cluster_facts: Arc::default(),
            hostless: None,
            mine: Arc::default(),
        }
    }

    fn renewed(&self) -> Self {
        let mut view = Self { runner: self.runner.renewed(), mine: Arc::default(), ..self.clone() };
        view.hosts.values_mut().for_each(|host| *host = host.renewed());
        view
    }

    /// `more` is merged over what every host has.
    pub fn with_pillar(&self, more: &Value) -> Arc<Self> {
        let mut pillar = Value::clone(&self.pillar);
        if !more.is_null() {
            pillar.merge(more.clone());
        }
        Arc::new(Self { pillar: Arc::new(pillar), ..self.renewed() })
    }

    /// What is merged over every host's pillar: `--pillar`, and a step's or a release's.
    pub fn added_pillar(&self) -> &Value {
        &self.pillar
    }

    pub fn with_project(&self, project: Project) -> Arc<Self> {
        Arc::new(Self { project: Arc::new(project), ..self.renewed() })
    }

    /// As [`Self::with_pillar`], for a step that may be in other environments.
    pub fn for_step(&self, project: &Option<Arc<Project>>, pillar: &Value) -> Arc<Self> {
        let mut view = self.with_pillar(pillar);
        project.iter().for_each(|project| Arc::make_mut(&mut view).project = project.clone());
        view
    }

    pub fn with_hosts(&self, hosts: impl IntoIterator<Item = Arc<Host>>) -> Arc<Self> {
        let hosts = hosts.into_iter().map(|host| (host.id.clone(), host)).collect();
        Arc::new(Self { hosts, hostless: None, ..self.renewed() })
    }

    /// What it simulates stays in the facts until [`Self::forget`].
    pub fn as_dry_run(&self) -> Arc<Self> {
        Arc::new(Self { dry_run: true, ..self.renewed() })
    }

    /// For work that goes on beside other work, and must not wait for the lock on those facts.
    pub fn with_own_cluster_facts(&self) -> Self {
        Self { cluster_facts: Arc::default(), ..self.renewed() }
    }

    /// A host that the roster does not have. [`Self::with_hosts`] takes it in.
    pub fn new_host(&self, id: &str, route: Route) -> Arc<Host> {
        self.session.connections.host(id, route)
    }

    pub async fn forget(&self) {
        for host in self.hosts.values().chain([&self.runner]) {
            host.forget().await;
        }
        self.cluster_facts.lock().await.start_over();
    }

    /// Ends every connection that is still open.
    pub async fn close(&self) {
        self.session.connections.close().await;
    }

    pub fn cluster(&self) -> &ClusterReader {
        &self.session.cluster
    }

    /// The host of `--kube-via`.
    pub fn via(&self) -> Option<&Arc<Host>> {
        self.session.via.as_ref()
    }

    pub(crate) fn warnings(&self) -> &[Diagnostic] {
        &self.session.warnings
    }

    pub(crate) fn notes(&self) -> &RunNotes {
        &self.session.notes
    }

    pub fn dry_run(&self) -> bool {
        self.dry_run
    }

    pub fn is_test(&self) -> bool {
        self.session.environment.is_test
    }

    /// Whether states are decided from saved observations, and not only rendered.
    pub fn has_saved_observations(&self) -> bool {
        self.session.environment.observations.as_ref().is_some_and(|it| it.cluster.is_offline())
    }

    pub(crate) fn keeps_inputs(&self) -> bool {
        self.session.environment.keeps_inputs
    }

    /// What templates have asked to run so far.
    pub fn template_commands(&self) -> TemplateCommands {
        self.session.commands.lock().unwrap_or_else(std::sync::PoisonError::into_inner).clone()
    }

    /// Notes a template's command, and refuses one that was not approved.
    fn admit_command(&self, host: &str, call: String) -> Result<(), Diagnostic> {
        let approved = self.session.environment.approved_commands.as_deref();
        if approved.is_some_and(|all| !all.get(host).is_some_and(|own| own.contains(&call))) {
            let message = format!("a template would run {call}, which is not known to be approved");
            let hint = "give the same --facts DIR as in the review; if the command is new, run `saltern facts save DIR` and review `saltern diff` again";
            return Err(Diagnostic::error(saltern_model::Code::UnexpectedWork, message).hint(hint));
        }
        let mut commands =
            self.session.commands.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        commands.entry(host.into()).or_default().insert(call);
        Ok(())
    }

    pub fn lookup_recorder(&self) -> Option<&LookupRecorder> {
        self.session.environment.lookup_recorder.as_deref()
    }

    pub fn stop(&self) -> &CancellationToken {
        &self.session.environment.stop
    }

    pub fn emit(&self, event: Event) {
        self.session.environment.observer.iter().for_each(|observer| observer.observe(event));
    }

    pub fn mask(&self, text: &str) -> String {
        self.project.secrets.mask(text)
    }

    /// Does `work` for each item, a bounded number at a time. The results keep the items' order.
    pub async fn each<I, T, F>(
        self: &Arc<Self>,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(Arc<Self>, I) -> F,
    ) -> Vec<Result<T, HostError>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, HostError>> + Send + 'static,
    {
        let items: Vec<_> = items.into_iter().collect();
        let (mut limit, mut pool) = (session::concurrency(&self.project.settings), None);
        if self.runner.saved().is_some() {
            // Nothing waits for a host, so more would only take turns at the processors' caches.
            let threads = limit.min(*pool::CORES);
            limit = limit.min(2 * threads);
            pool = (items.len() > limit).then(|| pool::Pool::new(threads)).flatten();
        }
        let (mut running, mut results) = (futures::stream::FuturesUnordered::new(), Vec::new());
        for (index, item) in items.into_iter().enumerate() {
            if running.len() >= limit {
                results.extend(running.next().await);
            }
            let work: BoxFuture<_> = Box::pin(work(self.clone(), item));
            let task = match &pool {
                Some(pool) => pool.spawn(work).map(Result::ok).left_future(),
                None => tokio::spawn(work).map(Result::ok).right_future(),
            };
            let crashed =
                || Err(HostError::Failed("saltern has crashed; please report this".into()));
            running.push(async move { (index, task.await.unwrap_or_else(crashed)) });
        }
        results.extend(running.collect::<Vec<_>>().await);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Gives `work` up when the run is stopped.
    pub async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let done = self.stop().run_until_cancelled(work).await;
        done.unwrap_or_else(|| Err(HostError::Failed(INTERRUPTED.into())))
    }
}

async fn way_to_the_api(host: &Host) -> Result<Option<Arc<saltern_transport::Shell>>, Diagnostic> {
    let id = &host.id;
    host.link.shell().await.map_err(|failure| {
        Diagnostic::error(
            Code::HostUnreachable,
            format!("cannot reach the API through {id}: {failure}"),
        )
        .hint("name another control-plane host with --kube-via")
    })
}
