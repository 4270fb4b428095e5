//! The top file: which SLS names a host gets.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};
use saltern_model::{Code, Diagnostic, Map, Position, SourceError, Value};

use super::{Library, Sls, Source};
use crate::yaml::{Data, Node};
use crate::{HostView, Target, TargetKind};

const TOP: &str = "top.sls";

/// In the configuration of an invented host, whose name and roles nobody knows: it matches every
/// target that is not about its operating system.
pub const ASSUME_MATCH: &str = "saltern_assume_match";

fn names_a_system(target: &str) -> bool {
    let mut words = target.split([' ', '@', '(']);
    words.any(|word| word.contains(':') && (word.starts_with("os") || word.starts_with("kernel")))
}

/// An SLS name or glob that the top file gives to a host.
pub(crate) struct Assignment {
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
        let names = assigned.iter().flat_map(|assignment| self.expand(&assignment.pattern));
        Ok(names.collect::<IndexSet<_>>().into_iter().collect())
    }

    pub(super) fn has_top(&self) -> bool {
        !matches!(self.tree.find(TOP), Err(SourceError::Missing(_)))
    }

    pub(crate) fn assignments(&self, host: &HostView) -> Result<Vec<Assignment>, Vec<Diagnostic>> {
        if !self.has_top() {
            let error = Diagnostic::error(Code::NoTopFile, "the state root has no top.sls");
            return Err(error.hint("name an SLS to use, or check `--states`").into());
        }
        let mut reader = TopReader { host, by_target: IndexMap::new(), errors: Vec::new() };
        let mut seen = IndexSet::from([TOP.to_owned()]);
        let mut files = VecDeque::from([Sls { name: String::new(), path: TOP.into() }]);
        while let Some(file) = files.pop_front() {
            let (root, source) = self.render_data(host, &file, &Map::new())?;
            let mut entries = source.entries(root)?;
            let include = entries.shift_remove("include").map(|list| source.items(list, "include"));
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
        Ok(reader.by_target.into_values().flatten().collect())
    }
}

struct TopReader<'a> {
    host: &'a HostView,
    /// A later top file replaces what an earlier one says of the same target.
    by_target: IndexMap<Value, Vec<Assignment>>,
    errors: Vec<Diagnostic>,
}

impl TopReader<'_> {
    fn environment(&mut self, name: &str, targets: Node, source: &Source) {
        let position = source.position(targets.offset);
        let Data::Map(targets) = targets.data else {
            let hint = "a top file reads `base:`, then a target such as `'*':`, then SLS names";
            let what = format!("the environment `{name}`");
            return self.errors.push(source.misshapen(&targets, &what, "a map of targets", hint));
        };
        for (target, list) in targets {
            match self.target(&target, list, source) {
                Ok(assigned) if name == "base" => drop(self.by_target.insert(target, assigned)),
                Ok(assigned) if assigned.is_empty() => {}
                Ok(_) => self.errors.push(other_environment(name).at(&position)),
                Err(error) => self.errors.push(error),
            }
        }
    }

    /// What one target assigns to this host.
    fn target(
        &self,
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
        let target = kind.and_then(|kind| Target::parse(&target, kind, nodegroups));
        let HostView { id, grains, pillar, .. } = self.host;
        let target = target.map_err(|error| error.at(&position))?;
        if !is_assumed && target.matches(id, Some(grains), Some(pillar)) != Some(true) {
            return Ok(Vec::new());
        }
        let order = option("order").and_then(|order| order.parse().ok()).unwrap_or(0);
        let ignore_missing = option("ignore_missing").is_some_and(|flag| flag != "False");
        let mut assigned = Vec::new();
        for item in items {
            let position = source.position(item.offset);
            let assign = |pattern| Assignment { pattern, position, order, ignore_missing };
            let Data::Map(mut entry) = item.data else {
                assigned.extend(item.text().map(assign));
                continue;
            };
            let Some((key, value)) = entry.pop() else { continue };
            match (key.to_string().as_str(), value) {
                ("match" | "order" | "ignore_missing", _) => {}
                ("base", name) => assigned.extend(name.text().map(assign)),
                ("subfilter", Node { data: Data::Map(inner), .. }) => {
                    for (target, list) in inner {
                        assigned.extend(self.target(&target, list, source)?);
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

pub(crate) fn other_environment(name: &str) -> Diagnostic {
    let message = format!("the environment `{name}` is used, but a run has only `base`");
    let hint = "move the entries under `base`, and choose the tree with `--states`";
    Diagnostic::error(Code::UnsupportedEnvironment, message).hint(hint)
}
