//! Hosts that are known only from saved facts.

use std::sync::Arc;

use saltern_model::{Code, Diagnostic, Value, list_briefly};
use saltern_transport::Observations;
use saltern_transport::kube::{ClusterOptions, ClusterReader};

use super::host::Host;
use super::link::Route;
use super::session::{Connections, Environment, Session};
use super::{Fleet, RUNNER};
use crate::project::Project;
use crate::saved_facts::{FleetObservations, SavedFacts, SavedHost};

impl Fleet {
    /// Its hosts answer lookups from what was saved, so nothing ever asks the cluster either.
    pub fn offline(
        project: Arc<Project>,
        environment: Environment,
        saved: Vec<Arc<SavedHost>>,
    ) -> Arc<Self> {
        let answers = environment.observations.as_ref().map(|all| all.cluster.clone());
        let answers = answers.unwrap_or_else(|| Observations::offline(Default::default()));
        let cluster = ClusterReader::new(ClusterOptions::default()).observing(answers);
        Self::offline_with(project, environment, saved, cluster)
    }

    /// `cluster` must be one that is offline.
    pub fn offline_with(
        project: Arc<Project>,
        environment: Environment,
        saved: Vec<Arc<SavedHost>>,
        cluster: ClusterReader,
    ) -> Arc<Self> {
        // An orchestration's own templates must not reach this machine either.
        let runner = Route::Saved(Arc::new(SavedHost {
            id: RUNNER.into(),
            machine: true,
            grains: Value::map([("id", RUNNER)]),
            ..SavedHost::default()
        }));
        let mut warnings = project.module_warnings();
        let observations = environment.observations.as_ref().filter(|_| !environment.is_test);
        warnings.extend(observations.and_then(|all| unobserved(all, &saved)));
        let connections = Connections::new(&project.settings, &environment);
        let host = |saved: Arc<SavedHost>| {
            (saved.id.clone(), connections.host(&saved.id, Route::Saved(saved.clone())))
        };
        let hosts = saved.into_iter().map(host).collect();
        let session = Session {
            commands: Default::default(),
            notes: Default::default(),
            environment,
            connections,
            cluster,
            via: None,
            warnings,
        };
        Arc::new(Self::assemble(session, project, hosts, runner))
    }

    pub fn is_of_profiles(&self) -> bool {
        self.hosts
            .values()
            .next()
            .and_then(|host| host.saved())
            .is_some_and(|saved| saved.is_profile && !self.is_test())
    }

    /// What `--facts` has of a host that cannot be reached, and the warning that goes with it.
    pub(super) fn stand_in_for(
        &self,
        id: &str,
    ) -> Result<Option<(Arc<Host>, Diagnostic)>, Diagnostic> {
        let folder =
            self.project.settings.facts.as_deref().filter(|folder| SavedFacts::exist_in(folder));
        let Some(facts) = folder.map(SavedFacts::read).transpose()? else { return Ok(None) };
        let message = format!(
            "{id} cannot be reached, so `mine.get` uses its facts saved on {}",
            facts.saved_on
        );
        let warning =
            Diagnostic::warning(Code::SavedPeer, message).hint("apply again when it is back");
        Ok(facts.host(id).map(|saved| (self.new_host(id, Route::Saved(saved.clone())), warning)))
    }
}

fn unobserved(all: &FleetObservations, hosts: &[Arc<SavedHost>]) -> Option<Diagnostic> {
    let ids = hosts.iter().filter(|it| it.machine && !all.has(&it.id)).map(|it| it.id.clone());
    let ids: Vec<_> = ids.collect();
    let message = format!("the saved facts hold no observations of {}", list_briefly(&ids));
    let warning = Diagnostic::warning(Code::NotChecked, message);
    (!ids.is_empty()).then(|| warning.hint("`saltern facts save DIR --observe` records them"))
}
