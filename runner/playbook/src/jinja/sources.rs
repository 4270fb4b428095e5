//! A tree's templates, each read and translated once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use saltern_model::{Code, Diagnostic, FileTree, Position, SourceError};

use super::fault::MAX_BYTES;
use super::locked;
use super::reuse::reads::{self, Request};
use super::runtime::batch::Batches;
use super::translate::{Translated, Trimming, translate};

/// A [`Position`] as one number, which translated templates pass along with every step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(pub u64);

impl Site {
    pub fn of(number: &minijinja::Value) -> Option<Self> {
        // The first is the quicker.
        number.as_usize().map(|it| it as u64).or_else(|| Some(number.as_i64()? as u64)).map(Self)
    }

    pub fn lines_down(self, lines: usize) -> Self {
        Self(self.0 + lines as u64)
    }

    /// The number that [`FileNames`] has given its file.
    pub fn file(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn line(self) -> u32 {
        self.0 as u32
    }

    pub fn in_file_of(self, other: Self) -> Self {
        Self(other.0 >> 32 << 32 | u64::from(self.line()))
    }

    pub fn next_line(self) -> Self {
        self.lines_down(1)
    }
}

/// Gives files the numbers that sites hold.
#[derive(Default)]
pub struct FileNames(Mutex<IndexSet<Arc<str>>>);

impl FileNames {
    pub fn site(&self, position: &Position) -> Site {
        let (file, _) = locked(&self.0).insert_full(position.file.clone());
        Site((file as u64) << 32 | u64::from(position.line))
    }

    pub fn position(&self, site: Site) -> Position {
        let file = locked(&self.0).get_index(site.file()).cloned();
        Position::new(file.unwrap_or_default(), site.line())
    }
}

pub struct Sources {
    pub tree: Arc<dyn FileTree>,
    pub files: Arc<FileNames>,
    pub records_branches: AtomicBool,
    pub batches: Batches,
    translated: Mutex<HashMap<String, Result<Arc<Translated>, Diagnostic>>>,
}

impl Sources {
    pub fn new(tree: Arc<dyn FileTree>) -> Self {
        let (files, records_branches, batches, translated) = Default::default();
        Self { tree, files, records_branches, batches, translated }
    }

    /// By a name that [`Trimming::name`] made.
    pub fn get(&self, name: &str) -> Result<Arc<Translated>, Diagnostic> {
        self.translated(name).inspect(|translated| reads::note_template(name, translated))
    }

    pub fn has(&self, path: &str) -> Result<bool, SourceError> {
        let exists = match self.tree.find(path) {
            Err(SourceError::Missing(_)) => false,
            found => found.inspect_err(|_| reads::note_unrepeatable()).map(|_| true)?,
        };
        reads::note(|reads| reads.requests.push(Request::Exists(path.into(), exists)));
        Ok(exists)
    }

    /// As [`Self::get`], where no render is reading it.
    pub fn translated(&self, name: &str) -> Result<Arc<Translated>, Diagnostic> {
        let mut translated = locked(&self.translated);
        if let Some(known) = translated.get(name) {
            return known.clone();
        }
        let (trimming, path) = Trimming::split_name(name);
        let result = self
            .read(path)
            .and_then(|(text, start)| self.translate(&text, &start, trimming, Some(&self.batches)));
        translated.entry(name.into()).or_insert(result).clone()
    }

    /// For text that is no file of the tree.
    pub fn inline(
        &self,
        text: &str,
        start: &Position,
        trimming: Trimming,
    ) -> Result<Arc<Translated>, Diagnostic> {
        self.translate(text, start, trimming, None)
    }

    fn translate(
        &self,
        text: &str,
        start: &Position,
        trimming: Trimming,
        batches: Option<&Batches>,
    ) -> Result<Arc<Translated>, Diagnostic> {
        let marks_branches = self.records_branches.load(Ordering::Relaxed);
        translate(text, (start, self.files.site(start)), trimming, marks_branches, batches)
            .map(Arc::new)
    }

    pub fn read(&self, path: &str) -> Result<(String, Position), Diagnostic> {
        read_text(&*self.tree, path)
    }

    /// Each file that was translated, by its path.
    pub fn all(&self) -> Vec<(String, Arc<Translated>)> {
        let translated = locked(&self.translated);
        let usable = translated.iter().filter_map(|(name, result)| {
            Some((Trimming::split_name(name).1.to_owned(), result.clone().ok()?))
        });
        usable.collect()
    }
}

/// A file's text, and its first line.
pub fn read_text(tree: &dyn FileTree, path: &str) -> Result<(String, Position), Diagnostic> {
    let file = tree.find(path)?;
    let start = Position::new(file.shown, 1);
    if file.size > MAX_BYTES as u64 {
        let message = format!("a template can read {} MiB at most", MAX_BYTES >> 20);
        let hint = "copy the file with `source` and no `template`";
        return Err(Diagnostic::error(Code::TemplateLimit, message).at(&start).hint(hint));
    }
    match String::from_utf8(tree.read(path)?.to_vec()) {
        Ok(text) => Ok((text, start)),
        Err(error) => {
            let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
            let line = valid.filter(|byte| **byte == b'\n').count() as u32 + 1;
            Err(Diagnostic::error(Code::NotUtf8, "this line is not UTF-8 text")
                .at(&Position::new(start.file, line))
                .hint("save the file as UTF-8"))
        }
    }
}
