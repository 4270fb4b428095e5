//! A host's pillar: the files that its top file assigns, merged in order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use saltern_model::{Diagnostic, Map, Position, Value};

use super::{Library, Sls, Source, check_include_depth};
use crate::HostView;
use crate::yaml::{Data, Entries, Node, take_entry};

/// Each part of an include's `key` nests the data one level deeper.
const MAX_KEY_PARTS: usize = 10;

/// Salt's settings of how the parts of a pillar are joined.
#[derive(Clone, Copy, Debug, Default)]
pub struct Merging {
    /// A later part's top key replaces an earlier one's whole.
    pub overwrites: bool,
    pub joins_lists: bool,
    pub includes_win: bool,
}

impl Merging {
    pub fn merge(self, base: &mut Map, over: Map) {
        for (key, value) in over {
            let old = base.entry(key).or_default();
            if self.overwrites { *old = value } else { old.merge_with(value, self.joins_lists) }
        }
    }
}

/// One file's own part of a host's pillar.
#[derive(Clone)]
pub struct PillarFile {
    /// Under the `key` of its includes.
    pub data: Value,
    /// The top file's.
    pub target: String,
    /// The line of the top file, and then those of the includes.
    pub named_at: Vec<Position>,
    prefix: Vec<String>,
    lines: Arc<HashMap<Vec<String>, Position>>,
}

impl PillarFile {
    pub fn locate(&self, keys: &[String]) -> Option<&Position> {
        self.lines.get(keys.strip_prefix(self.prefix.as_slice())?)
    }
}

/// The files that were read so far, and the way to the present one.
#[derive(Default)]
struct Trail {
    files: Vec<PillarFile>,
    lines: HashMap<String, Arc<HashMap<Vec<String>, Position>>>,
    target: String,
    way: Vec<(Position, Option<String>)>,
}

impl Trail {
    fn add(&mut self, name: &str, own: &Map) {
        let keys = self.way.iter().filter_map(|(_, key)| key.as_deref());
        let prefix: Vec<_> = keys.flat_map(|key| key.split(':')).map(String::from).collect();
        self.files.push(PillarFile {
            data: nested(own.clone(), (!prefix.is_empty()).then(|| prefix.join(":")).as_deref())
                .into(),
            target: self.target.clone(),
            named_at: self.way.iter().map(|(position, _)| position.clone()).collect(),
            lines: self.lines.get(name).cloned().unwrap_or_default(),
            prefix,
        });
    }
}

fn lines_of(node: &Node, keys: Vec<String>, source: &Source) -> Vec<(Vec<String>, Position)> {
    let children = if let Data::Map(map) = &node.data { Some(map) } else { None };
    let below = children.into_iter().flatten().flat_map(|(key, child)| {
        lines_of(child, [keys.as_slice(), &[key.to_string()]].concat(), source)
    });
    below.chain([(keys.clone(), source.position(node.offset))]).collect()
}

impl Library {
    /// This tree as a pillar root: what its files give. Their templates see `host.pillar`.
    pub fn pillar(&self, host: &HostView, merging: Merging) -> Result<Map, Vec<Diagnostic>> {
        self.read_pillar(host, merging, None)
    }

    /// The files behind [`Self::pillar`], in the order in which they are merged.
    pub fn pillar_files(
        &self,
        host: &HostView,
        merging: Merging,
    ) -> Result<Vec<PillarFile>, Vec<Diagnostic>> {
        let mut trail = Trail::default();
        self.read_pillar(host, merging, Some(&mut trail)).map(|_| trail.files)
    }

    fn read_pillar(
        &self,
        host: &HostView,
        merging: Merging,
        mut trail: Option<&mut Trail>,
    ) -> Result<Map, Vec<Diagnostic>> {
        let (mut pillar, mut errors) = (Map::default(), Vec::new());
        let mut all = if self.has_top() { self.assignments(host)? } else { Vec::new() };
        all.sort_by_key(|assignment| assignment.order);
        for library in self.environments() {
            let assigned = all.iter().filter(|it| it.environment == library.name);
            let optional = assigned.clone().filter(|assignment| assignment.ignore_missing);
            let optional = optional.map(|assignment| assignment.pattern.as_str()).collect();
            let (own, mut seen) = (HashMap::new(), HashSet::new());
            let trail = trail.as_deref_mut();
            let mut reader = PillarReader { library, host, merging, optional, own, errors, trail };
            for assignment in assigned.filter(|assignment| seen.insert(&assignment.pattern)) {
                reader.note(|trail| {
                    trail.target = assignment.target.clone();
                    trail.way = vec![(assignment.position.clone(), None)];
                });
                for name in library.expand(&assignment.pattern) {
                    merging.merge(
                        &mut pillar,
                        reader.file(&name, &assignment.position, &Map::default(), 0),
                    );
                }
            }
            errors = reader.errors;
        }
        if errors.is_empty() { Ok(pillar) } else { Err(errors) }
    }
}

struct PillarReader<'a> {
    library: &'a Library,
    host: &'a HostView,
    merging: Merging,
    /// The names that may be missing.
    optional: HashSet<&'a str>,
    /// What each file holds by itself. As in Salt, a second include of it gets just that.
    own: HashMap<String, Map>,
    errors: Vec<Diagnostic>,
    trail: Option<&'a mut Trail>,
}

struct Include {
    pattern: String,
    defaults: Option<Map>,
    key: Option<String>,
}

impl PillarReader<'_> {
    fn note(&mut self, work: impl FnOnce(&mut Trail)) {
        self.trail.as_deref_mut().map(work);
    }

    fn file(&mut self, name: &str, named_at: &Position, defaults: &Map, depth: usize) -> Map {
        if self.optional.contains(name) && self.library.lacks(name) {
            return Map::default();
        }
        self.own.insert(name.into(), Map::default());
        let sls = check_include_depth(depth).and_then(|()| self.library.locate(name));
        let sls = sls.map_err(|error| vec![error.at(named_at)]);
        sls.and_then(|sls| self.contents(&sls, defaults.clone(), depth)).unwrap_or_else(|errors| {
            let new = errors.into_iter().filter(|error| !self.errors.contains(error));
            self.errors.extend(new.collect::<Vec<_>>());
            Map::default()
        })
    }

    /// A file's own keys win over those that it includes, unless the settings say otherwise.
    fn contents(
        &mut self,
        sls: &Sls,
        mut defaults: Map,
        depth: usize,
    ) -> Result<Map, Vec<Diagnostic>> {
        let (root, source) = self.library.render_data(self.host, sls, &defaults)?;
        self.note(|trail| {
            let lines = lines_of(&root, Vec::new(), &source).into_iter().collect();
            trail.lines.insert(sls.name.clone(), Arc::new(lines));
        });
        let mut entries = source.entries(root)?;
        let include = take_entry(&mut entries, "include").map(|list| source.items(list, "include"));
        let own = values(entries);
        self.own.insert(sls.name.clone(), own.clone());
        if self.merging.includes_win {
            self.note(|trail| trail.add(&sls.name, &own));
        }
        let mut merged = Map::default();
        for item in include.transpose()?.unwrap_or_default() {
            let position = source.position(item.offset);
            let include = Include::read(item, &source)?;
            // In Salt, `defaults` stay in force for the plain includes that follow.
            defaults = include.defaults.unwrap_or(defaults);
            for name in self.names(sls, &include.pattern).map_err(|error| error.at(&position))? {
                let known = self.own.get(&name).cloned();
                self.note(|trail| {
                    trail.way.push((position.clone(), include.key.clone()));
                    known.iter().for_each(|own| trail.add(&name, own));
                });
                let data =
                    known.unwrap_or_else(|| self.file(&name, &position, &defaults, depth + 1));
                self.note(|trail| drop(trail.way.pop()));
                self.merging.merge(&mut merged, nested(data, include.key.as_deref()));
            }
        }
        if !self.merging.includes_win {
            self.note(|trail| trail.add(&sls.name, &own));
        }
        let (mut lower, upper) =
            if self.merging.includes_win { (own, merged) } else { (merged, own) };
        self.merging.merge(&mut lower, upper);
        Ok(lower)
    }

    /// Salt looks for a relative include at the root too, and takes both.
    fn names(&self, sls: &Sls, pattern: &str) -> Result<Vec<String>, Diagnostic> {
        let beside = self.library.expand(&sls.absolute(pattern)?);
        if !pattern.starts_with('.') {
            return Ok(beside);
        }
        let mut found = self.library.expand(pattern.trim_start_matches('.'));
        found.extend(beside.iter().cloned());
        found.retain(|name| !self.library.lacks(name));
        Ok(if found.is_empty() { beside } else { found })
    }
}

impl Include {
    fn read(item: Node, source: &Source) -> Result<Self, Diagnostic> {
        if let Some(pattern) = item.text() {
            return Ok(Self { pattern, defaults: None, key: None });
        }
        let hint =
            "write `- name`, or `- name:` with `key` or `defaults` indented by four below it";
        let error = source.misshapen(&item, "an include", "a name, or one name with options", hint);
        let Data::Map(mut entry) = item.data else { return Err(error) };
        let Some((pattern, options)) = entry.pop().filter(|_| entry.is_empty()) else {
            return Err(error);
        };
        let options = options.into_value();
        let defaults = options.get("defaults").and_then(Value::as_map).cloned();
        let key = options.get("key").and_then(Value::scalar_text).filter(|key| !key.is_empty());
        if key.as_ref().is_some_and(|key| key.split(':').count() > MAX_KEY_PARTS) {
            let message = format!("`key` has more than {MAX_KEY_PARTS} parts");
            return Err(Diagnostic { message, ..error.hint("use a shorter key") });
        }
        Ok(Self { pattern: pattern.to_string(), defaults: defaults.or(Some(Map::default())), key })
    }
}

fn values(entries: Entries) -> Map {
    entries.into_iter().map(|(key, node)| (key.into(), node.into_value())).collect()
}

fn nested(data: Map, key: Option<&str>) -> Map {
    let parts = key.filter(|_| !data.is_empty()).into_iter().flat_map(|key| key.rsplit(':'));
    parts.fold(data, |inner, part| Map::from_iter([(part.into(), inner.into())]))
}
