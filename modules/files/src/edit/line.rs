//! `file.line`

use saltern_contract::{Args, Context, Kind, Prepared, StateSpec};
use saltern_model::{Diagnostic, Pattern, PatternFlags};

use super::lines::{Line, Lines, split};
use super::{IfMissing, TextEdit};
use crate::arguments;
use crate::owner::Owner;

const MODES: [&str; 4] = ["ensure", "replace", "delete", "insert"];

pub fn spec() -> StateSpec {
    let signature = arguments::on_path("Adds, replaces or deletes one line of a file.")
        .optional("content", Kind::Text, "The line.")
        .optional("match", Kind::Text, "The line to replace or delete: a pattern, or a part of it.")
        .required("mode", Kind::Text, "`ensure`, `replace`, `delete` or `insert`.")
        .optional(
            "location",
            Kind::one_of(&["start", "end"]),
            "Where `insert` adds the line, again on every run.",
        )
        .optional(
            "before",
            Kind::Text,
            "The line that it must precede, in the same form as `match`.",
        )
        .optional("after", Kind::Text, "The line that it must follow, in the same form as `match`.")
        .flag("indent", true, "Indent it like the neighbouring line.")
        .flag("backup", false, "Keep a dated copy of the old file beside it.")
        .flag("quiet", false, "Succeed if there is no such file.")
        .flag("create", false, "Create the file if it is missing.")
        .optional("file_mode", Kind::Mode, "The file's mode.");
    StateSpec::new(Owner::declare(arguments::show_changes(signature)), prepare)
}

fn prepare(args: &Args, _: &Context) -> Prepared {
    let change = LineChange::read(args)?;
    let mut edit = TextEdit::new(args, move |old| change.apply(old))?;
    let stamp = || jiff::Timestamp::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string();
    edit.backup_ending = args.flag("backup").then(stamp);
    if args.flag("quiet") {
        edit.if_missing = IfMissing::Ignore;
    }
    Ok(Box::new(edit.creating(args.flag("create"))))
}

/// Finds the lines that hold its text, or match it as a pattern.
struct Finder {
    key: &'static str,
    text: String,
    pattern: Option<Pattern>,
}

impl Finder {
    fn read(args: &Args, key: &'static str) -> Option<Self> {
        let text = args.text(key).filter(|text| !text.is_empty())?;
        let pattern = Pattern::new(text, PatternFlags { dot_all: true, ..Default::default() });
        Some(Self { key, text: text.into(), pattern: pattern.ok() })
    }

    fn all(&self, lines: &Lines) -> Result<Vec<usize>, String> {
        let mut found = Vec::new();
        for (index, line) in lines.iter().map(Line::as_read).enumerate() {
            let by_pattern = self.pattern.as_ref().map_or(Ok(false), |it| it.is_in(&line))?;
            found.extend((by_pattern || line.contains(&self.text)).then_some(index));
        }
        Ok(found)
    }

    fn only(&self, lines: &Lines) -> Result<usize, String> {
        match self.all(lines)?.as_slice() {
            [only] => Ok(*only),
            all => Err(format!(
                "`{}: {}` matches {} lines, and must match one",
                self.key,
                self.text,
                all.len()
            )),
        }
    }
}

enum Mode {
    Replace(Option<Finder>),
    Delete(Option<Finder>),
    AtStart,
    AtEnd,
    /// With `may_replace`, a single line between the two gives way.
    Beside {
        after: Option<Finder>,
        before: Option<Finder>,
        may_replace: bool,
    },
}

struct LineChange {
    mode: Mode,
    content: String,
    indent: bool,
}

impl LineChange {
    fn read(args: &Args) -> Result<Self, Diagnostic> {
        let name = args.required_text("mode").to_lowercase();
        if !MODES.contains(&name.as_str()) {
            let error = args.invalid("mode", format!("`{name}` is not a mode of file.line"));
            return Err(
                error.hint(format!("use one of {}; permissions are `file_mode`", MODES.join(", ")))
            );
        }
        if name != "delete" && args.text("content").is_none() {
            return Err(arguments::missing(
                args,
                "content",
                &format!("`mode: {name}` needs `content`"),
            ));
        }
        let (after, before) = (Finder::read(args, "after"), Finder::read(args, "before"));
        let has_neighbour = after.is_some() || before.is_some();
        let matching = Finder::read(args, "match")
            .or(Finder::read(args, "content").filter(|_| !has_neighbour));
        let mode = match (name.as_str(), args.text("location")) {
            ("replace", _) => Mode::Replace(matching),
            ("delete", _) => Mode::Delete(matching),
            ("insert", Some("start")) => Mode::AtStart,
            ("insert", Some(_)) => Mode::AtEnd,
            _ if has_neighbour => Mode::Beside { after, before, may_replace: name == "ensure" },
            _ => {
                let error =
                    args.invalid("mode", format!("`mode: {name}` needs `before` or `after`"));
                return Err(error.hint("add one; for a line anywhere in the file, use file.append"));
            }
        };
        let content = args.required_text("content").trim_end_matches(['\r', '\n']).into();
        Ok(Self { mode, content, indent: args.flag("indent") })
    }

    fn apply(&self, old: &str) -> Result<String, String> {
        let mut lines = Lines::parse(old);
        let matches =
            |finder: &Option<Finder>| finder.as_ref().map_or(Ok(Vec::new()), |it| it.all(&lines));
        match &self.mode {
            Mode::Delete(finder) => {
                for index in matches(finder)?.into_iter().rev() {
                    lines.remove(index);
                }
            }
            Mode::Replace(finder) => {
                if let Some(&index) =
                    matches(finder)?.first().filter(|it| !self.is_at(&lines, **it, true))
                {
                    self.put(&mut lines, index..index + 1, Some(index));
                }
            }
            Mode::AtStart => self.put(&mut lines, 0..0, None),
            Mode::AtEnd => {
                let end = lines.len();
                self.put(&mut lines, end..end, None);
            }
            Mode::Beside { after, before, may_replace } => {
                let only =
                    |finder: &Option<Finder>| finder.as_ref().map(|it| it.only(&lines)).transpose();
                let (after, before) = (only(after)?, only(before)?);
                self.put_beside(&mut lines, after, before, *may_replace)?;
            }
        }
        Ok(lines.to_string())
    }

    fn put_beside(
        &self,
        lines: &mut Lines,
        after: Option<usize>,
        before: Option<usize>,
        may_replace: bool,
    ) -> Result<(), String> {
        let length = split(&self.content).len();
        let ends_at =
            |end: usize| end.checked_sub(length).is_some_and(|at| self.is_at(lines, at, false));
        match (after, before) {
            (Some(after), Some(before)) if may_replace => {
                if (after + 1..before).any(|index| self.is_at(lines, index, false)) {
                    return Ok(());
                }
                if !(after + 1..=after + 2).contains(&before) {
                    return Err("`before` must match one or two lines below `after`".into());
                }
                self.put(lines, after + 1..before, Some(after));
            }
            (_, Some(before)) if !ends_at(before) => {
                let model = if may_replace { before.saturating_sub(1) } else { before };
                self.put(lines, before..before, Some(model));
            }
            (Some(after), None) if !self.is_at(lines, after + 1, false) => {
                self.put(lines, after + 1..after + 1, Some(after));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the content stands at `index`. Spaces at the ends of lines count only if `exactly`.
    fn is_at(&self, lines: &Lines, index: usize, exactly: bool) -> bool {
        let wanted = self.texts(lines.get(index));
        let same = |(line, text): (&Line, &String)| {
            if exactly { line.text == *text } else { line.text.trim() == text.trim() }
        };
        lines.get(index..index + wanted.len()).is_some_and(|run| run.iter().zip(&wanted).all(same))
    }

    fn texts(&self, model: Option<&Line>) -> Vec<String> {
        let content = match model.filter(|_| self.indent) {
            Some(model) => format!("{}{}", model.indentation(), self.content.trim_start()),
            None => self.content.clone(),
        };
        split(&content).into_iter().map(str::to_owned).collect()
    }

    /// Puts the content in place of some lines. A file with no final newline gains none.
    fn put(&self, lines: &mut Lines, old: std::ops::Range<usize>, model: Option<usize>) {
        let texts = self.texts(model.and_then(|index| lines.get(index)));
        let is_open_ended = lines.last().is_some_and(|last| last.ending.is_empty());
        lines.drain(old.clone());
        lines.add(old.start, texts);
        if let Some(last) = lines.last_mut().filter(|_| is_open_ended) {
            last.ending = "";
        }
    }
}
