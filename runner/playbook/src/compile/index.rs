//! Finding the states that a requisite names, without a scan of all states for each.

use saltern_model::glob_matches;

use super::gather::File;
use super::order::Entry;
use super::reference::Reference;

/// Sorted, so that a glob is tried only on the texts that start as it does.
struct Table<'a>(Vec<(&'a str, usize)>);

impl<'a> Table<'a> {
    fn new(rows: impl Iterator<Item = (&'a str, usize)>) -> Self {
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable();
        rows.dedup();
        Self(rows)
    }

    fn matching(&self, pattern: &str) -> impl Iterator<Item = usize> {
        let prefix = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        let rows = self.0[self.0.partition_point(|(text, _)| *text < prefix)..].iter();
        let is_glob = prefix != pattern;
        rows.take_while(move |(text, _)| *text == prefix || (is_glob && text.starts_with(prefix)))
            .filter(move |(text, _)| *text == pattern || glob_matches(pattern, text))
            .map(|(_, index)| *index)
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
            [(entry.state.id.as_str(), index), (entry.name.as_str(), index)]
        };
        let ids_and_names = Table::new(entries.iter().zip(0..).flat_map(labels));
        let sls_names = Table::new(files.iter().map(|file| file.sls.as_str()).zip(0..));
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
        let found = sorted(self.ids_and_names.matching(&reference.pattern).filter(fits));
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
        let is_exact = [&first.state.id, &first.name].contains(&&reference.pattern);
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
        let files: Vec<_> = self.sls_names.matching(pattern).flat_map(family).collect();
        let states = files.iter().flat_map(|file| &self.by_file[*file]).copied();
        (!files.is_empty()).then(|| sorted(states))
    }
}

fn same_declaration(one: &Entry, other: &Entry) -> bool {
    one.state.id == other.state.id && one.state.function == other.state.function
}

fn sorted(indexes: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut indexes: Vec<_> = indexes.collect();
    indexes.sort_unstable();
    indexes.dedup();
    indexes
}
