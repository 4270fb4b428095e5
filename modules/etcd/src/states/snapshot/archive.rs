//! A backup, format 1: a tar file of `backup.json`, `etcd.db` and `files.tar`, perhaps encrypted with age.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::stored::flaw;

pub(super) const FORMAT: u32 = 1;
const INDEX: &str = "backup.json";
const SNAPSHOT: &str = "etcd.db";
const FILES: &str = "files.tar";
const AGE_HEADERS: [&[u8]; 2] = [b"age-encryption.org/", b"-----BEGIN AGE "];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Index {
    pub(super) format: u32,
    pub(super) taken: Timestamp,
    /// etcd's, just before the snapshot. None for a bare snapshot.
    pub(super) revision: Option<u64>,
    /// Of the snapshot.
    pub(super) sha256: String,
    pub(super) files_sha256: Option<String>,
    /// What its playbook has noted.
    pub(super) about: Json,
}

pub(super) fn digest(mut bytes: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut bytes, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

pub(super) fn write(into: &File, index: &Index, snapshot: &File, files: &[u8]) -> io::Result<()> {
    let (mut archive, text) = (tar::Builder::new(into), serde_json::to_vec_pretty(index)?);
    let mut add = |name, size: u64, bytes: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(index.taken.as_second().unsigned_abs());
        archive.append_data(&mut header, name, bytes)
    };
    add(INDEX, text.len() as u64, &mut text.as_slice())?;
    add(SNAPSHOT, snapshot.metadata()?.len(), &mut &*snapshot)?;
    add(FILES, files.len() as u64, &mut &*files)?;
    archive.finish()
}

/// Runs the `age` program from one file into another.
pub(super) fn age(arguments: &[&str], from: &Path, into: &NamedTempFile) -> io::Result<()> {
    let mut command = Command::new("age");
    command.args(arguments).stdin(File::open(from)?).stdout(into.reopen()?).stderr(Stdio::piped());
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("`age` cannot be run ({error}); install it")))?;
    let said = String::from_utf8_lossy(&output.stderr);
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| io::Error::other(said.lines().next().unwrap_or("age failed").to_owned()))
}

pub(super) fn is_encrypted(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(32).read_to_end(&mut start)?;
    Ok(AGE_HEADERS.iter().any(|header| start.starts_with(header)))
}

/// Verifies a backup or a bare snapshot, and copies its snapshot into `snapshot`.
pub(super) fn open(path: &Path, identity: Option<&str>, snapshot: &mut File) -> io::Result<Index> {
    let damaged = |what: &str| io::Error::other(format!("{what}; use another backup"));
    let plain = match (is_encrypted(path)?, identity) {
        (false, _) => None,
        (true, None) => return Err(io::Error::other("it is encrypted; give age's identity file")),
        (true, Some(identity)) => {
            let plain = NamedTempFile::new()?;
            age(&["--decrypt", "--identity", identity], path, &plain)?;
            Some(plain)
        }
    };
    let mut file = File::open(plain.as_ref().map_or(path, |it| it.path()))?;
    let mut start = [0; INDEX.len()];
    let is_archive = file.read_exact(&mut start).is_ok() && start == INDEX.as_bytes();
    file.rewind()?;
    let (mut index, mut files_sha256) = (None, None);
    if is_archive {
        for entry in tar::Archive::new(file).entries()? {
            let mut entry = entry?;
            match str::from_utf8(&entry.path_bytes()).unwrap_or_default() {
                INDEX => index = Some(read_index(serde_json::from_reader(&mut entry)?)?),
                SNAPSHOT => drop(io::copy(&mut entry, snapshot)?),
                FILES => files_sha256 = Some(digest(&mut entry)?),
                _ => {}
            }
        }
    } else {
        io::copy(&mut file, snapshot)?;
    }
    snapshot.rewind()?;
    if let Some(flaw) = flaw(&*snapshot, snapshot.metadata()?.len())? {
        return Err(damaged(&format!("it has no whole snapshot of etcd: {flaw}")));
    }
    snapshot.rewind()?;
    let sha256 = digest(&*snapshot)?;
    match index {
        Some(index) if (&index.sha256, &index.files_sha256) == (&sha256, &files_sha256) => {
            Ok(index)
        }
        Some(_) => Err(damaged("a part of it is missing, or differs from its checksum")),
        None => {
            let taken =
                Timestamp::try_from(path.metadata()?.modified()?).map_err(io::Error::other)?;
            Ok(Index {
                format: FORMAT,
                taken,
                revision: None,
                sha256,
                files_sha256,
                about: Json::Null,
            })
        }
    }
}

fn read_index(index: Json) -> io::Result<Index> {
    match index["format"].as_u64() {
        Some(later) if later > FORMAT.into() => {
            Err(io::Error::other(format!("it is in format {later}; upgrade saltern first")))
        }
        _ => Ok(serde_json::from_value(index)?),
    }
}
