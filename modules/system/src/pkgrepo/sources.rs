//! apt's source files in either format, and the least change that adds or removes one source line.

use super::source_line::SourceLine;
use super::stanza::Stanza;

pub struct Sources {
    pub path: String,
    entries: Vec<Entry>,
}

#[derive(Clone)]
enum Entry {
    /// Also a comment, or the gap between two paragraphs.
    Line(String),
    Stanza(Stanza),
}

impl Entry {
    /// The line that it has in the same repository as `like`.
    fn line(&self, like: &SourceLine) -> Option<SourceLine> {
        match self {
            Self::Line(text) => {
                SourceLine::parse(text).filter(|it| it.is_same_suite(like) && it.kind == like.kind)
            }
            Self::Stanza(stanza) => stanza.line(like),
        }
    }

    fn overlapping(&self, wanted: &SourceLine) -> Option<SourceLine> {
        self.line(wanted).filter(|old| wanted.overlaps(old))
    }

    /// `is_a_copy`: what is left of it stays too, and keeps the comments.
    fn rewritten(&self, line: &SourceLine, is_a_copy: bool) -> Self {
        match self {
            Self::Stanza(stanza) => {
                Self::Stanza(stanza.clone().without_comments_if(is_a_copy).rewritten(line))
            }
            Self::Line(_) => Self::Line(line.to_string()),
        }
    }

    /// What is left of it without `line`, or with `whole` without all that line's components.
    fn without(&self, line: &SourceLine, whole: bool) -> Vec<Self> {
        let Some(mut old) = self.line(line) else { return vec![self.clone()] };
        let going = if whole || line.components.is_empty() { old.clone() } else { line.clone() };
        match self {
            Self::Stanza(stanza) => stanza.without(&going).into_iter().map(Self::Stanza).collect(),
            Self::Line(_) => {
                old.components.retain(|it| !going.components.contains(it));
                Vec::from_iter((!old.components.is_empty()).then(|| Self::Line(old.to_string())))
            }
        }
    }
}

impl Sources {
    pub fn parse(path: String, lines: Vec<String>) -> Self {
        let is_gap = |line: &String| line.trim().is_empty();
        let paragraph = |lines: &[String]| match lines {
            [gap] if is_gap(gap) => Entry::Line(gap.clone()),
            _ => Entry::Stanza(Stanza(lines.into())),
        };
        let entries = match path.ends_with(".sources") {
            true => {
                lines.chunk_by(|one, next| !is_gap(one) && !is_gap(next)).map(paragraph).collect()
            }
            false => lines.into_iter().map(Entry::Line).collect(),
        };
        Self { path, entries }
    }

    pub fn lines(&self) -> Vec<String> {
        let (mut lines, mut follows_stanza) = (Vec::new(), false);
        for entry in &self.entries {
            match entry {
                Entry::Line(text) => lines.push(text.clone()),
                Entry::Stanza(stanza) => lines
                    .extend(follows_stanza.then(String::new).into_iter().chain(stanza.0.clone())),
            }
            follows_stanza = matches!(entry, Entry::Stanza(_));
        }
        lines
    }

    pub fn has(&self, line: &SourceLine) -> bool {
        self.entries.iter().any(|entry| entry.overlapping(line).is_some())
    }

    /// The key that a paragraph names for this repository.
    pub fn key_for(&self, line: &SourceLine) -> Option<String> {
        let stanzas = self.entries.iter().filter(|it| matches!(it, Entry::Stanza(_)));
        stanzas
            .filter_map(|it| it.line(line))
            .find_map(|it| it.option("signed-by").map(String::from))
    }

    /// What is switched off stays, and so do a line's other components.
    pub fn remove(&mut self, line: &SourceLine, whole: bool) {
        let left = |entry: &Entry| match entry.overlapping(line).is_some_and(|old| old.enabled) {
            true => entry.without(line, whole),
            false => vec![entry.clone()],
        };
        self.entries = self.entries.iter().flat_map(left).collect();
    }

    pub fn keep_only(&mut self, line: &SourceLine) {
        let first = self.entries.iter().find(|entry| entry.overlapping(line).is_some());
        self.entries = Vec::from_iter(first.map(|entry| match entry {
            Entry::Stanza(stanza) => Entry::Stanza(stanza.clone().rewritten(line)),
            Entry::Line(_) => entry.clone(),
        }));
    }

    /// Takes the place of the first entry that overlaps, and of what others have of it. With
    /// `whole`, the line has all the components that are to be.
    pub fn set(&mut self, line: &SourceLine, whole: bool) {
        let overlaps = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.overlapping(line)?)));
        let first = overlaps.min_by_key(|(_, old)| old.enabled != line.enabled);
        let Some((at, old)) = first else {
            return self.entries.push(match self.path.ends_with(".sources") {
                true => Entry::Stanza(Stanza::default().rewritten(line)),
                false => Entry::Line(line.to_string()),
            });
        };
        let mut entries = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let is_live = entry.overlapping(line).is_some_and(|it| it.enabled);
            if index == at && line.is_met_by(&old, whole) || index != at && !is_live {
                entries.push(entry.clone());
                continue;
            }
            let rest = entry.without(line, whole);
            let own = (index == at).then(|| entry.rewritten(line, !rest.is_empty()));
            entries.extend(rest.into_iter().chain(own));
        }
        self.entries = entries;
    }

    /// apt refuses all its sources if two lines of one repository name different keys.
    pub fn share_key(&mut self, line: &SourceLine) {
        let Some(key) = line.option("signed-by").filter(|_| line.enabled) else { return };
        for kind in ["deb", "deb-src"] {
            let like = SourceLine { kind: kind.into(), ..line.clone() };
            let rekeyed = |entry: &Entry| {
                let differs =
                    |old: &SourceLine| old.enabled && old.option("signed-by") != Some(key);
                let Some(mut old) = entry.line(&like).filter(differs) else {
                    return vec![entry.clone()];
                };
                old.set_option("signed-by", key);
                let rest = entry.without(&old, true);
                let own = entry.rewritten(&old, !rest.is_empty());
                rest.into_iter().chain([own]).collect()
            };
            self.entries = self.entries.iter().flat_map(rekeyed).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(
        path: &str,
        text: &str,
        edit: impl Fn(&mut Sources, &SourceLine),
        line: &str,
    ) -> String {
        let mut sources = Sources::parse(path.into(), text.lines().map(String::from).collect());
        edit(&mut sources, &SourceLine::parse(line).unwrap());
        sources.lines().join("\n")
    }

    #[test]
    fn a_line_keeps_the_components_that_are_not_named() {
        let old = "deb [arch=amd64] http://m/ stable main contrib # ours";
        let set = |sources: &mut Sources, line: &SourceLine| sources.set(line, false);
        assert_eq!(edited("a.list", old, set, "deb [arch=amd64] http://m stable main"), old);
        assert_eq!(
            edited("a.list", old, set, "deb http://m stable main"),
            "deb [arch=amd64] http://m/ stable contrib # ours\ndeb http://m stable main"
        );
    }

    #[test]
    fn a_paragraph_is_split_only_as_far_as_it_must_be() {
        let old =
            "# ours\nTypes: deb deb-src\nURIs: http://m\nSuites: a b\nComponents: main\nX-Name: M";
        assert_eq!(
            edited(
                "a.sources",
                old,
                |sources, line| sources.remove(line, false),
                "deb http://m b main"
            ),
            "# ours\nTypes: deb-src\nURIs: http://m\nSuites: a b\nComponents: main\nX-Name: M\n\n\
             Types: deb\nURIs: http://m\nSuites: a\nComponents: main\nX-Name: M"
        );
        assert_eq!(
            edited(
                "a.sources",
                old,
                |sources, line| sources.set(line, false),
                "deb http://m/ a main"
            ),
            old
        );
    }
}
