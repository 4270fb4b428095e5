//! Hosts that are known only from saved facts.

use std::sync::Arc;

use saltern_model::{Code, Diagnostic, Value};
use saltern_transport::kube::{ClusterOptions, ClusterReader};

use super::host::Host;
use super::link::Route;
use super::session::{Connections, Environment, Session};
use super::{Fleet, RUNNER};
use crate::project::Project;
use crate::saved_facts::{SavedFacts, SavedHost};

impl Fleet {
    /// Its hosts answer lookups from what was saved, so nothing ever asks the cluster either.
    pub fn offline(
        project: Arc<Project>,
        environment: Environment,
        saved: Vec<Arc<SavedHost>>,
    ) -> Arc<Self> {
        // An orchestration's own templates must not reach this machine either.
        let runner = Route::Saved(Arc::new(SavedHost {
            id: RUNNER.into(),
            machine: true,
            grains: Value::map([("id", RUNNER)]),
            ..SavedHost::default()
        }));
        let connections = Connections::new(&project.settings, &environment);
        let host = |saved: Arc<SavedHost>| {
            (saved.id.clone(), connections.host(&saved.id, Route::Saved(saved.clone())))
        };
        let hosts = saved.into_iter().map(host).collect();
        let (cluster, warnings) =
            (ClusterReader::new(ClusterOptions::default()), project.module_warnings());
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
            .is_some_and(|saved| saved.is_profile)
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
            "{id} cannot be reached, so its facts of {} stand in for it in `mine.get`",
            facts.saved_on
        );
        let warning =
            Diagnostic::warning(Code::SavedPeer, message).hint("apply again when it is back");
        Ok(facts.host(id).map(|saved| (self.new_host(id, Route::Saved(saved.clone())), warning)))
    }
}
