//! The hosts of a run and the cluster: reaching them, and working on many at once.

mod declared;
mod functions;
mod host;
mod link;
pub(crate) mod mine;
mod nodes;
mod offline;
mod once;
mod roster;
mod select;

use std::sync::Arc;

use futures::StreamExt;
use indexmap::IndexMap;
use rustix::process::{Resource, getrlimit};
use saltern_contract::Facts;
use saltern_model::{Code, Diagnostic, Value};
use saltern_transport::kube::{ClusterOptions, ClusterReader};
use saltern_transport::{ConnectOptions, PasswordSource};
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::saved::Notebook;
use crate::{Event, Observer, Project};
pub(crate) use declared::Versions;
pub(crate) use functions::{HostFunctions, Stage};
pub(crate) use host::{Host, Setback};
pub(crate) use link::{Link, Route};
pub(crate) use once::Once;

const DEFAULT_CONCURRENCY: usize = 25;

/// Hosts that may stay connected while they wait. Each costs a process and a few descriptors.
const MOST_WAITING_CONNECTIONS: usize = 128;

/// Three pipes and the process's own.
const DESCRIPTORS_A_CONNECTION: usize = 4;

/// For the runtime, sources, the API, and the other ends of the pipes while `ssh` is started.
const SPARE_DESCRIPTORS: usize = 64;

/// The id of this machine, where an orchestration's own states run.
pub const RUNNER: &str = "_runner";

pub(crate) const INTERRUPTED: &str = "interrupted";

/// What the program around the engine supplies.
#[derive(Clone)]
pub struct Surroundings {
    pub observer: Arc<dyn Observer>,
    pub sudo_password: Option<PasswordSource>,
    /// Cancelled to stop the run cleanly.
    pub stop: CancellationToken,
    pub dry_run: bool,
    /// Prepared states keep what went into them, for `diff` and `--expect`.
    pub keeps_inputs: bool,
    /// Given a place, lookups are written down in it, for `facts save`.
    pub notebook: Option<Arc<Notebook>>,
}

pub struct Fleet {
    pub(crate) project: Arc<Project>,
    pub(crate) hosts: IndexMap<String, Arc<Host>>,
    pub(crate) cluster: ClusterReader,
    /// One for all hosts, so that a dry run on each sees what the others would have made.
    pub(crate) cluster_facts: Arc<Mutex<Facts>>,
    pub(crate) runner: Arc<Host>,
    /// The host of `--kube-via`.
    pub(crate) via: Option<Arc<Host>>,
    /// Every connection of this fleet and its forks, those to hosts that came later too.
    links: Arc<std::sync::Mutex<Vec<Arc<Link>>>>,
    /// Why the Nodes, which were to be the hosts, could not be listed.
    hostless: Option<Diagnostic>,
    /// What is merged over every host's pillar.
    pillar: Arc<Value>,
    /// About the project as a whole.
    pub(crate) warnings: Vec<Diagnostic>,
    surroundings: Surroundings,
    mine: mine::Mine,
}

impl Fleet {
    /// Reads the roster. No host is contacted until it is needed, except that of `--kube-via`.
    pub async fn new(
        project: Arc<Project>,
        surroundings: Surroundings,
    ) -> Result<Arc<Self>, Vec<Diagnostic>> {
        let settings = &project.settings;
        let options = ConnectOptions {
            ssh_config: settings.ssh_config.clone(),
            sudo_password: surroundings.sudo_password.clone(),
        };
        let places = Arc::new(Semaphore::new(waiting_places(concurrency(&project))));
        let (mut hosts, mut warnings) = (IndexMap::new(), project.module_warnings());
        for (id, route) in roster::routes(&project, &mut warnings)? {
            let link = Link::new(route, options.clone(), places.clone());
            hosts.insert(id.clone(), Arc::new(Host::new(id, link)));
        }
        let via_host = match &settings.kube_via {
            Some(id) if settings.roster.is_none() && !settings.local => {
                let route = Route::Ssh(Box::new(nodes::login(settings, id, id)?));
                Some(Arc::new(Host::new(id.clone(), Link::new(route, options, places))))
            }
            Some(id) => Some(hosts.get(id).cloned().ok_or_else(|| select::not_listed(&hosts, id))?),
            None => None,
        };
        let via = match &via_host {
            Some(host) => way_to_the_api(host).await?,
            None => None,
        };
        let (kubeconfig, context) = (settings.kubeconfig.clone(), settings.context.clone());
        let cluster = ClusterReader::new(ClusterOptions { kubeconfig, context, via, server: None });
        let fleet = Self::assemble(project, surroundings, hosts, cluster, warnings, Link::local());
        fleet.links().extend(via_host.iter().map(|host| host.link.clone()));
        let fleet = Self { via: via_host, ..fleet.copy() };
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
        project: Arc<Project>,
        surroundings: Surroundings,
        hosts: IndexMap<String, Arc<Host>>,
        cluster: ClusterReader,
        warnings: Vec<Diagnostic>,
        runner: Link,
    ) -> Arc<Self> {
        let runner = Arc::new(Host::new(RUNNER.into(), runner));
        let links = hosts.values().chain([&runner]).map(|host| host.link.clone()).collect();
        Arc::new(Self {
            links: Arc::new(std::sync::Mutex::new(links)),
            via: None,
            hostless: None,
            pillar: Arc::new(project.settings.pillar.clone()),
            project,
            hosts,
            cluster,
            cluster_facts: Arc::default(),
            runner,
            warnings,
            surroundings,
            mine: Default::default(),
        })
    }

    /// The same hosts and connections, with more pillar, and with grains and the mine asked anew.
    pub(crate) fn fork(&self, pillar: &Value) -> Arc<Self> {
        self.fork_for(self.project.clone(), pillar)
    }

    pub(crate) fn fork_for(&self, project: Arc<Project>, more: &Value) -> Arc<Self> {
        let mut pillar = Value::clone(&self.pillar);
        if !more.is_null() {
            pillar.merge(more.clone());
        }
        Arc::new(Self { project, pillar: Arc::new(pillar), ..self.copy() })
    }

    pub(crate) fn with_hosts(&self, hosts: impl IntoIterator<Item = Arc<Host>>) -> Arc<Self> {
        let hosts = hosts.into_iter().map(|host| (host.id.clone(), host)).collect();
        Arc::new(Self { hosts, hostless: None, ..self.copy() })
    }

    /// What it foresees stays in the facts until [`Self::forget`].
    pub(crate) fn as_dry_run(&self) -> Arc<Self> {
        let surroundings = Surroundings { dry_run: true, ..self.surroundings.clone() };
        Arc::new(Self { surroundings, ..self.copy() })
    }

    /// For work that goes on beside other work, and must not wait for its turn at the facts.
    pub(crate) fn apart(&self) -> Self {
        Self { cluster_facts: Arc::default(), ..self.copy() }
    }

    fn copy(&self) -> Self {
        Self {
            project: self.project.clone(),
            hosts: self.hosts.iter().map(|(id, host)| (id.clone(), host.renewed())).collect(),
            cluster: self.cluster.clone(),
            cluster_facts: self.cluster_facts.clone(),
            runner: self.runner.renewed(),
            via: self.via.clone(),
            links: self.links.clone(),
            hostless: self.hostless.clone(),
            pillar: self.pillar.clone(),
            warnings: self.warnings.clone(),
            surroundings: self.surroundings.clone(),
            mine: Default::default(),
        }
    }

    /// A host that the roster does not have. [`Self::with_hosts`] takes it in.
    pub(crate) fn guest(&self, id: &str, route: Route) -> Arc<Host> {
        let mut links = self.links();
        let link = links.first().map_or_else(Link::local, |first| first.sibling(route));
        let host = Host::new(id.into(), link);
        links.push(host.link.clone());
        Arc::new(host)
    }

    fn links(&self) -> std::sync::MutexGuard<'_, Vec<Arc<Link>>> {
        self.links.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub(crate) async fn forget(&self) {
        for host in self.hosts.values().chain([&self.runner]) {
            host.forget().await;
        }
        *self.cluster_facts.lock().await = Facts::default();
    }

    /// Ends every connection that is still open.
    pub async fn close(&self) {
        let links = self.links().clone();
        futures::future::join_all(links.iter().map(|link| link.close())).await;
    }

    pub(crate) fn dry_run(&self) -> bool {
        self.surroundings.dry_run
    }

    pub(crate) fn keeps_inputs(&self) -> bool {
        self.surroundings.keeps_inputs
    }

    pub(crate) fn notebook(&self) -> Option<&Notebook> {
        self.surroundings.notebook.as_deref()
    }

    pub(crate) fn stop(&self) -> &CancellationToken {
        &self.surroundings.stop
    }

    pub(crate) fn emit(&self, event: Event) {
        self.surroundings.observer.observe(event);
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.project.secrets.mask(text)
    }

    /// Does `work` for each item, a bounded number at a time. The results keep the items' order.
    pub(crate) async fn each<I, T, F>(
        self: &Arc<Self>,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(Arc<Self>, I) -> F,
    ) -> Vec<Result<T, Setback>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Setback>> + Send + 'static,
    {
        let limit = concurrency(&self.project);
        let (mut running, mut results) = (futures::stream::FuturesUnordered::new(), Vec::new());
        let items: Vec<_> = items.into_iter().collect();
        for (index, item) in items.into_iter().enumerate() {
            if running.len() >= limit {
                results.extend(running.next().await);
            }
            let task = tokio::spawn(work(self.clone(), item));
            let crashed = |error| {
                Err(Setback::Failed(format!("saltern failed: {error}; please report this")))
            };
            running.push(async move { (index, task.await.unwrap_or_else(crashed)) });
        }
        results.extend(running.collect::<Vec<_>>().await);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Gives `work` up when the run is stopped.
    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, Setback>>,
    ) -> Result<T, Setback> {
        let done = self.stop().run_until_cancelled(work).await;
        done.unwrap_or_else(|| Err(Setback::Failed(INTERRUPTED.into())))
    }
}

fn concurrency(project: &Project) -> usize {
    project.settings.concurrency.map_or(DEFAULT_CONCURRENCY, |hosts| hosts.get().into())
}

/// As many as the limit on open files leaves room for, beside the hosts at work and the peers that
/// their `mine.get` asks.
fn waiting_places(concurrency: usize) -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    let all =
        limit.unwrap_or(usize::MAX).saturating_sub(SPARE_DESCRIPTORS) / DESCRIPTORS_A_CONNECTION;
    all.saturating_sub(2 * concurrency).max(all / 3).min(MOST_WAITING_CONNECTIONS)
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
