//! From SLS names to states in run order.
//!
//! The steps follow Salt's, because their sequence shows in the result: gather the files, apply
//! `extend` and `use`, expand `names` and sort by `order`, resolve requisites, then walk them.

mod arguments;
mod declaration;
mod extend;
mod gather;
mod index;
mod link;
mod order;
mod reference;
mod schedule;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashSet;

use saltern_model::{CompiledState, Diagnostic, Map, Position};

use crate::{HostView, Library};
use gather::Gatherer;

/// With errors, `states` holds what could be compiled, so that later checks report theirs too.
#[derive(Debug, Default)]
pub struct Compiled {
    pub states: Vec<CompiledState>,
    /// The names of the SLS files that it read, or tried to.
    pub files: Vec<String>,
    pub inclusions: Vec<Inclusion>,
    /// A file has changed what others get: by `extend`, `exclude` or `use`, or in the pillar. Or a
    /// requisite names an SLS that is empty, or stands for the files which it was the first to include.
    pub is_entangled: bool,
    pub diagnostics: Vec<Diagnostic>,
}

/// A line that names an SLS.
#[derive(Clone, Debug)]
pub struct Inclusion {
    pub sls: String,
    pub position: Position,
    /// The SLS that has the line, unless it is in the top file.
    pub parent: Option<String>,
    /// In the top file: the target above the line.
    pub target: Option<String>,
}

/// What went wrong so far, and which later complaints it would make false.
#[derive(Default)]
struct Findings {
    diagnostics: Vec<Diagnostic>,
    /// A whole file is missing, so any name might have been declared.
    lost_a_file: bool,
    /// The ids and names of declarations that could not be read.
    lost_names: HashSet<String>,
}

impl Findings {
    fn push(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    fn lose_file(&mut self, errors: impl Into<Vec<Diagnostic>>) {
        self.lost_a_file = true;
        self.diagnostics.extend(errors.into());
    }

    fn may_be_lost(&self, name: &str) -> bool {
        let is_glob = name.contains(['*', '?', '[']);
        self.lost_a_file
            || self.lost_names.contains(name)
            || (is_glob && !self.lost_names.is_empty())
    }

    /// A suggestion searches every state, so only the first few errors get one.
    fn can_suggest(&self) -> bool {
        self.diagnostics.len() < 100
    }

    /// A loop or `names` can raise one complaint many times.
    fn distinct(mut self) -> Vec<Diagnostic> {
        let mut seen = HashSet::new();
        self.diagnostics
            .retain(|found| seen.insert((found.message.clone(), found.position.clone())));
        self.diagnostics
    }
}

impl Library {
    /// With no `sls`, the top file's. `context` is extra variables for every file.
    pub fn compile(&self, host: &HostView, sls: &[String], context: &Map) -> Compiled {
        let mut findings = Findings::default();
        let mut book = Gatherer::new(self, host, context, &mut findings).gather(sls);
        extend::apply(&mut book, &mut findings);
        let mut entries = order::sorted_entries(&mut book, &mut findings);
        let names_nothing = link::resolve(&mut entries, &book.files, self, &mut findings);
        let states = schedule::run_order(entries, &mut findings);
        Compiled {
            states,
            files: book.tried,
            inclusions: book.inclusions,
            is_entangled: book.is_entangled || names_nothing,
            diagnostics: findings.distinct(),
        }
    }
}
