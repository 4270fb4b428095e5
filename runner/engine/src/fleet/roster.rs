//! Which hosts there are: this machine, a roster's, or none.

use std::path::Path;
use std::sync::Arc;

use saltern_model::{Code, Diagnostic, Map, MemoryTree, NoFunctions, Value};
use saltern_playbook::{HostView, Library};
use saltern_transport::Roster;

use super::link::Route;
use crate::project::{Project, Settings, read_if_present};

/// The one host of a run that has no machine.
const CLUSTER_ID: &str = "cluster";

pub(super) fn routes(
    project: &Project,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<(String, Route)>, Vec<Diagnostic>> {
    warnings.extend(unused(&project.settings));
    if project.settings.local {
        return Ok(vec![(local_id(project), Route::Local)]);
    }
    let Some(file) = &project.settings.roster else {
        return Ok(vec![(CLUSTER_ID.into(), Route::Nowhere)]);
    };
    let roster =
        read_roster(file, project.settings.roster_defaults.as_ref().and_then(Value::as_map))?;
    warnings.extend(roster.warnings);
    let hosts = roster.hosts.into_iter();
    Ok(hosts.map(|(id, entry)| (id, Route::Ssh(Box::new(entry)))).collect())
}

fn unused(settings: &Settings) -> Option<Diagnostic> {
    let file = settings.unused_roster.as_ref()?.display();
    let (why, hint) = match settings.local {
        true => (
            "saltern.yaml has `local: true`, so this runs on this machine",
            "delete that line to use the roster, or add --local to mean this machine".into(),
        ),
        false => (
            "only `roster` and `roster.yaml` are found by their names",
            format!("rename it, or add --roster {file}"),
        ),
    };
    Some(
        Diagnostic::warning(Code::RosterUnused, format!("the roster `{file}` is not used: {why}"))
            .hint(hint),
    )
}

fn local_id(project: &Project) -> String {
    let given = project.grains.get("id").and_then(Value::scalar_text);
    let host_name = || {
        let output = std::process::Command::new("uname").arg("-n").output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    };
    given.or_else(host_name).unwrap_or_else(|| "localhost".into())
}

/// A roster is a template too, as in salt-ssh, though one that sees no host.
fn read_roster(file: &Path, defaults: Option<&Map>) -> Result<Roster, Vec<Diagnostic>> {
    let shown = file.to_string_lossy();
    let (folder, name) = shown.split_at(shown.rfind('/').map_or(0, |slash| slash + 1));
    let tree =
        Arc::new(MemoryTree::new(folder, [(name, read_if_present(file)?.unwrap_or_default())]));
    let nothing = Arc::new(Value::from(Map::new()));
    let nobody = HostView {
        id: String::new(),
        grains: nothing.clone(),
        pillar: nothing.clone(),
        config: nothing,
        states: tree.clone(),
        saltenv: saltern_model::BASE.into(),
        functions: Arc::new(NoFunctions),
    };
    let document = Library::new(tree).document(&nobody, name)?;
    let mut hosts = document.value.clone();
    if let (Value::Map(hosts), Some(defaults)) = (&mut hosts, defaults.filter(|it| !it.is_empty()))
    {
        for entry in hosts.values_mut() {
            let own = match &*entry {
                Value::Map(own) => own.clone(),
                Value::Null | Value::Text(_) => Map::from([("host".into(), entry.clone())]),
                _ => continue,
            };
            *entry = Value::map(defaults.clone().into_iter().chain(own));
        }
    }
    Roster::from_value(&hosts, &|path| document.locate(path))
}
