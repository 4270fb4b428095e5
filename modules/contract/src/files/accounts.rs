//! Users and groups, and who we are on the host.

use std::collections::{BTreeSet, HashMap};

use saltern_transport::NotSaved;
use serde::{Deserialize, Serialize};

use super::known::{Detail, FileQuery, Want};
use super::read::Files;
use super::saved::as_unknown;
use crate::{Facts, Halt, Observed};

/// Stand-in ids for accounts that a dry run simulates count down from here.
const FIRST_STAND_IN: u32 = u32::MAX - 16;

/// A user or a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub id: u32,
    /// A user's own group and home, unless the user is only simulated.
    pub gid: Option<u32>,
    pub home: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Database {
    Users,
    Groups,
}

impl Database {
    /// As `getent` and `/etc` name it.
    pub(super) fn file(self) -> &'static str {
        match self {
            Self::Users => "passwd",
            Self::Groups => "group",
        }
    }
}

/// By name or by id in digits.
pub(super) type Accounts = HashMap<(Database, String), Result<Option<Account>, String>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub umask: u32,
    pub home: String,
    pub(super) mount_points: BTreeSet<String>,
}

impl Identity {
    pub fn is_root(&self) -> bool {
        self.uid == 0
    }

    pub(super) fn is_in(&self, gid: u32) -> bool {
        self.gid == gid || self.groups.contains(&gid)
    }
}

impl<'a> Files<'a> {
    pub fn identity(&self) -> Observed<&'a Identity> {
        if self.known.lacks_identity {
            return Err(self.halt_for(NotSaved("login".into()).into()));
        }
        let root = || Want::Path("/".into(), Detail::Entry).halt();
        self.known.identity.as_ref().ok_or_else(root)
    }

    /// By name, or by id in digits.
    pub fn user(&self, key: &str) -> Observed<Option<Account>> {
        self.account(Database::Users, key)
    }

    pub fn group(&self, key: &str) -> Observed<Option<Account>> {
        self.account(Database::Groups, key)
    }

    /// Refuses an unknown name. Digits need no account.
    pub fn uid(&self, user: &str) -> Observed<u32> {
        self.id(Database::Users, user, "user")
    }

    pub fn gid(&self, group: &str) -> Observed<u32> {
        self.id(Database::Groups, group, "group")
    }

    /// Puts a home folder in place of a leading `~` or `~user`.
    pub fn expand_home(&self, path: &str) -> Observed<String> {
        let Some(rest) = path.strip_prefix('~') else { return Ok(path.into()) };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if user.is_empty() {
            return Ok(format!("{}{rest}", self.identity()?.home));
        }
        self.uid(user)?;
        let home = self.user(user)?.and_then(|account| account.home).unwrap_or_else(|| {
            self.mark_uncertain("the user's home is known only once the account exists");
            format!("/home/{user}")
        });
        Ok(home + rest)
    }

    fn id(&self, database: Database, key: &str, noun: &str) -> Observed<u32> {
        if let Ok(id) = key.parse() {
            return Ok(id);
        }
        self.account(database, key)?.map(|account| account.id).ok_or_else(|| {
            Halt::refuse(format!(
                "there is no {noun} `{key}` on this host; make it first with {noun}.present"
            ))
        })
    }

    pub(super) fn account(&self, database: Database, key: &str) -> Observed<Option<Account>> {
        self.facts.inspect(|facts| facts.note_accounts());
        let answer = self.known.accounts.get(&(database, key.to_owned()));
        let answer = answer.or(self.known.is_invented.then_some(&Ok(None)));
        let answer = answer.ok_or_else(|| Want::Account(database, key.into()).halt())?;
        answer.clone().map_err(|cause| match as_unknown(&format!("account {key}"), &cause) {
            Some(failure) => self.halt_for(failure),
            None => Halt::refuse(format!("cannot look up `{key}` in {}: {cause}", database.file())),
        })
    }
}

/// What `user.present` and its kin tell a dry run.
impl Facts {
    /// Without an id, the host would choose one, and a stand-in is used.
    pub fn simulate_user(&mut self, name: &str, uid: Option<u32>) {
        self.simulate_account(Database::Users, name, uid);
    }

    pub fn simulate_group(&mut self, name: &str, gid: Option<u32>) {
        self.simulate_account(Database::Groups, name, gid);
    }

    pub fn simulate_no_user(&mut self, name: &str) {
        self.doubts.touched.accounts = true;
        self.files.accounts.insert((Database::Users, name.into()), Ok(None));
    }

    pub fn simulate_no_group(&mut self, name: &str) {
        self.doubts.touched.accounts = true;
        self.files.accounts.insert((Database::Groups, name.into()), Ok(None));
    }

    fn simulate_account(&mut self, database: Database, name: &str, id: Option<u32>) {
        self.doubts.touched.accounts = true;
        let accounts = &mut self.files.accounts;
        let known = accounts.get(&(database, name.into())).cloned().and_then(Result::ok).flatten();
        let stand_in = FIRST_STAND_IN.saturating_sub(accounts.len() as u32);
        let id = id.or(known.as_ref().map(|account| account.id)).unwrap_or(stand_in);
        let (gid, home) = known.map_or((None, None), |account| (account.gid, account.home));
        let account = Account { name: name.into(), id, gid, home };
        for key in [name.to_owned(), id.to_string()] {
            accounts.insert((database, key), Ok(Some(account.clone())));
        }
    }
}

impl FileQuery {
    pub(crate) fn into_path(self) -> Option<String> {
        match self {
            Self::Entry(path)
            | Self::Target(path)
            | Self::Digest(path)
            | Self::Compare { path, .. }
            | Self::Contents(path)
            | Self::Listing(path)
            | Self::Raw(Want::Path(path, _)) => Some(path),
            Self::Raw(Want::Account(..)) => None,
        }
    }

    pub fn user(key: &str) -> Self {
        Self::Raw(Want::Account(Database::Users, key.into()))
    }

    pub fn group(key: &str) -> Self {
        Self::Raw(Want::Account(Database::Groups, key.into()))
    }
}
