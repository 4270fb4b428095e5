//! Rendering the named files and all that they include into one list of declarations.

use std::collections::HashSet;
use std::ops::Range;

use saltern_model::{Argument, Code, Diagnostic, Map, Position, Value, glob_matches};

use super::declaration::{Declaration, lose};
use super::reference::Reference;
use super::{Findings, Inclusion};
use crate::jinja::HostData;
use crate::library::{Assignment, Sls, Source, check_include_depth};
use crate::yaml::{Data, Entries, Node, Parsed, Scalar, take_entry};
use crate::{HostView, Library};

const FIRST_AUTOMATIC_ORDER: u32 = 10_000;

/// A file's own declarations come before those that it includes.
#[derive(Default)]
pub(super) struct Playbook {
    pub files: Vec<File>,
    /// The names of `files`, and of those that could not be rendered.
    pub tried: Vec<String>,
    pub inclusions: Vec<Inclusion>,
    pub declarations: Vec<Declaration>,
    pub extensions: Vec<Declaration>,
    pub is_entangled: bool,
}

pub(super) struct File {
    pub sls: String,
    /// Unless it is the run's.
    pub environment: Option<String>,
    /// This file, and those that it was the first to include.
    pub family: Range<usize>,
}

pub(super) struct Gatherer<'a> {
    library: &'a Library,
    host: &'a HostView,
    /// One for all files: as in Salt, each sees what earlier ones did to the pillar and grains.
    data: HostData,
    context: &'a Map,
    findings: &'a mut Findings,
    book: Playbook,
    /// With their environments.
    rendered_paths: HashSet<(&'a str, String)>,
    ids: foldhash::HashMap<String, Position>,
    excluded_ids: HashSet<String>,
    excluded_files: Vec<String>,
    next_order: u32,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        library: &'a Library,
        host: &'a HostView,
        context: &'a Map,
        findings: &'a mut Findings,
    ) -> Self {
        Self {
            library,
            host,
            data: HostData::new(host),
            context,
            findings,
            book: Playbook::default(),
            rendered_paths: HashSet::new(),
            ids: Default::default(),
            excluded_ids: HashSet::new(),
            excluded_files: Vec::new(),
            next_order: FIRST_AUTOMATIC_ORDER,
        }
    }

    pub fn gather(mut self, sls: &[String]) -> Playbook {
        if sls.is_empty() {
            self.top();
        }
        for pattern in sls.iter().flat_map(|list| list.split(',')) {
            self.include(self.library.name(), pattern.trim(), None, 0);
        }
        // An SLS that includes others stands for those that it was the first to include.
        let parents: HashSet<_> =
            self.book.inclusions.iter().filter_map(|it| it.parent.as_ref()).collect();
        let is_open = |it: &Reference| {
            it.is_sls() && (it.pattern.contains(['*', '?', '[']) || parents.contains(&it.pattern))
        };
        let reaches_out = |it: &Declaration| {
            let all = it.body.names.values().map(|(_, args)| args).chain([&it.body.args]);
            all.flat_map(|args| &args.references).any(|(key, references)| {
                ["use", "use_in"].contains(&key.as_str()) || references.iter().any(is_open)
            })
        };
        self.book.is_entangled = self.data.is_changed()
            || !(self.book.extensions.is_empty()
                && self.excluded_ids.is_empty()
                && self.excluded_files.is_empty())
            || self.book.declarations.iter().any(reaches_out);
        let is_excluded = |file: &File| {
            self.excluded_files.iter().any(|pattern| glob_matches(pattern, &file.sls))
        };
        let excluded: Vec<_> = self.book.files.iter().map(is_excluded).collect();
        self.book.extensions.retain(|extension| !excluded[extension.file]);
        for state in &mut self.book.declarations {
            state.excluded = excluded[state.file] || self.excluded_ids.contains(&state.id);
        }
        self.book
    }

    fn top(&mut self) {
        let assigned = match self.library.assignments(self.host) {
            Ok(assigned) => assigned,
            Err(errors) => return self.findings.lose_file(errors),
        };
        if assigned.is_empty() {
            let message = format!("the top file assigns nothing to `{}`", self.host.id);
            let hint = "add a target for it to top.sls, or name an SLS";
            self.findings.push(Diagnostic::warning(Code::NoTopMatch, message).hint(hint));
        }
        for Assignment { environment, pattern, position, target, .. } in assigned {
            let by = Inclusion { sls: String::new(), position, parent: None, target: Some(target) };
            self.include(&environment, &pattern, Some(by), 0);
        }
    }

    fn include(&mut self, saltenv: &str, pattern: &str, by: Option<Inclusion>, depth: usize) {
        let named_at = by.as_ref().map(|it| &it.position);
        let library = match self.library.environment(saltenv) {
            Ok(library) => library,
            Err(error) => {
                return self
                    .findings
                    .lose_file(Diagnostic { position: named_at.cloned(), ..error });
            }
        };
        for name in library.expand(pattern) {
            self.book.inclusions.extend(by.clone().map(|by| Inclusion { sls: name.clone(), ..by }));
            match check_include_depth(depth).and_then(|()| library.locate(&name)) {
                Ok(sls) if self.rendered_paths.insert((library.name(), sls.path.clone())) => {
                    self.book.tried.push(sls.name.clone());
                    let read = self.file(library, &sls, depth);
                    read.unwrap_or_else(|errors| self.findings.lose_file(errors));
                }
                Ok(_) => {}
                Err(error) => {
                    self.findings.lose_file(Diagnostic { position: named_at.cloned(), ..error });
                }
            }
        }
    }

    fn file(&mut self, library: &Library, sls: &Sls, depth: usize) -> Result<(), Vec<Diagnostic>> {
        let (mut entries, source) = self.render(library, sls)?;
        let (file, first) = (self.book.files.len(), self.book.declarations.len());
        let environment = (library.name() != self.library.name()).then(|| library.name().into());
        self.book.files.push(File { sls: sls.name.clone(), environment, family: file..file });
        let includes = self.items(&mut entries, "include", &source);
        for item in self.items(&mut entries, "exclude", &source) {
            self.exclude(&item, &source);
        }
        let failhard = take_failhard(&mut entries, &source);
        self.ids.reserve(entries.len());
        self.book.declarations.reserve(entries.len());
        for (key, node) in entries {
            match key.as_str() {
                Some("extend") => self.extend(node, file, &source),
                Some(internal) if internal.starts_with("__") => {}
                _ => self.declare(key, node, file, &source),
            }
        }
        let own = first..self.book.declarations.len();
        for item in includes {
            let position = source.position(item.offset);
            let included = included_name(&item, &source);
            match included.and_then(|(saltenv, name)| Ok((saltenv, sls.absolute(&name)?))) {
                Ok((saltenv, pattern)) => {
                    let saltenv = saltenv.as_deref().unwrap_or(library.name());
                    let parent = Some(sls.name.clone());
                    let by = Inclusion { sls: String::new(), position, parent, target: None };
                    self.include(saltenv, &pattern, Some(by), depth + 1);
                }
                Err(error) => self.findings.lose_file(error.at(&position)),
            }
        }
        self.book.files[file].family.end = self.book.files.len();
        // Numbered only now, so that included states run first.
        for declaration in &mut self.book.declarations[own] {
            if let Some(failhard) = &failhard {
                declaration
                    .body
                    .args
                    .others
                    .entry("failhard".into())
                    .or_insert_with(|| failhard.clone());
            }
            if !declaration.body.args.others.contains_key("order") {
                declaration.automatic_order = Some(self.next_order);
                self.next_order += 1;
            }
        }
        Ok(())
    }

    fn render(
        &mut self,
        library: &Library,
        sls: &Sls,
    ) -> Result<(Entries, Source), Vec<Diagnostic>> {
        self.data.view = library.view(self.host);
        let (Parsed { root, repeats }, source) = library.render(&self.data, sls, self.context)?;
        for repeat in repeats {
            let id = repeat.key.to_string();
            lose(&id, &repeat.dropped, self.findings);
            if ["include", "extend", "exclude"].contains(&id.as_str()) {
                self.findings.lose_file(source.repeated_key(&repeat));
            } else if repeat.at_top {
                let again = source.position(repeat.dropped.offset);
                self.findings.push(duplicate_id(&id, &source.position(repeat.first), &again));
            } else {
                self.findings.push(source.repeated_key(&repeat));
            }
        }
        Ok((source.entries(root)?, source))
    }

    fn items(&mut self, file: &mut Entries, key: &str, source: &Source) -> Vec<Node> {
        let items = take_entry(file, key).map_or(Ok(Vec::new()), |list| source.items(list, key));
        items.unwrap_or_else(|error| {
            self.findings.lose_file(error);
            Vec::new()
        })
    }

    fn declare(&mut self, key: Scalar, node: Node, file: usize, source: &Source) {
        let other_kind = key.as_str().is_none().then(|| key.to_value().kind());
        let (id, position) = (key.into_text(), source.position(node.offset));
        if let Some(kind) = other_kind {
            let message = format!("the id `{id}` is read as {kind}, not as text");
            let error = Diagnostic::error(Code::BadStructure, message).at(&position);
            self.findings.push(error.hint("put it in quotes"));
        }
        if let Some(first) = self.ids.get(&id) {
            self.findings.push(duplicate_id(&id, first, &position));
            return lose(&id, &node, self.findings);
        }
        Declaration::read(&id, node, file, source, self.findings, &mut self.book.declarations);
        self.ids.insert(id, position);
    }

    fn extend(&mut self, node: Node, file: usize, source: &Source) {
        let Data::Map(extensions) = node.data else {
            let hint = "under `extend:` come ids, each written like a state, with no dash";
            return self.findings.push(source.misshapen(&node, "`extend`", "a map", hint));
        };
        for (id, node) in extensions {
            Declaration::read(
                &id.into_text(),
                node,
                file,
                source,
                self.findings,
                &mut self.book.extensions,
            );
        }
    }

    fn exclude(&mut self, item: &Node, source: &Source) {
        if let Some(id) = item.child("id").and_then(Node::text) {
            self.excluded_ids.insert(id);
        } else if let Some(pattern) = item.child("sls").unwrap_or(item).text() {
            self.excluded_files.push(pattern);
        } else {
            let error =
                Diagnostic::error(Code::BadStructure, "this excludes neither an id nor an SLS");
            let position = source.position(item.offset);
            self.findings.push(error.at(&position).hint("write `- id: NAME` or `- sls: NAME`"));
        }
    }
}

/// The default for a file's own states. With anything but a boolean, `failhard` is an id.
fn take_failhard(file: &mut Entries, source: &Source) -> Option<Argument> {
    let (_, node) = file.remove(file.iter().position(|(key, node)| {
        key.as_str() == Some("failhard") && matches!(&node.data, Data::Scalar(Scalar::Other(it)) if matches!(**it, Value::Bool(_)))
    })?);
    Some(Argument { position: source.position(node.offset), value: node.into_value() })
}

/// With its environment, if it names one.
fn included_name(item: &Node, source: &Source) -> Result<(Option<String>, String), Diagnostic> {
    let pair = if let Data::Map(map) = &item.data { map.first() } else { None };
    let (saltenv, name) = pair.map_or((None, item), |(key, name)| (Some(key.to_string()), name));
    let misshapen =
        || source.misshapen(item, "an include", "an SLS name", "write `- name`, no colon");
    Ok((saltenv, name.text().ok_or_else(misshapen)?))
}

fn duplicate_id(id: &str, first: &Position, again: &Position) -> Diagnostic {
    let message = format!("the id `{id}` is declared twice: at {first} and at {again}");
    let hint = if first == again {
        "a loop or a shared template repeats this line: put what varies into the id"
    } else {
        "rename one and keep its `name`, or change the first with `extend`"
    };
    Diagnostic::error(Code::DuplicateId, message).at(again).hint(hint)
}
