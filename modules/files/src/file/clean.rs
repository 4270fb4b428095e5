//! `clean`: removing from a folder what no state asks for.

use std::collections::HashSet;

use saltern_contract::files::{join, parent_of};
use saltern_contract::{Args, Context, Halt, Observed};
use saltern_model::{CompiledState, Diagnostic, RequisiteKind, Value};

use super::filter::Filter;
use super::recurse;
use crate::draft::Draft;

pub struct Cleaning {
    /// Each stays, with the folders above it.
    pub kept: Vec<String>,
    /// As `kept`, with all that is under them too.
    kept_trees: Vec<String>,
    excluded: Filter,
}

impl Cleaning {
    /// `None` without `clean`. What the required file states manage is kept.
    pub fn read(args: &Args, context: &Context) -> Result<Option<Self>, Diagnostic> {
        let excluded = Filter::read(args, "exclude_pat")?;
        let mut cleaning = Self { kept: Vec::new(), kept_trees: Vec::new(), excluded };
        if !args.flag("clean") {
            return Ok(None);
        }
        if args.name().chars().all(|character| character == '/') {
            let error = args.invalid("clean", "`clean` would empty the whole host");
            return Err(error.hint("check the variables in `name`"));
        }
        let kinds = [RequisiteKind::Require, RequisiteKind::Watch];
        let required = kinds.into_iter().flat_map(|kind| context.state.targets(kind));
        for state in required.filter_map(|index| context.playbook.get(index)) {
            cleaning.keep_for(state, context);
        }
        Ok(Some(cleaning))
    }

    fn keep_for(&mut self, state: &CompiledState, context: &Context) {
        let name = state.name.value.to_string();
        if state.module() != "file" || !name.starts_with(['/', '~']) {
            return;
        }
        if state.function == "file.recurse" {
            let sources = state.args.get("source").map_or(&[][..], |it| it.value.items());
            let sources: Vec<_> = sources.iter().map(Value::to_string).collect();
            let (_, files) = recurse::first_folder(&sources, context).unwrap_or_default();
            self.kept.extend(files.iter().map(|file| join(&name, file)));
            self.kept.push(name);
        } else {
            self.kept_trees.push(name);
        }
    }

    pub fn draft(&self, draft: &mut Draft, folder: &str) -> Observed<()> {
        let folder = draft.files.resolve(folder)?;
        let start = join(&folder, "");
        // A link inside the folder is kept itself, wherever it leads.
        let real = |path: &String| -> Observed<String> {
            let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            Ok(join(&draft.files.resolve(parent_of(path))?, name))
        };
        let mut kept = self.kept.iter().map(real).collect::<Observed<Vec<_>>>()?;
        let mut trees = self.kept_trees.iter().map(real).collect::<Observed<HashSet<_>>>()?;
        trees.retain(|tree| *tree == folder || tree.starts_with(&start));
        let found = draft.files.walk(&folder, usize::MAX)?;
        for (path, _) in &found {
            let relative = path.strip_prefix(&start).unwrap_or(path);
            let is_excluded = self.excluded.matches(relative).map_err(Halt::refuse)?;
            if is_excluded || upwards(path).any(|above| trees.contains(above)) {
                kept.push(path.clone());
            }
        }
        let kept: HashSet<_> = kept.iter().flat_map(|path| upwards(path)).collect();
        for (path, _) in found.iter().filter(|(path, _)| !kept.contains(path.as_str())) {
            if draft.files.entry(path)?.is_some() {
                draft.files.remove(path)?;
                draft.note_among("removed", path);
            }
        }
        Ok(())
    }
}

/// The path and each folder above it.
fn upwards(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (*path != "/").then(|| parent_of(path)))
}
