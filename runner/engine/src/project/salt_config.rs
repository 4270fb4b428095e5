//! What a Salt tree already says about itself: a `Saltfile`, and a master's configuration.

use std::path::{Path, PathBuf};

use saltern_model::{Diagnostic, Value};

use super::read_data_if_present;
use super::settings::Settings;
use super::untrusted::Fence;

/// Where a master's configuration is looked for when no `Saltfile` names its folder.
const CONFIG_FOLDERS: [&str; 3] = ["", "etc/salt", "config"];

pub(super) fn read(folder: &Path, fence: &Fence) -> Result<Settings, Diagnostic> {
    let saltfile =
        read_data_if_present(fence.admit(&folder.join("Saltfile"))?)?.unwrap_or_default();
    let option = |key| {
        ["salt-ssh", "salt-call", "salt"].iter().find_map(|tool| saltfile.get(tool)?.get(key))
    };
    let path =
        |value: &Value| value.as_str().map(|path| folder.join(path.trim_start_matches("./")));
    let config_folder = option("config_dir").and_then(path).or_else(|| {
        CONFIG_FOLDERS
            .iter()
            .map(|name| folder.join(name))
            .find(|place| place.join("master").is_file())
    });
    let master = config_folder
        .as_deref()
        .map(|place| read_master(place, fence))
        .transpose()?
        .unwrap_or_default();
    let roots = |key| {
        let listed = master.traverse(key, ":").map_or(&[][..], Value::items);
        listed.iter().filter_map(path).flat_map(expand_last_part).collect()
    };
    let named_roster = option("roster_file").or(master.get("roster_file")).and_then(path);
    let usual_roster =
        config_folder.map(|place| place.join("roster")).filter(|file| file.is_file());
    Ok(Settings {
        states: roots("file_roots:base"),
        pillar_root: roots("pillar_roots:base"),
        nodegroups: master.get("nodegroups").cloned().unwrap_or_default(),
        jinja_env: master.get("jinja_env").cloned(),
        jinja_sls_env: master.get("jinja_sls_env").cloned(),
        roster: named_roster.or(usual_roster),
        ..Settings::default()
    })
}

fn read_master(config_folder: &Path, fence: &Fence) -> Result<Value, Diagnostic> {
    let mut master = Value::Null;
    let extras = expand_last_part(config_folder.join("master.d/*.conf"));
    for file in [config_folder.join("master")].into_iter().chain(extras) {
        if let Some(data @ Value::Map(_)) = read_data_if_present(fence.admit(&file)?)? {
            master.merge(data);
        }
    }
    Ok(master)
}

/// Salt allows a root such as `formulas/*`.
fn expand_last_part(path: PathBuf) -> Vec<PathBuf> {
    let pattern = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(parent) = path.parent().filter(|_| pattern.contains(['*', '?'])) else {
        return vec![path];
    };
    let names = Path::new(".").join(parent).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = names
        .map(|entry| entry.file_name())
        .filter(|name| saltern_model::glob_matches(&pattern, &name.to_string_lossy()))
        .map(|name| parent.join(name))
        .collect();
    found.sort();
    found
}
