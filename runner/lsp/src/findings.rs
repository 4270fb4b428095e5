//! `check`'s findings as the editor shows them, with their quick fixes.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltern_engine::{Environment, Project, Report};
use saltern_model::{Code, Diagnostic, Position, closest, list_briefly};
use saltern_review::CheckReport;
use serde_json::{Value as Json, json};

use crate::cursor::range;
use crate::workspace::{Setup, position};

/// By real path.
pub(crate) type Findings = BTreeMap<PathBuf, Vec<Finding>>;

pub(crate) struct Finding {
    /// From 0.
    pub line: usize,
    /// None for a branch that no host takes.
    diagnostic: Option<Diagnostic>,
    hosts: Vec<String>,
}

/// A project with fewer states, on all hosts together, is checked whole in an instant.
const MANY_STATES: usize = 5000;

/// By real path, each SLS of a large project that the top file assigns.
pub(crate) type Assigned = HashMap<PathBuf, Part>;

/// One SLS, on the hosts that are given it.
#[derive(Clone)]
pub(crate) struct Part {
    pub sls: String,
    pub hosts: Vec<String>,
}

fn assigned(project: &Project, checked: &CheckReport) -> Assigned {
    let states: usize = checked.report.hosts.values().map(|it| it.body.states_checked).sum();
    let mut all = HashMap::<_, Vec<_>>::new();
    for (host, files) in checked.assigned.iter().filter(|_| states >= MANY_STATES) {
        files.iter().for_each(|sls| all.entry(sls.clone()).or_default().push(host.clone()));
    }
    let by_file = |(sls, hosts): (String, _)| {
        let file = project.tree.find(&project.path_of(&sls)?).ok()?;
        Some((Path::new(&*file.shown).canonicalize().ok()?, Part { sls, hosts }))
    };
    all.into_iter().filter_map(by_file).collect()
}

/// Of the whole project, or of a part. What has no place in a file of the project's is shown at the
/// top of `edited`.
pub(crate) async fn check(
    setup: Arc<Setup>,
    (root, edited): (PathBuf, PathBuf),
    part: Option<Part>,
    environment: Environment,
) -> (Findings, Assigned) {
    let (sls, hosts) = part.map(|it| (it.sls, it.hosts)).unzip();
    let checking = async {
        let project = setup.open_for(&root, hosts)?;
        let checked =
            saltern_review::check(&project, setup.procedures, &environment, sls.as_slice()).await;
        checked.map(|checked| (assigned(&project, &checked), checked))
    };
    let (assigned, report, untaken) = match checking.await {
        Ok((assigned, checked)) => (assigned, checked.report, checked.never_rendered),
        Err(errors) => (Assigned::new(), Report::invalid(errors), Vec::new()),
    };
    let place = |at: &Position| {
        Some((Path::new(&*at.file).canonicalize().ok()?, at.line.saturating_sub(1) as usize))
    };
    let (mut all, mut findings) = (Findings::new(), report.findings());
    // Other files may have what these miss.
    let needs_the_rest = [Code::UnknownRequisite, Code::UnknownExtend, Code::IgnoredRequisite];
    findings.retain(|it| sls.is_none() || !needs_the_rest.contains(&it.diagnostic.code));
    for found in &findings {
        let mut diagnostic = found.diagnostic.clone();
        let (file, line) = diagnostic.position.as_ref().and_then(place).unwrap_or_else(|| {
            diagnostic.message.extend(diagnostic.position.as_ref().map(|at| format!(" (at {at})")));
            (edited.clone(), 0)
        });
        all.entry(file).or_default().push(Finding {
            line,
            diagnostic: Some(diagnostic),
            hosts: found.hosts.into(),
        });
    }
    // After an error, or a lookup with no answer, nobody knows which branches a host would take.
    let is_cut_short = |file: &Path| {
        let mut own = all.get(file).into_iter().flatten().flat_map(|it| &it.diagnostic);
        own.any(|it| it.is_error() || it.code == Code::NotChecked)
    };
    let untaken = untaken.iter().filter_map(|it| place(&position(it)?));
    for (file, line) in untaken.filter(|(file, _)| !is_cut_short(file)).collect::<Vec<_>>() {
        all.entry(file).or_default().push(Finding { line, diagnostic: None, hosts: Vec::new() });
    }
    (all, assigned)
}

pub(crate) fn crashed(edited: &Path, cause: &dyn std::fmt::Display) -> Findings {
    let error = Diagnostic::error(Code::NotChecked, format!("the check failed: {cause}"))
        .hint("please report this");
    [(edited.into(), vec![Finding { line: 0, diagnostic: Some(error), hosts: Vec::new() }])].into()
}

impl Finding {
    pub fn to_json(&self, text: &str) -> Json {
        let line = text.lines().nth(self.line).unwrap_or_default();
        let whole = line.len() - line.trim_start().len()..line.len();
        let Some(found) = &self.diagnostic else {
            let mut range = range(self.line, line, whole);
            if let Some(end) = end_of_branch(text, self.line) {
                range["end"] = json!({"line": end, "character": 0});
            }
            let message = "none of the checked hosts takes this branch";
            return json!({"range": range, "severity": 4, "tags": [1], "source": "saltern", "message": message});
        };
        let hosts =
            (!self.hosts.is_empty()).then(|| format!("\nhosts: {}", list_briefly(&self.hosts)));
        let hint = found.hint.as_ref().map(|hint| format!("\nhelp: {hint}"));
        json!({
            "range": range(self.line, line, self.typo(line).map_or(whole, |(bytes, _)| bytes)),
            "severity": if found.is_error() { 1 } else { 2 },
            "code": found.code.as_str(),
            "source": "saltern",
            "message": format!("{}{}{}", found.message, hosts.unwrap_or_default(), hint.unwrap_or_default()),
        })
    }

    pub fn fixes(&self, uri: &str, text: &str) -> Vec<Json> {
        let line = text.lines().nth(self.line).unwrap_or_default();
        let fix = |title: String, bytes, new: &str| {
            let edit = json!({"range": range(self.line, line, bytes), "newText": new});
            json!({"title": title, "kind": "quickfix", "edit": {"changes": {uri: [edit]}}})
        };
        let typo =
            self.typo(line).map(|(bytes, name)| fix(format!("Change to `{name}`"), bytes, name));
        let is_here = |it: &&Diagnostic| {
            it.position.as_ref().is_some_and(|at| at.line as usize == self.line + 1)
        };
        let warning = self.diagnostic.as_ref().filter(|it| !it.is_error() && uri.ends_with(".sls"));
        let ignore = warning.filter(is_here).and_then(|Diagnostic { code, .. }| {
            let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
            let comment = match rest.starts_with("{%") {
                true => format!("{{# saltern: ignore {code} #}}"),
                // It may be inside a block of text, where a comment would become a line of the file.
                false if rest.contains('{') => return None,
                false => format!("# saltern: ignore {code}"),
            };
            Some(fix(format!("Ignore {code} on this line"), 0..0, &format!("{indent}{comment}\n")))
        });
        typo.into_iter().chain(ignore).collect()
    }

    /// The word on the line that the hint's suggestion is for, and what should stand there.
    fn typo(&self, line: &str) -> Option<(Range<usize>, &str)> {
        let found = self.diagnostic.as_ref()?;
        let (_, rest) = found.hint.as_deref()?.split_once("did you mean `")?;
        let name = rest.split('`').next()?;
        let name = name.rsplit(": ").next()?.trim_start_matches("salt://");
        let mut words = ["_-./", "_-.", "_"].into_iter().flat_map(|marks| {
            let mut end = 0;
            line.split_inclusive(move |it: char| !it.is_alphanumeric() && !marks.contains(it)).map(
                move |piece| {
                    end += piece.len();
                    let word =
                        piece.trim_end_matches(|it: char| !it.is_alphanumeric() && it != '_');
                    let start = end - piece.len();
                    start + word.len() - word.trim_start_matches('/').len()..start + word.len()
                },
            )
        });
        let is_it = |word: &str| {
            !word.is_empty()
                && word != name
                && found.message.contains(word)
                && closest(word, [name]).is_some()
        };
        Some((words.find(|bytes| line.get(bytes.clone()).is_some_and(is_it))?, name))
    }
}

/// The line of the tag that ends the branch which starts on line `first`, unless it is that line.
fn end_of_branch(text: &str, first: usize) -> Option<usize> {
    let tags = text.lines().enumerate().skip(first).flat_map(|(number, line)| {
        let keywords = line.split("{%").skip(1).filter_map(|tag| {
            tag.trim_start_matches(['-', '+', ' ']).split(|it: char| !it.is_alphabetic()).next()
        });
        keywords.map(move |keyword| (number, keyword))
    });
    let mut tags =
        tags.filter(|(_, it)| ["if", "for", "elif", "else", "endif", "endfor"].contains(it));
    tags.next().filter(|(number, _)| *number == first)?;
    let mut depth = 0;
    let (end, _) = tags.find(|(_, keyword)| {
        let opens = ["if", "for"].contains(keyword);
        let ends = depth == 0 && !opens;
        depth += i32::from(opens) - i32::from(keyword.starts_with("end"));
        ends
    })?;
    (end > first).then_some(end)
}
