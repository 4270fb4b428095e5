//! The difference between two renderings of one host's work.

use std::collections::{BTreeSet, VecDeque};

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use indexmap::{IndexMap, IndexSet};
use saltern_contract::Content;
use saltern_contract::files::unified_diff;
use saltern_model::{OrderedMap, Position, RequisiteKind, Secrets};
use serde::Serialize;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::work::{HostWork, Item};

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub kind: DifferenceKind,
    pub id: String,
    pub function: String,
    pub name: String,
    /// In the working tree; a removed state has none.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// One line each, such as `mode: 0644 → 0600`.
    pub notes: Vec<String>,
    /// Unified diffs of what it renders.
    pub diffs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    Added,
    Removed,
    Changed,
    Reordered,
    /// A restart or a command that another difference sets off.
    Follows,
}

impl Difference {
    fn new(kind: DifferenceKind, item: &Item) -> Self {
        let position = (kind != DifferenceKind::Removed).then(|| item.position.clone());
        let (id, function, name) = (item.id.clone(), item.function.clone(), item.name.clone());
        Self { kind, id, function, name, position, notes: Vec::new(), diffs: Vec::new() }
    }

    /// The commands that a host's templates have gained and lost.
    pub(crate) fn of_template_commands(
        old: &BTreeSet<String>,
        new: &BTreeSet<String>,
        secrets: &Secrets,
    ) -> Vec<Self> {
        let gained = new
            .difference(old)
            .map(|it| (it, DifferenceKind::Added, "a template runs this on the host"));
        let lost = old
            .difference(new)
            .map(|it| (it, DifferenceKind::Changed, "no template runs this any more"));
        let each = gained.chain(lost).map(|(call, kind, note)| {
            let (id, function, notes) = (call.clone(), "template".into(), vec![note.into()]);
            Self {
                kind,
                id,
                function,
                name: call.clone(),
                position: None,
                notes,
                diffs: Vec::new(),
            }
            .masked(secrets)
        });
        each.collect()
    }

    /// What hosts must share to be grouped. A diff's unchanged lines may differ among them.
    pub(crate) fn essence(&self) -> String {
        let edits = self
            .diffs
            .iter()
            .flat_map(|diff| diff.lines())
            .filter(|line| line.starts_with(['+', '-']));
        format!(
            "{:?}",
            (self.kind, &self.function, &self.name, &self.notes, edits.collect::<Vec<_>>())
        )
    }

    fn masked(self, secrets: &Secrets) -> Self {
        let all = |texts: Vec<String>| texts.iter().map(|text| secrets.mask(text)).collect();
        Self {
            id: secrets.mask(&self.id),
            name: secrets.mask(&self.name),
            notes: all(self.notes),
            diffs: all(self.diffs),
            ..self
        }
    }
}

/// Unless `new` is complete, a state's absence from it says nothing.
pub(crate) fn compare(
    old: &HostWork,
    new: &HostWork,
    is_complete: bool,
    secrets: &Secrets,
) -> Vec<Difference> {
    let (before, after) = (&old.0, &new.0);
    let pairs = pair_up(before, after);
    let now_at: HashMap<_, _> = pairs.iter().map(|(new, old)| (*old, *new)).collect();
    let moved = out_of_order(&pairs);
    let gone =
        before.iter().enumerate().filter(|(index, _)| is_complete && !now_at.contains_key(index));
    let mut differences: Vec<_> =
        gone.map(|(_, item)| Difference::new(DifferenceKind::Removed, item)).collect();
    let mut active = IndexSet::new();
    for (index, item) in after.iter().enumerate() {
        let earlier = pairs.get(&index).and_then(|old| before.get(*old));
        let were = earlier.into_iter().flat_map(|item| &item.requisites);
        // Losing a requisite along with its removed state is not news.
        let were = were.filter_map(|(kind, target)| Some((*kind, *now_at.get(target)?))).collect();
        if earlier.is_some_and(|it| it.does_the_same(item))
            && were == item.requisites
            && !moved.contains(&index)
        {
            continue;
        }
        let mut difference = Difference::new(
            if earlier.is_some() { DifferenceKind::Changed } else { DifferenceKind::Added },
            item,
        );
        if item.is_whole && earlier.is_none_or(|earlier| earlier.is_whole) {
            describe(earlier, item, &mut difference);
        }
        if earlier.is_none() || !difference.notes.is_empty() || !difference.diffs.is_empty() {
            active.insert(index);
        }
        difference.notes.extend(requisite_notes(&were, &item.requisites, after));
        if moved.contains(&index) {
            if difference.notes.is_empty() && difference.diffs.is_empty() {
                difference.kind = DifferenceKind::Reordered;
            }
            let previous = index.checked_sub(1).and_then(|previous| after.get(previous));
            difference.notes.push(
                previous
                    .map_or("now runs first".into(), |item| format!("now runs after {}", item.id)),
            );
        }
        if earlier.is_none() || !difference.notes.is_empty() || !difference.diffs.is_empty() {
            differences.push(difference);
        }
    }
    differences.extend(consequences(after, active));
    differences.into_iter().map(|difference| difference.masked(secrets)).collect()
}

/// For each new state that was there before, its old index. A state stays the same one if either
/// its id or its name does.
fn pair_up(before: &[Item], after: &[Item]) -> OrderedMap<usize, usize> {
    let keys: [fn(&Item) -> [&str; 3]; 4] = [
        |item| [&item.function, &item.name, &item.id],
        |item| [&item.function, &item.name, ""],
        |item| [&item.function, "", &item.id],
        |item| ["", &item.name, &item.id],
    ];
    let (mut pairs, mut taken) = (OrderedMap::default(), HashSet::new());
    for key in keys {
        let mut free: HashMap<_, VecDeque<_>> = HashMap::new();
        for (index, item) in before.iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
            free.entry(key(item)).or_default().push_back(index);
        }
        for (index, item) in after.iter().enumerate() {
            if !pairs.contains_key(&index)
                && let Some(old) = free.get_mut(&key(item)).and_then(VecDeque::pop_front)
            {
                pairs.insert(index, old);
                taken.insert(old);
            }
        }
    }
    pairs.sort_keys();
    pairs
}

/// The fewest states that must have moved, by their new index.
fn out_of_order(pairs: &OrderedMap<usize, usize>) -> HashSet<usize> {
    let now: Vec<_> = pairs.values().copied().collect();
    let mut then = now.clone();
    then.sort_unstable();
    let edits = capture_diff_slices(Algorithm::Myers, &then, &now);
    let places = edits
        .iter()
        .filter(|edit| !matches!(edit, DiffOp::Equal { .. }))
        .flat_map(DiffOp::new_range);
    places.filter_map(|place| pairs.get_index(place).map(|(new, _)| *new)).collect()
}

fn describe(old: Option<&Item>, new: &Item, difference: &mut Difference) {
    let own = |item: &Item| [("function", item.function.clone()), ("name", item.name.clone())];
    let mut values: IndexMap<&str, [Option<String>; 2]> = IndexMap::new();
    for (side, item) in
        [old, Some(new)].into_iter().enumerate().filter_map(|(side, item)| Some((side, item?)))
    {
        let args = item.args.iter().map(|(key, value)| (key.as_str(), value.clone()));
        for (key, value) in own(item).into_iter().filter(|_| old.is_some()).chain(args) {
            values.entry(key).or_default()[side] = Some(value);
        }
    }
    for (key, [was, is]) in values.into_iter().filter(|(_, [was, is])| was != is) {
        if was.iter().chain(&is).any(|text| text.contains('\n')) {
            let lines = |text: Option<String>| {
                text.map(|text| format!("{}\n", text.trim_end_matches('\n')))
            };
            let (was, is) = (lines(was), lines(is).unwrap_or_default());
            difference.diffs.push(unified_diff(
                key,
                was.as_ref().map(String::as_bytes),
                is.as_bytes(),
            ));
        } else if old.is_some() {
            let [was, is] = [was, is].map(|text| text.unwrap_or_else(|| "(not set)".into()));
            difference.notes.push(format!("{key}: {was} → {is}"));
        } else {
            difference.notes.push(format!("{key}: {}", is.unwrap_or_default()));
        }
    }
    describe_contents(old.map_or(&[], |item| &item.contents), new, difference);
}

fn describe_contents(old: &[Content], new: &Item, difference: &mut Difference) {
    let mut were: Vec<_> = old.iter().collect();
    let hides = new.args.get("show_changes").is_some_and(|flag| flag == "False");
    for content in &new.contents {
        let was =
            were.iter().position(|old| old.name == content.name).map(|place| were.remove(place));
        if was.is_some_and(|was| was.sha256 == content.sha256) {
            continue;
        }
        let title = format!("{}{}", new.name, content.name);
        match (was.map(|was| was.text.as_deref()), content.text.as_deref().filter(|_| !hides)) {
            (was @ (None | Some(Some(_))), Some(is)) if was.flatten() != Some(is) => {
                difference.diffs.push(unified_diff(&title, was.flatten(), is));
            }
            _ => difference.notes.push(format!("{title}: the contents differ, and are not shown")),
        }
    }
    difference
        .notes
        .extend(were.iter().map(|gone| format!("{}{}: no longer rendered", new.name, gone.name)));
}

type Requisites = BTreeSet<(RequisiteKind, usize)>;

fn requisite_notes(old: &Requisites, new: &Requisites, items: &[Item]) -> Vec<String> {
    let changes = new
        .difference(old)
        .map(|each| ("", each))
        .chain(old.difference(new).map(|each| ("no longer ", each)));
    let written = changes.filter(|(_, (kind, _))| *kind != RequisiteKind::Prerequired);
    written
        .filter_map(|(word, (kind, target))| {
            Some(format!("{word}{}: {}", kind.key(), items.get(*target)?.id))
        })
        .collect()
}

/// What the states in `active` set off, and what those set off in turn.
fn consequences(items: &[Item], mut active: IndexSet<usize>) -> Vec<Difference> {
    use RequisiteKind::{Listen, Onchanges, OnchangesAny, Prereq, Watch, WatchAny};
    let mut followers: HashMap<usize, Vec<_>> = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        for (kind, target) in &item.requisites {
            if matches!(kind, Onchanges | OnchangesAny | Prereq)
                || (item.reacts && matches!(kind, Watch | WatchAny | Listen))
            {
                followers.entry(*target).or_default().push((index, item, *kind));
            }
        }
    }
    let (mut follows, mut next) = (IndexMap::new(), 0);
    while let Some(cause) = active.get_index(next).copied() {
        for (index, item, kind) in followers.remove(&cause).unwrap_or_default() {
            let entry = follows
                .entry(index)
                .or_insert_with(|| Difference::new(DifferenceKind::Follows, item));
            entry.notes.extend(
                items.get(cause).map(|cause| format!("triggered by {}: {}", kind.key(), cause.id)),
            );
            active.insert(index);
        }
        next += 1;
    }
    follows.sort_keys();
    follows.into_values().collect()
}
