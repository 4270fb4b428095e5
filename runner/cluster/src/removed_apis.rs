//! The APIs that Kubernetes no longer serves, by group, version and kind.

use std::fmt;

/// What later minors remove is not in the table.
pub const LAST_KNOWN_MINOR: u64 = 38;

const TABLE: &str = include_str!("removed_apis.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Removal {
    /// The first minor of Kubernetes 1 that does not serve it.
    pub minor: u64,
    pub api_version: &'static str,
    /// `*` for all of that version.
    pub kind: &'static str,
    /// Its fields may differ.
    pub replacement: Option<&'static str>,
}

pub fn all() -> impl Iterator<Item = Removal> {
    TABLE.lines().filter_map(row).flatten()
}

fn row(line: &'static str) -> Option<impl Iterator<Item = Removal>> {
    let mut words = line.split_whitespace();
    let minor = words.next()?.strip_prefix("1.")?.parse().ok()?;
    let api_version = words.next()?;
    let replacement = Some(words.next()?).filter(|word| *word != "-");
    Some(words.map(move |kind| Removal { minor, api_version, kind, replacement }))
}

/// Whether this API is removed in any release.
pub fn find(api_version: &str, kind: &str) -> Option<Removal> {
    all().find(|entry| entry.api_version == api_version && [kind, "*"].contains(&entry.kind))
}

/// Whether Kubernetes 1.`minor` has stopped serving it. With no `api_version`, whether the kind is
/// gone altogether. The replacement is one that this minor still serves.
pub fn removed_by(minor: u64, api_version: Option<&str>, kind: &str) -> Option<Removal> {
    let is_gone = |entry: &Removal| entry.minor <= minor;
    let mut removal = match api_version {
        Some(api_version) => find(api_version, kind),
        None => all().find(|entry| entry.kind == kind && entry.replacement.is_none()),
    }
    .filter(is_gone)?;
    while let Some(next) = removal.replacement.and_then(|next| find(next, kind)).filter(is_gone) {
        removal.replacement = next.replacement;
    }
    Some(removal)
}

impl fmt::Display for Removal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { minor, api_version, kind, .. } = self;
        let kinds = if *kind == "*" { "all kinds" } else { kind };
        write!(out, "Kubernetes 1.{minor} removed {kinds} from {api_version}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_comment_or_a_row() {
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            assert!(row(line).is_some_and(|kinds| kinds.count() > 0), "{line}");
        }
    }

    #[test]
    fn one_version_loses_its_kinds_at_different_times() {
        let beta = Some("storage.k8s.io/v1beta1");
        assert!(removed_by(21, beta, "StorageClass").is_none());
        assert!(removed_by(22, beta, "StorageClass").is_some());
        assert!(removed_by(26, beta, "CSIStorageCapacity").is_none());
        assert!(removed_by(16, Some("apps/v1beta2"), "StatefulSet").is_some());
    }

    #[test]
    fn a_replacement_that_is_gone_too_is_not_offered() {
        let offered = |minor| {
            removed_by(minor, Some("extensions/v1beta1"), "PodSecurityPolicy").unwrap().replacement
        };
        assert_eq!((offered(24), offered(25)), (Some("policy/v1beta1"), None));
        assert!(removed_by(25, None, "PodSecurityPolicy").is_some());
        assert!(removed_by(25, None, "CronJob").is_none());
    }
}
