//! YAML as Salt's loader reads it: version 1.1, with PyYAML's leniency and no repeated keys.

mod build;
mod explain;
mod json;
mod lenient;
mod node;
mod scalar;
mod simple;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use saltern_model::Value;

use build::{Builder, Stop};
pub(crate) use explain::NO_BREAK_SPACE;
pub(crate) use json::parse_json;
pub(crate) use node::{Data, Entries, Node, Scalar, take_entry};

#[derive(Clone, Debug)]
pub struct YamlError {
    /// In bytes, into the text that was given.
    pub offset: usize,
    pub message: String,
    pub hint: Option<String>,
}

impl YamlError {
    fn new(offset: usize, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { offset, message: message.into(), hint: Some(hint.into()) }
    }
}

/// A document that could be read to its end.
#[derive(Clone)]
pub(crate) struct Parsed {
    pub root: Node,
    /// The tree holds the first of each.
    pub repeats: Vec<RepeatedKey>,
}

#[derive(Clone)]
pub(crate) struct RepeatedKey {
    pub key: Scalar,
    pub first: usize,
    pub dropped: Node,
    pub at_top: bool,
}

/// From unquoted text to its value.
type Typing = fn(&str) -> Value;

/// One document. Empty text is null.
pub fn load(text: &str) -> Result<Value, YamlError> {
    load_with(text, scalar::plain)
}

/// As [`load`], with another program's types for unquoted text.
pub fn load_with(text: &str, plain: Typing) -> Result<Value, YamlError> {
    let Parsed { root, repeats } = parse_with(text, plain, None)?;
    match repeats.first() {
        Some(RepeatedKey { key, dropped, .. }) => Err(YamlError::new(
            dropped.offset,
            format!("the key `{key}` appears twice in one map"),
            "remove or rename one of them",
        )),
        None => Ok(root.into_value()),
    }
}

/// `kept` is for the tree of this very text, if that takes longer to make than to copy.
pub(crate) fn parse(text: &str, kept: Option<&OnceLock<Parsed>>) -> Result<Parsed, YamlError> {
    parse_with(text, scalar::plain, kept)
}

fn parse_with(
    text: &str,
    plain: Typing,
    kept: Option<&OnceLock<Parsed>>,
) -> Result<Parsed, YamlError> {
    let simple = || Some(Parsed { root: simple::parse(text, plain)?, repeats: Vec::new() });
    if let Some(parsed) = kept.and_then(OnceLock::get).cloned().or_else(simple) {
        return Ok(parsed);
    }
    parse_any(text, plain).inspect(|parsed| _ = kept.map(|it| it.get_or_init(|| parsed.clone())))
}

fn parse_any(text: &str, plain: Typing) -> Result<Parsed, YamlError> {
    let body = text.strip_prefix('\u{feff}').unwrap_or(text);
    let outcome = match Builder::new(text, body, plain).document() {
        Err(Stop::Syntax(..)) => Builder::new(text, &lenient::conform(body), plain).document(),
        outcome => outcome,
    };
    outcome.map_err(|stop| match stop {
        Stop::Syntax(offset, problem) => explain::syntax_error(text, offset, &problem),
        Stop::Refused(error) => error,
    })
}
