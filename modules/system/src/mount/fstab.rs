//! Lines of `/etc/fstab`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::common::{set_line, without_lines};

const ESCAPES: [(&str, &str); 4] =
    [("\\", r"\134"), (" ", r"\040"), ("\t", r"\011"), ("\n", r"\012")];

fn escape(text: &str) -> String {
    ESCAPES.iter().fold(text.into(), |text, (plain, escaped)| text.replace(plain, escaped))
}

pub fn unescape(text: &str) -> String {
    ESCAPES.iter().rev().fold(text.into(), |text, (plain, escaped)| text.replace(escaped, plain))
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub device: String,
    pub place: String,
    pub kind: String,
    pub options: Vec<String>,
    pub dump: i128,
    pub pass: i128,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields =
            line.split_whitespace().take_while(|field| !field.starts_with('#')).map(unescape);
        Some(Self {
            device: fields.next()?,
            place: fields.next()?,
            kind: fields.next()?,
            options: fields
                .next()
                .as_deref()
                .unwrap_or("defaults")
                .split(',')
                .map(String::from)
                .collect(),
            dump: fields.next().map_or(Some(0), |field| field.parse().ok())?,
            pass: fields.next().map_or(Some(0), |field| field.parse().ok())?,
        })
    }

    /// A line is known by its place, or by its device if it has none, as swap does.
    fn is_about(&self, line: &str) -> bool {
        Self::parse(line).is_some_and(|old| match self.place.starts_with('/') {
            true => Path::new(&old.place) == Path::new(&self.place),
            false => old.device == self.device,
        })
    }

    fn is_met_by(&self, line: &str) -> bool {
        Self::parse(line).is_some_and(|old| {
            (&old.device, &old.kind, old.dump, old.pass)
                == (&self.device, &self.kind, self.dump, self.pass)
                && BTreeSet::from_iter(&old.options) == BTreeSet::from_iter(&self.options)
        })
    }

    /// The options that its line has now.
    pub fn options_in(&self, lines: &[String]) -> Option<Vec<String>> {
        Some(Self::parse(lines.iter().find(|line| self.is_about(line))?)?.options)
    }

    pub fn put_in(&self, lines: &[String]) -> Vec<String> {
        let [device, place, options] =
            [&self.device, &self.place, &self.options.join(",")].map(|text| escape(text));
        let Self { kind, dump, pass, .. } = self;
        let new = format!("{device}\t\t{place}\t{kind}\t{options}\t{dump} {pass}");
        set_line(lines, &new, |line| self.is_about(line), |line| self.is_met_by(line))
    }

    /// With a device, only its lines go.
    pub fn take_from(&self, lines: &[String]) -> Vec<String> {
        let has_device = |line: &str| {
            self.device.is_empty() || Self::parse(line).is_some_and(|old| old.device == self.device)
        };
        without_lines(lines, |line| self.is_about(line) && has_device(line))
    }
}
