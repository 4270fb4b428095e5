//! The release of one Kubernetes version, as a folder that is to hold its programs and images too.

use std::fs;
use std::path::Path;

use saltern_engine::{Project, RELEASE_FILE, ReleaseSelector};
use saltern_model::{Code, Diagnostic};
use semver::Version;
use serde_yaml::Value as Yaml;

use crate::catalog::{KUBERNETES, choose};

/// In that folder, what the option `folder` then names.
pub const PAYLOAD: &str = "payload";

/// Copies the notes that the project would use for `version`, and returns that version.
pub fn write_kubernetes_release(
    project: &Project,
    version: &str,
    folder: &Path,
) -> Result<Version, Vec<Diagnostic>> {
    let selector = ReleaseSelector {
        to: Some(version.into()),
        product: Some(KUBERNETES.into()),
        release: None,
    };
    let (release, version) = choose(&selector, project)?;
    let writing = || -> Result<(), Box<dyn std::error::Error>> {
        // The last layer is the whole folder.
        if let Some(tree) = release.files.0.last() {
            for path in tree.list("").into_iter().filter(|it| !Path::new(it).starts_with(PAYLOAD)) {
                let place = folder.join(&path);
                place.parent().map(fs::create_dir_all).transpose()?;
                match tree.find(&path)?.on_disk {
                    Some(real) => drop(fs::copy(real, place)?),
                    None => fs::write(place, tree.read(&path)?)?,
                }
            }
        }
        let mut manifest: Yaml = serde_yaml::from_str(&release.text)?;
        manifest["version"] = version.to_string().into();
        let option =
            format!("{{about: the programs and images, default: {PAYLOAD}, in_release: true}}");
        manifest["options"]["folder"] = serde_yaml::from_str(&option)?;
        Ok(fs::write(folder.join(RELEASE_FILE), serde_yaml::to_string(&manifest)?)?)
    };
    writing().map_err(|error| {
        Diagnostic::error(
            Code::UnwritableFile,
            format!("cannot copy the release to {}: {error}", folder.display()),
        )
        .hint("set TMPDIR to a folder with enough free space")
    })?;
    Ok(version)
}
