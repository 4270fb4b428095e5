//! Digests of what a run is rendered from, so that a change is noticed and can be named.

use std::collections::BTreeMap;
use std::sync::Arc;

use saltern_engine::{Fleet, Project, Shipped, Unmatched};
use saltern_journal::{Plan, short_digest, shorten};
use saltern_model::{Diagnostic, FileTree, SourceError};
use sha2::{Digest, Sha256};

type Inputs = BTreeMap<String, String>;

/// The fleet with the shipped files that `plan` was made with, so that a later saltern changes
/// nothing under a run. With `accept_changes`, today's files stand in for those that it lacks.
pub fn with_shipped_files_of(
    fleet: &Arc<Fleet>,
    plan: &Plan,
    accept_changes: bool,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let project = &fleet.project;
    let digest = |path: &str| plan.inputs.get(&format!("states/{path}"));
    let shipped = Shipped::as_before(
        |path, text| digest(path) == Some(&short_digest(format!("{}{text}", plan.salt))),
        |path| match digest(path) {
            _ if accept_changes || project.has_own(path) => Unmatched::Current,
            Some(_) => Unmatched::Lacking,
            None => Unmatched::Absent,
        },
    );
    if shipped == *project.shipped() {
        return Ok(fleet.clone());
    }
    Ok(fleet.with_project(project.with_shipped(shipped)?))
}

/// A shipped file that this binary lacks keeps its digest in `earlier`: reading it is what fails.
pub fn digest_inputs(project: &Project, earlier: &Plan) -> Inputs {
    let salt = &earlier.salt;
    let mut inputs = Inputs::new();
    let trees = [
        ("states", &project.states, &project.tree),
        ("pillar", &project.pillar, &project.pillar_tree),
    ];
    for (kind, library, tree) in trees {
        let paths = [tree.list(""), Project::files_beside(library, tree.as_ref())].concat();
        // Editors and version control leave files that no playbook reads.
        let is_litter = |path: &String| path.ends_with(['~', '#']) || path.ends_with(".swp");
        for path in paths.into_iter().filter(|path| !is_litter(path)) {
            let name = format!("{kind}/{path}");
            let digest = match tree.find(&path) {
                Err(SourceError::OtherVersion(_)) => earlier.inputs.get(&name).cloned(),
                _ => digest_file(tree.as_ref(), &path, salt),
            };
            inputs.insert(name, digest.unwrap_or_else(|| "unreadable".into()));
        }
    }
    let settings = &project.settings;
    let others = [
        ("--pillar", settings.pillar.to_json()),
        ("--grains", project.grains.to_json()),
        ("hooks", serde_json::json!(settings.hooks)),
        ("modules", serde_json::json!(settings.modules)),
    ];
    // Only where they are set, so that the runs of earlier releases have the same inputs.
    let newer = [
        ("saltenv", serde_json::json!(settings.saltenv)),
        ("pillarenv", serde_json::json!(settings.pillarenv)),
        ("ext_pillar", serde_json::json!(settings.ext_pillar)),
    ];
    for (name, mut value) in
        others.into_iter().chain(newer.into_iter().filter(|it| !it.1.is_null()))
    {
        value.sort_all_objects();
        inputs.insert(name.into(), short_digest(format!("{salt}{value}")));
    }
    inputs
}

fn digest_file(tree: &dyn FileTree, path: &str, salt: &str) -> Option<String> {
    let mut digest = Sha256::new_with_prefix(salt);
    match tree.find(path).ok()?.on_disk {
        Some(real) => drop(std::io::copy(&mut std::fs::File::open(real).ok()?, &mut digest).ok()?),
        None => digest.update(tree.read(path).ok()?),
    }
    Some(shorten(digest))
}

/// Each difference, as "states/web.sls has changed".
/// Given the project, a file has the path that it has there, such as a release's.
pub fn changed_inputs(project: Option<&Project>, then: &Inputs, now: &Inputs) -> Vec<String> {
    let place = |name: &String| {
        let file = project.zip(name.split_once('/')).and_then(|(project, (kind, path))| {
            if kind == "pillar" { &project.pillar_tree } else { &project.tree }.find(path).ok()
        });
        file.filter(|it| it.on_disk.is_some()).map_or(name.clone(), |it| it.shown.to_string())
    };
    let moved = now.iter().filter_map(|(name, digest)| match then.get(name) {
        None => Some(format!("{} is new", place(name))),
        Some(old) => (old != digest).then(|| format!("{} has changed", place(name))),
    });
    let gone =
        then.keys().filter(|name| !now.contains_key(*name)).map(|name| format!("{name} is gone"));
    moved.chain(gone).collect()
}
