//! One line of apt's `sources.list`.

use std::collections::BTreeSet;
use std::fmt;

#[derive(Clone, Debug)]
pub struct SourceLine {
    pub enabled: bool,
    pub kind: String,
    pub options: Vec<String>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl SourceLine {
    /// A line that is commented out counts, as a disabled one.
    pub fn parse(line: &str) -> Option<Self> {
        let text = line.trim().trim_start_matches(['#', ' ']);
        let (text, comment) = text.split_once('#').unwrap_or((text, ""));
        let (kind, rest) = text.split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let mut words = rest.split_whitespace().map(String::from);
        matches!(kind, "deb" | "deb-src").then_some(Self {
            enabled: !line.trim().starts_with('#'),
            kind: kind.into(),
            options: options.split_whitespace().map(String::from).collect(),
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().into(),
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn set_option(&mut self, name: &str, value: &str) {
        self.options.retain(|option| option.split('=').next() != Some(name));
        self.options.push(format!("{name}={value}"));
    }

    /// Whether apt would take the two for one repository given twice.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shared = self.components.iter().any(|component| other.components.contains(component));
        self.kind == other.kind
            && self.is_same_suite(other)
            && (shared || self.components.is_empty())
    }

    pub fn is_same_suite(&self, other: &Self) -> bool {
        self.suite == other.suite
            && self.uri.trim_end_matches('/') == other.uri.trim_end_matches('/')
    }

    /// The same but for order and spacing, and for a comment that `self` does not ask about. Unless
    /// it is `whole`, the other may have more components.
    pub fn is_met_by(&self, other: &Self, whole: bool) -> bool {
        let [options, others, components, theirs] =
            [&self.options, &other.options, &self.components, &other.components]
                .map(BTreeSet::from_iter);
        self.overlaps(other)
            && self.enabled == other.enabled
            && options == others
            && if whole { components == theirs } else { components.is_subset(&theirs) }
            && (self.comment.is_empty() || self.comment == other.comment)
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.enabled { "" } else { "# " }, self.kind)?;
        if !self.options.is_empty() {
            write!(out, " [{}]", self.options.join(" "))?;
        }
        write!(out, " {} {}", self.uri, self.suite)?;
        self.components.iter().try_for_each(|component| write!(out, " {component}"))?;
        if self.comment.is_empty() { Ok(()) } else { write!(out, " # {}", self.comment) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_does_not_make_another_repository() {
        let line = |text| SourceLine::parse(text).unwrap();
        let ours = line("deb [arch=amd64 signed-by=/k] http://[2001:db8::1]/x stable main contrib");
        let theirs = line(
            "deb [ signed-by=/k arch=amd64 ]\thttp://[2001:db8::1]/x/ stable contrib main # old",
        );
        assert!(ours.is_met_by(&theirs, true));
        assert!(!ours.overlaps(&line("deb http://[2001:db8::1]/x stable non-free")));
        assert!(SourceLine::parse("# deb packages come from here").is_none());
    }
}
