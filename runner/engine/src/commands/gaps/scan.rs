//! Finding the states in an SLS file's text, in every branch of its Jinja.

use std::sync::Arc;

use saltern_model::Position;
use saltern_modules::is_name;

pub(super) struct StateUse {
    pub(super) function: String,
    pub(super) arguments: Vec<String>,
    pub(super) name: String,
    pub(super) position: Position,
}

pub(super) fn other_renderers(text: &str) -> Vec<&str> {
    let line =
        text.lines().next().and_then(|it| it.strip_prefix("#!")).filter(|it| !it.starts_with('/'));
    let names =
        line.into_iter().flat_map(|it| it.split('|')).filter_map(|it| it.split_whitespace().next());
    names
        .filter(|it| !matches!(*it, "jinja" | "yaml" | "json" | "yaml_jinja" | "json_jinja"))
        .collect()
}

/// With an `X` for each value that Jinja prints, and every line where it was.
fn without_jinja(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once('{') {
        plain += before;
        let (end, stand_in) = match rest.chars().next() {
            Some('{') => ("}}", "X"),
            Some('%') => ("%}", ""),
            Some('#') => ("#}", ""),
            _ => ("", "{"),
        };
        let (inside, after) = rest.split_once(end).unwrap_or((rest, ""));
        plain.extend([stand_in].into_iter().chain(inside.matches('\n')));
        text = after;
    }
    plain + text
}

pub(super) fn states(text: &str, file: &Arc<str>) -> Vec<StateUse> {
    let text = without_jinja(text);
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !matches!(line.trim(), "" | "X") && !line.trim().starts_with('#'));
    let lines: Vec<_> = lines
        .map(|(line, number)| {
            (
                line.len() - line.trim_start().len(),
                line.split(" #").next().unwrap_or(line).trim(),
                number,
            )
        })
        .collect();
    let (mut found, mut id, mut depth) = (Vec::new(), "", None);
    for (at, &(indent, line, number)) in lines.iter().enumerate() {
        let mut head = line.trim_end_matches("[]").trim_end().trim_end_matches(':');
        if indent == 0 {
            ((id, head), depth) = (line.rsplit_once(": ").unwrap_or((head, "")), None);
        } else if *depth.get_or_insert(indent) != indent {
            continue;
        }
        if matches!(id, "include" | "exclude" | "extend") || !head.split('.').all(is_name) {
            continue;
        }
        let below = lines.iter().skip(at + 1).take_while(|(own, line, _)| {
            indent > 0 && (*own > indent || *own == indent && line.starts_with("- "))
        });
        let level = below.clone().next().map(|it| it.0);
        let items: Vec<_> = below
            .filter(|it| Some(it.0) == level)
            .filter_map(|it| it.1.strip_prefix("- "))
            .map(str::trim)
            .collect();
        let function = if head.contains('.') {
            Some(head.into())
        } else {
            items.iter().find(|it| is_name(it)).map(|it| format!("{head}.{it}"))
        };
        let is_key = |key: &str| {
            key != "X" && key.chars().all(|it| it.is_alphanumeric() || "_.".contains(it))
        };
        let pairs: Vec<_> = items
            .iter()
            .filter_map(|it| it.split_once(':'))
            .filter(|(key, _)| is_key(key))
            .collect();
        let name = pairs
            .iter()
            .find(|(key, _)| *key == "name")
            .map_or(id, |it| it.1)
            .trim()
            .trim_matches(['"', '\'']);
        found.extend(function.map(|function| StateUse {
            function,
            arguments: pairs.iter().map(|(key, _)| (*key).into()).collect(),
            name: name.into(),
            position: Position::new(file.clone(), number),
        }));
    }
    found
}
