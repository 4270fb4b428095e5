//! A state or pillar root on the runner's disk.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use saltern_model::{FileTree, SourceError, SourceFile, clean_path};

/// The largest file that is read whole. Larger ones can still be streamed from `on_disk`.
const MAX_READ_MIB: u64 = 64;
/// Past this many bytes, files are read again when they are needed.
const CACHE_BYTES: usize = 128 << 20;

pub struct DiskTree {
    root: PathBuf,
    shown: PathBuf,
    /// The real paths of the folders that a link may lead into.
    bounds: Vec<PathBuf>,
    cache: Mutex<Cache>,
}

/// Every host of a run asks for the same files, and should get the same answers.
#[derive(Default)]
struct Cache {
    found: HashMap<String, Result<SourceFile, SourceError>>,
    listed: HashMap<String, Vec<String>>,
    contents: HashMap<String, Arc<[u8]>>,
    bytes: usize,
}

impl DiskTree {
    /// Messages show paths under `root` as it is spelled here. A missing root is an empty tree.
    /// A link may lead anywhere inside `root` or one of `allowed`, and nowhere else.
    pub fn new(root: &Path, allowed: &[PathBuf]) -> Self {
        let folders = allowed.iter().map(PathBuf::as_path).chain([root]);
        let bounds = folders.filter_map(|folder| Path::new(".").join(folder).canonicalize().ok());
        Self {
            root: root.into(),
            shown: root.into(),
            bounds: bounds.collect(),
            cache: Mutex::default(),
        }
    }

    /// Messages show its paths under `shown` instead.
    pub fn shown_as(self, shown: &Path) -> Self {
        Self { shown: shown.into(), ..self }
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn real_path(&self, path: &str) -> Result<PathBuf, SourceError> {
        let real = Path::new(".").join(&self.root).join(clean_path(path)?).canonicalize();
        let real = real.map_err(|error| failure(path, &error))?;
        let inside = self.bounds.iter().any(|folder| real.starts_with(folder));
        if inside { Ok(real) } else { Err(SourceError::Outside(path.into())) }
    }

    fn look_up(&self, path: &str) -> Result<SourceFile, SourceError> {
        let real = self.real_path(path)?;
        let found = real.metadata().map_err(|error| failure(path, &error))?;
        if !found.is_file() {
            return Err(SourceError::Missing(path.into()));
        }
        Ok(SourceFile {
            shown: self.shown.join(clean_path(path)?).to_string_lossy().into(),
            size: found.len(),
            executable: found.permissions().mode() & 0o111 != 0,
            on_disk: Some(real),
        })
    }

    /// `open` holds the folders above this one, so that a link back to one of them ends the walk.
    fn walk(&self, folder: &str, open: &mut Vec<PathBuf>, files: &mut Vec<String>) {
        let Ok(real) = self.real_path(folder) else { return };
        let Some(entries) = real.read_dir().ok().filter(|_| !open.contains(&real)) else { return };
        open.push(real);
        for entry in entries.flatten().filter(|entry| entry.file_name() != ".git") {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = if folder.is_empty() { name } else { format!("{folder}/{name}") };
            match entry.path().metadata() {
                Ok(found) if found.is_dir() => self.walk(&path, open, files),
                Ok(found) if found.is_file() => files.push(path),
                _ => {}
            }
        }
        open.pop();
    }
}

fn failure(path: &str, error: &io::Error) -> SourceError {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => SourceError::Missing(path.into()),
        _ => SourceError::Unreadable { path: path.into(), cause: error.to_string() },
    }
}

fn read_whole(file: &SourceFile) -> io::Result<Vec<u8>> {
    if let Some(text) = file.on_disk.as_deref().and_then(crate::unsaved) {
        return Ok(text.into());
    }
    let limit = MAX_READ_MIB << 20;
    let mut bytes = Vec::new();
    if let Some(real) = file.on_disk.as_ref().filter(|_| file.size <= limit) {
        std::fs::File::open(real)?.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if file.size.max(bytes.len() as u64) > limit {
        let cause = format!("it is over {MAX_READ_MIB} MiB, the limit for a file that is parsed");
        return Err(io::Error::other(cause));
    }
    Ok(bytes)
}

impl FileTree for DiskTree {
    fn find(&self, path: &str) -> Result<SourceFile, SourceError> {
        self.cache().found.entry(path.into()).or_insert_with(|| self.look_up(path)).clone()
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, SourceError> {
        if let Some(bytes) = self.cache().contents.get(path) {
            return Ok(bytes.clone());
        }
        let bytes: Arc<[u8]> =
            read_whole(&self.find(path)?).map_err(|error| failure(path, &error))?.into();
        let mut cache = self.cache();
        if cache.bytes + bytes.len() <= CACHE_BYTES && !cache.contents.contains_key(path) {
            cache.bytes += bytes.len();
            cache.contents.insert(path.into(), bytes.clone());
        }
        Ok(bytes)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let Ok(folder) = clean_path(folder) else { return Vec::new() };
        let walk = |folder: &String| {
            let mut files = Vec::new();
            self.walk(folder, &mut Vec::new(), &mut files);
            files.sort_unstable();
            files
        };
        self.cache().listed.entry(folder).or_insert_with_key(walk).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_only_inside_the_roots() {
        let home = tempfile::tempdir().unwrap();
        let (states, pillar) = (home.path().join("states"), home.path().join("pillar"));
        fs::create_dir_all(states.join("web")).unwrap();
        fs::create_dir(&pillar).unwrap();
        fs::write(pillar.join("data"), "shared").unwrap();
        fs::write(home.path().join("private"), "").unwrap();
        symlink("../../pillar/data", states.join("web/data")).unwrap();
        symlink("../private", states.join("leak")).unwrap();
        symlink("..", states.join("web/loop")).unwrap();
        symlink("..", states.join("up")).unwrap();
        let tree = DiskTree::new(&states, &[pillar]);
        assert_eq!(&*tree.read("web/data").unwrap(), b"shared");
        for path in ["leak", "up/private", "../private"] {
            assert!(matches!(tree.read(path), Err(SourceError::Outside(_))), "{path}");
        }
        assert_eq!(tree.list(""), ["leak", "web/data"]);
    }

    #[test]
    fn a_huge_file_is_found_but_not_read() {
        let root = tempfile::tempdir().unwrap();
        fs::File::create(root.path().join("image")).unwrap().set_len(1 << 30).unwrap();
        let tree = DiskTree::new(root.path(), &[]);
        assert_eq!(tree.find("image").unwrap().size, 1 << 30);
        assert!(tree.read("image").unwrap_err().to_string().contains("over 64 MiB"));
    }
}
