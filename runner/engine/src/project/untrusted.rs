//! Keeping a project that is under review from reading the reviewer's other files.

use std::path::{Path, PathBuf};

use saltern_model::{Code, Diagnostic};

use super::settings::Settings;

/// The places that may be read, with their links resolved. None allows any.
pub(super) struct Fence(Option<Vec<PathBuf>>);

impl Fence {
    pub(super) fn none() -> Self {
        Self(None)
    }

    /// The project's folder, and whatever the command line names outside it. A path inside the
    /// folder is the change's to turn into a link, so naming it vouches for nothing.
    pub(super) fn around(folder: &Path, flags: &Settings) -> Self {
        let home = real(folder);
        let is_the_changes = |path: &Path| {
            let mut above = path.ancestors().skip(1).filter_map(real);
            !path.components().any(|part| part.as_os_str() == "..")
                && above.any(|place| Some(place) == home)
        };
        let mut flags = flags.clone();
        let named =
            flags.paths().filter(|path| !is_the_changes(path)).filter_map(|path| real(path));
        let named: Vec<_> = named.collect();
        let store = flags.fetched.store.as_deref().and_then(real);
        Self(Some(named.into_iter().chain(home.clone()).chain(store).collect()))
    }

    /// A path that leads nowhere is admitted, since nothing can be read through it.
    pub(super) fn admit<'a>(&self, path: &'a Path) -> Result<&'a Path, Diagnostic> {
        match (&self.0, real(path)) {
            (Some(places), Some(real)) if !places.iter().any(|place| real.starts_with(place)) => {
                let message = format!(
                    "`{}` leads outside the project, and a review does not read files there",
                    path.display()
                );
                Err(Diagnostic::error(Code::OutsideProject, message)
                    .hint("if you trust that place, name its real path with a flag"))
            }
            _ => Ok(path),
        }
    }

    pub(super) fn admit_releases(&self, settings: &Settings) -> Result<(), Diagnostic> {
        let named = settings.upgrade.iter().filter_map(|wanted| wanted.release.clone());
        let named = named.map(|path| {
            Some(settings.folder.join(&path)).filter(|own| own.exists()).unwrap_or(path)
        });
        for folder in super::releases::own_releases(&settings.folder).into_iter().chain(named) {
            let inside =
                folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            [folder.clone()]
                .into_iter()
                .chain(inside)
                .try_for_each(|path| self.admit(&path).map(drop))?;
        }
        Ok(())
    }

    /// Drops what a review has no use for, and admits the rest.
    pub(super) fn admit_settings(&self, settings: &mut Settings) -> Result<(), Diagnostic> {
        if self.0.is_some() {
            (settings.roster, settings.ssh_config, settings.kubeconfig) = (None, None, None);
            settings.roster_command = None;
        }
        settings.paths().try_for_each(|path| self.admit(path).map(drop))
    }
}

fn real(path: &Path) -> Option<PathBuf> {
    Path::new(".").join(path).canonicalize().ok()
}
