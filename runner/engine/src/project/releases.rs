//! Where a project keeps its releases, and which of them it asks for.

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub const RELEASES_FOLDER: &str = "releases";
pub const RELEASE_FILE: &str = "release.yaml";

/// Which release: from the flags, or from `upgrade` in `saltern.yaml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseSelector {
    pub to: Option<String>,
    pub release: Option<PathBuf>,
    pub product: Option<String>,
}

/// The release folders in `folder`, or one level further down, as in `acme/2.4.2`.
pub fn release_folders_in(folder: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| -> Vec<PathBuf> {
        let names = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
        names.map(|entry| folder.join(entry.file_name())).collect()
    };
    let each = inside(folder)
        .into_iter()
        .flat_map(|one| if one.join(RELEASE_FILE).exists() { vec![one] } else { inside(&one) });
    let mut folders: Vec<_> = each.filter(|one| one.join(RELEASE_FILE).exists()).collect();
    folders.sort();
    folders
}

pub fn own_release_folders(project_folder: &Path) -> Vec<PathBuf> {
    release_folders_in(&project_folder.join(RELEASES_FOLDER))
}
