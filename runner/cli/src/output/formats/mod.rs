//! A result laid out once, for any of the formats that a review can take.

mod github;
mod junit;
mod markdown;
mod sarif;

use anstyle::Style;
use saltern_engine::Finding;
use saltern_model::Position;

use super::text::{BOLD, CYAN, GREEN, RED, harmless, indent, paint};
use crate::arguments::Format;

/// Its texts are masked, but not yet escaped for anything.
pub(super) struct ReportLayout<'a> {
    /// "saltern check"
    pub(super) title: String,
    pub(super) findings: Vec<Finding<'a>>,
    pub(super) sections: Vec<Section>,
    /// Sentences, the verdict first.
    pub(super) summary: Vec<String>,
    /// What was looked at and found to be in order.
    pub(super) passed: Vec<String>,
}

/// What some hosts have in common.
pub(super) struct Section {
    pub(super) hosts: Vec<String>,
    pub(super) entries: Vec<Entry>,
}

/// One state.
pub(super) struct Entry {
    pub(super) style: Style,
    /// "changed"
    pub(super) word: &'static str,
    pub(super) title: String,
    pub(super) position: Option<Position>,
    pub(super) notes: Vec<String>,
    pub(super) diffs: Vec<String>,
}

impl ReportLayout<'_> {
    /// Text leaves the findings out, since they go to standard error.
    pub(super) fn write(&self, format: Format) -> String {
        match format {
            Format::Sarif => sarif::write(self),
            Format::Junit => junit::write(self),
            Format::Github => github::write(self),
            Format::Markdown => markdown::write(self),
            Format::Text | Format::Json => {
                let section = |section: &Section| {
                    let entries: String = section.entries.iter().map(Entry::as_text).collect();
                    format!("{}\n{entries}\n", paint(BOLD, &section.hosts.join(", ")))
                };
                self.sections.iter().map(section).collect::<String>()
                    + &harmless(&self.summary.join("\n"))
                    + "\n"
            }
        }
    }

    fn entries(&self) -> impl Iterator<Item = (&Section, &Entry)> {
        self.sections
            .iter()
            .flat_map(|section| section.entries.iter().map(move |entry| (section, entry)))
    }
}

impl Entry {
    pub(super) fn as_text(&self) -> String {
        let mut text = format!(
            "  {} {}\n",
            paint(self.style, &format!("{:<9}", self.word)),
            harmless(&self.title)
        );
        text.extend(self.notes.iter().map(|note| indent(&harmless(note), 12)));
        let lines = self.diffs.iter().flat_map(|diff| diff.split_terminator('\n'));
        text.extend(lines.map(|line| indent(&paint(diff_style(line), line), 12)));
        text
    }

    /// The notes and diffs as one plain text.
    fn body(&self) -> String {
        self.notes.iter().chain(&self.diffs).map(|part| harmless(part.trim_end()) + "\n").collect()
    }
}

fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        Some('@') => CYAN,
        _ => Style::new(),
    }
}

/// A finding's message with its hint.
fn told(finding: &Finding) -> String {
    let hint =
        finding.diagnostic.hint.as_ref().map(|hint| format!("\nhelp: {hint}")).unwrap_or_default();
    harmless(&format!("{}{hint}", finding.diagnostic.message))
}

fn level(finding: &Finding) -> &'static str {
    if finding.diagnostic.is_error() { "error" } else { "warning" }
}

/// Review tools want a path from the checkout's top, where they run us.
fn relative(position: &Position) -> String {
    let file = std::path::Path::new(&*position.file);
    let inside = std::env::current_dir()
        .ok()
        .and_then(|here| Some(file.strip_prefix(here).ok()?.to_owned()));
    inside.as_deref().unwrap_or(file).to_string_lossy().trim_start_matches("./").into()
}
