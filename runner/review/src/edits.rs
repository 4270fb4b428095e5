//! Accounting for each file and setting that differs from the revision. It is shown by its effect,
//! or is known to be read by nothing, or else is listed with its effect unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use saltern_bundle::Contents;
use saltern_engine::dependencies::LOCK_FILE;
use saltern_engine::{Project, RELEASES_FOLDER, SETTINGS_FILE};
use saltern_modules::MODULES_FOLDER;
use serde::Serialize;

use crate::revision::Revision;
use crate::unrendered;

#[derive(Serialize)]
pub struct UnknownEffect {
    /// A path in the repository, or a setting.
    pub edit: String,
    pub why: &'static str,
}

#[derive(Default, Serialize)]
pub struct Edits {
    pub unknown_effects: Vec<UnknownEffect>,
    pub read_by_nothing: Vec<String>,
}

/// What the comparison has covered.
pub(crate) struct Coverage {
    /// The files that the hosts' playbooks have read, on either side.
    pub(crate) read: Vec<PathBuf>,
    /// The other playbooks, releases and rolls were rendered whole too.
    pub(crate) is_rest_whole: bool,
    /// A command runs on the machine that has the project's files.
    pub(crate) runs_commands_here: bool,
}

pub(crate) fn account(
    checkout: &Revision,
    [old, new]: [&Project; 2],
    coverage: &Coverage,
) -> std::io::Result<Edits> {
    let in_both = |paths: &dyn Fn(&Project) -> Vec<PathBuf>| -> Vec<_> {
        [old, new]
            .into_iter()
            .flat_map(paths)
            .filter_map(|it| checkout.in_repository(&it))
            .collect()
    };
    let settings_file =
        in_both(&|it| [SETTINGS_FILE, LOCK_FILE].map(|name| it.settings.folder.join(name)).into());
    let states = in_both(&|it| it.settings.all_roots(|roots| &roots.states));
    let pillar = in_both(&|it| it.settings.all_roots(|roots| &roots.pillar_root));
    let grains = in_both(&|it| it.settings.grains.iter().cloned().collect());
    let named_release = |it: &Project| it.settings.upgrade.as_ref()?.release.clone();
    let unknown = [
        (
            in_both(&|it| unrendered::host_files(it).into_values().collect()),
            "it defines the hosts, or how they are reached",
        ),
        (
            in_both(&|it| it.settings.facts.iter().cloned().collect()),
            "both revisions are rendered with the same saved facts",
        ),
        (
            in_both(&|it| {
                it.settings.states.iter().map(|root| root.join(MODULES_FOLDER)).collect()
            }),
            "a module's scripts are not run for a review",
        ),
        (
            in_both(&|it| {
                named_release(it)
                    .into_iter()
                    .chain([it.settings.folder.join(RELEASES_FOLDER)])
                    .collect()
            }),
            "`saltern upgrade plan` shows what a release does",
        ),
    ];
    let read: BTreeSet<_> =
        coverage.read.iter().filter_map(|it| checkout.in_repository(it)).collect();
    let [old_settings, new_settings] = [old, new].map(unrendered::settings);
    let naming_texts: Vec<_> = unrendered::host_files(new)
        .values()
        .filter_map(|it| std::fs::read_to_string(it).ok())
        .chain(new_settings.values().cloned())
        .collect();

    let mut edits = Edits::default();
    let keys: BTreeSet<_> = old_settings.keys().chain(new_settings.keys()).collect();
    for key in keys.into_iter().filter(|key| old_settings.get(*key) != new_settings.get(*key)) {
        let edit = format!("`{key}` in {SETTINGS_FILE}");
        edits
            .unknown_effects
            .push(UnknownEffect { edit, why: "the effect of this setting is not rendered" });
    }
    let fetched =
        edits_of_dependencies([old, new])?.into_iter().filter_map(|it| checkout.in_repository(&it));
    let store = new.settings.fetched.roots.values().chain(old.settings.fetched.roots.values());
    let store: Vec<_> = store.filter_map(|root| checkout.in_repository(root.parent()?)).collect();
    let mut edited = checkout.edited()?;
    edited.retain(|path| !store.iter().any(|it| path.starts_with(it)));
    for path in edited.into_iter().chain(fetched) {
        let is_in = |places: &[PathBuf]| places.iter().any(|place| path.starts_with(place));
        let is_named = || naming_texts.iter().any(|text| is_named_in(&path, text));
        let why = match unknown.iter().find(|(places, _)| is_in(places)) {
            Some((_, why)) => Some(*why),
            None if is_in(&settings_file) => continue,
            None if is_in(&grains) && old.settings.grains == new.settings.grains => {
                Some("both revisions are rendered with these grains")
            }
            None if !coverage.is_rest_whole
                && (is_in(&pillar) || (is_in(&states) && !read.contains(&path))) =>
            {
                Some("a roll, a release or an SLS that was not rendered in full may read it")
            }
            None if read.contains(&path) || is_in(&grains) => continue,
            None if is_named() => Some("a setting or the roster names it"),
            None if coverage.runs_commands_here && !is_in(&states) && !is_in(&pillar) => {
                Some("a command that runs on the runner may read it")
            }
            None => None,
        };
        let edit = path.to_string_lossy().into_owned();
        match why {
            Some(why) => edits.unknown_effects.push(UnknownEffect { edit, why }),
            None => edits.read_by_nothing.push(edit),
        }
    }
    Ok(edits)
}

/// git does not track a dependency's files, so those that differ are found by their digests.
fn edits_of_dependencies(sides: [&Project; 2]) -> std::io::Result<Vec<PathBuf>> {
    let [old, new] = sides.map(|side| {
        let mut files = BTreeMap::new();
        for (name, root) in &side.settings.fetched.roots {
            let listed = Contents::of(root, &|_| false)?.0.into_iter();
            files.extend(
                listed.map(|(path, file)| ((name.clone(), path.clone()), (root.join(path), file))),
            );
        }
        std::io::Result::Ok(files)
    });
    let (mut old, mut edited) = (old?, Vec::new());
    for (key, (place, file)) in new? {
        edited.extend(old.remove(&key).is_none_or(|(_, was)| was != file).then_some(place));
    }
    Ok(edited.into_iter().chain(old.into_values().map(|(place, _)| place)).collect())
}

fn is_named_in(path: &Path, text: &str) -> bool {
    path.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
}
