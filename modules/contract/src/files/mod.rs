//! The host's file system as far as it has been observed, and the plain writes to it.

use saltern_transport::{Output, Request};

use crate::Failure;

#[derive(Clone, Debug)]
pub enum FileQuery {
    Entry(String),
}

#[derive(Default)]
pub(crate) struct FileFacts {}

/// The requests of one round trip, and what is needed to read their replies.
pub(crate) struct Fetch {}

impl Fetch {
    pub(crate) fn requests(&self) -> Vec<Request> {
        Vec::new()
    }
}

impl FileFacts {
    pub(crate) fn knows(&self, _query: &FileQuery) -> bool {
        false
    }

    pub(crate) fn fetch(&self, _queries: Vec<FileQuery>) -> Fetch {
        Fetch {}
    }

    pub(crate) fn absorb(&mut self, _fetch: Fetch, _outputs: Vec<Output>) -> Result<(), Failure> {
        Ok(())
    }
}
