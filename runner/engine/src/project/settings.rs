//! `saltern.yaml`, and the flags that it holds defaults for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{Code, Diagnostic, Value};
use saltern_playbook::Renders;
use serde::{Deserialize, Deserializer};

use super::dependencies::{Dependency, Fetched};
use super::long_runs::{HookSettings, JournalSettings};
use super::releases::ReleaseSelector;
use super::untrusted::Fence;

pub const FILE: &str = "saltern.yaml";

/// An empty field means "not said", so that one source can be merged over another.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The versions of saltern that the project is written for.
    pub saltern: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub states: Vec<PathBuf>,
    #[serde(alias = "pillar-root", deserialize_with = "one_or_many")]
    pub pillar_root: Vec<PathBuf>,
    /// The roots of Salt's other environments. Once resolved, of all of them, and the two above
    /// are those of the run's.
    pub environments: IndexMap<String, Roots>,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub pillarenv_from_saltenv: Option<bool>,
    pub ext_pillar: Option<Value>,
    pub ext_pillar_first: Option<bool>,
    pub pillar_merge_lists: Option<bool>,
    pub pillar_source_merging_strategy: Option<MergeStrategy>,
    pub pillar_includes_override_sls: Option<bool>,
    /// For every state that does not say.
    pub failhard: Option<bool>,
    pub roster_defaults: Option<Value>,
    /// Options of Salt's configuration, and extension folders, to go on without.
    pub ignore_salt_options: Vec<String>,
    #[serde(skip)]
    pub salt_config: super::SaltConfig,
    pub pillar: Value,
    pub grains: Option<PathBuf>,
    pub local: bool,
    pub roster: Option<PathBuf>,
    /// Prints the roster. It is run in the project's folder, and never under review.
    pub roster_command: Option<String>,
    /// One that the project has, where no flag has chosen other hosts and yet it is not used.
    #[serde(skip)]
    pub unused_roster: Option<PathBuf>,
    /// How to log in to the cluster's Nodes, which are the hosts if there is no roster.
    pub nodes: Option<Value>,
    /// `--nodes`: they are the hosts even if there is one.
    #[serde(skip)]
    pub on_nodes: bool,
    pub target: Option<String>,
    /// The hosts that `--target` lists by name, each of which must exist.
    #[serde(skip)]
    pub listed_hosts: Vec<String>,
    #[serde(alias = "ssh-config")]
    pub ssh_config: Option<PathBuf>,
    #[serde(alias = "control-persist")]
    pub control_persist: Option<saltern_transport::ControlPersist>,
    pub concurrency: Option<std::num::NonZeroU16>,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    #[serde(alias = "kube-via")]
    pub kube_via: Option<String>,
    pub facts: Option<PathBuf>,
    pub format: Option<String>,
    /// The versions of Kubernetes that `check` holds objects to.
    pub kubernetes: Value,
    /// For each program, the versions or ranges that `check` tries modules with.
    pub clients: IndexMap<String, Value>,
    /// Encrypted pillar values read as placeholders, and templates note the branches that they take.
    #[serde(skip)]
    pub is_under_review: bool,
    /// Under review: the renders that may be used again, which other projects may share.
    #[serde(skip)]
    pub renders: Arc<Renders>,
    /// The project's own folder.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Pillar paths whose values are masked.
    pub secrets: Vec<String>,
    /// Version ranges that loadable modules are pinned to.
    pub modules: IndexMap<String, String>,
    pub nodegroups: Value,
    /// Salt's settings of Jinja, for file templates and for SLS files.
    pub jinja_env: Option<Value>,
    pub jinja_sls_env: Option<Value>,
    pub journal: Option<JournalSettings>,
    /// By orchestration or product, and then by stage.
    pub hooks: IndexMap<String, IndexMap<String, HookSettings>>,
    pub upgrade: Option<ReleaseSelector>,
    /// An allowed-signers file. With one, only shipped releases and signed bundles are used.
    pub signers: Option<PathBuf>,
    /// One that is being checked or tested, and so counts as if it were under `releases/`.
    #[serde(skip)]
    pub own_release: Option<PathBuf>,
    /// The product that is being installed, and its version.
    #[serde(skip)]
    pub installs: Option<(String, semver::Version)>,
    /// Other people's formulas and modules, by name.
    pub dependencies: IndexMap<String, Dependency>,
    #[serde(skip)]
    pub fetched: Fetched,
    /// By product: what `--set` would give its releases.
    pub options: IndexMap<String, IndexMap<String, Value>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roots {
    #[serde(deserialize_with = "one_or_many")]
    pub states: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")]
    pub pillar_root: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeStrategy {
    #[serde(alias = "smart")]
    Recurse,
    Overwrite,
}

impl Settings {
    pub(super) fn read(folder: &Path, fence: &Fence) -> Result<Self, Diagnostic> {
        let file = folder.join(FILE);
        let Some(text) = super::read_if_present(fence.admit(&file)?)? else {
            return Ok(Self::default());
        };
        let mut settings: Self = saltern_modules::read_versioned(&text, &file.to_string_lossy())?;
        if settings.roster.is_some() && settings.roster_command.is_some() {
            let error = Diagnostic::error(
                Code::InvalidSetting,
                "`roster` and `roster_command` are both set",
            );
            let line =
                saltern_modules::line_of_key(&text, &file.to_string_lossy(), &["roster_command"]);
            return Err(error.at(&line).hint("remove one of them"));
        }
        // Salt's loader keeps the spelling of `1.30`.
        let spelled = super::load_yaml(&text).unwrap_or_default();
        let part = |key| spelled.get(key).cloned().unwrap_or_default();
        settings.pillar = part("pillar");
        settings.kubernetes = part("kubernetes");
        for (program, versions) in &mut settings.clients {
            *versions = part("clients").get(program).cloned().unwrap_or_default();
        }
        settings.paths().for_each(|path| *path = folder.join(&path));
        for Roots { states, pillar_root } in settings.environments.values_mut() {
            states.iter_mut().chain(pillar_root).for_each(|path| *path = folder.join(&path));
        }
        Ok(settings)
    }

    /// Whether this folder's file sets `facts`, whatever else is wrong with the project.
    pub fn names_facts(folder: &Path) -> bool {
        Self::read(folder, &Fence::none()).is_ok_and(|own| own.facts.is_some())
    }

    /// Of every environment.
    pub fn all_roots(&self, which: fn(&Roots) -> &Vec<PathBuf>) -> Vec<PathBuf> {
        self.environments.values().flat_map(which).cloned().collect()
    }

    pub(super) fn chosen_pillarenv(&self) -> Option<&str> {
        let follows = self.saltenv.as_deref().filter(|_| self.pillarenv_from_saltenv == Some(true));
        self.pillarenv.as_deref().or(follows)
    }

    pub fn merging(&self) -> saltern_playbook::Merging {
        saltern_playbook::Merging {
            overwrites: self.pillar_source_merging_strategy == Some(MergeStrategy::Overwrite),
            joins_lists: self.pillar_merge_lists == Some(true),
            includes_win: self.pillar_includes_override_sls == Some(true),
        }
    }

    pub fn has_roster(&self) -> bool {
        self.roster.is_some() || self.roster_command.is_some()
    }

    pub fn wants_nodes(&self) -> bool {
        !self.local && !self.has_roster() && (self.on_nodes || self.nodes.is_some())
    }

    pub fn find_in(&mut self, folder: &Path) {
        self.paths().for_each(|path| *path = super::flags::path_in(path, folder));
    }

    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Self {
            states,
            pillar_root,
            grains,
            roster,
            ssh_config,
            kubeconfig,
            facts,
            signers,
            ..
        } = self;
        let files = [grains, roster, ssh_config, kubeconfig, facts, signers].into_iter().flatten();
        states.iter_mut().chain(pillar_root).chain(files)
    }

    /// These settings, with `defaults` wherever they are silent.
    pub(super) fn over(self, mut defaults: Self) -> Self {
        // `--local`, `--nodes` and `--roster` are one choice, made by whichever speaks first.
        let chosen = self.local || self.on_nodes || self.has_roster();
        let or = |own: Vec<PathBuf>, other| if own.is_empty() { other } else { own };
        for (base, own) in
            [(&mut defaults.pillar, self.pillar), (&mut defaults.nodegroups, self.nodegroups)]
        {
            if !own.is_null() {
                base.merge(own);
            }
        }
        defaults.clients.extend(self.clients);
        defaults.environments.extend(self.environments);
        defaults.ignore_salt_options.extend(self.ignore_salt_options);
        defaults.secrets.extend(self.secrets);
        defaults.modules.extend(self.modules);
        defaults.hooks.extend(self.hooks);
        defaults.options.extend(self.options);
        defaults.dependencies.extend(self.dependencies);
        Self {
            on_nodes: self.on_nodes,
            nodes: self.nodes.or(defaults.nodes),
            saltern: self.saltern.or(defaults.saltern),
            kubernetes: if self.kubernetes.is_null() {
                defaults.kubernetes
            } else {
                self.kubernetes
            },
            states: or(self.states, defaults.states),
            pillar_root: or(self.pillar_root, defaults.pillar_root),
            grains: self.grains.or(defaults.grains),
            local: if chosen { self.local } else { defaults.local },
            roster: if chosen { self.roster } else { defaults.roster },
            roster_command: if chosen { self.roster_command } else { defaults.roster_command },
            listed_hosts: self.listed_hosts,
            target: self.target.or(defaults.target),
            ssh_config: self.ssh_config.or(defaults.ssh_config),
            control_persist: self.control_persist.or(defaults.control_persist),
            renders: self.renders,
            concurrency: self.concurrency.or(defaults.concurrency),
            kubeconfig: self.kubeconfig.or(defaults.kubeconfig),
            context: self.context.or(defaults.context),
            kube_via: self.kube_via.or(defaults.kube_via),
            facts: self.facts.or(defaults.facts),
            format: self.format.or(defaults.format),
            jinja_env: self.jinja_env.or(defaults.jinja_env),
            jinja_sls_env: self.jinja_sls_env.or(defaults.jinja_sls_env),
            journal: self.journal.or(defaults.journal),
            saltenv: self.saltenv.or(defaults.saltenv),
            pillarenv: self.pillarenv.or(defaults.pillarenv),
            pillarenv_from_saltenv: self.pillarenv_from_saltenv.or(defaults.pillarenv_from_saltenv),
            ext_pillar: self.ext_pillar.or(defaults.ext_pillar),
            ext_pillar_first: self.ext_pillar_first.or(defaults.ext_pillar_first),
            pillar_merge_lists: self.pillar_merge_lists.or(defaults.pillar_merge_lists),
            pillar_source_merging_strategy: self
                .pillar_source_merging_strategy
                .or(defaults.pillar_source_merging_strategy),
            pillar_includes_override_sls: self
                .pillar_includes_override_sls
                .or(defaults.pillar_includes_override_sls),
            failhard: self.failhard.or(defaults.failhard),
            roster_defaults: self.roster_defaults.or(defaults.roster_defaults),

            upgrade: self.upgrade.or(defaults.upgrade),
            signers: self.signers.or(defaults.signers),
            fetched: self.fetched,
            ..defaults
        }
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let path = |item: &Value| item.scalar_text().map(PathBuf::from);
    let paths = Value::deserialize(deserializer)?.items().iter().map(path).collect::<Option<_>>();
    paths.ok_or_else(|| serde::de::Error::custom("expected a folder or a list of folders"))
}
