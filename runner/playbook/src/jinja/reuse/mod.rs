//! A render's result, used again for every host and revision that would read the same.
//!
//! A template is a function of what it reads. So if a host's data gives the same answers, and each
//! file and function then gives the same in turn, the render would print the same text.

pub(super) mod imports;
pub(super) mod reads;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use saltern_model::{Diagnostic, Map, Secrets, Template};
use sha2::{Digest, Sha256};

use super::session::{HostData, variables};
use super::sources::Site;
use super::{Data, Purpose, Rendered, Renderer, locked, recording};
use crate::yaml::Parsed;
use reads::{DataRead, Reads, Request};

/// Past this, all is forgotten. An SLS counts with what its parsed form would take.
const MOST_BYTES: usize = 256 << 20;
const PARSED_PER_BYTE: usize = 12;
/// Of one template: the sets of keys that its branches read.
const MOST_SHAPES: usize = 8;
/// For the same data: one for each side of a diff.
const MOST_VARIANTS: usize = 2;

/// A template that has given this many results in a row which nobody used reads a host's name.
const MOST_UNUSED: usize = 256;
/// A result counts once more for each so many bytes of its text.
const LARGE_RESULT: usize = 16 << 10;

type Key = [u8; 32];

/// The renders that are kept. Several projects may share them.
#[derive(Default)]
pub struct Renders(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// By the template and its variables.
    shapes: HashMap<Key, Vec<Arc<[DataRead]>>>,
    /// By those, the shape's place, and what the data answered.
    results: HashMap<(Key, usize, Key), Vec<Arc<Finished>>>,
    unused: HashMap<Key, usize>,
    bytes: usize,
}

struct Finished {
    rendered: Rendered,
    requests: Vec<Request>,
    branches: Vec<(Site, usize)>,
    parsed: Arc<OnceLock<Parsed>>,
}

impl fmt::Debug for Renders {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Renders")
    }
}

impl Renders {
    fn candidates(&self, key: Key, host: &HostData) -> Vec<Arc<Finished>> {
        let shapes = locked(&self.0).shapes.get(&key).cloned().unwrap_or_default();
        let of_shape = |(place, shape): (_, &Arc<[DataRead]>)| {
            let answers = reads::digest_of(shape, host);
            let kept = locked(&self.0);
            // Another thread may have started over meanwhile.
            kept.shapes.get(&key)?.get(place).filter(|now| Arc::ptr_eq(now, shape))?;
            kept.results.get(&(key, place, answers)).cloned()
        };
        shapes.iter().enumerate().filter_map(of_shape).flatten().collect()
    }

    /// Counts one more result of this template that may find no use.
    fn is_in_vain(&self, key: Key) -> bool {
        *locked(&self.0).unused.entry(key).and_modify(|it| *it += 1).or_insert(1) > MOST_UNUSED
    }

    fn keep(&self, key: Key, host: &HostData, reads: Reads, rendered: &Rendered, bytes: usize) {
        let shape = reads.of_data();
        let answers = reads::digest_of(&shape, host);
        let finished = Arc::new(Finished {
            rendered: rendered.clone(),
            requests: reads.requests,
            branches: reads.branches.into_iter().collect(),
            parsed: Arc::default(),
        });
        let mut kept = locked(&self.0);

        if kept.bytes + bytes > MOST_BYTES {
            *kept = Kept::default();
        }
        let shapes = kept.shapes.entry(key).or_default();
        let place = match shapes.iter().position(|known| **known == *shape) {
            Some(place) => place,
            None if shapes.len() == MOST_SHAPES => return,
            None => {
                shapes.push(shape.into());
                shapes.len() - 1
            }
        };
        kept.bytes += bytes;
        *kept.unused.entry(key).or_default() += rendered.text.len() / LARGE_RESULT;
        let variants = kept.results.entry((key, place, answers)).or_default();
        variants.truncate(MOST_VARIANTS - 1);
        variants.insert(0, finished);
    }
}

impl Renderer {
    /// Takes results from `renders`, and adds its own.
    pub fn reuse(&self, renders: &Arc<Renders>) {
        self.renders.get_or_init(|| renders.clone());
    }

    /// A render that is inside no other.
    pub(super) fn run_outermost(
        &self,
        template: Template,
        host: &HostData,
        context: &Map,
        purpose: Purpose,
    ) -> Result<Rendered, Vec<Diagnostic>> {
        let render = || self.run(template, host, variables(context), purpose).map(|it| it.rendered);
        let reusing = self.renders.get().filter(|_| !recording::is_on() && !host.is_changed());
        let keyed = reusing
            .and_then(|renders| Some((renders, self.key(template, host, context, purpose)?)));
        let Some((renders, key)) = keyed else { return reads::unnoted(render) };
        let candidates = renders.candidates(key, host);
        if let Some(rendered) = candidates.iter().find_map(|it| self.repeat(it, host)) {
            locked(&renders.0).unused.remove(&key);
            return Ok(rendered);
        }
        if renders.is_in_vain(key) {
            return reads::unnoted(render);
        }
        let (rendered, reads) = reads::noting(host, render);
        let rendered = rendered?;
        let per_byte = if matches!(purpose, Purpose::Sls) { PARSED_PER_BYTE } else { 2 };
        let bytes =
            (rendered.text.len() + 64) * per_byte + reads.requests.len() * size_of::<Request>();
        if !reads.is_incomplete && !host.is_changed() && bytes < MOST_BYTES / 16 {
            renders.keep(key, host, reads, &rendered, bytes);
        }
        Ok(rendered)
    }

    fn key(
        &self,
        template: Template,
        host: &HostData,
        context: &Map,
        purpose: Purpose,
    ) -> Option<Key> {
        let Template::File(path) = template else { return None };
        let name = purpose.trimming(host).ok()?.name(path);
        let mut digest = Sha256::new_with_prefix(self.sources.translated(&name).ok()?.digest);
        let is_sls = matches!(purpose, Purpose::Sls);
        // What it derives from a value is noted only if that is a secret by then.
        let secrets = host.view.functions.secrets().map(Secrets::fingerprint).into();
        // A nested render may take the other kind's settings.
        let of_files = host.view.config.get("jinja_env").cloned().unwrap_or_default();
        for part in
            [&name.into(), &is_sls.into(), &host.view.saltenv.as_str().into(), &of_files, &secrets]
        {
            reads::add(&mut digest, part);
        }
        reads::add_map(&mut digest, context);
        Some(digest.finalize().into())
    }

    /// Asks all that the render asked, and gives up at the first other answer.
    fn repeat(&self, earlier: &Finished, host: &HostData) -> Option<Rendered> {
        let (functions, mut moves) = (&host.view.functions, HashMap::new());
        let moved = |moves: &HashMap<_, Site>, site: Site| {
            moves.get(&site.file()).map_or(site, |start| site.in_file_of(*start))
        };
        for request in &earlier.requests {
            let is_same = match request {
                Request::Template { name, digest, start } => {
                    let now = self.sources.translated(name).ok()?;
                    moves.insert(start.file(), now.start);
                    now.digest == *digest
                }
                Request::Exists(path, exists) => self.sources.has(path).ok()? == *exists,
                Request::Call(call, site, answer) => {
                    let now = functions
                        .is_offline()
                        .then(|| reads::unnoted(|| functions.call_shared(call)))?;
                    functions.place_warnings(&|| self.sources.files.position(moved(&moves, *site)));
                    now.is_ok_and(|now| is_identical(&now, answer))
                }
            };
            is_same.then_some(())?;
        }
        let branches = earlier.branches.iter().map(|(file, index)| (moved(&moves, *file), *index));
        locked(&self.taken).extend(branches);
        let Rendered { text, trace, start, .. } = &earlier.rendered;
        let trace = trace.with_sites(|site| moved(&moves, site));
        let rendered =
            Rendered::new(text.clone(), trace, moved(&moves, *start), &self.sources.files);
        Some(Rendered { parsed: Some(earlier.parsed.clone()), ..rendered })
    }
}

fn is_identical(one: &Arc<Data>, other: &Arc<Data>) -> bool {
    let digest = |value| {
        let mut digest = Sha256::new();
        reads::add(&mut digest, value);
        digest.finalize()
    };
    Arc::ptr_eq(one, other) || digest(one) == digest(other)
}
