//! A project folder: its settings, its state and pillar trees, and its modules.

pub mod dependencies;
mod environments;
mod flags;
mod fleet_functions;
mod lines;
mod long_runs;
mod modules;
mod python;
mod reads;
mod releases;
mod salt_config;
mod salt_options;
mod settings;
mod shipped;
mod sops;
mod untrusted;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use saltern_model::{Code, Diagnostic, FileTree, Layers, Map, Position, Secrets, Value};
use saltern_modules::Registry;
use saltern_playbook::{DiskTree, Library};

pub use flags::{parse_pillar, parse_target};
pub(crate) use fleet_functions::MINE_GET;
pub use fleet_functions::Synced;
pub use long_runs::HookSettings;
pub use modules::ExtraModules;
pub(crate) use python::{Definition, Extension};
pub use reads::{Reads, Watcher};
pub use releases::{
    RELEASE_FILE, RELEASES_FOLDER, ReleaseSelector, own_releases, release_files, releases_in,
};
pub use salt_config::SaltConfig;
pub use settings::{FILE as SETTINGS_FILE, Settings};
pub use shipped::{SHIPPED_PREFIX, Shipped, Unmatched};
use untrusted::Fence;

use crate::fleet::Tree;

pub struct Project {
    pub settings: Settings,
    pub secrets: Secrets,
    pub tree: Arc<dyn FileTree>,

    pub pillar_tree: Arc<dyn FileTree>,
    pub states: Library,
    pub pillar: Library,
    pub registry: Registry,
    /// From `--grains`.
    pub grains: Value,
    pub(crate) python: Vec<Definition>,
    /// What would change every run in Salt, and would be left out of one here.
    pub(crate) refusals: Vec<Diagnostic>,
    /// The functions named `grains` of its modules.
    pub(crate) grain_sources: indexmap::IndexSet<String>,
    unsealed: Arc<sops::Unsealed>,
    parts: Parts,
}

/// What a project is put together from, beside its settings.
#[derive(Clone)]
struct Parts {
    /// By environment: the state roots, which come before the shipped files.
    states: IndexMap<String, Layers>,
    shipped: Arc<Shipped>,
    pillar: IndexMap<String, Layers>,
    extra_modules: ExtraModules,
    reads: Reads,
    /// Of what is rendered.
    watcher: Option<Watcher>,
}

impl Project {
    /// `flags` win over `saltern.yaml`, which wins over Salt's own files and then the defaults.
    /// An empty `folder` is the current one.
    pub fn open(
        folder: &Path,
        flags: Settings,
        extra_modules: ExtraModules,
    ) -> Result<Self, Vec<Diagnostic>> {
        Self::from_settings(resolve(folder, flags, &Fence::none())?, extra_modules)
    }

    /// For a command that renders nothing, and so must work before `saltern fetch` has run.
    pub fn open_without_dependencies(
        folder: &Path,
        mut flags: Settings,
        extra_modules: ExtraModules,
    ) -> Result<Self, Vec<Diagnostic>> {
        flags.fetched.is_unused = true;
        Self::open(folder, flags, extra_modules)
    }

    /// For a change under review: the project's own files cannot lead to any outside its folder.
    /// What is needed only to reach hosts may be missing, and nothing is decrypted.
    pub fn open_untrusted(
        folder: &Path,
        flags: Settings,
        extra_modules: ExtraModules,
    ) -> Result<Self, Vec<Diagnostic>> {
        let fence = Fence::around(folder, &flags);
        let settings = Settings { is_under_review: true, ..resolve(folder, flags, &fence)? };
        fence.admit_releases(&settings)?;
        Self::from_settings(settings, extra_modules)
    }

    fn from_settings(
        settings: Settings,
        extra_modules: ExtraModules,
    ) -> Result<Self, Vec<Diagnostic>> {
        let roots = [settings.all_roots(|it| &it.states), settings.all_roots(|it| &it.pillar_root)]
            .concat();
        let reads = Reads::default();
        let on_disk = |folders: &[PathBuf]| {
            let tree = |root: &PathBuf| {
                let tree: Arc<dyn FileTree> = Arc::new(DiskTree::new(root, &roots));
                if settings.is_under_review {
                    Arc::new(reads::Watched(tree, reads.watcher()))
                } else {
                    tree
                }
            };
            Layers(folders.iter().map(tree).collect())
        };
        let each = settings.environments.iter().map(|(name, roots)| {
            ((name.clone(), on_disk(&roots.states)), (name.clone(), on_disk(&roots.pillar_root)))
        });
        let (states, pillar) = each.collect();
        let parts = Parts {
            states,
            shipped: Arc::new(Shipped::current()),
            pillar,
            extra_modules,
            reads,
            watcher: None,
        };
        Self::assemble(settings, parts, Secrets::default())
    }

    fn assemble(
        settings: Settings,
        parts: Parts,
        secrets: Secrets,
    ) -> Result<Self, Vec<Diagnostic>> {
        let (saltenv, pillarenv) = (settings.saltenv.as_deref(), settings.chosen_pillarenv());
        let tree = environments::as_one(&parts.states, Some(parts.shipped.clone()), saltenv);
        let grains = settings.grains.as_deref().map(read_grains).transpose()?;
        let pillar_tree = environments::as_one(&parts.pillar, None, pillarenv);
        let unsealed = Arc::new(sops::Unsealed::new(
            pillar_tree.clone(),
            Some(secrets.clone()).filter(|_| !settings.is_under_review),
        ));
        let watched = |watcher| Arc::new(reads::Watched(tree.clone(), watcher)) as _;
        let sources = parts.watcher.clone().map_or(tree.clone(), watched);
        let states = Library::of_environments(sources, parts.states.keys(), saltenv);
        let pillar = Library::of_environments(unsealed.clone(), parts.pillar.keys(), pillarenv);
        let libraries = states.environments().chain(pillar.environments());
        for renderer in libraries.filter(|_| settings.is_under_review).map(Library::renderer) {
            renderer.record_branches();
            if Self::reuses_work() {
                renderer.reuse(&settings.renders);
            }
        }
        let registry = modules::registry(&settings, parts.extra_modules, tree.as_ref(), &states)?;
        let with_grains =
            registry.modules().filter(|it| it.api >= 2 && it.functions.contains_key("grains"));
        let project = Self {
            grain_sources: with_grains.map(|module| format!("{}.grains", module.name)).collect(),
            refusals: Vec::new(),
            states,
            pillar,
            pillar_tree,
            registry,
            grains: grains.unwrap_or_else(|| Map::default().into()),
            secrets,
            settings,
            python: python::definitions(tree.as_ref()),
            tree,
            unsealed,
            parts,
        };
        Ok(Self { refusals: project.find_refusals(), ..project })
    }

    /// False has a review do all its work anew for each host and file, to compare the results.
    pub fn reuses_work() -> bool {
        std::env::var_os("SALTERN_NO_REUSE").is_none()
    }

    /// This project with a release's files in front of its own. `roots` are their folders on disk.
    pub fn under(&self, mut files: Layers, roots: &[PathBuf]) -> Result<Self, Vec<Diagnostic>> {
        let (mut parts, mut settings) = (self.parts.clone(), self.settings.clone());
        let own = parts.states.entry(self.states.name().into()).or_default();
        files.0.append(&mut own.0);
        *own = files;
        settings.states = [roots, &self.settings.states].concat();
        settings.environments.entry(self.states.name().into()).or_default().states =
            settings.states.clone();
        Self::assemble(settings, parts, self.secrets.clone())
    }

    /// This project with other versions of the shipped files.
    pub fn with_shipped(&self, shipped: Shipped) -> Result<Self, Vec<Diagnostic>> {
        let parts = Parts { shipped: Arc::new(shipped), ..self.parts.clone() };
        Self::assemble(self.settings.clone(), parts, self.secrets.clone())
    }

    /// This project as a review sees it, with placeholders for what SOPS has encrypted.
    pub fn sealed(&self) -> Result<Self, Vec<Diagnostic>> {
        self.with_settings(|settings| settings.is_under_review = true)
    }

    /// `edit` must leave the roots alone.
    pub fn with_settings(&self, edit: impl FnOnce(&mut Settings)) -> Result<Self, Vec<Diagnostic>> {
        let mut settings = self.settings.clone();
        edit(&mut settings);
        Self::assemble(settings, self.parts.clone(), self.secrets.clone())
    }

    /// Whether a pillar that was rendered has placeholders for encrypted values.
    pub(crate) fn has_placeholders(&self) -> bool {
        self.unsealed.has_placeholders()
    }

    /// Those in its state and pillar roots so far, if it is under review.
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.parts.reads.so_far()
    }

    /// This project, with `watcher` told of each state file and source that is rendered.
    pub fn watched_by(&self, watcher: Watcher) -> Result<Self, Vec<Diagnostic>> {
        let parts = Parts { watcher: Some(watcher), ..self.parts.clone() };
        Self::assemble(self.settings.clone(), parts, self.secrets.clone())
    }

    pub fn shipped(&self) -> &Shipped {
        &self.parts.shipped
    }

    pub fn extra_modules(&self) -> ExtraModules {
        self.parts.extra_modules
    }

    /// Whether a state root has this path, so that no shipped file of that name is read.
    pub fn has_own(&self, path: &str) -> bool {
        self.parts.states.get(self.states.name()).is_some_and(|own| own.find(path).is_ok())
    }

    /// Masks from now on what `secrets` lists of this pillar.
    pub fn learn_secrets(&self, pillar: &Value) {
        let listed = self.settings.secrets.iter().filter_map(|path| pillar.traverse(path, ":"));
        listed.for_each(|value| self.secrets.add_value(value));
    }

    pub fn sharing_secrets_with(self, other: &Self) -> Self {
        Self { secrets: other.secrets.clone(), ..self }
    }

    /// The tree that holds a file, given by its real path, and its path there.
    pub fn place_of(&self, file: &Path) -> Option<(Tree, String)> {
        let under = |roots: &[PathBuf]| {
            roots.iter().find_map(|root| {
                Some(file.strip_prefix(root.canonicalize().ok()?).ok()?.to_str()?.to_owned())
            })
        };
        let in_pillar = under(&self.settings.pillar_root).map(|path| (Tree::Pillar, path));
        in_pillar.or_else(|| Some((Tree::States, under(&self.settings.states)?)))
    }

    /// The path in the state tree of an SLS.
    pub fn path_of(&self, sls: &str) -> Option<String> {
        self.states.path_of(sls)
    }

    pub fn is_shipped(&self, sls: &str) -> bool {
        let file = self.path_of(sls).and_then(|path| self.tree.find(&path).ok());
        file.is_some_and(|file| file.shown.starts_with(SHIPPED_PREFIX))
    }

    /// Whether a dependency has brought this SLS.
    pub fn is_fetched(&self, sls: &str) -> bool {
        let file = self.path_of(sls).and_then(|path| self.tree.find(&path).ok());
        file.is_some_and(|it| {
            self.settings.fetched.roots.values().any(|root| Path::new(&*it.shown).starts_with(root))
        })
    }

    /// Takes out of `names` the project's copies of the files that ship under `folder`, such as
    /// `upgrade.kubeadm`. They mean nothing by themselves.
    pub fn take_copies(&self, names: &mut Vec<String>, folder: &str) -> Vec<String> {
        let is_copy = |name: &mut String| {
            name.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                && self.path_of(name).is_some_and(|path| self.shipped().find(&path).is_ok())
        };
        names.extract_if(.., is_copy).collect()
    }
}

fn resolve(folder: &Path, mut flags: Settings, fence: &Fence) -> Result<Settings, Vec<Diagnostic>> {
    if !Path::new(".").join(folder).is_dir() {
        return Err(missing(folder).into());
    }
    flags.find_in(folder);
    let own = Settings::read(folder, fence)?;
    let salts = salt_config::read(folder, fence, &own, flags.local || own.local)?;
    let is_chosen = flags.local || flags.on_nodes || flags.roster.is_some();
    let named_roster = own.roster.clone().or(salts.roster.clone());
    let mut settings = flags.over(own).over(salts);
    fence.admit_settings(&mut settings)?;
    let facts = settings.facts.take();
    let pillar_root = std::mem::take(&mut settings.pillar_root);
    // A run that names another environment does not need this one.
    let is_other = settings.saltenv.as_ref().is_some_and(|name| name != saltern_model::BASE);
    settings.states.retain(|root| !is_other || root.exists());
    let mut errors: Vec<_> =
        settings.paths().filter(|path| !path.exists()).map(|path| missing(path)).collect();
    if !matches!(settings.pillar, Value::Null | Value::Map(_)) {
        let error = Diagnostic::error(
            Code::InvalidSetting,
            format!("`pillar` is {}", settings.pillar.kind()),
        );
        errors.push(error.hint(r#"give a map, such as --pillar '{"key": "value"}'"#));
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    let first_present =
        |names: &[&str]| names.iter().map(|name| folder.join(name)).find(|path| path.exists());
    let defaults = Settings {
        states: vec![first_present(&["states", "salt"]).unwrap_or_else(|| folder.join("states"))],
        pillar_root: vec![folder.join("pillar")],
        pillar: Map::default().into(),
        roster: first_present(&["roster", "roster.yaml"])
            .filter(|_| settings.roster_command.is_none()),
        ..Settings::default()
    };
    let salt_config = std::mem::take(&mut settings.salt_config);
    let mut settings =
        Settings { facts, pillar_root, ..settings }.over(Settings { salt_config, ..defaults });
    dependencies::resolve(&mut settings, folder, fence)?;
    environments::resolve(&mut settings, fence)?;
    fence.admit_settings(&mut settings)?;
    let is_unused = !is_chosen && (settings.local || !settings.has_roster());
    let unused_roster = named_roster.or(first_present(&["roster", "roster.yaml", "roster.yml"]));
    Ok(Settings {
        folder: folder.into(),
        unused_roster: unused_roster.filter(|_| is_unused),
        ..settings
    })
}

fn missing(path: &Path) -> Diagnostic {
    Diagnostic::error(Code::MissingFile, format!("`{}` does not exist", path.display()))
        .hint(format!("correct the flag or Salt's option, or set the path in {}", settings::FILE))
}

fn read_grains(file: &Path) -> Result<Value, Diagnostic> {
    match read_data_if_present(file)?.ok_or_else(|| missing(file))? {
        Value::Null => Ok(Map::default().into()),
        grains @ Value::Map(_) => Ok(grains),
        other => {
            Err(Diagnostic::error(Code::InvalidSetting, format!("the grains are {}", other.kind()))
                .at(&Position::new(file.to_string_lossy(), 1))
                .hint("write a map of grain names to values"))
        }
    }
}

/// A file's text, less any BOM.
pub fn read_if_present(file: &Path) -> Result<Option<String>, Diagnostic> {
    match saltern_playbook::unsaved(file).map_or_else(|| std::fs::read_to_string(file), Ok) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            let message = format!("cannot read `{}`: {error}", file.display());
            Err(Diagnostic::error(Code::UnreadableFile, message)
                .hint("it must be a readable UTF-8 file"))
        }
    }
}

/// JSON, or YAML as Salt reads it.
pub fn read_data_if_present(file: &Path) -> Result<Option<Value>, Diagnostic> {
    let Some(text) = read_if_present(file)? else { return Ok(None) };
    if let Ok(json) = serde_json::from_str(&text) {
        return Ok(Some(json));
    }
    saltern_playbook::load_yaml(&text).map(Some).map_err(|error| {
        let position = Position::new(file.to_string_lossy(), line_at(&text, error.offset));
        Diagnostic {
            hint: error.hint,
            ..Diagnostic::error(Code::YamlSyntax, error.message).at(&position)
        }
    })
}

/// Salt's YAML loader, as modules are given it.
pub fn load_yaml(text: &str) -> Result<Value, String> {
    saltern_playbook::load_yaml(text).map_err(|error| with_line(text, &error))
}

pub(crate) fn load_yaml_with(text: &str, plain: fn(&str) -> Value) -> Result<Value, String> {
    saltern_playbook::load_yaml_with(text, plain).map_err(|error| with_line(text, &error))
}

fn with_line(text: &str, error: &saltern_playbook::YamlError) -> String {
    format!("line {}: {}", line_at(text, error.offset), error.message)
}

fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').fold(1, |line, _| line + 1)
}
