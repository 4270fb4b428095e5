//! What one render has read, noted on its thread as it runs.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use minijinja::Value;
use saltern_model::Call;
use sha2::{Digest, Sha256};

use crate::jinja::Data;
use crate::jinja::session::HostData;
use crate::jinja::sources::Site;
use crate::jinja::translate::Translated;
use crate::jinja::values::Root;

/// What was asked of a map.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Aspect {
    /// By a text key. Of a map in it, only that it is one.
    Entry(Value),
    Length,
    Whole,
}

/// Of the grains, the pillar or `opts`, by keys that hold for any host.
#[derive(PartialEq)]
pub struct DataRead {
    root: usize,
    keys: Vec<Data>,
    aspect: Aspect,
}

/// What is asked of anything else. It has effects, so it is asked again in the same order.
#[derive(Clone)]
pub enum Request {
    Template { name: String, digest: [u8; 32], start: Site },
    Exists(String, bool),
    Call(Call, Site, Arc<Data>),
}

#[derive(Default)]
pub struct Reads {
    roots: Vec<Arc<Root>>,
    /// By root, and the indexes that lead to the map.
    data: IndexSet<(usize, Vec<usize>, Aspect), RandomState>,
    pub requests: Vec<Request>,
    pub branches: IndexSet<(Site, usize), RandomState>,
    /// It has read or done something that is not noted here.
    pub is_incomplete: bool,
}

thread_local! {
    static READS: RefCell<Option<Reads>> = const { RefCell::new(None) };
}

pub fn noting<T>(host: &HostData, render: impl FnOnce() -> T) -> (T, Reads) {
    let outer = READS.replace(Some(Reads { roots: host.roots.to_vec(), ..Reads::default() }));
    let done = render();
    (done, READS.replace(outer).unwrap_or_default())
}

/// For a function, which is judged by its answer alone.
pub fn unnoted<T>(work: impl FnOnce() -> T) -> T {
    let reads = READS.take();
    let done = work();
    READS.set(reads);
    done
}

pub fn note(add: impl FnOnce(&mut Reads)) {
    READS.with_borrow_mut(|reads| reads.as_mut().map(add));
}

pub fn note_unrepeatable() {
    note(|reads| reads.is_incomplete = true);
}

/// Adds what a part of the render has read, for the same host.
pub fn note_all(part: &Reads) {
    note(|reads| {
        reads.data.extend(part.data.iter().cloned());
        reads.requests.extend(part.requests.iter().cloned());
        reads.branches.extend(&part.branches);
        reads.is_incomplete |= part.is_incomplete;
    });
}

pub fn note_template(name: &str, Translated { digest, start, .. }: &Translated) {
    note(|reads| {
        reads.requests.push(Request::Template {
            name: name.into(),
            digest: *digest,
            start: *start,
        });
    });
}

pub fn note_data(root: &Arc<Root>, path: &[usize], aspect: impl FnOnce() -> Aspect) {
    note(|reads| {
        let root = reads.roots.iter().position(|own| Arc::ptr_eq(own, root));
        reads.data.extend(root.map(|root| (root, path.to_vec(), aspect())));
    });
}

impl Reads {
    pub fn bytes(&self) -> usize {
        self.data.len() * size_of::<(usize, Vec<usize>, Aspect)>()
    }

    /// With no hold on the host's data.
    pub fn detached(self) -> Self {
        Self { roots: Vec::new(), ..self }
    }

    /// What lies inside a list is left out, since a list is read whole.
    pub fn of_data(&self) -> Vec<DataRead> {
        let by_keys = |(root, path, aspect): &(usize, Vec<usize>, Aspect)| {
            let mut data = &*self.roots.get(*root)?.data;
            let key = |index: &usize| {
                let (key, inner) = data.as_map()?.get_index(*index)?;
                data = inner;
                Some(key.clone())
            };
            let keys = path.iter().map(key).collect::<Option<_>>()?;
            Some(DataRead { root: *root, keys, aspect: aspect.clone() })
        };
        self.data.iter().filter_map(by_keys).collect()
    }
}

/// Of the answers that this host's data gives.
pub fn digest_of(reads: &[DataRead], host: &HostData) -> [u8; 32] {
    let mut digest = Sha256::new();
    for DataRead { root, keys, aspect } in reads {
        let root = host.roots.get(*root).and_then(|root| root.data.as_map());
        let map = keys.iter().fold(root, |map, key| map?.get(key)?.as_map());
        match (map, aspect) {
            (None, _) => digest.update("?"),
            (Some(map), Aspect::Length) => add_head(&mut digest, b'#', map.len()),
            (Some(map), Aspect::Whole) => add_map(&mut digest, map),
            (Some(map), Aspect::Entry(key)) => match key.as_str().and_then(|key| map.get(key)) {
                None => digest.update("-"),
                Some(Data::Map(_)) => digest.update("+"),
                Some(value) => add(&mut digest, value),
            },
        }
    }
    digest.finalize().into()
}

pub fn add_map(digest: &mut Sha256, map: &saltern_model::Map) {
    add_head(digest, b'{', map.len());
    map.iter().flat_map(|(key, value)| [key, value]).for_each(|part| add(digest, part));
}

/// Unlike `==`, it tells the order of keys and the spelling of numbers.
pub fn add(digest: &mut Sha256, value: &Data) {
    match value {
        Data::Map(map) => add_map(digest, map),
        Data::List(items) => {
            add_head(digest, b'[', items.len());
            items.iter().for_each(|item| add(digest, item));
        }
        Data::Text(text) => {
            add_head(digest, b'"', text.len());
            digest.update(text);
        }
        other => digest.update(format!("={other:?};")),
    }
}

fn add_head(digest: &mut Sha256, kind: u8, length: usize) {
    digest.update([kind]);
    digest.update(length.to_le_bytes());
}
