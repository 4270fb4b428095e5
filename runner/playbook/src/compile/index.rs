//! Finding the states that a requisite names, without a scan of all states for each.

use std::cell::OnceCell;
use std::iter::successors;

use saltern_model::glob_matches;

use super::gather::File;
use super::order::Entry;
use super::reference::Reference;

struct Table<'a> {
    rows: Vec<(&'a str, usize)>,
    /// For each text its last row, and for each row the one before it with the same text.
    last: foldhash::HashMap<&'a str, usize>,
    earlier: Vec<Option<usize>>,
    /// Sorted, so that a glob is tried only on the texts that start as it does.
    sorted: OnceCell<Vec<(&'a str, usize)>>,
}

impl<'a> Table<'a> {
    fn new(rows: Vec<(&'a str, usize)>) -> Self {
        let mut last = foldhash::HashMap::with_capacity_and_hasher(rows.len(), Default::default());
        let earlier =
            rows.iter().zip(0..).map(|((text, _), row)| last.insert(*text, row)).collect();
        Self { rows, last, earlier, sorted: OnceCell::new() }
    }

    /// In no order, and perhaps with repeats.
    fn matching(&self, pattern: &str) -> Vec<usize> {
        let Some(start) = pattern.bytes().position(|it| matches!(it, b'*' | b'?' | b'[')) else {
            let rows = successors(self.last.get(pattern).copied(), |row| self.earlier[*row]);
            return rows.map(|row| self.rows[row].1).collect();
        };
        let (prefix, rows) =
            (&pattern[..start], self.sorted.get_or_init(|| sorted(self.rows.clone())));
        rows[rows.partition_point(|(text, _)| *text < prefix)..]
            .iter()
            .take_while(|(text, _)| text.starts_with(prefix))
            .filter(|(text, _)| *text == pattern || glob_matches(pattern, text))
            .map(|(_, index)| *index)
            .collect()
    }
}

pub(super) struct Index<'a> {
    entries: &'a [Entry],
    files: &'a [File],
    ids_and_names: Table<'a>,
    sls_names: Table<'a>,
    by_file: Vec<Vec<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(entries: &'a [Entry], files: &'a [File]) -> Self {
        let mut by_file = vec![Vec::new(); files.len()];
        for (index, entry) in entries.iter().enumerate() {
            by_file[entry.file].push(index);
        }
        let labels = |(entry, index): (&'a Entry, usize)| {
            let name = Some(entry.name()).filter(|name| *name != entry.state.id);
            name.into_iter().chain([entry.state.id.as_str()]).map(move |label| (label, index))
        };
        let ids_and_names = Table::new(entries.iter().zip(0..).flat_map(labels).collect());
        let sls_names = Table::new(files.iter().map(|file| file.sls.as_str()).zip(0..).collect());
        Self { entries, files, ids_and_names, sls_names, by_file }
    }

    /// What a requisite names, in sorted order. `None` is a miss; an SLS may well be empty.
    pub fn named(&self, reference: &Reference, asker: usize) -> Option<Vec<usize>> {
        if reference.is_sls() {
            return self.in_files(&reference.pattern, Some(self.entries[asker].file));
        }
        let module = reference.scope.as_deref();
        let fits =
            |index: &usize| module.is_none_or(|name| self.entries[*index].state.module() == name);
        let found = sorted(
            self.ids_and_names.matching(&reference.pattern).into_iter().filter(fits).collect(),
        );
        (!found.is_empty()).then_some(found)
    }

    /// What an `_in` requisite names. Salt is narrower here: an id hides names, a bare word means
    /// one declaration, and an SLS does not stand for its includes.
    pub fn named_by_in_form(&self, reference: &Reference, asker: usize) -> Option<Vec<usize>> {
        if reference.is_sls() {
            return self.in_files(&reference.pattern, None);
        }
        let Some(mut found) = self.named(reference, asker) else {
            return self.by_argument(reference);
        };
        let entry = |index: &usize| &self.entries[*index];
        if found.iter().any(|index| entry(index).state.id == reference.pattern) {
            found.retain(|index| entry(index).state.id == reference.pattern);
        }
        let first = found.iter().map(entry).min_by_key(|entry| entry.declared)?;
        let is_exact = [&first.state.id, first.name()].contains(&&*reference.pattern);
        if reference.scope.is_none() && is_exact {
            found.retain(|index| same_declaration(entry(index), first));
        }
        Some(found)
    }

    /// Salt also takes the one state of the module that has the text as any of its arguments.
    fn by_argument(&self, reference: &Reference) -> Option<Vec<usize>> {
        let (module, text) = (reference.scope.as_deref()?, Some(reference.pattern.as_str()));
        let holds = |index: &usize| {
            let state = &self.entries[*index].state;
            state.module() == module && state.args.values().any(|arg| arg.value.as_str() == text)
        };
        let found: Vec<_> = (0..self.entries.len()).filter(holds).collect();
        let first = &self.entries[*found.first()?];
        found.iter().all(|index| same_declaration(&self.entries[*index], first)).then_some(found)
    }

    /// For a state in the file `asking`, an SLS stands for its includes too, unless it is among
    /// them: two files that include each other must work whichever is read first.
    fn in_files(&self, pattern: &str, asking: Option<usize>) -> Option<Vec<usize>> {
        let family = |file: usize| {
            let File { sls, family, .. } = &self.files[file];
            let whole = sls == pattern && asking.is_some_and(|asking| !family.contains(&asking));
            if whole { family.clone() } else { file..file + 1 }
        };
        let files: Vec<_> = self.sls_names.matching(pattern).into_iter().flat_map(family).collect();
        let states = files.iter().flat_map(|file| &self.by_file[*file]).copied();
        (!files.is_empty()).then(|| sorted(states.collect()))
    }
}

fn same_declaration(one: &Entry, other: &Entry) -> bool {
    one.state.id == other.state.id && one.state.function == other.state.function
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
