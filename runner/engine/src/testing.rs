//! A fleet for unit tests: files in a scratch folder, and hosts that are never contacted.

use std::sync::Arc;

use saltern_model::Value;
use tempfile::TempDir;

use crate::{Checked, Environment, Fleet, HostError, Project, SavedHost, Settings, check_playbook};

pub struct Site {
    pub fleet: Arc<Fleet>,
    _folder: TempDir,
}

impl Site {
    /// `web1` and `web2` run Debian, and `db1` Rocky.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (path, text) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let project = Project::open(folder.path(), Settings::default(), |_| Vec::new()).unwrap();
        let hosts = [("web1", "Debian"), ("web2", "Debian"), ("db1", "Rocky")].map(|(id, os)| {
            let grains = Value::map([("id", id), ("os", os)]);
            Arc::new(SavedHost { id: id.into(), machine: true, grains, ..SavedHost::default() })
        });
        let fleet = Fleet::offline(Arc::new(project), Environment::default(), hosts.into());
        Self { fleet, _folder: folder }
    }

    pub fn with_main(sls: &str) -> Self {
        Self::new(&[("states/main.sls", sls)])
    }

    pub async fn check(&self, host: &str) -> Result<Checked, HostError> {
        check_playbook(&self.fleet, &self.fleet.hosts[host], &["main".into()]).await
    }
}
