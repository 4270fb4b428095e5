//! A project folder: its settings, its state and pillar trees, and its modules.

mod lines;
mod modules;
mod salt_config;
mod settings;
pub(crate) mod shipped;
mod sops;
mod untrusted;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltern_model::{Code, Diagnostic, FileTree, Layers, Map, Position, Secrets, Value};
use saltern_modules::Registry;
use saltern_playbook::{DiskTree, Library};

pub use settings::{Settings, parse_pillar};
use untrusted::Fence;

pub struct Project {
    pub settings: Settings,
    pub secrets: Secrets,
    pub(crate) tree: Arc<dyn FileTree>,
    pub(crate) pillar_tree: Arc<dyn FileTree>,
    pub(crate) states: Library,
    pub(crate) pillar: Library,
    pub(crate) registry: Registry,
    /// From `--grains`.
    pub(crate) grains: Value,
}

impl Project {
    /// `flags` win over `saltern.yaml`, which wins over Salt's own files and then the defaults.
    /// An empty `folder` is the current one.
    pub fn open(folder: &Path, flags: Settings) -> Result<Self, Vec<Diagnostic>> {
        Self::from_settings(resolve(folder, flags, &Fence::none())?)
    }

    /// For a change under review: the project's own files cannot lead to any outside its folder.
    /// What is needed only to reach hosts may be missing, and nothing is decrypted.
    pub fn open_untrusted(folder: &Path, flags: Settings) -> Result<Self, Vec<Diagnostic>> {
        let fence = Fence::around(folder, &flags);
        let settings = Settings { is_under_review: true, ..resolve(folder, flags, &fence)? };
        fence.admit_releases(&settings)?;
        Self::from_settings(settings)
    }

    fn from_settings(settings: Settings) -> Result<Self, Vec<Diagnostic>> {
        let roots = [settings.states.as_slice(), &settings.pillar_root].concat();
        let on_disk = |folders: &[PathBuf]| {
            let tree = |root: &PathBuf| Arc::new(DiskTree::new(root, &roots)) as Arc<dyn FileTree>;
            Layers(folders.iter().map(tree).collect())
        };
        let (states, pillar) = (on_disk(&settings.states), on_disk(&settings.pillar_root));
        Self::from_trees(settings, states, pillar, Secrets::default())
    }

    pub(crate) fn from_trees(
        settings: Settings,
        mut states: Layers,
        pillar: Layers,
        secrets: Secrets,
    ) -> Result<Self, Vec<Diagnostic>> {
        states.0.push(Arc::new(shipped::shipped()));
        let tree: Arc<dyn FileTree> = Arc::new(states);
        let grains = settings.grains.as_deref().map(read_grains).transpose()?;
        let pillar_tree: Arc<dyn FileTree> = Arc::new(pillar);
        let unsealed = sops::Unsealed::new(
            pillar_tree.clone(),
            Some(secrets.clone()).filter(|_| !settings.is_under_review),
        );
        let states = Library::new(tree.clone());
        let pillar = Library::new(Arc::new(unsealed));
        if settings.is_under_review {
            [&states, &pillar].iter().for_each(|library| library.renderer().record_branches());
        }
        let registry = modules::registry(&settings, tree.as_ref(), &states)?;
        Ok(Self {
            states,
            pillar,
            pillar_tree,
            registry,
            grains: grains.unwrap_or_else(|| Map::new().into()),
            secrets,
            settings,
            tree,
        })
    }

    /// This project with a release's files in front of its own. `roots` are their folders on disk.
    pub(crate) fn under(
        &self,
        mut files: Layers,
        roots: &[PathBuf],
    ) -> Result<Self, Vec<Diagnostic>> {
        files.0.push(self.tree.clone());
        let states = [roots, &self.settings.states].concat();
        let settings = Settings { states, ..self.settings.clone() };
        Self::from_trees(
            settings,
            files,
            Layers(vec![self.pillar_tree.clone()]),
            self.secrets.clone(),
        )
    }

    /// This project as a review sees it, with placeholders for what SOPS has encrypted.
    pub(crate) fn sealed(&self) -> Result<Self, Vec<Diagnostic>> {
        let settings = Settings { is_under_review: true, ..self.settings.clone() };
        let [states, pillar] =
            [&self.tree, &self.pillar_tree].map(|tree| Layers(vec![tree.clone()]));
        Self::from_trees(settings, states, pillar, self.secrets.clone())
    }

    /// Masks from now on what `secrets` lists of this pillar.
    pub(crate) fn learn_secrets(&self, pillar: &Value) {
        let listed = self.settings.secrets.iter().filter_map(|path| pillar.traverse(path, ":"));
        listed.for_each(|value| self.secrets.add_value(value));
    }

    pub(crate) fn sharing_secrets_with(self, other: &Self) -> Self {
        Self { secrets: other.secrets.clone(), ..self }
    }

    /// The path in the state tree of an SLS.
    pub(crate) fn path_of(&self, sls: &str) -> Option<String> {
        let paths = [".sls", "/init.sls"].map(|ending| sls.replace('.', "/") + ending);
        paths.into_iter().find(|path| self.tree.find(path).is_ok())
    }

    pub(crate) fn is_shipped(&self, sls: &str) -> bool {
        let file = self.path_of(sls).and_then(|path| self.tree.find(&path).ok());
        file.is_some_and(|file| file.shown.starts_with(shipped::PREFIX))
    }
}

fn resolve(folder: &Path, mut flags: Settings, fence: &Fence) -> Result<Settings, Vec<Diagnostic>> {
    if !Path::new(".").join(folder).is_dir() {
        return Err(missing(folder).into());
    }
    flags.find_in(folder);
    let own = Settings::read(folder, fence)?;
    let mut settings = flags.over(own).over(salt_config::read(folder, fence)?);
    fence.admit_settings(&mut settings)?;
    let facts = settings.facts.take();
    let pillar_root = std::mem::take(&mut settings.pillar_root);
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
        pillar: Map::new().into(),
        roster: first_present(&["roster", "roster.yaml"]),
        ..Settings::default()
    };
    let mut settings = Settings { facts, pillar_root, ..settings }.over(defaults);
    fence.admit_settings(&mut settings)?;
    Ok(Settings { folder: folder.into(), ..settings })
}

fn missing(path: &Path) -> Diagnostic {
    Diagnostic::error(Code::MissingFile, format!("`{}` does not exist", path.display()))
        .hint(format!("correct the flag, or the setting in {}", settings::FILE))
}

fn read_grains(file: &Path) -> Result<Value, Diagnostic> {
    match read_data_if_present(file)?.ok_or_else(|| missing(file))? {
        Value::Null => Ok(Map::new().into()),
        grains @ Value::Map(_) => Ok(grains),
        other => {
            Err(Diagnostic::error(Code::InvalidSetting, format!("the grains are {}", other.kind()))
                .at(&Position::new(file.to_string_lossy(), 1))
                .hint("write a map of grain names to values"))
        }
    }
}

/// A file's text, less any BOM.
pub(crate) fn read_if_present(file: &Path) -> Result<Option<String>, Diagnostic> {
    match std::fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            let message = format!("cannot read `{}`: {error}", file.display());
            Err(Diagnostic::error(Code::UnreadableFile, message)
                .hint("it must be a readable UTF-8 file"))
        }
    }
}

fn read_data_if_present(file: &Path) -> Result<Option<Value>, Diagnostic> {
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
pub(crate) fn load_yaml(text: &str) -> Result<Value, String> {
    saltern_playbook::load_yaml(text)
        .map_err(|error| format!("line {}: {}", line_at(text, error.offset), error.message))
}

fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').fold(1, |line, _| line + 1)
}
