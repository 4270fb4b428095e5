//! Bundles unpacked for the length of one command, in folders that only their owner can enter.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use saltern_model::Diagnostic;
use tempfile::TempDir;

use crate::{Verified, read, unwritable, verify_signature};

const PREFIX: &str = "saltern-release-";

#[derive(Clone)]
pub struct Unpacked {
    pub verified: Verified,
    pub manifest: String,
    pub folder: PathBuf,
}

/// It is removed when this is dropped, or by a later command if this one is killed.
pub struct TemporaryFolder {
    folder: TempDir,
    _lock: File,
}

impl TemporaryFolder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// By the bundle's path. A command opens a release many times.
static UNPACKED: Mutex<BTreeMap<PathBuf, (Unpacked, TemporaryFolder)>> =
    Mutex::new(BTreeMap::new());

/// With `signers`, nothing is unpacked before the signature holds. Blocks.
pub fn unpack(file: &Path, signers: Option<&Path>) -> Result<Unpacked, Diagnostic> {
    let mut all = UNPACKED.lock().unwrap_or_else(PoisonError::into_inner);
    let place = file.canonicalize().unwrap_or(file.into());
    let is_enough = |(it, _): &&(Unpacked, _)| signers.is_none() || it.verified.signer.is_some();
    if let Some((unpacked, _)) = all.get(&place).filter(is_enough) {
        return Ok(unpacked.clone());
    }
    let signature = signers.map(|signers| verify_signature(file, signers)).transpose()?;
    let (mut unpacked, kept) = match all.remove(&place) {
        Some(earlier) => earlier,
        None => {
            let kept = large_temporary_folder()?;
            let (verified, bundle) = read::whole(file, Some(kept.path()))?;
            (Unpacked { verified, manifest: bundle.manifest, folder: kept.path().into() }, kept)
        }
    };
    unpacked.verified = unpacked.verified.signed(file, signature)?;
    all.insert(place, (unpacked.clone(), kept));
    Ok(unpacked)
}

/// For the end of the program, which drops no static.
pub fn remove_unpacked() {
    // One that is still being unpacked is left to the next command.
    UNPACKED.try_lock().iter_mut().for_each(|all| all.clear());
}

/// In `TMPDIR`, or else in /var/tmp, since /tmp is often held in memory.
pub fn large_temporary_folder() -> Result<TemporaryFolder, Diagnostic> {
    let parent = std::env::var_os("TMPDIR")
        .filter(|it| !it.is_empty())
        .map_or("/var/tmp".into(), PathBuf::from);
    let making = || {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        remove_abandoned(&parent, lock.metadata()?.uid());
        io::Result::Ok(TemporaryFolder { folder, _lock: lock })
    };
    making().map_err(|error| {
        unwritable(&parent, &error).hint("set TMPDIR to a folder with enough free space")
    })
}

/// Those of killed commands: no process holds their lock. An empty one may be just about to get it.
fn remove_abandoned(parent: &Path, owner: u32) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == owner)
            && entry.path().read_dir().is_ok_and(|mut inside| inside.next().is_some());
        if is_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
