//! Packing a folder. The same files give the same bytes, whatever their times and owners.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, BufWriter, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use saltern_model::{Code, Diagnostic};

use crate::contents::{BLOCK_BYTES, Hashed};
use crate::{
    Contents, FORMAT, INDEX, Index, MANIFEST, Verified, excess, sha256_of, signature_of, unwritable,
};

/// Payloads are large, and the higher levels take three times as long.
const LEVEL: u32 = 2;

/// `out` appears only once it is whole. Blocks.
pub fn pack(
    folder: &Path,
    product: &str,
    version: &str,
    out: &Path,
) -> Result<Verified, Diagnostic> {
    let refuse = |cause: String| {
        Diagnostic::error(
            Code::InvalidBundle,
            format!("cannot pack `{}`: {cause}", folder.display()),
        )
        .hint("a bundle holds plain files from inside its folder; move the rest away")
    };
    let own = [out.into(), signature_of(out), folder.join(INDEX)].map(|it| it.canonicalize().ok());
    let leaves_out = |path: &Path| is_litter(path) || own.iter().flatten().any(|it| it == path);
    let Contents(files) =
        Contents::of(folder, &leaves_out).map_err(|error| refuse(error.to_string()))?;
    if let Some(cause) = excess(&files) {
        return Err(refuse(cause));
    }
    let index = Index { format: FORMAT, product: product.into(), version: version.into(), files };
    let writing = || {
        let place = Path::new(".").join(out);
        let part = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(place.parent().unwrap_or(&place))?;
        write(folder, &index, part.as_file())?;
        part.as_file().sync_all()?;
        part.persist(out)?;
        sha256_of(out)
    };
    let digest = writing().map_err(|error| unwritable(out, &error))?;
    Ok(Verified::of(index, format!("sha256:{digest}")))
}

/// What editors, file managers and version control leave behind.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".git", ".DS_Store", "__pycache__"].contains(&&*name)
        || name.ends_with(['~', '#'])
        || name.ends_with(".swp")
}

fn write(folder: &Path, index: &Index, out: &File) -> io::Result<()> {
    let packed =
        GzEncoder::new(BufWriter::with_capacity(BLOCK_BYTES, out), Compression::new(LEVEL));
    let mut archive = tar::Builder::new(BufWriter::with_capacity(BLOCK_BYTES, packed));
    let mut append = |name: &str, size, mode, contents: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, contents)
    };
    let list = serde_json::to_vec_pretty(index)?;
    append(INDEX, list.len() as u64, 0o644, &mut list.as_slice())?;
    let (manifest, rest): (Vec<_>, Vec<_>) =
        index.files.iter().partition(|(name, _)| *name == MANIFEST);
    for (name, listed) in manifest.into_iter().chain(rest) {
        let mut contents =
            Hashed::new(BufReader::with_capacity(BLOCK_BYTES, File::open(folder.join(name))?));
        append(name, listed.size, listed.mode(), &mut contents)?;
        if contents.sha256() != listed.sha256 {
            return Err(io::Error::other(format!("{name} changed while it was packed")));
        }
    }
    archive.into_inner()?.into_inner()?.finish()?.into_inner()?;
    Ok(())
}
