//! What all of one command's views of the fleet share: its connections, events and cancellation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Resource, getrlimit};
use saltern_contract::RunNotes;
use saltern_model::{Diagnostic, memory};
use saltern_transport::kube::ClusterReader;
use saltern_transport::{Askpass, ConnectOptions, PasswordSource};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::RUNNER;
use super::host::Host;
use super::link::{Link, Route};
use crate::events::Observer;
use crate::project::Settings;
use crate::saved_facts::{FleetObservations, LookupRecorder};

const DEFAULT_CONCURRENCY: usize = 25;

/// Hosts that may stay connected while they wait. Each costs a process and a few descriptors.
const MOST_WAITING_CONNECTIONS: usize = 128;

/// Three pipes and the process's own.
const DESCRIPTORS_A_CONNECTION: usize = 4;

/// For the runtime, sources, the API, and the other ends of the pipes while `ssh` is started.
const SPARE_DESCRIPTORS: usize = 64;

/// By host, the lookups that run a command of the playbook's choosing.
pub type TemplateCommands = BTreeMap<String, BTreeSet<String>>;

/// What the program around the engine supplies. By default nobody listens and nothing stops it.
#[derive(Clone, Default)]
pub struct Environment {
    pub observer: Option<Arc<dyn Observer>>,
    pub sudo_password: Option<PasswordSource>,
    /// If given, a login may ask for a password or a second factor.
    pub askpass: Option<Arc<Askpass>>,
    /// Cancelled to stop the run cleanly.
    pub stop: CancellationToken,
    pub dry_run: bool,
    /// Prepared states keep what went into them, for `diff` and `--expect`.
    pub keeps_inputs: bool,
    /// If given, it records the hosts' answers to lookups, for `facts save`.
    pub lookup_recorder: Option<Arc<LookupRecorder>>,
    /// If given, templates may run no other commands.
    pub approved_commands: Option<Arc<TemplateCommands>>,
    /// If given, what states observe is recorded there or, offline, comes from there.
    pub observations: Option<Arc<FleetObservations>>,
    /// A playbook test: what a dry run simulates counts as done.
    pub is_test: bool,
}

pub(super) struct Session {
    pub(super) environment: Environment,
    pub(super) commands: Mutex<TemplateCommands>,
    pub(super) connections: Connections,
    pub(super) cluster: ClusterReader,
    /// The host of `--kube-via`.
    pub(super) via: Option<Arc<Host>>,
    /// About the project as a whole.
    pub(super) warnings: Vec<Diagnostic>,
    pub(super) notes: RunNotes,
}

/// Every connection of the command, so that they share one limit and none is left open.
pub(super) struct Connections {
    options: ConnectOptions,
    waiting_places: Arc<Semaphore>,
    links: Mutex<Vec<Arc<Link>>>,
    observations: Option<Arc<FleetObservations>>,
}

impl Connections {
    pub(super) fn new(settings: &Settings, environment: &Environment) -> Self {
        let options = ConnectOptions {
            ssh_config: settings.ssh_config.clone(),
            control_persist: settings.control_persist.clone().unwrap_or_default(),
            sudo_password: environment.sudo_password.clone(),
            askpass: environment.askpass.clone(),
        };
        let waiting_places = Arc::new(Semaphore::new(waiting_places(concurrency(settings))));
        let observations = environment.observations.clone();
        Self { options, waiting_places, links: Mutex::default(), observations }
    }

    /// It is not contacted yet.
    pub(super) fn host(&self, id: &str, route: Route) -> Arc<Host> {
        // The runner's shell is always kept, and takes no host's place.
        let places =
            if id == RUNNER { Arc::new(Semaphore::new(1)) } else { self.waiting_places.clone() };
        let observations = self.observations.as_ref().map(|all| all.of(id)).unwrap_or_default();
        let host =
            Host::new(id.into(), Link::new(route, self.options.clone(), places, observations));
        self.links().push(host.link.clone());
        Arc::new(host)
    }

    pub(super) async fn close(&self) {
        let links = self.links().clone();
        futures::future::join_all(links.iter().map(|link| link.close())).await;
    }

    fn links(&self) -> MutexGuard<'_, Vec<Arc<Link>>> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn concurrency(settings: &Settings) -> usize {
    let wanted = settings.concurrency.map_or(DEFAULT_CONCURRENCY, |hosts| hosts.get().into());
    // Each host at work may block a thread, and so may each peer that its `mine.get` asks.
    memory::most_threads().map_or(wanted, |threads| wanted.min(threads.isqrt() - 1))
}

/// As many as the limit on open files leaves room for, beside the hosts at work and the peers that
/// their `mine.get` asks.
fn waiting_places(concurrency: usize) -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
    let all =
        limit.unwrap_or(usize::MAX).saturating_sub(SPARE_DESCRIPTORS) / DESCRIPTORS_A_CONNECTION;
    all.saturating_sub(2 * concurrency).max(all / 3).min(MOST_WAITING_CONNECTIONS)
}
