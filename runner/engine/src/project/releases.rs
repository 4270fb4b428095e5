//! Where a project keeps its releases, and which of them it asks for.

use std::path::{Path, PathBuf};

use saltern_model::Code;
use saltern_playbook::DiskTree;
use serde::Deserialize;

pub const RELEASES_FOLDER: &str = "releases";
pub const RELEASE_FILE: &str = saltern_bundle::MANIFEST;

/// Which release: from the flags, or from `upgrade` in `saltern.yaml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseSelector {
    pub to: Option<String>,
    pub release: Option<PathBuf>,
    pub product: Option<String>,
}

/// The release folders and bundles in `folder`, or one level further down, as in `acme/2.4.2`.
pub fn releases_in(folder: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| -> Vec<PathBuf> {
        let names = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
        names.map(|entry| folder.join(entry.file_name())).collect()
    };
    let is_release = |place: &PathBuf| place.join(RELEASE_FILE).exists() || is_bundle(place);
    let each = inside(folder).into_iter().flat_map(|one| match is_release(&one) {
        true => vec![one],
        false => inside(&one).into_iter().filter(is_release).collect(),
    });
    let mut places: Vec<_> = each.collect();
    places.sort();
    places
}

/// One that is named like a bundle and cannot be read counts, so that its damage is reported.
fn is_bundle(place: &Path) -> bool {
    let name = place.to_string_lossy().to_lowercase();
    place.is_file()
        && match saltern_bundle::peek(place).map_err(|error| error.code) {
            Ok(_) | Err(Code::SalternTooOld) => true,
            Err(Code::NotABundle) => false,
            Err(_) => name.ends_with(".tgz") || name.ends_with(".tar.gz"),
        }
}

pub fn own_releases(project_folder: &Path) -> Vec<PathBuf> {
    releases_in(&project_folder.join(RELEASES_FOLDER))
}

/// The files of a folder or a bundle, for reading alone. A damaged bundle has none.
pub fn release_files(place: &Path) -> DiskTree {
    let unpacked = place.is_file().then(|| saltern_bundle::unpack(place, None).ok()).flatten();
    DiskTree::new(unpacked.as_ref().map_or(place, |it| &it.folder), &[]).shown_as(place)
}
