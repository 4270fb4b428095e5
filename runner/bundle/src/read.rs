//! Reading a bundle in one pass, with nothing taken on trust.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::bufread::GzDecoder;
use saltern_model::{Code, Diagnostic};

use crate::contents::{BLOCK_BYTES, Hashed, copy, is_plain};
use crate::{FORMAT, INDEX, Index, MANIFEST, Verified, damaged, excess, unreadable};

const LARGEST_INDEX: u64 = 32 << 20;
const LARGEST_MANIFEST: u64 = 1 << 20;
/// For the headers of one entry, and for the padding at the end. `tar` holds a long name in memory.
const BETWEEN_FILES: u64 = 32 << 10;

/// What the start of a bundle says.
pub struct Bundle {
    /// The text of `release.yaml`.
    pub manifest: String,
    /// The digests of its files.
    pub(crate) digests: Vec<(String, String)>,
}

enum Fault {
    /// An archive, but not one of ours.
    Other,
    TooNew(u64),
    Damaged(io::Error),
    Unwritable(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Damaged(error)
    }
}

fn refuse<T>(cause: String) -> Result<T, Fault> {
    Err(io::Error::other(cause).into())
}

impl Fault {
    fn about(self, file: &Path) -> Diagnostic {
        let shown = file.display();
        match self {
            Self::Other => Diagnostic::error(
                Code::NotABundle,
                format!(
                    "`{shown}` is an archive, but not a bundle: it does not start with {INDEX}"
                ),
            )
            .hint("unpack it and name its folder, or make a bundle with `saltern release pack`"),
            Self::TooNew(format) => Diagnostic::error(
                Code::SalternTooOld,
                format!("a newer saltern wrote `{shown}`, in format {format}"),
            )
            .hint("upgrade saltern first"),
            Self::Damaged(error) => damaged(file, error),
            Self::Unwritable(error) => {
                Diagnostic::error(Code::UnwritableFile, format!("cannot unpack `{shown}`: {error}"))
                    .hint("set TMPDIR to a folder with enough free space")
            }
        }
    }
}

/// Reads only the list and the manifest.
pub fn peek(file: &Path) -> Result<Bundle, Diagnostic> {
    let opened = File::open(file).map_err(|error| unreadable(file, &error))?;
    let read = entries(&mut GzDecoder::new(BufReader::new(opened)), None, false);
    Ok(read.map_err(|fault| fault.about(file))?.1)
}

/// Reads all of it, and writes its files `into` a folder if one is given.
pub(crate) fn whole(file: &Path, into: Option<&Path>) -> Result<(Verified, Bundle), Diagnostic> {
    let opened = File::open(file).map_err(|error| unreadable(file, &error))?;
    let mut plain = GzDecoder::new(BufReader::with_capacity(BLOCK_BYTES, Hashed::new(opened)));
    let mut reading = || {
        let read = entries(&mut plain, into, true)?;
        let mut rest = Vec::new();
        (&mut plain).take(BETWEEN_FILES).read_to_end(&mut rest)?;
        let is_padding = rest.iter().all(|byte| *byte == 0) && (rest.len() as u64) < BETWEEN_FILES;
        match is_padding && plain.get_mut().fill_buf()?.is_empty() {
            true => Ok(read),
            false => refuse("it has extra data after its last file".into()),
        }
    };
    let (index, bundle) = reading().map_err(|fault| fault.about(file))?;
    let digest = format!("sha256:{}", plain.into_inner().into_inner().sha256());
    Ok((Verified::of(index, digest), bundle))
}

fn entries(
    plain: &mut dyn Read,
    into: Option<&Path>,
    is_whole: bool,
) -> Result<(Index, Bundle), Fault> {
    let left = Cell::new(BETWEEN_FILES);
    let mut archive = tar::Archive::new(Limited(plain, &left));
    let mut entries = archive.entries()?;
    let first = entries.next().transpose()?.filter(|it| *it.path_bytes() == *INDEX.as_bytes());
    left.set(LARGEST_INDEX);
    let index = read_index(first.ok_or(Fault::Other)?)?;
    let (mut missing, mut manifest) = (index.files.clone(), None);
    while is_whole || manifest.is_none() {
        left.set(BETWEEN_FILES);
        let Some(entry) = entries.next().transpose()? else { break };
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if !entry.header().entry_type().is_file() {
            return refuse(format!(
                "{name:?} is a link or a special file, and a bundle holds only plain files"
            ));
        }
        let Some(listed) = missing.remove(&name) else {
            return refuse(format!(
                "it holds {name:?}, which is not in its file list or appears twice"
            ));
        };
        let differs = || refuse(format!("{name:?} differs from its entry in the file list"));
        if entry.size() != listed.size || entry.header().mode()? != listed.mode() {
            return differs();
        }
        if manifest.is_none() && (name != MANIFEST || listed.size > LARGEST_MANIFEST) {
            return refuse(format!("its first file is not a {MANIFEST} of at most 1 MiB"));
        }
        left.set(listed.size);
        let (mut contents, mut text) = (Hashed::new(entry), Vec::new());
        let file = into.map(|folder| listed.create(&folder.join(&name))).transpose();
        let mut copies = Copies {
            file: file.map_err(Fault::Unwritable)?,
            text: manifest.is_none().then_some(&mut text),
            has_failed: false,
        };
        copy(&mut contents, &mut copies).map_err(|error| {
            if copies.has_failed { Fault::Unwritable(error) } else { error.into() }
        })?;
        if contents.sha256() != listed.sha256 {
            return differs();
        }
        manifest.get_or_insert_with(|| String::from_utf8_lossy(&text).into_owned());
    }
    let lacking = missing.keys().next().filter(|_| is_whole).map(String::as_str);
    let (Some(manifest), None) = (manifest, lacking) else {
        return refuse(format!("it lacks {:?}", lacking.unwrap_or(MANIFEST)));
    };
    let digests = index.files.iter().map(|(name, it)| (name.clone(), it.sha256.clone())).collect();
    Ok((index, Bundle { manifest, digests }))
}

fn read_index(mut entry: impl Read) -> Result<Index, Fault> {
    #[derive(serde::Deserialize)]
    struct Head {
        format: u64,
    }
    let mut text = Vec::new();
    entry.read_to_end(&mut text)?;
    let misread = |error| io::Error::other(format!("its file list cannot be read: {error}"));
    let Head { format } = serde_json::from_slice(&text).map_err(misread)?;
    if format > FORMAT.into() {
        return Err(Fault::TooNew(format));
    }
    let index: Index = serde_json::from_slice(&text).map_err(misread)?;
    if let Some(name) = index.files.keys().find(|name| !is_plain(name)) {
        return refuse(format!("its file list has {name:?}, which is not a plain path inside it"));
    }
    excess(&index.files).map_or(Ok(index), refuse)
}

/// Gives no more bytes than the cell says are left.
struct Limited<'a>(&'a mut dyn Read, &'a Cell<u64>);

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.1.get();
        if left == 0 && !buffer.is_empty() {
            return Err(io::Error::other("it unpacks to more than its file list says"));
        }
        let length = self.0.take(left).read(buffer)?;
        self.1.set(left - length as u64);
        Ok(length)
    }
}

/// Where an entry's contents go.
struct Copies<'a> {
    file: Option<File>,
    text: Option<&'a mut Vec<u8>>,
    /// Tells a full disk from a damaged bundle.
    has_failed: bool,
}

impl Write for Copies<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.text.iter_mut().for_each(|text| text.extend(bytes));
        let written = self.file.iter_mut().try_for_each(|file| file.write_all(bytes));
        self.has_failed = written.is_err();
        written.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
