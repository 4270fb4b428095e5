//! A syntax error in words that name the usual slip behind it.

use super::YamlError;

const ALIGN: &str =
    "line this up with the other keys or dashes of its level, or check the line above";

/// Part of the parser's message, our message, and the next step.
const KNOWN: [(&str, &str, &str); 10] = [
    (
        "unknown escape",
        "unknown `\\` escape in double quotes",
        "use single quotes, or write `\\\\`",
    ),
    ("quoted scalar, found unexpected", "this quote is never closed", "add the closing quote"),
    (
        "trailing content",
        "text follows a closing quote",
        "quote the whole value, or use a `|` block",
    ),
    ("unknown anchor", "this alias names no anchor", "text that starts with `*` needs quotes"),
    (
        "anchor or alias",
        "`*` or `&` has no name after it",
        "text that starts with one needs quotes",
    ),
    (
        "flow sequence",
        "a `[` list lacks a `,` or its `]`",
        "text that starts with `[` needs quotes",
    ),
    ("flow mapping", "a `{` map lacks a `,` or its `}`", "text that starts with `{` needs quotes"),
    ("simple key", "this line is not `key: value`", "add the colon, and a space after it"),
    (
        "sequence entries",
        "a list cannot start here",
        "put the dash on a new line, or quote the text",
    ),
    ("recursion limit", "the data is nested too deeply", "flatten it"),
];

pub(crate) const NO_BREAK_SPACE: &str =
    "it holds a no-break space (U+00A0), as text copied from a web page may: type a plain space";

pub(super) fn syntax_error(text: &str, offset: usize, problem: &str) -> YamlError {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    // YAML takes such a line for plain text, and stumbles only on the next.
    let above = text[..start].lines().next_back().unwrap_or_default();
    let is_odd = |line: &str| {
        line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
    };
    if let Some((at, _)) = [(start.saturating_sub(1), above), (offset, line)]
        .into_iter()
        .find(|(_, line)| is_odd(line))
    {
        return YamlError::new(at, "this line is not `key: value`", NO_BREAK_SPACE);
    }
    let indentation = &line[..line.len() - line.trim_start().len()];
    let known = KNOWN.iter().find(|(part, ..)| problem.contains(part));
    let (message, hint) = if indentation.contains('\t') || problem.contains("tab") {
        ("a tab is used for indentation", "YAML indents with spaces only: replace the tab")
    } else if line.starts_with("```") {
        ("this is a Markdown fence, not YAML", "remove the lines of backticks")
    } else if let Some((_, message, hint)) = known {
        (*message, *hint)
    } else if problem.contains("mapping values") {
        stray_colon(line)
    } else if problem.contains("unexpected character") {
        (problem, "text that starts with `%`, `@` or a backtick needs quotes")
    } else if problem.contains("while parsing a block") {
        ("this does not fit the list or map around it", ALIGN)
    } else {
        (problem, ALIGN)
    };
    YamlError::new(offset, message, hint)
}

fn stray_colon(line: &str) -> (&'static str, &'static str) {
    let colons = line.matches(": ").count() + usize::from(line.ends_with(':'));
    if colons > 1 {
        ("an unquoted value holds `: `", "put the whole value in quotes, or in a `|` block")
    } else {
        let hint = "the line above may lack its colon, or this one is indented too far";
        ("a key cannot start here", hint)
    }
}
