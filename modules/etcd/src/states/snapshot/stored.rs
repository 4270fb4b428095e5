//! A snapshot file on the runner: a bbolt database, and then its SHA-256.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{Failure, LiveQuestion, Reader};
use sha2::{Digest, Sha256};

const DIGEST_SIZE: u64 = 32;
/// It follows the first page's header, in the byte order of the machine that wrote it.
const MAGIC: u32 = 0xED0C_DAED;

#[derive(Clone, Debug)]
pub struct Stored(pub PathBuf);

pub enum Found {
    Nothing,
    Snapshot {
        age: Duration,
    },
    /// With what is wrong with it.
    Other(String),
}

#[async_trait]
impl LiveQuestion for Stored {
    type Answer = Found;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, _: &Reader) -> Result<Found, Failure> {
        let path = self.0.clone();
        let found = tokio::task::spawn_blocking(move || inspect(&path)).await;
        found.unwrap_or_else(|stopped| Err(stopped.into())).map_err(|error| {
            Failure::new(format!("could not read {} on this machine: {error}", self.0.display()))
        })
    }
}

fn inspect(path: &Path) -> io::Result<Found> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
        metadata => metadata?,
    };
    if !metadata.is_file() {
        return Ok(Found::Other("it is not a file".into()));
    }
    Ok(match flaw(File::open(path)?, metadata.len())? {
        Some(flaw) => Found::Other(flaw.into()),
        None => Found::Snapshot { age: metadata.modified()?.elapsed().unwrap_or_default() },
    })
}

pub(super) fn flaw(mut file: impl Read, size: u64) -> io::Result<Option<&'static str>> {
    if size < 512 || size % 512 != DIGEST_SIZE {
        return Ok(Some("it does not end with a checksum"));
    }
    let (mut header, mut hasher, mut digest) = ([0; 20], Sha256::new(), [0; DIGEST_SIZE as usize]);
    file.read_exact(&mut header)?;
    if !header.ends_with(&MAGIC.to_le_bytes()) && !header.ends_with(&MAGIC.to_be_bytes()) {
        return Ok(Some("it is not an etcd database"));
    }
    io::copy(&mut header.chain(&mut file).take(size - DIGEST_SIZE), &mut hasher)?;
    file.read_exact(&mut digest)?;
    Ok((hasher.finalize()[..] != digest).then_some("its checksum does not match"))
}
