//! Home folders: moving one, and what the account tools do to them, for a dry run to simulate.

use saltern_contract::files::{Attributes, EntryKind, Files, Source, Write, join, parent_of};
use saltern_contract::{Action, Change, Facts, Halt, Observed};
use saltern_transport::quote;

use super::database::{Database, User};
use crate::script::action;

const SKELETON_DEPTH: usize = 16;

#[derive(Clone)]
pub enum HomeChange {
    /// By useradd, from the skeleton.
    Furnish {
        skeleton: String,
        mode: u32,
    },
    /// An empty folder, for a user who has lost theirs.
    Make,
    MoveFrom(String),
    Remove,
}

impl HomeChange {
    pub fn furnish(database: &Database) -> Self {
        let octal = |key| u32::from_str_radix(database.setting(key)?, 8).ok();
        let mode = octal("HOME_MODE").unwrap_or(0o777 & !octal("UMASK").unwrap_or(0o022));
        Self::Furnish { skeleton: database.setting("SKEL").unwrap_or("/etc/skel").into(), mode }
    }

    /// Halts until all is known that [`Self::simulate`] will read.
    pub fn observe(&self, facts: &Facts, user: &User) -> Observed<()> {
        self.draft(&mut facts.files(), &user.home, Attributes::default())
    }

    /// Comes after the user and the group have been simulated.
    pub fn simulate(&self, facts: &mut Facts, user: &User) {
        let mut files = facts.files();
        let gid = user.primary_gid(&files);
        let owner = Attributes { mode: None, uid: files.uid(&user.name).ok(), gid };
        match self.draft(&mut files, &user.home, owner) {
            Ok(()) => files.into_action().simulate(facts),
            Err(_) => facts.mark_unknown_effect(),
        }
    }

    fn draft(&self, files: &mut Files, home: &str, owner: Attributes) -> Observed<()> {
        let with_mode = |mode| Attributes { mode: Some(mode), ..owner };
        let (skeleton, mode) = match self {
            Self::Remove => return files.remove(home),
            Self::MoveFrom(_) => return Ok(()),
            Self::Make => (None, 0o755),
            Self::Furnish { skeleton, mode } => (Some(skeleton), *mode),
        };
        files.make_folders(
            parent_of(home),
            Attributes { mode: Some(0o755), ..Attributes::default() },
        )?;
        files.make_folder(home, with_mode(mode))?;
        let Some(skeleton) = skeleton else { return Ok(()) };
        for (path, entry) in files.walk(skeleton, SKELETON_DEPTH)? {
            let copy =
                join(home, path.strip_prefix(skeleton).unwrap_or(&path).trim_start_matches('/'));
            match &entry.kind {
                EntryKind::Folder => files.make_folder(&copy, with_mode(entry.mode))?,
                EntryKind::File => {
                    files.write(&copy, Write::new(Source::Copy(path), with_mode(entry.mode)))?
                }
                EntryKind::Link(target) => files.link(&copy, target, owner)?,
                EntryKind::Special => {}
            }
        }
        Ok(())
    }
}

/// The files go first, and the account after them. `usermod -m` does it the other way round, and a
/// move that then fails leaves the account without its files.
pub fn moving(change: Change, facts: &Facts, old: &str, user: &User) -> Observed<Change> {
    let (mut files, User { name, home, .. }) = (facts.files(), user);
    let is_folder = files.target(home)?.is_none_or(|entry| entry.is_folder());
    if !is_folder || !files.list(home)?.is_empty() {
        return Err(Halt::refuse(format!(
            "cannot move {old} to {home}, which is not empty; move the files yourself, and take \
             `persist_home` out"
        )));
    }
    let (from, to) = (files.resolve(old)?, files.resolve(home)?);
    files.remove(&to)?;
    files
        .make_folders(parent_of(&to), Attributes { mode: Some(0o755), ..Attributes::default() })?;
    files.rename(&from, &to)?;
    // usermod refuses while the user has a process, and nothing may have moved by then.
    let [name, old, home] = [name, old, home].map(quote);
    let trial = format!("trap '' HUP TERM; usermod -d {home} {name}; usermod -d {old} {name}");
    Ok(files.add_to(change.action(action("change the home", &trial).with_effect(|_| ()))))
}
