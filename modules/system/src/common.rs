//! What most system states share: checks of arguments, and files as lines.

use std::sync::Arc;

use saltern_contract::files::{Edit, Files, decode, encode};
use saltern_contract::{Args, Context, Observed};
use saltern_model::{Diagnostic, Map, Template, Value};

/// A change as Salt reports it.
pub fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Value {
    Value::map([("old", old.into()), ("new", new.into())])
}

/// Refuses a name that a tool would take for an option, or a file for several fields.
pub fn check_word(args: &Args, key: &str, word: &str) -> Result<(), Diagnostic> {
    let breaks = |letter: char| letter.is_whitespace() || letter.is_control();
    if word.is_empty() || word.starts_with('-') || word.contains(breaks) {
        let error = args.invalid(key, format!("{word:?} cannot be used in `{key}`"));
        return Err(error.hint("give one word that does not start with `-`"));
    }
    Ok(())
}

/// [`check_word`] for every value of these arguments.
pub fn check_words(args: &Args, keys: &[&str]) -> Result<(), Diagnostic> {
    let check =
        |key| args.texts_if_declared(key).iter().try_for_each(|word| check_word(args, key, word));
    keys.iter().copied().try_for_each(check)
}

/// Refuses text that would add a line of its own to a file.
pub fn check_one_line(args: &Args, keys: &[&str]) -> Result<(), Diagnostic> {
    let has_break =
        |key: &&&str| args.texts_if_declared(key).iter().any(|text| text.trim_end().contains('\n'));
    keys.iter().find(has_break).map_or(Ok(()), |key| {
        Err(args.invalid(key, format!("`{key}` has a line break")).hint("write it on one line"))
    })
}

/// The `salt://` file that the argument `key` names, rendered if the state has a `template`.
pub fn salt_file(
    args: &Args,
    key: &str,
    url: &str,
    context: &Context,
) -> Result<Arc<[u8]>, Diagnostic> {
    let Some(path) = &saltern_model::salt_path(url) else {
        let error = args.invalid(key, format!("`{url}` is not a `salt://` path"));
        return Err(error.hint("move the file into the state tree"));
    };
    let raw =
        context.files.read(path).map_err(|error| Diagnostic::from(error).at(args.position(key)))?;
    if args.text_if_declared("template").is_none() {
        return Ok(raw);
    }
    let layers = ["defaults", "context"].into_iter().filter_map(|key| args.map(key));
    let variables: Map = layers.flat_map(Map::clone).collect();
    Ok(context.templates.render(Template::File(path), &variables)?.into_bytes().into())
}

/// A file's lines; none if it is missing. [`join_lines`] restores any bytes that are not UTF-8.
pub fn read_lines(files: &Files, path: &str) -> Observed<Vec<String>> {
    let text = decode(&files.read(path)?.unwrap_or_default());
    Ok(text.split_terminator('\n').map(String::from).collect())
}

pub fn join_lines(lines: &[String]) -> Vec<u8> {
    lines.iter().flat_map(|line| encode(line).into_iter().chain(*b"\n")).collect()
}

/// Puts `new` in place of the first line that `matches`, or else at the end, and drops any other
/// such line. A line that is `good` as it stands keeps its spelling.
pub fn set_line(
    lines: &[String],
    new: &str,
    matches: impl Fn(&str) -> bool,
    good: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut new = Some(new);
    let mut result = Vec::new();
    for line in lines {
        if !matches(line) {
            result.push(line.clone());
        } else if let Some(new) = new.take() {
            result.push(if good(line) { line.clone() } else { new.into() });
        }
    }
    result.extend(new.map(String::from));
    result
}

pub fn without_lines(lines: &[String], matches: impl Fn(&str) -> bool) -> Vec<String> {
    lines.iter().filter(|line| !matches(line)).cloned().collect()
}

/// Drafts new lines for a file, and returns the diff. The same lines are no change, even if the
/// file is missing or lacks its last newline.
pub fn draft_lines(files: &mut Files, edit: &Edit, lines: &[String]) -> Observed<Option<String>> {
    if read_lines(files, &edit.path)? == lines {
        Ok(None)
    } else {
        edit.draft(files, join_lines(lines))
    }
}

/// A URL as a message may show it.
pub fn without_login(url: &str) -> String {
    let parts =
        url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    parts.map_or(url.into(), |(scheme, rest)| format!("{scheme}://{rest}"))
}
