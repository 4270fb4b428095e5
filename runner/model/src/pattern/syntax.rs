//! From Python's syntax to that of `fancy_regex`, where the two differ.

use std::str::Chars;

use super::{Pattern, PatternFlags};

pub(super) fn translate(written: &str, mut flags: PatternFlags) -> String {
    let (inline, body) = Pattern::split_flags(written);
    flags.ignore_case |= inline.contains('i');
    flags.multiline |= inline.contains('m');
    flags.dot_all |= inline.contains('s');
    flags.verbose |= inline.contains('x');
    let prefixes =
        [(flags.ignore_case, "(?i)"), (flags.multiline, "(?m)"), (flags.dot_all, "(?s)")];
    let mut out: String = prefixes.iter().filter(|(set, _)| *set).map(|(_, text)| *text).collect();
    let mut rest = body.chars();
    while let Some(character) = rest.next() {
        match character {
            '\\' => out += &escape(&mut rest),
            '[' => out += &class(&mut rest),
            '{' => out += &repetition(&mut rest).unwrap_or_else(|| literal('{')),
            '}' | ']' => out += &literal(character),
            '$' if !flags.multiline && !body.contains("(?m:") => out += r"(?=\n?\z)",
            '#' if flags.verbose => drop(rest.find(|skipped| *skipped == '\n')),
            space if flags.verbose && space.is_ascii_whitespace() => {}
            other => out.push(other),
        }
    }
    out
}

pub(super) fn literal(character: char) -> String {
    match character.is_ascii() && !character.is_ascii_alphanumeric() {
        true => format!(r"\x{:02x}", u32::from(character)),
        false => character.into(),
    }
}

fn escape(rest: &mut Chars) -> String {
    match rest.next() {
        None => "\\".into(),
        Some('Z') => r"\z".into(),
        Some('0') => literal(octal(0, rest)),
        Some(named) if named.is_ascii_alphanumeric() => format!("\\{named}"),
        Some(other) => literal(other),
    }
}

/// The character whose code is the digit `first` and up to two more octal digits.
pub(super) fn octal(first: u32, rest: &mut Chars) -> char {
    let mut code = first;
    for _ in 0..2 {
        let Some(digit) = rest.clone().next().and_then(|digit| digit.to_digit(8)) else { break };
        code = code * 8 + digit;
        rest.next();
    }
    char::from_u32(code).unwrap_or_default()
}

/// Python's sets do not nest and have no operators, and a `]` may come first.
fn class(rest: &mut Chars) -> String {
    let mut out = String::from("[");
    if rest.as_str().starts_with('^') {
        out.extend(rest.next());
    }
    let start = out.len();
    while let Some(character) = rest.next() {
        let is_first = out.len() == start;
        match character {
            ']' if !is_first => return out + "]",
            '\\' => out += &escape(rest),
            '-' if !is_first && !out.ends_with('-') && !rest.as_str().starts_with(']') => {
                // After `\w` and its kin no range can start.
                let after_set = [r"\w", r"\d", r"\s"].iter().any(|set| out.ends_with(set));
                out += if after_set { r"\x2d" } else { "-" };
            }
            other => out += &literal(other),
        }
    }
    out
}

/// `{2}`, `{2,}`, `{,3}` or `{2,3}`. Any other brace is plain text.
fn repetition(rest: &mut Chars) -> Option<String> {
    let (bounds, after) = rest.as_str().split_once('}')?;
    let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
    if bounds.is_empty() || !least.chars().chain(most.chars()).all(|c| c.is_ascii_digit()) {
        return None;
    }
    *rest = after.chars();
    Some(format!("{{{}{bounds}}}", if least.is_empty() { "0" } else { "" }))
}
