//! The one state behind all of `host.*`: read the file, set the desired entries, back up and write.

use jiff::Timestamp;
use saltern_contract::files::{Edit, join};
use saltern_contract::{Args, Change, Context, Decision, Facts, Observed, Prepared, Query, State};
use saltern_model::Diagnostic;

use super::arguments::SYSTEM_FILE;
use super::desired::DesiredEntries;

struct HostsState {
    desired: DesiredEntries,
    edit: Edit,
    backup_dir: String,
}

/// `path_key` is the argument that names the file.
pub fn editing(
    path_key: &'static str,
    desired: fn(&Args) -> Result<DesiredEntries, Diagnostic>,
) -> impl Fn(&Args, &Context) -> Prepared {
    move |args, _| {
        let path = args.required_text(path_key);
        let backup_dir = match args.text("backup_dir") {
            Some(folder) => folder.to_owned(),
            None if path == SYSTEM_FILE => "/var/backups/hosts".to_owned(),
            None => format!("{path}.backups"),
        };
        // To the microsecond, so that each of a run's states has a backup of its own.
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
        let name = format!("{}.{time}", path.rsplit('/').next().unwrap_or_default());
        let edit = Edit {
            backup: Some(join(&backup_dir, &name)),
            has_new_backup_name: true,
            ..Edit::new(path)
        };
        Ok(Box::new(HostsState { desired: desired(args)?, edit, backup_dir }))
    }
}

impl State for HostsState {
    fn needs(&self) -> Vec<Query> {
        self.edit.needs()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let path = &self.edit.path;
        let before = facts.files().read(path)?.unwrap_or_default();
        let mut hosts = self.desired.read(path, &before);
        let changes = self.desired.apply(&mut hosts)?;
        let warnings = self.desired.warnings(&hosts);
        let warned = |comment| [vec![comment], warnings.clone()].concat().join("\n");

        let (mut files, after) = (facts.files(), hosts.bytes());
        if after == *before {
            return Ok(Decision::done(warned(self.desired.describe())));
        }
        let (would, did) = match files.target(path)? {
            None => (format!("would create {path}"), format!("created {path}")),
            Some(_) => {
                let what = format!("{path}, with a backup in {}", self.backup_dir);
                (format!("would edit {what}"), format!("edited {what}"))
            }
        };
        let mut change = Change::new(warned(would), warned(did));
        for (key, value) in changes {
            change = change.change(key, value);
        }
        let diff = self.edit.draft(&mut files, after)?;
        Ok(files.add_to(change.change("diff", diff)).into())
    }
}
