//! Digests of what a run is rendered from, so that a change is noticed and can be named.

use std::collections::BTreeMap;
use std::io::Read;

use saltern_model::FileTree;
use sha2::{Digest, Sha256};

use crate::Project;
use crate::records::{hex, short_digest};

type Inputs = BTreeMap<String, String>;

pub(crate) fn digest_inputs(project: &Project, salt: &str) -> Inputs {
    let mut inputs = Inputs::new();
    for (kind, tree) in [("states", &project.tree), ("pillar", &project.pillar_tree)] {
        // Editors and version control leave files that no playbook reads.
        let is_litter = |path: &String| path.ends_with(['~', '#']) || path.ends_with(".swp");
        for path in tree.list("").into_iter().filter(|path| !is_litter(path)) {
            let digest =
                digest_file(tree.as_ref(), &path, salt).unwrap_or_else(|| "unreadable".into());
            inputs.insert(format!("{kind}/{path}"), digest);
        }
    }
    let settings = &project.settings;
    let others = [
        ("--pillar", settings.pillar.to_json()),
        ("--grains", project.grains.to_json()),
        ("hooks", serde_json::json!(settings.hooks)),
        ("modules", serde_json::json!(settings.modules)),
    ];
    for (name, mut value) in others {
        value.sort_all_objects();
        inputs.insert(name.into(), short_digest(format!("{salt}{value}")));
    }
    inputs
}

fn digest_file(tree: &dyn FileTree, path: &str, salt: &str) -> Option<String> {
    let mut digest = Sha256::new_with_prefix(salt);
    let Some(real) = tree.find(path).ok()?.on_disk else {
        return Some(hex(&digest.chain_update(tree.read(path).ok()?).finalize()));
    };
    let (mut file, mut buffer) = (std::fs::File::open(real).ok()?, vec![0; 1 << 16]);
    while let Some(length) = Some(file.read(&mut buffer).ok()?).filter(|length| *length > 0) {
        digest.update(buffer.get(..length)?);
    }
    Some(hex(&digest.finalize()))
}

/// Each difference, as "states/web.sls has changed".
pub(crate) fn changed_inputs(then: &Inputs, now: &Inputs) -> Vec<String> {
    let moved = now.iter().filter_map(|(name, digest)| match then.get(name) {
        None => Some(format!("{name} is new")),
        Some(old) => (old != digest).then(|| format!("{name} has changed")),
    });
    let gone =
        then.keys().filter(|name| !now.contains_key(*name)).map(|name| format!("{name} is gone"));
    moved.chain(gone).collect()
}
