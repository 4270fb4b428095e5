//! Whether a release may be used: its signature, its files, and whether it is the one that a run began with.

use saltern_engine::{SHIPPED_PREFIX, Settings};
use saltern_journal::PlannedBundle;
use saltern_model::{Code, Diagnostic};

use crate::manifest::Release;

impl Release {
    /// Comes before anything of it runs, its `observe` too. Blocks.
    pub(crate) fn opened(self, settings: &Settings) -> Result<Self, Diagnostic> {
        let Some(file) = self.folder().filter(|place| place.is_file()) else {
            return self.check_signature(settings).map(|()| self);
        };
        let unpacked = saltern_bundle::unpack(file, settings.signers.as_deref())?;
        if unpacked.manifest != self.text {
            return Err(saltern_bundle::damaged(file, "it changed while it was read"));
        }
        let bundle =
            PlannedBundle { digest: unpacked.verified.digest, signer: unpacked.verified.signer };
        let mut opened = self.with_files_in(&unpacked.folder);
        opened.bundle = Some(bundle);
        Ok(opened)
    }

    /// Enough for running its `observe`. Blocks.
    pub(crate) fn check_signature(&self, settings: &Settings) -> Result<(), Diagnostic> {
        let Some(signers) = &settings.signers else { return Ok(()) };
        match self.folder() {
            Some(file) if file.is_file() => {
                saltern_bundle::verify_signature(file, signers).map(drop)
            }
            None if self.file.starts_with(SHIPPED_PREFIX) => Ok(()),
            _ => {
                let message = format!(
                    "{} {} is a folder, which has no signature, and the project names signers",
                    self.product,
                    self.shown_version()
                );
                Err(Diagnostic::error(Code::UnsignedRelease, message)
                    .at(&self.place_of("version"))
                    .hint("use the vendor's bundle and its .sig file, or make them with `saltern release pack` and `sign`"))
            }
        }
    }

    /// `planned` is what a run began with.
    pub(crate) fn check_same_bundle(
        &self,
        planned: Option<&PlannedBundle>,
    ) -> Result<(), Diagnostic> {
        let Some(PlannedBundle { digest, .. }) = planned else { return Ok(()) };
        let found = match (&self.bundle, self.folder()) {
            (Some(own), _) if own.digest == *digest => return Ok(()),
            (Some(own), Some(file)) => format!("`{}` is {}", file.display(), own.digest),
            (_, Some(folder)) => format!("`{}` is a folder", folder.display()),
            (_, None) => "this machine has only the built-in release".into(),
        };
        let message = format!(
            "the run began with the bundle {digest} of {} {}, and {found}",
            self.product,
            self.shown_version()
        );
        Err(Diagnostic::error(Code::OtherBundle, message)
            .hint("put that bundle under releases/, or give it with --release FILE; to switch to another bundle, run `saltern abort` first"))
    }
}
