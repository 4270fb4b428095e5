//! What templates print and read while some work is done on this thread, for `why` and `render`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use saltern_model::{Position, Template};

use super::{Data, Rendered};
use crate::HostView;

/// One finished render.
pub struct Recorded {
    /// In its tree. None for a template that an argument holds.
    pub path: Option<String>,
    /// Its first line.
    pub start: Position,
    pub text: String,
    /// For each line of `text`, the template's line that wrote it.
    pub lines: Vec<Position>,
    /// Also what its imports and the functions that it called have read.
    pub reads: BTreeSet<Input>,
}

/// A value that a template asked for, by its keys. A list is one value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Pillar(Vec<String>),
    Grain(Vec<String>),
}

#[derive(Default)]
struct Log {
    finished: Vec<Recorded>,
    /// The renders that are under way, the outermost first.
    open: Vec<(HostView, BTreeSet<Input>)>,
}

thread_local! {
    static LOG: RefCell<Option<Log>> = const { RefCell::new(None) };
}

/// The renders come in the order in which they finished.
pub fn record<T>(work: impl FnOnce() -> T) -> (T, Vec<Recorded>) {
    let outer = LOG.replace(Some(Log::default()));
    let done = work();
    (done, LOG.replace(outer).unwrap_or_default().finished)
}

pub(super) fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    let log = LOG.take();
    let done = work();
    LOG.set(log);
    done
}

fn with_log<T>(work: impl FnOnce(&mut Log) -> T) -> Option<T> {
    LOG.with_borrow_mut(|log| log.as_mut().map(work))
}

pub(super) fn is_on() -> bool {
    with_log(|_| ()).is_some()
}

pub(super) fn begin(host: &HostView) {
    with_log(|log| log.open.push((host.clone(), BTreeSet::new())));
}

pub(super) fn end(template: Template, rendered: Option<&Rendered>) {
    with_log(|log| {
        let ((_, reads), rendered) = log.open.pop().zip(rendered)?;
        let mut end = 0;
        let lines = rendered.text.split_inclusive('\n').map(|line| {
            end += line.len();
            // Its indentation may come from a line that holds only a tag.
            rendered.position(end - line.trim_start().len().max(1))
        });
        log.finished.push(Recorded {
            path: if let Template::File(path) = template { Some(path.into()) } else { None },
            start: rendered.files.position(rendered.start),
            lines: lines.collect(),
            text: rendered.text.clone(),
            reads,
        });
        Some(())
    });
}

/// Does nothing unless `root` is the pillar or the grains of a host that is being rendered for.
pub(super) fn note_read(root: &Arc<Data>, keys: &[String]) {
    with_log(|log| {
        for (host, reads) in &mut log.open {
            if Arc::ptr_eq(root, &host.pillar) {
                reads.insert(Input::Pillar(keys.into()));
            } else if Arc::ptr_eq(root, &host.grains) {
                reads.insert(Input::Grain(keys.into()));
            }
        }
    });
}
