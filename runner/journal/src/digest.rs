//! The short digests that name records and tell a run's inputs apart.

use sha2::{Digest, Sha256};

/// Enough of a digest to tell things apart in a file name.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    shorten(Sha256::new_with_prefix(bytes))
}

pub fn shorten(digest: Sha256) -> String {
    hex::encode(digest.finalize().get(..8).unwrap_or_default())
}
