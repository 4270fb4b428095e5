//! The list of a folder's files, with their digests.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) const BLOCK_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedFile {
    pub size: u64,
    pub sha256: String,
    pub executable: bool,
}

/// By path from the folder.
#[derive(Default)]
pub struct Contents(pub BTreeMap<String, ListedFile>);

impl Contents {
    /// A link counts as what it leads to, which must be inside the folder. `leaves_out` is given
    /// the real path of each file and folder.
    pub fn of(folder: &Path, leaves_out: &dyn Fn(&Path) -> bool) -> io::Result<Self> {
        let mut contents = Self::default();
        contents.add("", &mut vec![folder.canonicalize()?], leaves_out)?;
        Ok(contents)
    }

    /// `open` has the folders from the top down to the one that `prefix` names.
    fn add(
        &mut self,
        prefix: &str,
        open: &mut Vec<PathBuf>,
        leaves_out: &dyn Fn(&Path) -> bool,
    ) -> io::Result<()> {
        let (Some(top), Some(folder)) = (open.first().cloned(), open.last()) else { return Ok(()) };
        for entry in folder.read_dir()? {
            let entry = entry?;
            if leaves_out(&entry.path()) {
                continue;
            }
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let refuse =
                |cause: &dyn std::fmt::Display| io::Error::other(format!("{name:?} {cause}"));
            let unreadable = |error| refuse(&format!("cannot be read: {error}"));
            if entry.file_name().to_str().is_none() || !is_plain(&name) {
                return Err(refuse(&"has a name that is not plain UTF-8 text"));
            }
            let real = entry.path().canonicalize().map_err(unreadable)?;
            if !real.starts_with(&top) || open.contains(&real) {
                return Err(refuse(
                    &"is a link that leads out of the folder, or back to one of its own parent folders",
                ));
            }
            let about = real.metadata().map_err(unreadable)?;
            if about.is_dir() {
                open.push(real);
                self.add(&format!("{name}/"), open, leaves_out)?;
                open.pop();
            } else if about.is_file() && self.0.len() < crate::MOST_FILES {
                let (sha256, executable) = (
                    sha256_of(&real).map_err(unreadable)?,
                    about.permissions().mode() & 0o100 != 0,
                );
                self.0.insert(name, ListedFile { size: about.len(), sha256, executable });
            } else if about.is_file() {
                return Err(io::Error::other(format!(
                    "it has over {} files, the limit",
                    crate::MOST_FILES
                )));
            } else {
                return Err(refuse(&"is a device, socket or pipe"));
            }
        }
        Ok(())
    }

    /// Lock files keep this, so its making never changes.
    pub fn sha256(&self) -> String {
        let lines =
            self.0.iter().map(|(name, it)| format!("{} {:o} {name}\n", it.sha256, it.mode()));
        hex::encode(Sha256::digest(lines.collect::<String>()))
    }

    pub fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|(name, listed)| {
            io::copy(&mut File::open(from.join(name))?, &mut listed.create(&to.join(name))?)
                .map(drop)
        })
    }
}

impl ListedFile {
    pub(crate) fn mode(&self) -> u32 {
        if self.executable { 0o755 } else { 0o644 }
    }

    pub(crate) fn create(&self, path: &Path) -> io::Result<File> {
        path.parent().map(fs::create_dir_all).transpose()?;
        File::options().write(true).create_new(true).mode(self.mode()).open(path)
    }
}

/// It stays inside its folder, and has one spelling.
pub(crate) fn is_plain(path: &str) -> bool {
    !path.contains(char::is_control) && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

pub fn sha256_of(file: &Path) -> io::Result<String> {
    let mut hashed = Hashed::new(File::open(file)?);
    copy(&mut hashed, &mut io::sink())?;
    Ok(hashed.sha256())
}

pub(crate) fn copy(from: &mut impl Read, to: &mut impl Write) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(BLOCK_BYTES, from), to)
}

/// A reader that keeps the digest of what has passed.
pub(crate) struct Hashed<R>(R, Sha256);

impl<R> Hashed<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self(inner, Sha256::new())
    }

    pub(crate) fn sha256(self) -> String {
        hex::encode(self.1.finalize())
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.update(buffer.get(..length).unwrap_or_default());
        Ok(length)
    }
}
