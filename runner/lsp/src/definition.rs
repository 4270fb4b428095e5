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
    let folder =
        |levels: usize| Path::new(&own_path).ancestors().nth(levels).unwrap_or(Path::new(""));
    if cursor.tag().is_some() {
        // The second is for `./map.jinja`, and for `tpldir ~ '/map.jinja'`.
        let beside = folder(1).join(word.trim_start_matches('/')).to_string_lossy().into();
        return start_of(library, &[word, beside]);
    }
    match cursor.role() {
        Role::Sls => {
            let name = word.trim_start_matches('.');
            let base = if name == word { Path::new("") } else { folder(word.len() - name.len()) };
            let stem = base.join(name.replace('.', "/"));
            start_of(
                library,
                &[".sls", "/init.sls"].map(|ending| format!("{}{ending}", stem.display())),
            )
        }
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
        let states = workspace.project.states.compile(view, sls, &Map::new()).states;
        let links =
            states.iter().flat_map(|state| state.requisites.iter().map(move |it| (state, it)));
        let ends = links.filter(|(_, it)| is_here(&it.position)).flat_map(|(state, requisite)| {
            let targets: Vec<_> =
                requisite.targets.iter().filter_map(|at| states.get(*at)).collect();
            // An `_in` form was turned round: the state that has it now is the one that it names.
            let is_written = state.args.contains_key(requisite.kind.key())
                && state.position.file == requisite.position.file
                && !targets.iter().any(|it| {
                    it.position.file == requisite.position.file
                        && (state.position.line..=requisite.position.line)
                            .contains(&it.position.line)
                })
                && state.position.line <= requisite.position.line;
            if is_written { targets } else { vec![state] }
        });
        ends.map(|state| state.position.clone()).collect::<IndexSet<_>>()
    });
    found.find(|places| !places.is_empty()).unwrap_or_else(|| {
        let own = ids_in(&cursor.text).filter(|(id, _)| *id == word);
        own.map(|(_, line)| Position::new(cursor.file.to_string_lossy(), line)).collect()
    })
}
