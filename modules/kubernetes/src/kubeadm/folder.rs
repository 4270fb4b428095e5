//! A folder on the runner with one version's programs and images, for a site with no internet.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use async_trait::async_trait;
use saltern_contract::{Args, Failure, Kind, LiveQuestion, Parameter, Reader};
use semver::Version;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::installation::Installation;
use crate::json::{items, text};

const SUMS: &str = "SHA256SUMS";
const LARGEST_INDEX: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    version: Version,
    pub architecture: String,
}

/// What `SHA256SUMS` lists.
#[derive(Default)]
pub struct Contents {
    pub place: PathBuf,
    files: Vec<Verified>,
    /// Listed files that are missing or differ.
    pub faults: Vec<String>,
}

#[derive(Clone)]
pub struct Verified {
    pub path: PathBuf,
    pub size: u64,
    pub sha256: String,
    /// If it is an archive of images: their names.
    pub images: BTreeSet<String>,
}

impl Folder {
    pub fn parameter() -> Parameter {
        let about = "A folder on the machine that runs saltern, with `SHA256SUMS` in it or in its `VERSION/` or `VERSION/ARCH/`.";
        Parameter::new("folder", Kind::Text, about)
    }

    pub fn of(args: &Args, version: &Version, host: &Installation) -> Option<Self> {
        let root = args.text("folder").filter(|name| !name.is_empty())?;
        let (version, architecture) = (version.clone(), host.architecture().into());
        Some(Self { root: with_home(root), version, architecture })
    }

    pub fn names_in(root: &str) -> Result<Vec<String>, Failure> {
        let unreadable = |error| Failure::new(format!("cannot read {root}: {error}"));
        let entries = with_home(root).read_dir().map_err(unreadable)?.flatten();
        Ok(entries.map(|entry| entry.file_name().to_string_lossy().into()).collect())
    }

    fn read(&self) -> Contents {
        let own = self.root.join(self.version.to_string());
        let places = [own.join(&self.architecture), own.clone(), self.root.clone()];
        let sums = |place: &PathBuf| {
            Some((place.clone(), std::fs::read_to_string(place.join(SUMS)).ok()?))
        };
        let Some((place, sums)) = places.iter().find_map(sums) else {
            let fault =
                format!("there is no {}; make it there with `sha256sum`", own.join(SUMS).display());
            return Contents { place: own, faults: vec![fault], ..Contents::default() };
        };
        let mut contents = Contents { place, ..Contents::default() };
        for (sum, name) in sums.lines().filter_map(|line| line.trim().split_once(' ')) {
            match verify(&contents.place, name.trim_start_matches([' ', '*']), sum) {
                Ok(file) => contents.files.push(file),
                Err(fault) => contents.faults.push(fault),
            }
        }
        contents
    }
}

fn with_home(path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or(path.into())
}

impl Contents {
    pub fn program(&self, name: &str) -> Option<&Verified> {
        self.files.iter().find(|file| file.path.ends_with(name))
    }

    pub fn archive_of(&self, image: &str) -> Option<&Verified> {
        self.files.iter().find(|file| file.images.contains(image))
    }
}

#[async_trait]
impl LiveQuestion for Folder {
    type Answer = Contents;

    const WORKS_OFFLINE: bool = true;

    async fn ask(&self, _: &Reader) -> Result<Contents, Failure> {
        let folder = self.clone();
        let read = tokio::task::spawn_blocking(move || folder.read()).await;
        read.map_err(|error| Failure::new(format!("cannot read {}: {error}", self.root.display())))
    }
}

fn verify(place: &Path, name: &str, sum: &str) -> Result<Verified, String> {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(name).components().all(is_plain) {
        return Err(format!("{SUMS} lists {name}, which is outside its folder; remove that line"));
    }
    let path = place.join(name);
    let shown = path.display();
    let file = inspect(&path)
        .map_err(|error| format!("cannot read {shown}: {error}; copy it into the folder"))?;
    match file.sha256.eq_ignore_ascii_case(sum) {
        true => Ok(file),
        false => {
            Err(format!("{shown} differs from its line in {SUMS}; copy it into the folder again"))
        }
    }
}

/// Every host asks, and the files are large, so each is read once for as long as it stays the same.
fn inspect(path: &Path) -> io::Result<Verified> {
    static KNOWN: Mutex<BTreeMap<PathBuf, (SystemTime, Verified)>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let about = path.metadata()?;
    let (written, size) = (about.modified()?, about.len());
    if let Some((_, file)) = known.get(path).filter(|(at, it)| (*at, it.size) == (written, size)) {
        return Ok(file.clone());
    }
    let mut hasher = Sha256::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 20, File::open(path)?), &mut hasher)?;
    let is_archive = path.extension().is_some_and(|it| it == "tar");
    let images = if is_archive { images_in(path)? } else { BTreeSet::new() };
    let file = Verified { path: path.into(), size, sha256: hex::encode(hasher.finalize()), images };
    known.insert(path.into(), (written, file.clone()));
    Ok(file)
}

/// Docker's archives name them in `manifest.json`, and OCI's in `index.json`.
fn images_in(archive: &Path) -> io::Result<BTreeSet<String>> {
    let (mut archive, mut names) = (tar::Archive::new(File::open(archive)?), BTreeSet::new());
    for entry in archive.entries_with_seek()? {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if !matches!(name.trim_start_matches("./"), "manifest.json" | "index.json") {
            continue;
        }
        let index: Json = serde_json::from_reader(io::Read::take(entry, LARGEST_INDEX))?;
        let tags = items(&index).flat_map(|image| items(&image["RepoTags"]));
        let annotated = items(&index["manifests"]).flat_map(|image| {
            ["io.containerd.image.name", "org.opencontainers.image.ref.name"]
                .map(|key| &image["annotations"][key])
        });
        names.extend(tags.chain(annotated).map(|name| text(name).to_owned()));
    }
    Ok(names)
}
