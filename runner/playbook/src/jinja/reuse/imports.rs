//! What `import_yaml` and its kin read from a file with Jinja in it, rendered once for a host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use minijinja::Value;
use saltern_model::Secrets;

use super::reads::{self, Reads};
use crate::jinja::fault::Outcome;
use crate::jinja::runtime::Module;
use crate::jinja::session::Session;
use crate::jinja::values::none;
use crate::jinja::{Data, locked, recording};

/// Past either, all is forgotten.
const MOST_BYTES: usize = 8 << 20;
const MOST_FILES: usize = 256;

/// The file's name, the environment, where the host's data is, and which secrets are known.
type Key = (String, String, [usize; 3], Option<u64>);

#[derive(Default)]
pub struct Imports(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    files: HashMap<Key, Arc<Import>>,
    bytes: usize,
}

struct Import {
    module: Value,
    reads: Reads,
    /// So that no other data gets the addresses in the key.
    _data: [Weak<Data>; 3],
}

/// The module that `run` gives for the file `name`, perhaps with its text alone.
pub fn text_of_import(session: &Session, name: &str, run: impl FnOnce() -> Outcome) -> Outcome {
    let (host, Imports(kept)) = (&session.host, &*session.renderer.imports);
    let file = session.renderer.sources.translated(name)?;
    let reads_context = file.outline.variables.iter().any(|it| match it.as_str() {
        "tplfile" | "tpldir" | "tpldot" => false,
        other => other == "show_full_context" || session.has_in_context(other),
    });
    // Then `run` would not run it, and what it reads would stay unknown.
    let has_run = session.progress().modules.contains_key(name);
    let is_apart = file.constant.is_some() || reads_context || has_run;
    if is_apart || host.is_changed() || recording::is_on() {
        return run();
    }
    let view = &host.view;
    let data = [&view.grains, &view.pillar, &view.config];
    let key = (
        name.to_owned(),
        view.saltenv.clone(),
        data.map(|it| Arc::as_ptr(it).addr()),
        view.functions.secrets().map(Secrets::fingerprint),
    );
    let known = locked(kept).files.get(&key).cloned();
    if let Some(known) = known {
        reads::note_all(&known.reads);
        return Ok(known.module.clone());
    }

    let (module, reads) = reads::noting(host, run);
    reads::note_all(&reads);
    let module = module?;
    let is_repeatable = !reads.is_incomplete
        && reads.requests.is_empty()
        && !host.is_changed()
        && session.progress().errors.is_empty();
    let output = Module::output_of(&module);
    let Some(output) = output.filter(|_| is_repeatable) else { return Ok(module) };
    let mut kept = locked(kept);
    if kept.bytes > MOST_BYTES || kept.files.len() >= MOST_FILES {
        *kept = Kept::default();
    }
    kept.bytes += output.text().len() + reads.bytes();
    // A template may change what the file has set, so that is not kept.
    let module = Value::from_object(Module { exports: none(), output, loaded: Default::default() });
    let (reads, _data) = (reads.detached(), data.map(Arc::downgrade));
    kept.files.insert(key, Arc::new(Import { module: module.clone(), reads, _data }));
    Ok(module)
}
