//! A file of keys that belongs to one user, or to the host.

use saltern_contract::files::{Attributes, Edit, Files, join, parent_of};
use saltern_contract::{Change, Decision, Facts, Halt, Observed};

use crate::accounts::User;
use crate::common::{draft_lines, read_lines};

pub struct KeyFile<'a> {
    files: Files<'a>,
    path: String,
    /// For the file and its folder, if they have to be made.
    owner: Attributes,
    is_private: bool,
    pub lines: Vec<String>,
}

impl<'a> KeyFile<'a> {
    pub fn of_host(facts: &'a Facts, path: &str) -> Observed<Self> {
        let files = facts.files();
        let lines = read_lines(&files, path)?;
        Ok(Self {
            files,
            path: path.into(),
            owner: Attributes::default(),
            is_private: false,
            lines,
        })
    }

    /// `config` is relative to the home folder, and may hold sshd's `%h` and `%u`.
    pub fn of_user(facts: &'a Facts, user: &User, config: &str) -> Observed<Self> {
        let parts =
            config.split("%%").map(|part| part.replace("%h", &user.home).replace("%u", &user.name));
        let path = parts.collect::<Vec<_>>().join("%");
        let path = if path.starts_with('/') { path } else { join(&user.home, &path) };
        let files = facts.files();
        let uid = files.uid(&user.name)?;
        if let Some(inside) = path.strip_prefix(&join(&user.home, "")) {
            check_no_detour(&files, user, uid, inside)?;
        }
        let gid = user.primary_gid(&files);
        let owner = Attributes { mode: None, uid: Some(uid), gid };
        Ok(Self { owner, is_private: true, ..Self::of_host(facts, &path)? })
    }

    /// `did` is how a real run ends: "added the key".
    pub fn decide(
        mut self,
        lines: &[String],
        done: &str,
        [would, did]: [&str; 2],
    ) -> Observed<Decision> {
        if lines == self.lines {
            return Ok(Decision::done(done));
        }
        let mut edit = Edit::new(&self.path);
        if self.files.target(&self.path)?.is_none() {
            let (folder, file) = if self.is_private { (0o700, 0o600) } else { (0o755, 0o644) };
            self.files.make_folders(parent_of(parent_of(&self.path)), Attributes::default())?;
            self.files.make_folders(
                parent_of(&self.path),
                Attributes { mode: Some(folder), ..self.owner },
            )?;
            edit.attributes = Attributes { mode: Some(file), ..self.owner };
        }
        let diff = draft_lines(&mut self.files, &edit, lines)?;
        Ok(self.files.add_to(Change::new(would, did).change("diff", diff)).into())
    }
}

/// A user must not be able to steer root, by a link in their home, to a file that is not theirs.
fn check_no_detour(files: &Files, user: &User, uid: u32, inside: &str) -> Observed<()> {
    let direct = join(&files.resolve(&user.home)?, inside);
    let real = files.resolve(&direct)?;
    if real == direct || uid == 0 {
        return Ok(());
    }
    match files.target(&real)?.or(files.target(parent_of(&real))?) {
        Some(entry) if entry.uid == uid => Ok(()),
        _ => Err(Halt::refuse(format!(
            "{direct} leads to {real}, which {} does not own; remove the link",
            user.name
        ))),
    }
}
