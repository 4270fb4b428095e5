//! The files and accounts that a playbook test gives its host.

use super::accounts::{Account, Database, Identity};
use super::draft::Write;
use super::entry::{Attributes, Entry, EntryKind};
use super::known::{FileFacts, FolderId, Inside, Node};
use super::names::parent_of;
use super::read::Files;
use crate::{Action, Given, GivenFile, Observed};

impl Given {
    /// The id of a user or group that a test names. Each name has its own, in every test.
    pub fn id_of(name: &str) -> u32 {
        let sum =
            name.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        if name == "root" { 0 } else { 10_000 + sum % 50_000 }
    }

    pub fn home_of(user: &str) -> String {
        if user == "root" { "/root".into() } else { format!("/home/{user}") }
    }
}

impl FileFacts {
    /// An simulated host starts with an empty root folder, and root's login.
    pub(crate) fn lay_accounts(&mut self, given: &Given) {
        if given.is_whole() {
            let root = Identity { umask: 0o022, home: "/root".into(), ..Identity::default() };
            let folder = Entry { kind: EntryKind::Folder, mode: 0o755, ..Entry::default() };
            let entry = root.altered(&folder, Attributes::default());
            let node = Node { entry, inside: Inside::MadeFolder(FolderId::fresh()) };
            self.laid.insert((FolderId::TOP, String::new()), Some(node));
            (self.identity, self.is_invented) = (Some(root), true);
        }
        let users = given.users.iter().map(|name| (Database::Users, name));
        let groups = given.users.iter().chain(&given.groups).map(|name| (Database::Groups, name));
        for (database, name) in users.chain(groups) {
            let (id, is_user) = (Given::id_of(name), database == Database::Users);
            let (gid, home) = is_user.then(|| (id, Given::home_of(name))).unzip();
            let account = Account { name: name.clone(), id, gid, home };
            for key in [name.clone(), id.to_string()] {
                self.accounts.insert((database, key), Ok(Some(account.clone())));
            }
        }
    }
}

impl Files<'_> {
    /// Puts a file in place, with the folders above it.
    pub(crate) fn lay(
        mut self,
        path: &str,
        file: Option<&GivenFile>,
    ) -> Observed<impl Action + use<>> {
        let Some(GivenFile { contents, link, mode, user, group }) = file else {
            self.remove(path)?;
            return Ok(self.into_action());
        };
        let uid = user.as_deref().map(|name| self.uid(name)).transpose()?;
        let gid = group.as_deref().map(|name| self.gid(name)).transpose()?;
        let attributes = Attributes { mode: *mode, uid, gid };
        self.make_folders(parent_of(path), Attributes::default())?;
        match (contents, link) {
            (_, Some(target)) => self.link(path, target, attributes)?,
            (Some(text), _) => {
                self.write(path, Write::new(text.clone().into_bytes(), attributes))?
            }
            (None, None) => {
                self.make_folders(path, Attributes::default())?;
                self.set_attributes(path, attributes)?;
            }
        }
        Ok(self.into_action())
    }
}
