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
        "Replaces a pattern in apt's and dnf's repository files, for example to move to another release. It does nothing if a repository has the new form already, or none matches. Of several releases that match, only the newest is moved.",
    );
    Rewrite::state(signature, decide)
}

fn decide(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (mut files, mut diff) = (facts.files(), String::new());
    for SourceFile { path, lines, .. } in
        Rewrite::sources_of(args, &files)?.into_iter().filter(|it| it.is_changed)
    {
        diff.extend(draft_lines(&mut files, &Edit::new(path), &lines)?);
    }
    if diff.is_empty() {
        return Ok(Decision::done("no repository has to change"));
    }
    let change = Change::new("would change the repository", "changed the repository");
    Ok(files.add_to(change.change("diff", diff)).into())
}

/// A repository file, with its lines as they are to be.
pub struct SourceFile {
    pub path: String,
    pub lines: Vec<String>,
    pub is_changed: bool,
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

    /// A state that needs both arguments.
    pub(super) fn state(
        signature: Signature,
        decide: fn(&Args, &Facts) -> Observed<Decision>,
    ) -> StateSpec {
        let mut signature = Self::declare(signature);
        signature.parameters.iter_mut().for_each(|parameter| parameter.required = true);
        Rule { check: |args| Self::of(args).map(drop), needs: |_| Vec::new(), decide }
            .state(signature)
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

    pub fn new(pattern: &str, replacement: &str) -> Result<Self, String> {
        let pattern = Pattern::new(pattern, PatternFlags::default())?;
        let replacement = Replacement::new(replacement, &pattern)?;
        Ok(Self(pattern, replacement))
    }

    pub fn given(args: &Args) -> Observed<Option<Self>> {
        Self::of(args).map_err(|error| Halt::refuse(error.message))
    }

    fn sources_of(args: &Args, files: &Files) -> Observed<Vec<SourceFile>> {
        Self::given(args)?.map_or(Ok(Vec::new()), |rewrite| rewrite.sources(files))
    }

    /// None if the pattern is not in it.
    fn applied(&self, line: &str) -> Option<String> {
        let (new, matches) = self.0.replace(line, &self.1, 0).ok()?;
        (matches > 0 && !line.trim_start().starts_with('#')).then_some(new)
    }

    pub fn has_new_form(&self, line: &str) -> bool {
        self.applied(line).is_some_and(|new| new == line)
    }

    /// The numbers in the URL that matches, which put releases in order.
    fn release(&self, line: &str) -> Option<Vec<u64>> {
        let is_url = |word: &&str| self.applied(word).is_some();
        let url = line.split_whitespace().find(is_url).filter(|_| self.applied(line).is_some())?;
        let new = self.applied(url)?;
        let same = url.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
        let start =
            url.get(..same)?.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').len();
        let numbers =
            url.get(start..)?.split(|it: char| !it.is_ascii_digit() && it != '.').next()?;
        Some(numbers.split('.').filter_map(|number| number.parse().ok()).collect())
    }

    /// Two releases that were both moved would be one repository given twice, which apt may refuse.
    pub fn sources(&self, files: &Files) -> Observed<Vec<SourceFile>> {
        let all = Files::together([
            read_all(
                files,
                "/etc/apt/sources.list.d",
                &[".list", ".sources"],
                &["/etc/apt/sources.list"],
            ),
            read_all(files, "/etc/yum.repos.d", &[".repo"], &[]),
        ])?;
        let is_key = |line: &str| line.contains("gpgkey");
        let urls =
            || all.iter().flatten().flat_map(|(_, lines)| lines).filter(|line| !is_key(line));
        let is_done = urls().any(|line| self.has_new_form(line));
        let newest = urls().filter_map(|line| self.release(line)).max();
        let has_several =
            urls().any(|line| self.release(line).is_some_and(|it| Some(it) != newest));
        let is_due = |line: &str| !is_done && (!has_several || self.release(line) == newest);
        let rewritten = |(path, old): &(String, Vec<String>)| {
            let new =
                |line: &String| self.applied(line).filter(|_| is_due(line)).unwrap_or(line.clone());
            let lines: Vec<_> = old.iter().map(new).collect();
            SourceFile { path: path.clone(), is_changed: lines != *old, lines }
        };
        Ok(all.iter().flatten().map(rewritten).collect())
    }
}
