//! `salt://` sources.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use saltern_contract::Context;
use saltern_contract::files::{LARGEST_DIFF, Source, sha256};
use saltern_model::{Code, Diagnostic, SourceError, Value, closest};
use sha2::{Digest, Sha256};

use super::checksum::hex;

/// Bytes that the runner has: a file of the state tree, or text made for one state.
pub struct TreeFile {
    pub path: String,
    pub source: Source,
    pub sha256: String,
    pub mode: u32,
}

impl TreeFile {
    pub fn of_text(text: Vec<u8>) -> Self {
        Self { path: String::new(), sha256: sha256(&text), source: text.into(), mode: 0o644 }
    }

    /// A large file stays on the disk, to be streamed.
    pub fn open(path: &str, context: &Context) -> Result<Self, SourceError> {
        let found = context.files.find(path)?;
        let metadata = found.on_disk.as_ref().and_then(|disk| disk.metadata().ok());
        let usual = if found.executable { 0o755 } else { 0o644 };
        let mode = metadata.map_or(usual, |metadata| metadata.permissions().mode() & 0o7777);
        let (source, sha256) = match found.on_disk.filter(|_| found.size > LARGEST_DIFF) {
            Some(disk) => {
                let sha256 = digest_of(&disk).map_err(|error| SourceError::Unreadable {
                    path: path.into(),
                    cause: error.to_string(),
                })?;
                (Source::Disk { path: disk, size: found.size, sha256: sha256.clone() }, sha256)
            }
            None => {
                let bytes = context.files.read(path)?;
                (Source::Bytes(bytes.clone()), sha256(&bytes))
            }
        };
        Ok(Self { path: path.into(), source, sha256, mode })
    }
}

/// Read once, however many hosts get the file. The host checks it again on arrival.
fn digest_of(path: &Path) -> io::Result<String> {
    static DIGESTS: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());
    let mut digests = DIGESTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(digest) = digests.get(path) {
        return Ok(digest.clone());
    }
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(digests.entry(path.into()).or_insert(hex(&hasher.finalize())).clone())
}

pub fn none_exists(candidates: &[Value], context: &Context) -> Diagnostic {
    let places: Vec<_> = candidates.iter().map(Value::to_string).collect();
    let message = match places.as_slice() {
        [only] => format!("the source `{only}` does not exist"),
        all => format!("none of the sources exists: {}", all.join(", ")),
    };
    let path = places.last().and_then(|place| saltern_model::salt_path(place)).unwrap_or_default();
    let path = path.as_str();
    let hint = if !path.is_empty() && !context.files.list(path).is_empty() {
        "that is a folder; file.recurse copies a folder".into()
    } else if let Some(near) = closest(path, context.files.list("")) {
        format!("did you mean `salt://{near}`?")
    } else {
        "salt:// paths start at the root of the state tree".into()
    };
    Diagnostic::error(Code::MissingSource, message).hint(hint)
}
