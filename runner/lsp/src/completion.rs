//! What may be typed at the cursor.

use indexmap::{IndexMap, IndexSet};
use saltern_engine::Member;
use saltern_model::{RequisiteKind, Value};
use saltern_playbook::{NameKind, catalog};
use serde_json::{Value as Json, json};

use crate::cursor::{Cursor, Role, ids_in};
use crate::hover::{argument, requisite};
use crate::workspace::Workspace;

/// Names, each with what it means.
type Offers = IndexMap<String, String>;

pub(crate) fn at(workspace: &Workspace, cursor: &Cursor) -> Json {
    let (typed, offers) = offers(workspace, cursor);
    let range = cursor.range_of(typed);
    let offers = offers.iter().filter(|(name, _)| name.contains(typed));
    let item = |(name, about)| json!({"label": name, "documentation": about, "textEdit": {"range": range, "newText": name}});
    json!({"isIncomplete": true, "items": offers.map(item).collect::<Vec<_>>()})
}

/// With the text that they would replace.
fn offers<'a>(workspace: &Workspace, cursor: &'a Cursor) -> (&'a str, Offers) {
    let bare = |names: Vec<String>| names.into_iter().map(|name| (name, String::new())).collect();
    let (library, (lead, path, _)) = (workspace.place(&cursor.file).0, cursor.word("_-./"));
    if lead.ends_with("salt:")
        && let Some(typed) = path.strip_prefix("//")
    {
        return (typed, bare(workspace.project.tree.list("")));
    }
    if let Some((data, typed, joint)) = cursor.data_key() {
        return (typed, bare(keys(workspace, data, typed, joint)));
    }
    if cursor.tag().is_some() {
        let (lead, name, _) = cursor.word("_.");
        let of_kind =
            |kind| catalog(kind).into_iter().map(|it| (it.name.to_owned(), it.about.to_owned()));
        let functions = || {
            let own = workspace
                .functions()
                .filter(|(_, it)| !it.writes)
                .map(|(name, it)| (name, it.about.clone()));
            of_kind(NameKind::Function).chain(own).collect()
        };
        let keyword = cursor.word("_-./").0.trim_end_matches(['\'', '"']).split_whitespace().last();
        return match (name.strip_prefix("salt."), lead.trim_end_matches([' ', '\'', '"'])) {
            (Some(typed), _) => (typed, functions()),
            (_, lead) if lead.ends_with("salt[") => (name, functions()),
            (_, lead) if lead.ends_with('|') => (name, of_kind(NameKind::Filter).collect()),
            (_, lead) if lead.ends_with(" is") || lead.ends_with(" is not") => {
                (name, of_kind(NameKind::Test).collect())
            }
            _ if keyword.is_some_and(|it| {
                ["from", "include", "extends"].contains(&it) || it.starts_with("import")
            }) =>
            {
                (path, bare(library.tree().list("")))
            }
            _ => (
                name,
                of_kind(NameKind::Global)
                    .chain(bare(["grains", "pillar", "salt"].map(String::from).into()))
                    .collect(),
            ),
        };
    }
    // A list's dash is no part of the word.
    let typed = path.trim_start_matches('-');
    let offers = match cursor.role() {
        Role::Sls => bare(library.sls_names().to_vec()),
        _ if workspace.is_pillar(&cursor.file) => Offers::new(),
        Role::StateFunction => {
            workspace.states().map(|(name, it)| (name, it.about.clone())).collect()
        }
        Role::Argument(function) => arguments(workspace, &function),
        Role::Requisite => bare(ids(workspace, cursor)),
        Role::Other => Offers::new(),
    };
    (typed, offers)
}

fn arguments(workspace: &Workspace, function: &str) -> Offers {
    let (own, common) = (workspace.states().filter(|(name, _)| name == function), Member::common());
    let declared = own.flat_map(|(_, state)| &state.args).chain(&common.args);
    let keys = RequisiteKind::KEYS.iter().map(|(key, _)| *key).chain(["use"]);
    let keys = keys
        .flat_map(|key| [key.to_owned(), format!("{key}_in")])
        .chain(["order".into(), "names".into()]);
    let requisites = keys
        .filter(|key| !key.contains("_any_") && !key.contains("_all_"))
        .filter_map(|key| Some((key.clone(), requisite(&key)?)));
    declared.map(|(name, it)| (name.clone(), argument(name, it))).chain(requisites).collect()
}

fn ids(workspace: &Workspace, cursor: &Cursor) -> Vec<String> {
    let project = &workspace.project;
    let own = project
        .states
        .sls_names()
        .iter()
        .filter(|name| *name != "top" && !project.is_shipped(name));
    let texts = own.filter_map(|name| project.tree.read(&project.path_of(name)?).ok());
    let texts = [cursor.text.clone()]
        .into_iter()
        .chain(texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    texts.flat_map(|text| ids_in(&text).map(|(id, _)| id.to_owned()).collect::<Vec<_>>()).collect()
}

/// Those beside the last key of `typed`, each with the keys before it.
fn keys(workspace: &Workspace, data: &str, typed: &str, joint: char) -> Vec<String> {
    let parent = typed.rsplit_once(joint).map(|(parent, _)| parent);
    let roots = workspace
        .views()
        .iter()
        .map(|view| if data == "pillar" { &view.pillar } else { &view.grains });
    let maps = roots.filter_map(|root| {
        parent.map_or(Some(&**root), |it| root.traverse(it, &joint.to_string()))
    });
    let keys: IndexSet<_> = maps.filter_map(Value::as_map).flat_map(|map| map.keys()).collect();
    keys.iter()
        .map(|key| parent.map_or_else(|| key.to_string(), |parent| format!("{parent}{joint}{key}")))
        .collect()
}
