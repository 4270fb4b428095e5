//! A release as one file: a gzipped tar archive that starts with the list of its files, and an SSH
//! signature beside it.

mod contents;
mod read;
mod signature;
mod unpacked;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use saltern_model::{Code, Diagnostic};
use serde::{Deserialize, Serialize};

pub use contents::{Contents, ListedFile, sha256_of};
pub use read::{Bundle, peek};
pub use signature::{NAMESPACE, Signature, sign, signature_of, verify_signature};
pub use unpacked::{TemporaryFolder, Unpacked, large_temporary_folder, remove_unpacked, unpack};
pub use write::pack;

const FORMAT: u32 = 1;
/// The first entry.
const INDEX: &str = "saltern-bundle.json";
/// The second, so that a release can be chosen without reading the rest.
pub const MANIFEST: &str = "release.yaml";

const MOST_FILES: usize = 100_000;
const MOST_GIB: u64 = 32;

#[derive(Clone, Serialize, Deserialize)]
struct Index {
    format: u32,
    product: String,
    version: String,
    files: BTreeMap<String, ListedFile>,
}

/// What is known of a bundle that was read to its end.
#[derive(Clone, Debug, Serialize)]
pub struct Verified {
    pub product: String,
    pub version: String,
    /// Of the whole file, as `sha256:HEX`.
    pub digest: String,
    pub files: usize,
    /// Once unpacked.
    pub bytes: u64,
    /// None if no signature was looked at.
    pub signer: Option<String>,
}

/// Holds each file to the list, and with `signers` the bundle to its signature. Blocks.
pub fn verify(file: &Path, signers: Option<&Path>) -> Result<Verified, Diagnostic> {
    let signature = signers.map(|signers| verify_signature(file, signers)).transpose()?;
    read::whole(file, None)?.0.signed(file, signature)
}

impl Verified {
    fn of(Index { product, version, files, .. }: Index, digest: String) -> Self {
        let bytes = files.values().map(|it| it.size).sum();
        Self { product, version, digest, files: files.len(), bytes, signer: None }
    }

    /// The file is read twice, and must have been the same both times.
    fn signed(self, file: &Path, signature: Option<Signature>) -> Result<Self, Diagnostic> {
        match signature {
            Some(it) if it.digest != self.digest => {
                Err(damaged(file, "it changed while it was read"))
            }
            signature => Ok(Self { signer: signature.map(|it| it.signer), ..self }),
        }
    }
}

pub fn damaged(file: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(
        Code::InvalidBundle,
        format!("the bundle `{}` is refused: {cause}", file.display()),
    )
    .hint("copy it again, and compare its `sha256sum` with the vendor's")
}

fn unreadable(file: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::UnreadableFile, format!("cannot read `{}`: {error}", file.display()))
        .hint("check the path and the file's mode")
}

fn unwritable(file: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::UnwritableFile, format!("cannot write `{}`: {error}", file.display()))
        .hint("check that its folder is writable and has free space")
}

/// Why a list is past the limits, if it is.
fn excess(files: &BTreeMap<String, ListedFile>) -> Option<String> {
    let bytes = files.values().fold(0_u64, |sum, it| sum.saturating_add(it.size));
    (files.len() > MOST_FILES || bytes > MOST_GIB << 30).then(|| {
        format!("it has {} files of {bytes} bytes, and the limits are {MOST_FILES} files and {MOST_GIB} GiB", files.len())
    })
}
