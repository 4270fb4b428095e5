//! The playbooks inside the binary. They are the last state root, so a project's own files win.

use include_dir::{Dir, DirEntry, include_dir};
use saltern_model::MemoryTree;

/// Goes before a shipped file's path in messages.
pub(crate) const PREFIX: &str = "<shipped>/";

static PLAYBOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../playbooks");

pub(crate) fn shipped_text(path: &str) -> Option<&'static str> {
    PLAYBOOKS.get_file(path)?.contents_utf8()
}

pub(crate) fn shipped() -> MemoryTree {
    let (mut files, mut folders) = (Vec::new(), vec![&PLAYBOOKS]);
    while let Some(folder) = folders.pop() {
        for entry in folder.entries() {
            match entry {
                DirEntry::Dir(inner) => folders.push(inner),
                DirEntry::File(file) => {
                    files.push((file.path().to_string_lossy(), file.contents()))
                }
            }
        }
    }
    MemoryTree::new(PREFIX, files)
}
