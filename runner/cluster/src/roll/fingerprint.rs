//! The hash of what a server was made from. Each part has its own, so a difference has a name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

const FORMAT: &str = "v1";

/// It prints as `v1 flavor=1a2b3c4d5e image=…`, within the 255 bytes of a value of metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(BTreeMap<String, String>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its spec has a format that this saltern does not know")]
pub struct LaterFormat;

impl Fingerprint {
    /// An empty part leaves no trace, so a part that a later release adds makes no server stale.
    pub fn of<'a>(parts: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let digest = |(part, value): (&str, String)| {
            let bytes = Sha256::digest(value);
            (part.into(), bytes.iter().take(5).map(|byte| format!("{byte:02x}")).collect())
        };
        Self(parts.into_iter().filter(|(_, value)| !value.is_empty()).map(digest).collect())
    }

    /// The parts that differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let parts: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        parts.into_iter().filter(|part| self.0.get(*part) != other.0.get(*part)).map(String::as_str)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(FORMAT)?;
        self.0.iter().try_for_each(|(part, digest)| write!(out, " {part}={digest}"))
    }
}

impl FromStr for Fingerprint {
    type Err = LaterFormat;

    fn from_str(text: &str) -> Result<Self, LaterFormat> {
        let mut words = text.split(' ');
        words.next().filter(|format| *format == FORMAT).ok_or(LaterFormat)?;
        let pair = |word: &str| word.split_once('=').map(|(part, it)| (part.into(), it.into()));
        words.map(pair).collect::<Option<_>>().map(Self).ok_or(LaterFormat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_keeps_its_meaning() {
        let now = Fingerprint::of([("image", "abc".into()), ("key_name", String::new())]);
        assert_eq!(Ok(now), "v1 image=ba7816bf8f".parse());
        assert_eq!("v2 image=ba7816bf8f".parse::<Fingerprint>(), Err(LaterFormat));
    }

    #[test]
    fn a_part_that_comes_goes_or_changes_is_named() {
        let of =
            |parts: [(&'static str, &str); 3]| Fingerprint::of(parts.map(|(k, v)| (k, v.into())));
        let old = of([("flavor", "small"), ("image", "a"), ("key_name", "ops")]);
        let new = of([("flavor", "small"), ("image", "b"), ("user_data", "x")]);
        assert_eq!(Vec::from_iter(old.differences(&new)), ["image", "key_name", "user_data"]);
    }
}
