//! The top file: which SLS names a host gets.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};
use saltern_model::{BASE, Code, Diagnostic, Map, Position, SourceError, Value};

use super::{Library, Sls, Source};
use crate::yaml::{Data, Node, take_entry};
use crate::{HostView, Target, TargetKind};

const TOP: &str = "top.sls";

/// In the configuration of an simulated host, whose name and roles nobody knows: it matches every
/// target that is not about its operating system.
pub const ASSUME_MATCH: &str = "saltern_assume_match";

fn names_a_system(target: &str) -> bool {
    let mut words = target.split([' ', '@', '(']);
    words.any(|word| word.contains(':') && (word.starts_with("os") || word.starts_with("kernel")))
}

/// An SLS name or glob that the top file gives to a host.
pub(crate) struct Assignment {
    pub environment: String,
    pub target: String,
    pub pattern: String,
    pub position: Position,
    /// Only a pillar's top file has these two.
    pub order: i128,
    pub ignore_missing: bool,
}

impl Library {
    /// The SLS names that the top file gives this host. No top file is an error.
    pub fn top(&self, host: &HostView) -> Result<Vec<String>, Vec<Diagnostic>> {
        let assigned = self.assignments(host)?;
        let expand =
            |it: &Assignment| self.environment(&it.environment).map(|own| own.expand(&it.pattern));
        let names =
            assigned.iter().map(expand).collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        Ok(names.collect::<IndexSet<_>>().into_iter().collect())
    }

    /// The environments whose top files count.
    fn with_tops(&self) -> impl Iterator<Item = &Self> {
        let counted = self.environments().take(if self.is_chosen { 1 } else { usize::MAX });
        counted.filter(|it| !matches!(it.tree.find(TOP), Err(SourceError::Missing(_))))
    }

    pub(super) fn has_top(&self) -> bool {
        self.with_tops().next().is_some()
    }

    /// As Salt merges top files: that of `base` speaks for every environment, and another only
    /// for its own, if the first has not.
    pub(crate) fn assignments(&self, host: &HostView) -> Result<Vec<Assignment>, Vec<Diagnostic>> {
        if !self.has_top() {
            let error = Diagnostic::error(Code::NoTopFile, "the state root has no top.sls");
            return Err(error.hint("name an SLS to use, or check `--states`").into());
        }
        let mut sections = Sections::new();
        for library in self.with_tops() {
            let speaks_for_all = library.name == BASE && !self.is_chosen;
            for (name, targets) in library.top_sections(host)? {
                if speaks_for_all || name == library.name {
                    sections.entry(name).or_insert(targets);
                }
            }
        }
        let assigned: Vec<_> =
            sections.into_values().flat_map(IndexMap::into_values).flatten().collect();
        for it in &assigned {
            self.environment(&it.environment).map_err(|error| error.at(&it.position))?;
        }
        Ok(assigned)
    }

    fn top_sections(&self, host: &HostView) -> Result<Sections, Vec<Diagnostic>> {
        let mut reader = TopReader { host, sections: Sections::new(), errors: Vec::new() };
        let mut seen = IndexSet::from([TOP.to_owned()]);
        let mut files = VecDeque::from([Sls { name: String::new(), path: TOP.into() }]);
        while let Some(file) = files.pop_front() {
            let (root, source) = self.render_data(host, &file, &Map::default())?;
            let mut entries = source.entries(root)?;
            let include =
                take_entry(&mut entries, "include").map(|list| source.items(list, "include"));
            for item in include.transpose()?.unwrap_or_default() {
                for name in self.expand(&item.text().unwrap_or_default()) {
                    let position = source.position(item.offset);
                    let sls = self.locate(&name).map_err(|error| error.at(&position))?;
                    files.extend(seen.insert(sls.path.clone()).then_some(sls));
                }
            }
            for (name, targets) in entries {
                reader.environment(&name.to_string(), targets, &source);
            }
        }
        if !reader.errors.is_empty() {
            return Err(reader.errors);
        }
        Ok(reader.sections)
    }
}

/// By environment and target. A later file replaces what an earlier one says of the same target.
type Sections = IndexMap<String, IndexMap<Value, Vec<Assignment>>>;

struct TopReader<'a> {
    host: &'a HostView,
    sections: Sections,
    errors: Vec<Diagnostic>,
}

impl TopReader<'_> {
    fn environment(&mut self, name: &str, targets: Node, source: &Source) {
        let Data::Map(targets) = targets.data else {
            let hint = "a top file reads `base:`, then a target such as `'*':`, then SLS names";
            let what = format!("the environment `{name}`");
            return self.errors.push(source.misshapen(&targets, &what, "a map of targets", hint));
        };
        for (target, list) in targets {
            let target = Value::from(target);
            match self.target(name, &target, list, source) {
                Ok(assigned) => {
                    drop(self.sections.entry(name.into()).or_default().insert(target, assigned))
                }
                Err(error) => self.errors.push(error),
            }
        }
    }

    /// What one target assigns to this host.
    fn target(
        &self,
        environment: &str,
        target: &Value,
        list: Node,
        source: &Source,
    ) -> Result<Vec<Assignment>, Diagnostic> {
        let (target, position) = (target.to_string(), source.position(list.offset));
        let items = source.items(list, &target)?;
        let option = |key| items.iter().rev().find_map(|item| item.child(key)?.text());
        let kind =
            option("match").map_or(Ok(TargetKind::Compound), |name| TargetKind::named(&name));
        let nodegroups = self.host.config.get("nodegroups").unwrap_or(&Value::Null);
        let is_assumed = self.host.config.get(ASSUME_MATCH).is_some() && !names_a_system(&target);
        let parsed = kind.and_then(|kind| Target::parse(&target, kind, nodegroups));
        let HostView { id, grains, pillar, .. } = self.host;
        let parsed = parsed.map_err(|error| error.at(&position))?;
        if !is_assumed && parsed.matches(id, Some(grains), Some(pillar)) != Some(true) {
            return Ok(Vec::new());
        }
        let order = option("order").and_then(|order| order.parse().ok()).unwrap_or(0);
        let ignore_missing = option("ignore_missing").is_some_and(|flag| flag != "False");
        let mut assigned = Vec::new();
        for item in items {
            let position = source.position(item.offset);
            let assign = |environment: &str, pattern| Assignment {
                environment: environment.into(),
                target: target.clone(),
                pattern,
                position,
                order,
                ignore_missing,
            };
            let Data::Map(mut entry) = item.data else {
                assigned.extend(item.text().map(|pattern| assign(environment, pattern)));
                continue;
            };
            let Some((key, value)) = entry.pop() else { continue };
            match (key.to_string().as_str(), value) {
                ("match" | "order" | "ignore_missing", _) => {}
                (other, name) if let Some(pattern) = name.text() => {
                    assigned.push(assign(other, pattern))
                }
                ("subfilter", Node { data: Data::Map(inner), .. }) => {
                    for (target, list) in inner {
                        assigned.extend(self.target(environment, &target.into(), list, source)?);
                    }
                }
                (key, value) => {
                    let message = format!("`{key}` is not an option of a target");
                    let error = Diagnostic::error(Code::BadStructure, message);
                    let hint = "the options are `match`, `order` and `ignore_missing`; an SLS \
                                name has no colon after it";
                    return Err(error.at(&source.position(value.offset)).hint(hint));
                }
            }
        }
        Ok(assigned)
    }
}
