//! `file.blockreplace`

use saltern_contract::{Args, Context, Kind, Prepared, StateSpec};
use saltern_model::{Diagnostic, Pattern, PatternFlags, Value};

use super::append::{declare_sources, source_texts};
use super::lines::{Lines, split};
use super::{IfNotFound, TextEdit, declare_backup};
use crate::arguments;
use crate::file::accumulated;

pub fn spec() -> StateSpec {
    let signature = arguments::on_path("Manages the lines between two markers in a file.")
        .default(
            "marker_start",
            Kind::Text,
            "#-- start managed zone --",
            "Text that marks the line before the block.",
        )
        .default(
            "marker_end",
            Kind::Text,
            "#-- end managed zone --",
            "Text that marks the line after the block.",
        )
        .default("content", Kind::Text, "", "The lines between the markers.")
        .optional(
            "append_newline",
            Kind::Bool,
            "Add a newline after the content. By default only if it has none.",
        )
        .optional(
            "insert_before_match",
            Kind::Text,
            "Put a new block before the line that matches.",
        )
        .optional("insert_after_match", Kind::Text, "Put a new block after the line that matches.");
    let signature = declare_sources(IfNotFound::declare(signature));
    StateSpec::new(arguments::show_changes(declare_backup(signature)), prepare)
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    let block = Block::read(args, context)?;
    let accumulated = accumulated::gathered(args.name(), context);
    let own = Some(args.required_text("content").to_owned()).filter(|text| !text.is_empty());
    let items = accumulated.values().flat_map(Value::items).map(Value::to_string);
    let written = own.into_iter().chain(items).collect::<Vec<_>>().join("\n");
    let append_newline = args.get("append_newline").map(Value::is_truthy);
    let content = source_texts(args, context)?.map(|texts| {
        let content = written + &texts.concat();
        let newline = if append_newline.unwrap_or(!content.ends_with('\n')) { "\n" } else { "" };
        content + newline
    });
    let part = (format!("the block at `{}`", block.start), content.clone().ok().into());
    Ok(Box::new(
        TextEdit::new(args, move |old| block.apply(old, content.as_ref()?))?.setting([part]),
    ))
}

struct Block {
    start: String,
    end: String,
    /// The markers of the other states that have a block in this file.
    others: Vec<String>,
    if_not_found: IfNotFound,
    /// The line that a new block goes beside, and 1 if it goes after it.
    neighbour: Option<(Pattern, usize)>,
}

impl Block {
    fn read(args: &Args, context: &Context) -> Result<Self, Diagnostic> {
        let beside = ["insert_before_match", "insert_after_match"];
        arguments::at_most_one(
            args,
            &[["append_if_not_found", "prepend_if_not_found"], beside].concat(),
        )?;
        let marker = |key| match args.required_text(key).trim_end_matches(['\r', '\n']) {
            text if text.is_empty() || text.contains('\n') => Err(args
                .invalid(key, format!("`{key}` must be one line of text"))
                .hint("write it as a comment, in the file's own syntax")),
            text => Ok(text.to_owned()),
        };
        let mut neighbour = None;
        for (offset, key) in beside.into_iter().enumerate().filter(|(_, key)| args.flag(key)) {
            let pattern =
                arguments::pattern(args, key, args.required_text(key), PatternFlags::default())?;
            neighbour = Some((pattern, offset));
        }
        let (start, end) = (marker("marker_start")?, marker("marker_end")?);
        let neighbours = context.playbook.iter().filter(|it| {
            it.function == context.state.function && it.name.value == context.state.name.value
        });
        let markers =
            neighbours.flat_map(|it| ["marker_start", "marker_end"].map(|key| it.args.get(key)));
        let others =
            markers.flatten().map(|it| it.value.to_string().trim_end().to_owned()).collect();
        Ok(Self { start, end, others, if_not_found: IfNotFound::read(args)?, neighbour })
    }

    /// What follows the last newline of `content` shares a line with the end marker.
    fn apply(&self, old: &str, content: &str) -> Result<String, String> {
        let (mut lines, mut inside) = (Lines::parse(old), split(content));
        if let Some(marker) = [&self.start, &self.end].into_iter().find(|it| content.contains(*it))
        {
            return Err(format!("the content holds the marker `{marker}`; choose other markers"));
        }
        let lead = inside.pop().unwrap_or_default();
        if self.position(&lines, 0, &self.start).is_none() {
            let index = self.place_for_new(&lines)?;
            lines.add(index, [&self.start, &self.end]);
        }
        let mut next = 0;
        while let Some(start) = self.position(&lines, next, &self.start) {
            let end = self.position(&lines, start + 1, &self.end).ok_or_else(|| {
                format!("no `{}` closes the block at line {}", self.end, start + 1)
            })?;
            if let Some(line) = lines.get_mut(end) {
                line.text.replace_range(..line.text.find(&self.end).unwrap_or_default(), lead);
            }
            lines.drain(start + 1..end);
            lines.add(start + 1, inside.iter().copied());
            next = start + inside.len() + 2;
        }
        Ok(lines.to_string())
    }

    fn place_for_new(&self, lines: &Lines) -> Result<usize, String> {
        let Some((pattern, offset)) = &self.neighbour else {
            let advice = "add `append_if_not_found: true`";
            return self
                .if_not_found
                .index(lines)
                .ok_or(format!("it has no `{}`; {advice}", self.start));
        };
        for (index, line) in lines.iter().enumerate() {
            if pattern.is_in(&line.as_read())? {
                return Ok(index + offset);
            }
        }
        Err(format!("it has no `{}`, and no line matches where that should go", self.start))
    }

    /// A marker is not found in the middle of a word, nor inside another block's longer one.
    fn position(&self, lines: &Lines, from: usize, marker: &str) -> Option<usize> {
        let is_longer = |other: &&String| other.len() > marker.len() && other.contains(marker);
        let longer: Vec<_> = self.others.iter().filter(is_longer).collect();
        let has_marker = |text: &str| {
            let ends_word = |(at, _): (usize, _)| {
                let rest = text.get(at + marker.len()..).unwrap_or_default();
                !(marker.ends_with(char::is_alphanumeric)
                    && rest.starts_with(char::is_alphanumeric))
            };
            text.match_indices(marker).any(ends_word) && !longer.iter().any(|it| text.contains(*it))
        };
        Some(from + lines.get(from..)?.iter().position(|line| has_marker(&line.text))?)
    }
}
