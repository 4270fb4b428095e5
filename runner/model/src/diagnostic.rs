//! What is wrong with an input, where its author wrote it, and what to do next.

use crate::{Class, Code};

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A place in a file that a user wrote, never in rendered text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// As shown to the user; see [`crate::SourceFile::shown`].
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
}

impl Position {
    pub fn new(file: impl Into<Arc<str>>, line: u32) -> Self {
        Self { file: file.into(), line }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub position: Option<Position>,
    /// The next step.
    pub hint: Option<String>,
    #[serde(skip)]
    pub lack: Option<Lack>,
}

/// What a template did not find, where that may be no fault of its author's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lack {
    /// A grain that is not a slip for another: a real host may have it.
    Grain,
    /// Something that Salt has and saltern does not.
    OfSalts,
}

impl Diagnostic {
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, code, message, position: None, hint: None, lack: None }
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    /// Sets the position unless a more exact one is known already.
    pub fn at(mut self, position: &Position) -> Self {
        self.position.get_or_insert_with(|| position.clone());
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn lacking(self, lack: Lack) -> Self {
        Self { lack: Some(lack), ..self }
    }

    /// A host or a server was out of reach, which is no fault of the input.
    pub fn is_outage(&self) -> bool {
        self.is_error() && self.code.class() == Class::Outage
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(position) = &self.position {
            write!(out, "{position}: ")?;
        }
        out.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(out, " ({hint})"))
    }
}

impl std::error::Error for Diagnostic {}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

pub fn has_errors(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(Diagnostic::is_error)
}

/// "a, b, c, d, e and 3 more"
pub fn list_briefly(names: &[String]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).cloned().collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The known name that `typed` is most likely a slip for.
pub fn closest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    let likely = |name: S| {
        let own = name.as_ref().to_lowercase();
        let is_in_reach = own.chars().count().abs_diff(length) <= length / 2 + 1;
        let distance = is_in_reach.then(|| strsim::osa_distance(&typed, &own))?;
        // People seldom get the first letter wrong, and often shorten a word.
        let allowed = match (own.chars().next() == typed.chars().next(), shortens(&typed, &own)) {
            (true, true) => (length / 2).clamp(1, 4),
            (true, false) => (length / 3).clamp(1, 2).max(length / 5).min(3),
            (false, _) => (length / 5).clamp(1, 2),
        };
        (distance <= allowed && distance < length.max(2)).then_some((distance, name))
    };
    known.into_iter().filter_map(likely).min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

/// Whether leaving letters out of `name` gives `typed`.
fn shortens(typed: &str, name: &str) -> bool {
    let mut letters = name.chars();
    typed.chars().all(|wanted| letters.any(|letter| letter == wanted))
}

/// A hint that offers the [`closest`] name.
pub fn did_you_mean<S: AsRef<str>>(
    typed: &str,
    known: impl IntoIterator<Item = S>,
) -> Option<String> {
    closest(typed, known).map(|name| format!("did you mean `{}`?", name.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["managed", "absent"];
        assert_eq!(closest("mannaged", known), Some("managed"));
        assert_eq!(closest("ABSENT", known), Some("absent"));
        assert_eq!(closest("serialize", known), None);
        assert_eq!(closest("b64encode", ["urlencode"]), None);
        assert_eq!(closest("b64encode", ["urlencode", "base64_encode"]), Some("base64_encode"));
        assert_eq!(closest("mkdirs", ["makedirs"]), Some("makedirs"));
        assert_eq!(closest("file.delete", ["file.replace", "file.rename"]), None);
    }
}
