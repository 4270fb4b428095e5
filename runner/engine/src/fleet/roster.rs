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
    let settings = &project.settings;
    let (shown, text) = match (&settings.roster, &settings.roster_command) {
        (Some(file), _) => (file.to_string_lossy(), read_if_present(file)?.unwrap_or_default()),
        // What a program prints is data, and no template.
        (None, Some(command)) if !settings.is_under_review => {
            ("roster_command".into(), printed_by(command, project)?)
        }
        _ => return Ok(vec![(CLUSTER_ID.into(), Route::Nowhere)]),
    };
    let roster =
        read_roster(&shown, text, settings.roster_defaults.as_ref().and_then(Value::as_map))?;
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
            "only `roster` and `roster.yaml` are picked up automatically",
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
    given.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into())
}

fn printed_by(command: &str, project: &Project) -> Result<String, Diagnostic> {
    let failed = |cause: String| {
        let error = Diagnostic::error(Code::InvalidSetting, format!("`roster_command` {cause}"));
        error
            .at(&project.setting(&["roster_command"]))
            .hint("run it by hand in the project's folder; it must print a roster as YAML or JSON")
    };
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(Path::new(".").join(&project.settings.folder));
    let output = shell.stderr(std::process::Stdio::inherit()).output();
    let output = output.map_err(|error| failed(format!("could not be started: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!("failed ({})", output.status)));
    }
    let text =
        String::from_utf8(output.stdout).map_err(|_| failed("printed no UTF-8 text".into()))?;
    let is_json = serde_json::from_str::<Value>(&text).is_ok();
    if text.trim().is_empty() {
        return Err(failed("printed nothing".into()));
    }
    Ok(format!("#!{}\n{text}", if is_json { "json" } else { "yaml" }))
}

/// A roster is a template too, as in salt-ssh, though one that sees no host.
fn read_roster(
    shown: &str,
    text: String,
    defaults: Option<&Map>,
) -> Result<Roster, Vec<Diagnostic>> {
    let (folder, name) = shown.split_at(shown.rfind('/').map_or(0, |slash| slash + 1));
    let tree = Arc::new(MemoryTree::new(folder, [(name, text)]));
    let nothing = Arc::new(Value::from(Map::default()));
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
                Value::Null | Value::Text(_) => Map::from_iter([("host".into(), entry.clone())]),
                _ => continue,
            };
            *entry = Value::map(defaults.clone().into_iter().chain(own));
        }
    }
    Roster::from_value(&hosts, &|path| document.locate(path))
}
