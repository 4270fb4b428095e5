//! Modules that users write: a folder under `_modules/` with a `module.yaml`.

mod answers;
mod folder;
mod macros;
mod manifest;
mod members;
mod scripts;

use saltern_contract::{MODULE_API, Module};
use saltern_model::{Code, Diagnostic, FileTree, Value};
use semver::Version;

use crate::versioned::read_yaml;
use crate::{Candidate, Requirement, parse_range, read_versioned};
use folder::Folder;
use manifest::{Head, Manifest};

pub const MODULES_FOLDER: &str = "_modules";

const MANIFEST: &str = "module.yaml";

/// What the loader needs of the playbook language.
#[derive(Clone, Copy)]
pub struct Language<'a> {
    /// Parses the template at a path in the tree, without rendering it.
    pub parse: &'a dyn Fn(&str) -> Result<(), Diagnostic>,
    /// Salt's loader, which keeps a number's spelling.
    pub load_yaml: fn(&str) -> Result<Value, String>,
}

pub(crate) fn load_all(tree: &dyn FileTree, language: Language) -> Vec<Candidate> {
    let paths = tree.list(MODULES_FOLDER);
    let folders = paths.iter().filter_map(|path| path.strip_suffix(MANIFEST)?.strip_suffix('/'));
    let folders = folders.filter(|path| path.matches('/').count() == 1);
    folders.map(|path| load(&Folder::open(tree, path, language))).collect()
}

fn load(folder: &Folder) -> Candidate {
    let head = read_yaml::<Head>(&folder.manifest, &folder.shown)
        .unwrap_or_else(|_| skim(&folder.manifest));
    let (requires, module) = match read(folder, &head) {
        Ok((requires, module)) => (requires, Ok(module)),
        Err(fault) => (Vec::new(), Err(fault)),
    };
    Candidate {
        name: head.name.unwrap_or_else(|| folder.name_less_version().into()),
        version: head.version.and_then(|version| Version::parse(&version).ok()),
        origin: Some(folder.line_of(&["name"])),
        requires,
        module,
    }
}

/// A manifest that is not even YAML still says, most often, whose it is.
fn skim(text: &str) -> Head {
    let value = |key: &str| {
        let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
        Some(rest.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned())
    };
    Head {
        api: None,
        name: value("name:").filter(|name| is_name(name)),
        version: value("version:"),
    }
}

fn read(folder: &Folder, head: &Head) -> Result<(Vec<Requirement>, Module), Diagnostic> {
    if let Some(api) = head.api.filter(|api| !(1..=MODULE_API).contains(api)) {
        let message =
            format!("it is written for module API {api}, and this saltern has API {MODULE_API}");
        let hint = if api == 0 { "write `api: 2`" } else { "upgrade saltern first" };
        return Err(Diagnostic::error(Code::ModuleTooNew, message)
            .at(&folder.line_of(&["api"]))
            .hint(hint));
    }
    let manifest: Manifest = read_versioned(&folder.manifest, &folder.shown)?;
    folder.check_name(&manifest.name, &["name"])?;
    let mut requires = Vec::new();
    for (program, range) in manifest.requires.iter().flatten() {
        let position = folder.line_of(&["requires", program]);
        let range = parse_range(range).map_err(|error| error.at(&position))?;
        let command = manifest.version_commands.get(program).cloned();
        requires.push(Requirement { program: program.clone(), range, command, position });
    }
    let module = Module {
        states: members::states(folder, &manifest)?,
        functions: members::functions(folder, &manifest)?,
        name: manifest.name,
        version: manifest.version,
        api: manifest.api,
        about: manifest.about,
    };
    Ok((requires, module))
}

/// Fit to be a shell variable and a Jinja name. Lower case keeps it clear of `PATH` and its kin.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}
