//! `pkgrepo.rewritten`: one change to the URLs of the repositories that a host has, in any form.

use saltern_contract::files::{Edit, Files};
use saltern_contract::{
    Args, Change, Decision, Facts, Halt, Kind, Observed, Rule, Signature, StateSpec,
};
use saltern_model::{Diagnostic, Pattern, PatternFlags, Replacement};

use super::read_all;
use crate::common::draft_lines;

pub fn rewritten() -> StateSpec {
    let signature = Signature::new(
        "Replaces a pattern in apt's and dnf's repository files, as to move to another release. It does nothing if a repository has the new form already, or none matches.",
    );
    let mut signature = Rewrite::declare(signature);
    signature.parameters.iter_mut().for_each(|parameter| parameter.required = true);
    Rule { check: |args| Rewrite::of(args).map(drop), needs: |_| Vec::new(), decide }
        .state(signature)
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (mut files, mut diff) = (facts.files(), String::new());
    for (path, lines) in Rewrite::changed_files(args, &files)? {
        diff.extend(draft_lines(&mut files, &Edit::new(path), &lines)?);
    }
    if diff.is_empty() {
        return Ok(Decision::done("no repository has to change"));
    }
    let change = Change::new("would change the repository", "changed the repository");
    Ok(files.add_to(change.change("diff", diff)).into())
}

pub struct Rewrite(Pattern, Replacement);

impl Rewrite {
    pub fn declare(signature: Signature) -> Signature {
        signature
            .optional(
                "pattern",
                Kind::Text,
                "A regular expression for a part of a repository's URL.",
            )
            .optional("repl", Kind::Text, "What takes its place.")
    }

    pub fn of(args: &Args) -> Result<Option<Self>, Diagnostic> {
        let Some(pattern) = args.text("pattern") else { return Ok(None) };
        let invalid =
            |key| move |cause| args.invalid(key, cause).hint("write it as for Python's `re.sub`");
        let pattern = Pattern::new(pattern, PatternFlags::default()).map_err(invalid("pattern"))?;
        let replacement =
            Replacement::new(args.required_text("repl"), &pattern).map_err(invalid("repl"))?;
        Ok(Some(Self(pattern, replacement)))
    }

    /// Each with its new lines.
    pub fn changed_files(args: &Args, files: &Files) -> Observed<Vec<(String, Vec<String>)>> {
        let rewrite = Self::of(args).map_err(|error| Halt::refuse(error.message))?;
        let Some(Self(pattern, replacement)) = rewrite else { return Ok(Vec::new()) };
        let all = Files::together([
            read_all(files, "/etc/apt/sources.list.d", ".list", &["/etc/apt/sources.list"]),
            read_all(files, "/etc/apt/sources.list.d", ".sources", &[]),
            read_all(files, "/etc/yum.repos.d", ".repo", &[]),
        ])?;
        let mut changed = Vec::new();
        for (path, mut lines) in all.into_iter().flatten() {
            let mut is_changed = false;
            for line in lines.iter_mut().filter(|line| !line.trim_start().starts_with('#')) {
                let (new, matches) =
                    pattern.replace(line, &replacement, 0).map_err(Halt::refuse)?;
                if matches > 0 && new == *line && !line.contains("gpgkey") {
                    return Ok(Vec::new());
                }
                is_changed |= std::mem::replace(line, new) != *line;
            }
            changed.extend(is_changed.then_some((path, lines)));
        }
        Ok(changed)
    }
}
