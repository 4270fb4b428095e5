//! All versions of all modules, usable or set aside.

use indexmap::IndexMap;
use saltern_contract::{FunctionSpec, Module, StateSpec};
use saltern_model::{Code, Diagnostic, FileTree, Position, Severity};
use semver::{Version, VersionReq};

use crate::loadable::{self, Language};

/// One version of one module.
pub struct Candidate {
    pub name: String,
    /// None if a broken manifest does not say.
    pub version: Option<Version>,
    /// Its manifest. None for a built-in module.
    pub origin: Option<Position>,
    pub requires: Vec<Requirement>,
    /// The error says why it cannot be used on every host.
    pub module: Result<Module, Diagnostic>,
}

/// A program that must be on the host.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub program: String,
    pub range: VersionReq,
    /// What prints its version, if not the usual.
    pub command: Option<String>,
    pub position: Position,
}

impl Candidate {
    /// "motd 1.0.0"
    pub fn title(&self) -> String {
        match &self.version {
            Some(version) => format!("{} {version}", self.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Default)]
pub struct Registry {
    /// By name, each with the newest version first.
    candidates: saltern_model::OrderedMap<String, Vec<Candidate>>,
    pub(crate) pins: IndexMap<String, VersionReq>,
}

impl Registry {
    pub fn built_in() -> Self {
        let families = [
            saltern_etcd::modules(),
            saltern_files::modules(),
            saltern_kubernetes::modules(),
            saltern_openstack::modules(),
            saltern_system::modules(),
            vec![crate::module_run::module(), crate::program::module()],
        ];
        let mut registry = Self::default();
        families.into_iter().flatten().for_each(|module| registry.add(module));
        registry
    }

    /// Adds a built-in module. Parts of one may come from several crates.
    pub fn add(&mut self, module: Module) {
        let versions = self.candidates.get_mut(&module.name).into_iter().flatten();
        let mut built_in = versions.filter(|candidate| candidate.origin.is_none());
        match built_in.find_map(|candidate| candidate.module.as_mut().ok()) {
            Some(known) => {
                known.states.extend(module.states);
                known.functions.extend(module.functions);
            }
            None => self.insert(Candidate {
                name: module.name.clone(),
                version: Some(module.version.clone()),
                origin: None,
                requires: Vec::new(),
                module: Ok(module),
            }),
        }
    }

    /// Adds what is under `_modules/` in a state tree. A faulty module is kept, set aside.
    pub fn load(&mut self, tree: &dyn FileTree, language: Language) {
        for mut candidate in loadable::load_all(tree, language) {
            let same =
                |other: &&Candidate| other.version == candidate.version && other.module.is_ok();
            let twin = self.versions_of(&candidate.name).iter().find(same);
            if let (Some(twin), Some(origin), Ok(_)) = (twin, &candidate.origin, &candidate.module)
            {
                let place =
                    twin.origin.as_ref().map_or("built in".into(), |at| format!("in {}", at.file));
                let error = Diagnostic::error(
                    Code::DuplicateModule,
                    format!("the same version is {place}"),
                );
                candidate.module =
                    Err(error.at(origin).hint("give one of them another name or version"));
            }
            self.insert(candidate);
        }
    }

    pub fn pin(&mut self, module: &str, range: VersionReq) {
        self.pins.insert(module.into(), range);
    }

    fn insert(&mut self, candidate: Candidate) {
        let versions = self.candidates.entry(candidate.name.clone()).or_default();
        let place = versions.partition_point(|other| other.version >= candidate.version);
        versions.insert(place, candidate);
        self.candidates.sort_keys();
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.candidates.keys().map(String::as_str)
    }

    /// The newest first.
    pub fn versions_of(&self, module: &str) -> &[Candidate] {
        self.candidates.get(module).map_or(&[], Vec::as_slice)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.values().flatten()
    }

    /// Every version that is not set aside.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.candidates().filter_map(|candidate| candidate.module.as_ref().ok())
    }

    /// A warning for each version that cannot be used on every host.
    pub fn set_aside(&self) -> Vec<Diagnostic> {
        let warn = |candidate: &Candidate| {
            let fault = candidate.module.as_ref().err()?;
            let message = format!("module {} cannot be used: {}", candidate.title(), fault.message);
            Some(Diagnostic { severity: Severity::Warning, message, ..fault.clone() })
        };
        self.candidates().filter_map(warn).collect()
    }

    /// In the newest version that has it, whatever a host would choose.
    pub fn state(&self, dotted: &str) -> Option<&StateSpec> {
        let (module, name) = dotted.split_once('.')?;
        self.versions_of(module).iter().find_map(|each| each.module.as_ref().ok()?.states.get(name))
    }

    /// As [`Self::state`].
    pub fn function(&self, dotted: &str) -> Option<&FunctionSpec> {
        let (module, name) = dotted.split_once('.')?;
        self.versions_of(module)
            .iter()
            .find_map(|each| each.module.as_ref().ok()?.functions.get(name))
    }

    pub fn state_names(&self) -> Vec<String> {
        self.dotted_names(|module| module.states.keys().collect())
    }

    pub fn function_names(&self) -> Vec<String> {
        self.dotted_names(|module| module.functions.keys().collect())
    }

    fn dotted_names(&self, of: impl Fn(&Module) -> Vec<&String>) -> Vec<String> {
        let each = self.modules().flat_map(|module| {
            of(module).into_iter().map(|name| format!("{}.{name}", module.name))
        });
        each.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}
