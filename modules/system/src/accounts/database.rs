//! The host's users and groups. Local ones come in one question; a directory service, which may
//! be huge, is asked name by name.

use std::collections::{BTreeSet, HashMap};

use saltern_contract::files::Files;
use saltern_contract::{Facts, Failure, Given, Halt, HostQuestion, Item, Items, Observed};
use saltern_transport::{Output, quote};

use crate::script::{PRELUDE, Printed, Sections, answer, require_root};

/// An id is unknown where a dry run simulates an account for which the host would choose one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    pub name: String,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// The primary group's name, where a dry run simulates it.
    pub(super) group: Option<String>,
    /// Full name, room, work phone, home phone and the rest.
    pub(super) details: [String; 5],
    pub home: String,
    pub(super) shell: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    pub name: String,
    pub gid: Option<u32>,
    pub members: Vec<String>,
}

impl User {
    fn parse(line: &str) -> Option<Self> {
        let [name, _, uid, gid, details, home, shell] = line.split(':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mut details = details.splitn(5, ',');
        Some(Self {
            name: name.into(),
            uid: Some(uid.parse().ok()?),
            gid: Some(gid.parse().ok()?),
            group: None,
            details: [(); 5].map(|()| details.next().unwrap_or_default().into()),
            home: home.into(),
            shell: shell.into(),
        })
    }

    /// In a dry run, this may be the stand-in for a group that is yet to be made.
    pub fn primary_gid(&self, files: &Files) -> Option<u32> {
        self.gid.or_else(|| files.gid(self.group.as_ref()?).ok())
    }

    pub(super) fn has_primary(&self, group: &Group) -> bool {
        self.group.as_ref() == Some(&group.name) || (self.gid.is_some() && self.gid == group.gid)
    }
}

impl Group {
    fn parse(line: &str) -> Option<Self> {
        let [name, _, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        let members =
            members.split(',').filter(|name| !name.is_empty()).map(String::from).collect();
        Some(Self { name: name.into(), gid: Some(gid.parse().ok()?), members })
    }
}

#[derive(Clone, Debug)]
pub struct Local;

#[derive(Clone, Debug)]
pub struct Database {
    pub users: Vec<User>,
    pub groups: Vec<Group>,
    /// Users and groups that a dry run has removed, though `getent` still finds them.
    pub gone: BTreeSet<(&'static str, String)>,
    /// From `login.defs` and useradd's defaults.
    settings: HashMap<String, String>,
    has_tools: bool,
}

impl HostQuestion for Local {
    type Answer = Database;

    fn name(&self) -> Option<String> {
        Some("accounts".into())
    }

    fn given(&self, given: &Given, before: Option<&Self::Answer>) -> Option<Self::Answer> {
        let mut database = before.cloned().filter(|_| !given.is_whole()).or_else(|| {
            let settings = [("USERGROUPS_ENAB", "yes"), ("HOME", "/home"), ("SHELL", "/bin/sh")];
            let settings = settings.map(|(key, value)| (key.into(), value.into())).into();
            let (users, groups, gone) = Default::default();
            given.is_whole().then_some(Database { users, groups, gone, settings, has_tools: true })
        })?;
        for name in &given.users {
            let (id, home) = (Given::id_of(name), Given::home_of(name));
            database.users.retain(|user| user.name != *name);
            database.users.extend(User::parse(&format!("{name}:x:{id}:{id}::{home}:/bin/sh")));
        }
        for name in given.users.iter().chain(&given.groups) {
            database.groups.retain(|group| group.name != *name);
            database.groups.extend(Group::parse(&format!("{name}:x:{}:", Given::id_of(name))));
        }
        Some(database)
    }

    fn items(&self, answer: &Self::Answer) -> Option<Items> {
        let users = answer.users.iter().map(|it| {
            (
                format!("user {}", it.name),
                Item::new(format!("at home in {} with the shell {}", it.home, it.shell)),
            )
        });
        let groups = answer.groups.iter().map(|it| {
            let members =
                Vec::from_iter(BTreeSet::from_iter(it.members.iter().map(String::as_str)));
            (
                format!("group {}", it.name),
                Item::new(format!("there with the members [{}]", members.join(", "))),
            )
        });
        Some(users.chain(groups).collect())
    }

    fn script(&self) -> String {
        let script =
            "set -e; echo '@@ users'; grep '' /etc/passwd; echo '@@ groups'; grep '' /etc/group
            echo '@@ settings'; grep -hs '^[A-Z]' /etc/login.defs /etc/default/useradd || :
            echo '@@ tools'; command -v useradd || :";
        format!("{PRELUDE}{script}")
    }

    fn parse(&self, output: Output) -> Result<Database, Failure> {
        let text = answer("read the users and groups", &output)?;
        let sections = Sections::new(&text);
        let settings =
            sections.lines("settings").iter().filter_map(|line| line.split_once([' ', '\t', '=']));
        Ok(Database {
            users: sections.lines("users").iter().filter_map(|line| User::parse(line)).collect(),
            groups: sections.lines("groups").iter().filter_map(|line| Group::parse(line)).collect(),
            gone: BTreeSet::new(),
            settings: settings.map(|(key, value)| (key.into(), value.trim().into())).collect(),
            has_tools: sections.first("tools").is_some(),
        })
    }
}

impl Database {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// Whether a user comes and goes with a group of the same name.
    pub fn has_user_groups(&self) -> bool {
        self.setting("USERGROUPS_ENAB") == Some("yes")
    }

    /// The local groups that list the user, sorted.
    pub fn memberships(&self, user: &str) -> BTreeSet<String> {
        let listing =
            self.groups.iter().filter(|group| group.members.iter().any(|name| name == user));
        listing.map(|group| group.name.clone()).collect()
    }

    pub fn set_memberships(&mut self, user: &str, groups: &BTreeSet<String>) {
        for group in &mut self.groups {
            group.members.retain(|name| name != user);
            group.members.extend(groups.contains(&group.name).then(|| user.into()));
        }
    }

    pub fn check_changeable(&self, facts: &Facts) -> Observed<()> {
        require_root(facts, "change accounts")?;
        match self.has_tools {
            true => Ok(()),
            false => Err(Halt::refuse(
                "the host has no useradd; install its `shadow` or `passwd` package",
            )),
        }
    }
}

/// One line from the host's name service.
fn look_up(facts: &Facts, table: &'static str, key: &str) -> Observed<Option<String>> {
    if facts.host(&Local)?.gone.contains(&(table, key.into())) || facts.is_invented() {
        return Ok(None);
    }
    let script = format!("getent -- {table} {}", quote(key));
    Ok(Option::clone(&*facts.host(&Printed::new(format!("getent {table} {key}"), script))?))
}

pub fn user_named(facts: &Facts, name: &str) -> Observed<Option<User>> {
    match facts.host(&Local)?.users.iter().find(|user| user.name == name) {
        Some(user) => Ok(Some(user.clone())),
        None => Ok(look_up(facts, "passwd", name)?.as_deref().and_then(User::parse)),
    }
}

pub fn existing_user(facts: &Facts, name: &str) -> Observed<User> {
    let missing =
        || Halt::refuse(format!("there is no user `{name}`; make it first with user.present"));
    user_named(facts, name)?.ok_or_else(missing)
}

/// By name, or by id in digits.
pub fn find_group(facts: &Facts, key: &str) -> Observed<Option<Group>> {
    let is_meant = |group: &&Group| {
        group.name == key || (group.gid.is_some() && group.gid == key.parse().ok())
    };
    match facts.host(&Local)?.groups.iter().find(is_meant) {
        Some(group) => Ok(Some(group.clone())),
        None => Ok(look_up(facts, "group", key)?.as_deref().and_then(Group::parse)),
    }
}
