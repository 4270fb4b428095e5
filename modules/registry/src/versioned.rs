//! YAML files that may say `saltern: RANGE`.

use saltern_model::{Code, Diagnostic, Position, VERSION, did_you_mean};
use semver::{Version, VersionReq};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Reads the range before all else, since a file from a later saltern may hold anything.
pub fn read_versioned<T: DeserializeOwned>(text: &str, file: &str) -> Result<T, Diagnostic> {
    #[derive(Deserialize)]
    #[serde(expecting = "`key: value` lines")]
    struct Head {
        saltern: Option<String>,
    }
    if let Some(range) = read_yaml::<Head>(text, file)?.saltern {
        check_runner(&range).map_err(|error| error.at(&line_of_key(text, file, &["saltern"])))?;
    }
    read_yaml(text, file)
}

fn check_runner(range: &str) -> Result<(), Diagnostic> {
    let wanted = parse_range(range)?;
    if Version::parse(VERSION).is_ok_and(|running| wanted.matches(&running)) {
        return Ok(());
    }
    let message = format!("this needs saltern {range}, and this is saltern {VERSION}");
    Err(Diagnostic::error(Code::SalternTooOld, message).hint("upgrade saltern first"))
}

/// A range as Cargo writes it. A space may stand for the comma, and a version may start with `v`.
pub fn parse_range(text: &str) -> Result<VersionReq, Diagnostic> {
    let mut parts = vec![String::new()];
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let (operator, version) =
            word.split_at(word.find(|c| !"<>=^~".contains(c)).unwrap_or(word.len()));
        if let Some(part) = parts.last_mut() {
            *part += &operator.replace("==", "=");
            *part += version.trim_start_matches('v');
        }
        parts.extend((!version.is_empty()).then(String::new));
    }
    parts.retain(|part| !part.is_empty());
    VersionReq::parse(&parts.join(", ")).map_err(|error| {
        Diagnostic::error(
            Code::InvalidRange,
            format!("`{text}` is not a range of versions: {error}"),
        )
        .hint("write one such as `>=1.31`, `^1` or `>=1.28, <1.31`")
    })
}

pub(crate) fn read_yaml<T: DeserializeOwned>(text: &str, file: &str) -> Result<T, Diagnostic> {
    let is_blank = text.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    serde_yaml::from_str(if is_blank { "{}" } else { text }).map_err(|error| {
        let line = error.location().and_then(|place| u32::try_from(place.line()).ok()).unwrap_or(1);
        let said = error.to_string();
        let said = said.split(" at line ").next().unwrap_or_default();
        let (message, hint) =
            match said.split_once(", expected ").filter(|_| said.contains("unknown ")) {
                Some((wrong, known)) => {
                    let typed = wrong.split('`').nth(1).unwrap_or_default();
                    let near = did_you_mean(typed, known.split('`').skip(1).step_by(2));
                    (wrong, near.unwrap_or_else(|| format!("expected {known}")))
                }
                None => (said, unseen_slip(text, line).unwrap_or("correct this line").into()),
            };
        Diagnostic::error(Code::InvalidFile, message).at(&Position::new(file, line)).hint(hint)
    })
}

/// What an editor does not show.
fn unseen_slip(text: &str, line: u32) -> Option<&'static str> {
    let line = text.lines().nth((line as usize).checked_sub(1)?)?;
    if line.contains('\u{a0}') {
        return Some("this line holds a no-break space (U+00A0): type a plain space");
    }
    line.trim_start_matches(' ').starts_with('\t').then_some("indent with spaces, not with a tab")
}

/// The line of the deepest of these nested keys that is written in block style.
pub fn line_of_key(text: &str, file: &str, path: &[&str]) -> Position {
    let mut lines = text.lines().zip(1..);
    let mut found = 1;
    for key in path {
        let names_key = |line: &str| {
            line.trim_start().strip_prefix(key).is_some_and(|rest| rest.starts_with(':'))
        };
        let Some((_, number)) = lines.find(|(line, _)| names_key(line)) else { break };
        found = number;
    }
    Position::new(file, found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_people_write_them() {
        for written in [">=1.28 <1.31", ">= v1.28, < v1.31"] {
            assert_eq!(parse_range(written).unwrap().to_string(), ">=1.28, <1.31");
        }
        assert!(parse_range("newest").is_err());
    }

    #[test]
    fn a_later_runner_is_asked_for_before_anything_else_is_judged() {
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Nothing {}
        let error = read_versioned::<Nothing>("new: 1\nsaltern: '>=99'\n", "a.yaml").unwrap_err();
        assert_eq!((error.code.as_str(), error.position.unwrap().line), ("saltern-too-old", 2));
    }
}
