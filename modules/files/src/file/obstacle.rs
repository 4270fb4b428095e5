//! `force` and `backupname`: what to do when something else has the path.

use saltern_contract::files::{Entry, join, parent_of};
use saltern_contract::{Args, Halt, Kind, Observed, Signature};

use crate::draft::Draft;

pub struct Obstacle {
    pub force: bool,
    backup: Option<String>,
}

impl Obstacle {
    pub fn declare(signature: Signature) -> Signature {
        signature.flag("force", false, "Remove what is in the way.").optional(
            "backupname",
            Kind::Text,
            "Move what is in the way here: a path, or a name in the same folder.",
        )
    }

    pub fn read(args: &Args) -> Self {
        let backup =
            args.text_if_declared("backupname").map(|name| match name.starts_with(['/', '~']) {
                true => name.to_owned(),
                false => join(parent_of(args.name()), name),
            });
        Self { force: args.flag("force"), backup }
    }

    /// Frees `path` for `wanted` ("a link"), or refuses.
    pub fn clear(
        &self,
        draft: &mut Draft,
        path: &str,
        found: &Entry,
        wanted: &str,
    ) -> Observed<()> {
        let Some(unwanted) = self.backup.as_deref().or(self.force.then_some(path)) else {
            return Err(Halt::refuse(format!(
                "{path} is {}, not {wanted}; add `backupname` to move it, or `force: true` to \
                 remove it",
                found.kind.describe()
            )));
        };
        if self.force && draft.files.entry(unwanted)?.is_some() {
            draft.files.remove(unwanted)?;
            draft.note_among("removed", unwanted);
        }
        if let Some(backup) = &self.backup {
            draft.files.rename(path, backup)?;
            draft.note("backup", backup);
        }
        Ok(())
    }
}
