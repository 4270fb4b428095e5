//! The parts of a project that decide what runs and where, and that no rendering shows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use saltern_contract::files::sha256;
use saltern_engine::{Project, SETTINGS_FILE, load_yaml, read_if_present};
use saltern_model::Value;
use saltern_modules::MODULES_FOLDER;

use crate::revision::is_ignored;

/// The settings whose whole effect is in what is rendered, and those that have none on a host.
const ACCOUNTED_SETTINGS: [&str; 17] = [
    "dependencies",
    "states",
    "pillar_root",
    "pillar-root",
    "pillar",
    "grains",
    "nodegroups",
    "jinja_env",
    "jinja_sls_env",
    "modules",
    "upgrade",
    "saltern",
    "format",
    "kubernetes",
    "clients",
    "concurrency",
    "facts",
];

/// Every other key of `saltern.yaml`, with its value as JSON.
pub(crate) fn settings(project: &Project) -> BTreeMap<String, String> {
    let text = read_if_present(&project.settings.folder.join(SETTINGS_FILE)).ok().flatten();
    let all = load_yaml(&text.unwrap_or_default()).unwrap_or_default();
    let written = |(key, value): (&Value, &Value)| {
        let mut value = value.to_json();
        value.sort_all_objects();
        (key.to_string(), value.to_string())
    };
    let all = all.as_map().into_iter().flatten().map(written);
    all.filter(|(key, _)| !ACCOUNTED_SETTINGS.contains(&key.as_str())).collect()
}

/// The project's own files that say which the hosts are and how they are reached.
pub(crate) fn host_files(project: &Project) -> BTreeMap<String, PathBuf> {
    let (settings, folder) = (settings(project), Path::new(".").join(&project.settings.folder));
    let named = ["roster", "ssh_config", "ssh-config"]
        .map(|key| serde_json::from_str(settings.get(key)?).ok());
    let usual = ["roster", "roster.yaml", "Saltfile", "master"].map(String::from);
    let inside = |name: String| {
        let place = folder.join(&name).canonicalize().ok()?;
        (place.starts_with(folder.canonicalize().ok()?) && place.is_file()).then_some((name, place))
    };
    named.into_iter().flatten().chain(usual).filter_map(inside).collect()
}

/// Of those settings and files. A file that git ignores is no part of a review.
pub(crate) fn hosts_digest(project: &Project) -> String {
    let files = host_files(project).into_iter().filter(|(_, place)| !is_ignored(place));
    let files: BTreeMap<_, _> =
        files.map(|(name, place)| (name, read_if_present(&place).ok())).collect();
    sha256(serde_json::json!([settings(project), files]).to_string().as_bytes())
}

/// Of the project's own loadable modules.
pub(crate) fn modules_digest(project: &Project) -> String {
    let own = project.tree.list(MODULES_FOLDER).into_iter().filter(|path| project.has_own(path));
    let files: Vec<_> =
        own.map(|path| (project.tree.read(&path).ok().map(|it| sha256(&it)), path)).collect();
    sha256(serde_json::json!([files, project.settings.modules]).to_string().as_bytes())
}
