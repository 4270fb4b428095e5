//! What stands around the cursor. It goes by the text alone, which is seldom valid while typed.

use std::ops::Range;
use std::path::PathBuf;

use saltern_model::RequisiteKind;
use serde_json::{Value as Json, json};

pub(crate) struct Cursor {
    pub file: PathBuf,
    pub text: String,
    /// From 0.
    pub line: usize,
    /// In bytes, from the start of `text`.
    offset: usize,
    line_start: usize,
}

/// What a word in the YAML means, by the keys above it.
pub(crate) enum Role {
    Sls,
    StateFunction,
    /// With the state function.
    Argument(String),
    Requisite,
    Other,
}

impl Cursor {
    pub fn new(file: PathBuf, text: &str, position: &Json) -> Option<Self> {
        let number = |key| usize::try_from(position.get(key)?.as_u64()?).ok();
        let (line, column, mut units) = (number("line")?, number("character")?, 0);
        let line_start = text.split_inclusive('\n').take(line).map(str::len).sum();
        let letters = text.get(line_start..)?.lines().next().unwrap_or_default().chars();
        let before = letters.take_while(|letter| {
            units += letter.len_utf16();
            units <= column
        });
        let offset = line_start + before.map(char::len_utf8).sum::<usize>();
        Some(Self { file, text: text.into(), line, offset, line_start })
    }

    /// The rest of the line, on either side.
    pub fn sides(&self) -> (&str, &str) {
        let (before, after) = self.text.split_at(self.offset);
        (&before[self.line_start..], after.lines().next().unwrap_or_default())
    }

    /// The line before the word at the cursor, and that word on either side of the cursor.
    pub fn word(&self, marks: &str) -> (&str, &str, &str) {
        let (before, after) = self.sides();
        let is_in_word = |letter: char| letter.is_alphanumeric() || marks.contains(letter);
        let (lead, start) = before.split_at(before.trim_end_matches(is_in_word).len());
        (lead, start, &after[..after.len() - after.trim_start_matches(is_in_word).len()])
    }

    pub fn whole_word(&self, marks: &str) -> String {
        let (_, start, end) = self.word(marks);
        [start, end].concat()
    }

    /// The Jinja tag that the cursor is in, without its closing mark.
    pub fn tag(&self) -> Option<Range<usize>> {
        let before = &self.text[..self.offset];
        let start = before.rfind("{{").max(before.rfind("{%"))?;
        let closer = if before[start..].starts_with("{{") { "}}" } else { "%}" };
        let end = self.text[start..].find(closer).map_or(self.text.len(), |at| start + at);
        (self.offset <= end).then_some(start..end)
    }

    pub fn role(&self) -> Role {
        let (before, _) = self.sides();
        let (mut depth, mut keys) = (depth_of(before), Vec::new());
        for line in self.text[..self.line_start].lines().rev() {
            let key = line.trim_start_matches([' ', '-']).trim_end();
            let is_tag = key.starts_with("{%") || key.starts_with("{#") || key.starts_with('#');
            if !key.is_empty() && !is_tag && depth_of(line) < depth {
                depth = depth_of(line);
                keys.push(key.trim_end_matches(':'));
            }
        }
        let is_requisite = |key: &str| key != "order" && RequisiteKind::is_compiler_key(key);
        let own = before.trim_start_matches([' ', '-']).split_once(": ").map(|(key, _)| key);
        let is_top = self.file.ends_with("top.sls");
        match (keys.as_slice(), own) {
            (["include"], None) | (_, Some("sls" | "mods" | "health")) => Role::Sls,
            ([_, _], None) if is_top => Role::Sls,
            ([parent, ..], _) if is_requisite(parent) => Role::Requisite,
            ([_] | [_, "extend"], None) if !is_top && keys != ["extend"] => Role::StateFunction,
            ([function, _] | [function, _, "extend"], None) => Role::Argument((*function).into()),
            _ => Role::Other,
        }
    }

    /// The `pillar` or `grains` that the word at the cursor is a key of, and what joins its keys.
    pub fn data_key(&self) -> Option<(&'static str, &str, char)> {
        let (lead, start, _) = self.word("_-:.");
        let lead: String = lead.chars().filter(|it| !" '\"".contains(*it)).collect();
        ["pillar", "grains"].into_iter().find_map(|data| {
            let calls = [
                format!("{data}.get]("),
                format!("{data}.get("),
                format!("{data}["),
                format!("_{data}:"),
            ];
            let attribute = start.strip_prefix(data).and_then(|rest| rest.strip_prefix('.'));
            match calls.iter().any(|call| lead.ends_with(call)) {
                true => Some((data, start, ':')),
                false => attribute
                    .filter(|_| self.tag().is_some() && !lead.ends_with("salt["))
                    .map(|rest| (data, rest, '.')),
            }
        })
    }

    /// The whole pillar key at the cursor, with colons.
    pub fn pillar_key(&self) -> Option<String> {
        let (_, start, joint) = self.data_key().filter(|(data, ..)| *data == "pillar")?;
        Some([start, self.word("_-:.").2].concat().replace(joint, ":"))
    }

    /// The range of `typed`, which ends at the cursor.
    pub fn range_of(&self, typed: &str) -> Json {
        let (before, _) = self.sides();
        range(self.line, before, before.len().saturating_sub(typed.len())..before.len())
    }
}

/// A list's items may stand as far left as their key, and yet are below it.
fn depth_of(line: &str) -> usize {
    let rest = line.trim_start_matches(' ');
    2 * (line.len() - rest.len()) + usize::from(rest.starts_with('-'))
}

/// Of some bytes of one line. The protocol counts UTF-16 units.
pub(crate) fn range(number: usize, line: &str, bytes: Range<usize>) -> Json {
    let place = |end| json!({"line": number, "character": line.get(..end).unwrap_or(line).encode_utf16().count()});
    json!({"start": place(bytes.start), "end": place(bytes.end)})
}

/// Each id that an SLS spells out, with its line from 1.
pub(crate) fn ids_in(text: &str) -> impl Iterator<Item = (&str, u32)> {
    text.lines().zip(1..).filter_map(|(line, number)| {
        let id = line
            .trim_end()
            .strip_suffix(':')
            .filter(|id| !id.starts_with([' ', '#', '-']) && !id.contains('{'))?;
        (!["include", "exclude", "extend"].contains(&id))
            .then(|| (id.trim_matches(['"', '\'']), number))
    })
}
