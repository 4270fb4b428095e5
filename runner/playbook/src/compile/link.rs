//! Resolving requisites to states, with the `_in` forms turned round.

use saltern_model::{
    Argument, Code, Diagnostic, Position, Requisite, RequisiteKind, Value, closest, did_you_mean,
};

use super::Findings;
use super::arguments::append;
use super::gather::File;
use super::index::Index;
use super::order::Entry;
use super::reference::Reference;
use crate::Library;

/// Globs and `sls:` can tie every state to every other. This bounds the memory for that.
const MAX_LINKS: usize = 10_000_000;

/// A requisite for the entry at `owner`.
struct Link {
    owner: usize,
    /// The entry that it is written in: the owner or, for an `_in` form, the target.
    writer: usize,
    requisite: Requisite,
    /// For one that was turned round: the key and the entry to show among the owner's arguments.
    shown: Option<(&'static str, Value)>,
}

/// True if an `_in` form names an SLS without states, of which the states then show no trace.
pub(super) fn resolve(
    entries: &mut [Entry],
    files: &[File],
    library: &Library,
    findings: &mut Findings,
) -> bool {
    let index = Index::new(entries, files);
    let (links, targets, names_nothing) = Default::default();
    let mut linker =
        Linker { entries, files, library, index, findings, links, targets, names_nothing };
    let mut declared: Vec<_> = (0..entries.len()).filter(|at| !entries[*at].excluded).collect();
    declared.sort_by_key(|at| entries[*at].declared);
    let linked = declared.into_iter().try_for_each(|at| linker.entry(at));
    let Linker { mut links, names_nothing, .. } = linker;
    if let Err(error) = linked {
        findings.push(error);
        return names_nothing;
    }
    rank_listeners(&mut links);
    // Those that precede one state go in the order in which that was written, in either form.
    for link in links.iter().filter(|link| link.requisite.kind == RequisiteKind::Prereq) {
        for target in &link.requisite.targets {
            let (kind, position) = (RequisiteKind::Prerequired, link.requisite.position.clone());
            let other_end = Requisite {
                kind,
                targets: vec![link.owner],
                rank: 0,
                is_turned: !link.requisite.is_turned,
                position,
            };
            entries[*target].state.requisites.push(other_end);
        }
    }
    // A state's own entries come before those that others add to it.
    links.sort_by_key(|link| link.shown.is_some());
    for Link { owner, requisite, shown, .. } in links {
        if let Some((key, entry)) = shown {
            show(&mut entries[owner], key, entry, &requisite.position);
        }
        let own = &mut entries[owner].state.requisites;
        own.reserve_exact(usize::from(own.is_empty()));
        own.push(requisite);
    }
    names_nothing
}

/// Salt goes down the sorted states, and takes each one's `listen` before its `listen_in`.
fn rank_listeners(links: &mut [Link]) {
    let listens = links.iter_mut().filter(|link| link.requisite.kind == RequisiteKind::Listen);
    let mut listens: Vec<_> = listens.collect();
    listens.sort_by_key(|link| (link.writer, link.shown.is_some()));
    for (rank, link) in listens.into_iter().enumerate() {
        link.requisite.rank = rank;
    }
}

fn show(owner: &mut Entry, key: &str, entry: Value, position: &Position) {
    let empty = || Argument { value: Value::Null, position: position.clone() };
    let list = &mut owner.state.args.entry(key.into()).or_insert_with(empty).value;
    if list.items().last() != Some(&entry) {
        append(list, &[entry]);
    }
}

struct Linker<'a> {
    entries: &'a [Entry],
    files: &'a [File],
    library: &'a Library,
    index: Index<'a>,
    findings: &'a mut Findings,
    links: Vec<Link>,
    targets: usize,
    names_nothing: bool,
}

impl Linker<'_> {
    fn entry(&mut self, at: usize) -> Result<(), Diagnostic> {
        for (key, references) in &self.entries[at].references {
            let base = key.strip_suffix("_in").unwrap_or(key);
            let Some((base, kind)) =
                RequisiteKind::KEYS.into_iter().find(|(name, _)| *name == base)
            else {
                continue;
            };
            for reference in references {
                if base == key {
                    self.direct(at, key, kind, reference);
                } else {
                    self.turned(at, base, kind, reference);
                }
                if self.targets + 10 * self.links.len() > MAX_LINKS {
                    let error = Diagnostic::error(Code::TooManyRequisites, "too many requisites");
                    let hint = "let one `test.nop` state require the group, and require that";
                    return Err(error.at(&reference.position).hint(hint));
                }
            }
        }
        Ok(())
    }

    fn direct(&mut self, owner: usize, key: &str, kind: RequisiteKind, reference: &Reference) {
        let Some(mut targets) = self.index.named(reference, owner) else {
            return self.missed(owner, key, reference);
        };
        targets.retain(|target| !self.entries[*target].excluded);
        if targets.is_empty() && !reference.is_sls() {
            let id = &self.entries[owner].state.id;
            let message = format!("`{id}` has `{key}` on `{reference}`, which is excluded");
            let error = Diagnostic::error(Code::UnknownRequisite, message).at(&reference.position);
            return self.findings.push(error.hint("exclude this state too, or neither"));
        }
        self.targets += targets.len();
        let requisite = Requisite {
            kind,
            targets,
            rank: 0,
            is_turned: false,
            position: reference.position.clone(),
        };
        self.links.push(Link { owner, writer: owner, requisite, shown: None });
    }

    fn turned(&mut self, at: usize, key: &'static str, kind: RequisiteKind, reference: &Reference) {
        let Some(owners) = self.index.named_by_in_form(reference, at) else {
            return self.missed(at, &format!("{key}_in"), reference);
        };
        self.names_nothing |= owners.is_empty();
        let state = &self.entries[at].state;
        for owner in owners.into_iter().filter(|owner| !self.entries[*owner].excluded) {
            let position = reference.position.clone();
            let requisite =
                Requisite { kind, targets: vec![at], rank: 0, is_turned: true, position };
            let shown = Some((key, Value::map([(state.module(), &state.id)])));
            self.links.push(Link { owner, writer: at, requisite, shown });
        }
    }

    fn missed(&mut self, at: usize, key: &str, reference: &Reference) {
        if self.findings.may_be_lost(&reference.pattern) {
            return;
        }
        let what = format!("`{}` has `{key}` on `{reference}`", self.entries[at].state.id);
        let found = if reference.is_sls() {
            self.missed_sls(&what, key, &reference.pattern)
        } else {
            let near = self.findings.can_suggest().then(|| self.suggestion(at, reference));
            let hint = near.flatten().unwrap_or_else(|| "include the SLS that declares it".into());
            let message = format!("{what}, which no state declares");
            Diagnostic::error(Code::UnknownRequisite, message).hint(hint)
        };
        self.findings.push(found.at(&reference.position));
    }

    fn missed_sls(&self, what: &str, key: &str, name: &str) -> Diagnostic {
        let message = format!("{what}, which is not part of this run");
        let include = format!("add `{name}` to this file's `include`");
        if self.library.lacks(name) {
            let hint = did_you_mean(name, self.files.iter().map(|file| &file.sls));
            let hint =
                hint.unwrap_or_else(|| "give the full dotted name of an included SLS".into());
            Diagnostic::error(Code::UnknownRequisite, message).hint(hint)
        } else if key.ends_with("_in") {
            // Salt trees use this for "if that SLS runs, I come first".
            Diagnostic::warning(Code::IgnoredRequisite, message).hint(include)
        } else {
            Diagnostic::error(Code::UnknownRequisite, message).hint(include)
        }
    }

    fn suggestion(&self, asker: usize, reference: &Reference) -> Option<String> {
        let others = || self.entries.iter().zip(0..).filter(|(_, at)| *at != asker).map(|(e, _)| e);
        let labels = others().flat_map(|entry| [&entry.state.id, entry.name()]);
        let near = closest(&reference.pattern, labels)?;
        let state = &others().find(|entry| [&entry.state.id, entry.name()].contains(&near))?.state;
        Some(format!("did you mean `{}: {near}`, declared at {}?", state.module(), state.position))
    }
}
