//! What our host scripts have in common.

use saltern_transport::quote;

/// Finds the administrator's tools for any login, and has them speak plain English.
pub const PRELUDE: &str = "PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin; export PATH LC_ALL=C\n";

/// Each item as one shell word.
pub fn words<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    items.into_iter().map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The output of a script that prints `@@ NAME` before each of its parts.
pub struct Sections<'a>(Vec<(&'a str, Vec<&'a str>)>);

impl<'a> Sections<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut sections: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in text.lines() {
            match (line.strip_prefix("@@ "), sections.last_mut()) {
                (Some(name), _) => sections.push((name, Vec::new())),
                (None, Some((_, lines))) => lines.push(line),
                (None, None) => {}
            }
        }
        Self(sections)
    }

    /// Empty if there is no such part.
    pub fn lines(&self, name: &str) -> &[&'a str] {
        self.0.iter().find(|(found, _)| *found == name).map_or(&[], |(_, lines)| lines)
    }

    pub fn first(&self, name: &str) -> Option<&'a str> {
        self.lines(name).first().copied()
    }
}
