//! What two simulations have left otherwise.

use std::collections::BTreeSet;

use saltern_contract::{Item, Snapshot};
use saltern_model::{Position, glob_matches};

use super::simulation::Moment;

pub(super) struct Difference<'a> {
    /// None for the cluster.
    pub(super) host: Option<String>,
    pub(super) name: &'a str,
    pub(super) sides: [&'a Snapshot; 2],
}

/// `may_differ` has globs of names, each with all that lies under it.
pub(super) fn differences<'a>(
    moments: [&'a Moment; 2],
    may_differ: &[String],
) -> Vec<Difference<'a>> {
    let [one, other] = moments.map(|it| &it.snapshots);
    let mut all = Vec::new();
    for ((host, one), other) in one.iter().zip(other.values()) {
        let is_allowed = |name: &str| {
            may_differ.iter().any(|it| {
                glob_matches(it, name)
                    || glob_matches(&format!("{}/*", it.trim_end_matches('/')), name)
                    || it.trim_end_matches('/') == name
            })
        };
        let names: BTreeSet<_> = one.items.keys().chain(other.items.keys()).collect();
        let differs = |name: &&String| match (one.items.get(*name), other.items.get(*name)) {
            (Some(Item::Declared(one)), Some(Item::Declared(other))) => one != other,
            (Some(Item::Declared(_)), _) | (_, Some(Item::Declared(_))) => false,
            (one, other) => one != other || one == Some(&Item::Unknown),
        };
        let differing: BTreeSet<_> = names.into_iter().filter(differs).collect();
        // A folder that only one side has is told by what is in it.
        let has_more = |name: &String| {
            let start = format!("{name}/");
            let is_on_both = one.items.contains_key(name) && other.items.contains_key(name);
            !is_on_both
                && differing
                    .range::<&String, _>(&start..)
                    .next()
                    .is_some_and(|it| it.starts_with(&start))
        };
        let told = differing.iter().copied().filter(|name| !has_more(name) && !is_allowed(name));
        all.extend(told.map(|name| Difference { host: host.clone(), name, sides: [one, other] }));
    }
    all
}

impl Difference<'_> {
    pub(super) fn items(&self) -> [Option<&Item>; 2] {
        self.sides.map(|side| side.items.get(self.name))
    }

    pub(super) fn is_unknown(&self) -> bool {
        self.items().contains(&Some(&Item::Unknown))
    }

    pub(super) fn authors(&self) -> [Option<&Position>; 2] {
        self.sides.map(|side| side.author(self.name))
    }

    /// `whens` say what each side is: "after the upgrade".
    pub(super) fn describe(&self, [when, other_when]: [&str; 2]) -> String {
        let summary = |item: Option<&Item>| match item {
            Some(Item::Known { summary, .. } | Item::Declared(summary)) => summary.clone(),
            Some(Item::Unknown) => "unknown".into(),
            None if self.name.starts_with("service ") => "stopped and disabled".into(),
            None => "absent".into(),
        };
        match self.items().map(summary) {
            [one, other] if one == other => {
                format!("{} has different contents {when} than {other_when}", self.name)
            }
            [one, other] => format!("{} is {one} {when}, and {other} {other_when}", self.name),
        }
    }
}
