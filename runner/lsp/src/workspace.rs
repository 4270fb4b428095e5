//! The project that a file belongs to, and the hosts that stand in for its fleet.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use saltern_engine::{
    Declaration, Environment, ExtraModules, Fleet, Member, Preparer, Project, SETTINGS_FILE,
    Settings, Tree, declarations,
};
use saltern_model::{Diagnostic, Position, Value};
use saltern_orchestrator::Procedures;
use saltern_playbook::{HostView, Library, sls_name};
use saltern_review::Question;
use tokio::runtime::Handle;

/// Completion offers the keys of this many hosts' pillars and grains.
const SAMPLED_HOSTS: usize = 50;

/// What the program around the server supplies.
pub struct Setup {
    pub flags: Settings,
    pub modules: ExtraModules,
    pub procedures: Procedures,
}

impl Setup {
    pub(crate) fn open(&self, root: &Path) -> Result<Arc<Project>, Vec<Diagnostic>> {
        self.open_for(root, None)
    }

    /// With `hosts` as its target.
    pub(crate) fn open_for(
        &self,
        root: &Path,
        hosts: Option<Vec<String>>,
    ) -> Result<Arc<Project>, Vec<Diagnostic>> {
        let mut flags = self.flags.clone();
        flags.target = hosts.map(|hosts| format!("L@{}", hosts.join(","))).or(flags.target);
        if flags.states.is_empty() && !is_project(root) {
            flags.states.push(root.into());
        }
        Project::open_untrusted(root, flags, self.modules).map(Arc::new)
    }
}

fn is_project(folder: &Path) -> bool {
    folder.join(SETTINGS_FILE).is_file()
        || ["states", "salt"].iter().any(|it| folder.join(it).is_dir())
}

/// A folder with a top file and nothing else is a state root, and so is a formula's repository.
pub(crate) fn root_of(file: &Path) -> Option<PathBuf> {
    let nearest = |is_root: &dyn Fn(&Path) -> bool| file.ancestors().skip(1).find(|it| is_root(it));
    let holds_it = |folder: &Path| {
        ["states", "salt", "pillar"].iter().any(|it| file.starts_with(folder.join(it)))
    };
    let is_sls = file.extension().is_some_and(|it| it == "sls" || it == "jinja");
    let root = nearest(&|folder| folder.join(SETTINGS_FILE).is_file())
        .or_else(|| nearest(&|folder| is_project(folder) && holds_it(folder)))
        .or_else(|| {
            nearest(&|folder| {
                folder.join("top.sls").is_file() || is_sls && folder.join(".git").exists()
            })
        });
    root.map(Path::to_owned)
}

pub(crate) struct Workspace {
    pub root: PathBuf,
    pub project: Arc<Project>,
    pub modules: Vec<Declaration>,
    fleet: Option<Arc<Fleet>>,
    views: OnceLock<Vec<HostView>>,
}

impl Workspace {
    pub fn open(setup: &Setup, root: &Path) -> Option<Self> {
        let project = setup.open(root).ok()?;
        let fleet = saltern_review::offline_fleet(&project, &Environment::default());
        Some(Self {
            root: root.into(),
            modules: declarations(&project, None).unwrap_or_default(),
            fleet: fleet.ok().map(|(fleet, _)| fleet),
            views: OnceLock::new(),
            project,
        })
    }

    pub fn views(&self) -> &[HostView] {
        self.views.get_or_init(|| {
            let Some(fleet) = &self.fleet else { return Vec::new() };
            let view =
                |host| Some(Handle::current().block_on(Preparer::new(fleet, host)).ok()?.view);
            fleet.hosts.values().take(SAMPLED_HOSTS).filter_map(view).collect()
        })
    }

    pub fn states(&self) -> impl Iterator<Item = (String, &Member)> {
        self.modules.iter().flat_map(|module| {
            module.states.iter().map(|(name, it)| (format!("{}.{name}", module.name), it))
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = (String, &Member)> {
        self.modules.iter().flat_map(|module| {
            module.functions.iter().map(|(name, it)| (format!("{}.{name}", module.name), it))
        })
    }

    /// The tree that holds this file, and its path there.
    pub fn place(&self, file: &Path) -> (&Library, Option<String>) {
        match self.project.place_of(file) {
            Some((Tree::Pillar, path)) => (&self.project.pillar, Some(path)),
            other => (&self.project.states, other.map(|(_, path)| path)),
        }
    }

    pub fn is_pillar(&self, file: &Path) -> bool {
        std::ptr::eq(self.place(file).0, &self.project.pillar)
    }

    /// The name of this file, if it is an SLS of states.
    pub fn sls_of(&self, file: &Path) -> Option<String> {
        let path = self.place(file).1.filter(|path| !self.is_pillar(file) && path != "top.sls")?;
        sls_name(&path)
    }

    /// As `why pillar` answers for each host, with the secrets masked.
    pub fn origins(&self, key: &str) -> Vec<(String, Value)> {
        let Some(fleet) = &self.fleet else { return Vec::new() };
        let report = Handle::current().block_on(saltern_review::why(
            fleet,
            Procedures(&[]),
            &Question::Pillar(key.into()),
            &[],
        ));
        let each = report.hosts.iter().flat_map(|(id, host)| {
            host.body.values().flat_map(Value::items).map(move |it| (id.clone(), it.clone()))
        });
        each.collect()
    }
}

/// From `file:line`.
pub(crate) fn position(place: &str) -> Option<Position> {
    let (file, line) = place.rsplit_once(':')?;
    Some(Position::new(file, line.parse().ok()?))
}
