//! What no test has reached.

use std::collections::BTreeSet;

use saltern_engine::{Project, own_releases};
use saltern_model::{FileTree, Position};
use saltern_playbook::DiskTree;
use saltern_review::{never_rendered, playbook_names};
use serde::Serialize;

#[derive(Serialize)]
pub struct Coverage {
    /// In the project's own SLS files, its releases' too.
    pub states: usize,
    /// No test gave them their turn, or their requisites always held them back.
    pub states_not_reached: Vec<UnreachedState>,
    /// As `file:line`, in the templates that were rendered.
    pub branches_not_reached: Vec<String>,
}

#[derive(Serialize)]
pub struct UnreachedState {
    /// As it is written.
    pub id: String,
    #[serde(flatten)]
    pub position: Position,
}

impl Coverage {
    /// `reached` are the places of the states that have run.
    pub(crate) fn of(project: &Project, reached: &BTreeSet<Position>) -> Self {
        let source = |tree: &dyn FileTree, path: &str| {
            let text = String::from_utf8_lossy(&tree.read(path).ok()?).into_owned();
            Some((tree.find(path).ok()?.shown, text))
        };
        let own = playbook_names(project).into_iter().filter_map(|name| project.path_of(&name));
        let mut sources: Vec<_> =
            own.filter_map(|path| source(project.tree.as_ref(), &path)).collect();
        for folder in own_releases(&project.settings.folder) {
            let tree = DiskTree::new(&folder, &[]);
            sources.extend(
                tree.list("")
                    .iter()
                    .filter(|it| it.ends_with(".sls"))
                    .filter_map(|it| source(&tree, it)),
            );
        }
        let (mut states, mut states_not_reached) = (0, Vec::new());
        for (file, text) in sources {
            let ids = written_ids(&text);
            let at = |line| Position::new(file.clone(), line);
            let ends = ids.iter().skip(1).map(|(line, _)| *line).chain([u32::MAX]);
            let missed = ids
                .iter()
                .zip(ends)
                .filter(|((line, _), end)| reached.range(at(*line)..at(*end)).next().is_none());
            states_not_reached.extend(
                missed.map(|((line, id), _)| UnreachedState {
                    id: id.to_string(),
                    position: at(*line),
                }),
            );
            states += ids.len();
        }
        Self { states, states_not_reached, branches_not_reached: never_rendered(project).collect() }
    }
}

/// With their lines. They are taken from the text, since a state that no test rendered is nowhere else.
fn written_ids(text: &str) -> Vec<(u32, &str)> {
    let (mut ids, mut awaited) = (Vec::new(), None);
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let is_key = awaited.is_none()
            && (line.starts_with("{{")
                || line
                    .starts_with(|first: char| first.is_alphanumeric() || "/_'\"".contains(first)));
        let key = line
            .trim_end()
            .strip_suffix(':')
            .or_else(|| Some(line.split_once(": ")?.0))
            .filter(|_| is_key);
        ids.extend(
            key.filter(|key| !["include", "exclude", "extend"].contains(key))
                .map(|key| (number, key)),
        );
        // Jinja's statements and comments may go on over several lines.
        let still_open = |(start, end): &(&str, &str)| line.rfind(start) > line.rfind(end);
        let goes_on = awaited.filter(|end| !line.contains(end));
        awaited = goes_on
            .or([("{%", "%}"), ("{#", "#}")].into_iter().find(still_open).map(|(_, end)| end));
    }
    ids
}
