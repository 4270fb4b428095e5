//! A template's output, and the line that wrote each part of it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use saltern_model::Position;

use super::fault::{Outcome, check_bytes};
use super::sources::{FileNames, Site};
use crate::yaml::Parsed;

/// From `offset` on, the output comes from `site`.
#[derive(Clone, Copy, Debug)]
struct Mark {
    offset: usize,
    site: Site,
}

/// The marks of output that minijinja is collecting: a whole file's, a macro's or a block's.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    length: usize,
    marks: Vec<Mark>,
}

/// Finished output that is now a value, and may be printed later.
#[derive(Debug)]
pub struct Capture {
    pub value: Value,
    pub trace: Trace,
}

impl Capture {
    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }
}

impl Trace {
    fn add(&mut self, length: usize, site: Site) {
        if self.marks.last().is_none_or(|last| last.site != site) {
            self.marks.push(Mark { offset: self.length, site });
        }
        self.length += length;
    }

    fn check_size(&self) -> Outcome<()> {
        check_bytes(self.length.max(self.marks.len() * size_of::<Mark>() / 4))
    }

    /// Text that stands in the template, from `site` down.
    pub fn add_literal(&mut self, text: &str, mut site: Site) -> Outcome<()> {
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', text.as_bytes()) {
            self.add(newline + 1 - start, site);
            (start, site) = (newline + 1, site.next_line());
        }
        if start < text.len() {
            self.add(text.len() - start, site);
        }
        self.check_size()
    }

    /// An expression's text. What came from `capture`, even if it was indented or trimmed on the
    /// way, keeps the lines that wrote it there.
    pub fn add_value(&mut self, text: &str, site: Site, capture: Option<&Capture>) -> Outcome<()> {
        match capture {
            Some(capture) if capture.text() == text => {
                let moved = |mark: &Mark| Mark { offset: self.length + mark.offset, ..*mark };
                let marks: Vec<_> = capture.trace.marks.iter().map(moved).collect();
                self.marks.extend(marks);
                self.length += text.len();
            }
            Some(capture) if text.contains('\n') => self.add_reshaped(text, site, capture),
            _ => self.add(text.len(), site),
        }
        self.check_size()
    }

    fn add_reshaped(&mut self, text: &str, site: Site, capture: &Capture) {
        let mut offset = 0;
        let mut originals = capture.text().split_inclusive('\n').filter_map(|line| {
            offset += line.len();
            (!line.trim().is_empty()).then(|| (offset - line.trim_start().len(), line.trim()))
        });
        for line in text.split_inclusive('\n') {
            let original = (!line.trim().is_empty()).then(|| originals.next()).flatten();
            let same = original.filter(|(_, original)| *original == line.trim());
            let found = same.and_then(|(offset, _)| capture.trace.site_at(offset));
            self.add(line.len(), found.unwrap_or(site));
        }
    }

    pub fn with_sites(&self, moved: impl Fn(Site) -> Site) -> Self {
        let marks = self.marks.iter().map(|mark| Mark { site: moved(mark.site), ..*mark });
        Self { length: self.length, marks: marks.collect() }
    }

    pub fn site_at(&self, offset: usize) -> Option<Site> {
        self.site_near(offset, &AtomicUsize::default())
    }

    /// `last` is the mark of the last answer. Questions mostly come line after line.
    fn site_near(&self, offset: usize, last: &AtomicUsize) -> Option<Site> {
        let is_before = |mark: &Mark| mark.offset <= offset;
        let start = last.load(Relaxed).saturating_sub(4);
        let near = self.marks.get(start..).filter(|near| near.first().is_some_and(is_before));
        let found = near.and_then(|near| near.iter().take(16).position(|mark| !is_before(mark)));
        let after = found.map_or_else(|| self.marks.partition_point(is_before), |it| start + it);
        last.store(after.saturating_sub(1), Relaxed);
        self.marks.get(last.load(Relaxed)).map(|mark| mark.site)
    }
}

/// A template's output, and where each part of it was written.
#[derive(Clone)]
pub struct Rendered {
    pub text: String,
    pub(super) trace: Trace,
    pub(super) start: Site,
    pub(super) files: Arc<FileNames>,
    /// A copy of its own file's name. Threads would contend for the count of a shared one.
    pub(super) file: Arc<str>,
    /// If the text is that of an earlier render: where its parsed form is kept.
    pub(crate) parsed: Option<Arc<OnceLock<Parsed>>>,
}

impl Rendered {
    pub(super) fn new(text: String, trace: Trace, start: Site, files: &Arc<FileNames>) -> Self {
        let file = Arc::from(&*files.position(start).file);
        Self { text, trace, start, files: files.clone(), file, parsed: None }
    }

    /// The author's line for a byte of `text`.
    pub fn position(&self, offset: usize) -> Position {
        self.position_near(offset, &AtomicUsize::default())
    }

    /// For many questions, which share `last`.
    pub(crate) fn position_near(&self, offset: usize, last: &AtomicUsize) -> Position {
        match self.trace.site_near(offset, last).unwrap_or(self.start) {
            site if site.file() == self.start.file() => {
                Position::new(self.file.clone(), site.line())
            }
            site => self.files.position(site),
        }
    }
}
