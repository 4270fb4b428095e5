//! A text as lines that remember their endings.

use std::fmt;
use std::ops::{Deref, DerefMut};

#[derive(Clone)]
pub struct Line {
    pub text: String,
    /// Empty for a last line that has none.
    pub ending: &'static str,
}

impl Line {
    pub fn indentation(&self) -> &str {
        &self.text[..self.text.len() - self.text.trim_start_matches([' ', '\t']).len()]
    }

    /// As Python reads it for a pattern: with a plain newline, if it has an ending.
    pub fn as_read(&self) -> String {
        format!("{}{}", self.text, self.ending.trim_start_matches('\r'))
    }
}

pub struct Lines {
    lines: Vec<Line>,

    newline: &'static str,
}

impl Lines {
    pub fn parse(text: &str) -> Self {
        let line = |line: &str| {
            let ending = ["\r\n", "\n"].into_iter().find(|end| line.ends_with(end)).unwrap_or("");
            Line { text: line[..line.len() - ending.len()].into(), ending }
        };
        Self { newline: newline_of(text), lines: text.split_inclusive('\n').map(line).collect() }
    }

    /// Puts whole lines before the one at `index`.
    pub fn add(&mut self, index: usize, texts: impl IntoIterator<Item = impl Into<String>>) {
        let (index, ending) = (index.min(self.len()), self.newline);
        let new = texts.into_iter().map(|text| Line { text: text.into(), ending });
        self.lines.splice(index..index, new);
    }
}

impl Deref for Lines {
    type Target = Vec<Line>;

    fn deref(&self) -> &Vec<Line> {
        &self.lines
    }
}

impl DerefMut for Lines {
    fn deref_mut(&mut self) -> &mut Vec<Line> {
        &mut self.lines
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, Line { text, ending }) in self.iter().enumerate() {
            let needs_one = ending.is_empty() && index + 1 < self.len();
            write!(out, "{text}{}", if needs_one { self.newline } else { ending })?;
        }
        Ok(())
    }
}

/// The lines of an author's text. Empty text is one empty line.
pub fn split(text: &str) -> Vec<&str> {
    text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)).collect()
}

/// For new lines: the ending of the first one.
pub fn newline_of(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) {
        "\r\n"
    } else {
        "\n"
    }
}
