//! The packages that a state names, and the versions that it accepts.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;

use saltern_contract::Args;
use saltern_model::{Diagnostic, Value, glob_matches};

use super::version::{Scheme, without_epoch};
use crate::common::check_word;

const OPERATORS: [(&str, &[Ordering]); 9] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    (">>", &[Greater]),
    ("<<", &[Less]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Any,
    Latest,
    /// Such as `1.2-1`, `1.31.*` or `>=1.2, <2`.
    Version {
        text: String,
        ignore_epoch: bool,
    },
}

impl Target {
    /// From `pkgs`, or else from `name` and `version`.
    pub fn all(args: &Args) -> Result<Vec<Self>, Diagnostic> {
        if args.get("pkgs").is_none() {
            let version = args.text("version");
            return Ok(vec![Self::new(args, "name", args.name(), version)?]);
        }
        let pairs = named_values(args, "pkgs")?;
        pairs
            .iter()
            .map(|(name, version)| Self::new(args, "pkgs", name, version.as_deref()))
            .collect()
    }

    fn new(args: &Args, key: &str, name: &str, version: Option<&str>) -> Result<Self, Diagnostic> {
        check_word(args, key, name)?;
        let wanted = match version.map(str::trim) {
            None | Some("") => Wanted::Any,
            Some("latest") => Wanted::Latest,
            Some(text) => {
                let ignore_epoch =
                    args.get("ignore_epoch").map_or(!text.contains(':'), Value::is_truthy);
                Wanted::Version { text: text.into(), ignore_epoch }
            }
        };
        Ok(Self { name: name.into(), wanted })
    }
}

/// A list whose items are `NAME` or `NAME: VALUE`.
pub fn named_values(args: &Args, key: &str) -> Result<Vec<(String, Option<String>)>, Diagnostic> {
    let invalid = |item: &Value| {
        let error = args.invalid(key, format!("`{key}` cannot hold {item}"));
        error.hint("write each item as `- NAME` or `- NAME: VALUE`")
    };
    let mut pairs = Vec::new();
    for item in args.list(key) {
        let Some(map) = item.as_map() else {
            pairs.push((item.scalar_text().ok_or_else(|| invalid(item))?, None));
            continue;
        };
        for (name, value) in map {
            if matches!(value, Value::List(_) | Value::Map(_)) {
                return Err(invalid(item));
            }
            pairs.push((name.to_string(), value.scalar_text()));
        }
    }
    Ok(pairs)
}

impl Wanted {
    /// `or_newer` turns a plain version into a lower bound.
    pub fn accepts(&self, scheme: Scheme, version: &str, or_newer: bool) -> bool {
        let Self::Version { text, ignore_epoch } = self else { return true };
        text.split(',').map(str::trim).all(|condition| {
            let operator = OPERATORS.iter().find(|(sign, _)| condition.starts_with(sign));
            let (sign, allowed) = operator.copied().unwrap_or(("", &[Equal]));
            let bound = condition.trim_start_matches(sign).trim();
            let [version, bound] =
                [version, bound].map(|text| if *ignore_epoch { without_epoch(text) } else { text });
            let order = match glob_matches(bound, version) {
                true => Equal,
                false => scheme.compare(version, bound),
            };
            allowed.contains(&order) || (or_newer && allowed == [Equal] && order.is_gt())
        })
    }

    /// Whether a newer package index could change which version is best.
    pub fn is_open(&self) -> bool {
        match self {
            Self::Any => false,
            Self::Latest => true,
            Self::Version { text, .. } => text.contains(['*', '?', '[', '<', '>', '!']),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.wanted {
            Wanted::Version { text, .. } => write!(out, "{} {text}", self.name),
            Wanted::Any | Wanted::Latest => out.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(text: &str, version: &str) -> bool {
        let wanted = Wanted::Version { text: text.into(), ignore_epoch: !text.contains(':') };
        wanted.accepts(Scheme::Deb, version, false)
    }

    #[test]
    fn wildcards_bounds_and_epochs() {
        assert!(accepts("1.31.1-*", "1.31.1-1.1") && !accepts("1.31.1-*", "1.31.10-1.1"));
        assert!(accepts(">=1.2, <2", "1.10-1") && !accepts(">=1.2, <2", "2.0-1"));
        assert!(accepts("9.0-1", "2:9.0-1") && !accepts("1:9.0-1", "2:9.0-1"));
    }
}
