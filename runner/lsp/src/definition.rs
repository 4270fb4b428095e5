//! Where the name at the cursor leads.

use std::path::Path;

use indexmap::IndexSet;
use saltern_model::{Map, Position};

use crate::cursor::{Cursor, Role, ids_in};
use crate::workspace::{Workspace, position};

pub(crate) fn at(workspace: &Workspace, cursor: &Cursor) -> IndexSet<Position> {
    let (library, own_path) = workspace.place(&cursor.file);
    let (word, own_path) = (cursor.whole_word("_-./"), own_path.unwrap_or_default());
    let start_of = |library: &saltern_playbook::Library, paths: &[String]| {
        let found = paths.iter().find_map(|path| library.tree().find(path).ok());
        found.map(|file| Position::new(file.shown, 1)).into_iter().collect()
    };
    let line = cursor.whole_word("_-./:");
    if let Some(path) = line.strip_prefix("salt://") {
        return start_of(&workspace.project.states, &[path.into()]);
    }
    if let Some(key) = cursor.pillar_key() {
        let origins = workspace.origins(&key);
        return origins
            .iter()
            .filter_map(|(_, it)| position(it.get("set_at")?.as_str()?))
            .collect();
    }
    if cursor.tag().is_some() {
        // The second is for `./map.jinja`, and for `tpldir ~ '/map.jinja'`.
        let folder = Path::new(&own_path).parent().unwrap_or(Path::new(""));
        let beside = folder.join(word.trim_start_matches('/')).to_string_lossy().into();
        return start_of(library, &[word, beside]);
    }
    match cursor.role() {
        Role::Sls => start_of(library, library.path_of_include(&own_path, &word).as_slice()),
        Role::Requisite => requisite(workspace, cursor, &word),
        _ => IndexSet::new(),
    }
}

/// The compiler knows ids that a template makes, and states that are named by `name` or a glob.
/// While the file does not compile, an id is looked for as it is spelled.
fn requisite(workspace: &Workspace, cursor: &Cursor, word: &str) -> IndexSet<Position> {
    let is_here = |at: &Position| {
        at.line as usize == cursor.line + 1
            && Path::new(&*at.file).canonicalize().is_ok_and(|it| it == cursor.file)
    };
    let playbooks = [Vec::from_iter(workspace.sls_of(&cursor.file)), Vec::new()];
    let tries =
        workspace.views().iter().flat_map(|view| playbooks.iter().map(move |sls| (view, sls)));
    let mut found = tries.take(16).map(|(view, sls)| {
        let states = workspace.project.states.compile(view, sls, &Map::default()).states;
        let links =
            states.iter().flat_map(|state| state.requisites.iter().map(move |it| (state, it)));
        let ends = links.filter(|(_, it)| is_here(&it.position)).flat_map(|(state, requisite)| {
            match requisite.is_turned {
                true => vec![state],
                false => requisite.targets.iter().filter_map(|at| states.get(*at)).collect(),
            }
        });
        ends.map(|state| state.position.clone()).collect::<IndexSet<_>>()
    });
    found.find(|places| !places.is_empty()).unwrap_or_else(|| {
        let own = ids_in(&cursor.text).filter(|(id, _)| *id == word);
        own.map(|(_, line)| Position::new(cursor.file.to_string_lossy(), line)).collect()
    })
}
