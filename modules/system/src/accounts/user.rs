//! `user.present`.

use std::collections::BTreeSet;
use std::path::Path;

use saltern_contract::{Args, Change, Decision, Facts, Halt, Observed, Script};
use saltern_model::{Map, Value};
use saltern_transport::{Input, quote};

use super::database::{Database, Group, Local, User, find_group, user_named};
use super::group::id_argument;
use super::home::{self, HomeChange};
use super::password::{Shadow, ShadowOf, Update};
use crate::common::old_and_new;
use crate::script::{request, words};

/// The arguments that make up the comment field, in its order.
pub const DETAILS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// The account as it is to be, and the options of useradd or usermod that make it so.
struct Draft<'a> {
    args: &'a Args,
    facts: &'a Facts,
    is_new: bool,
    user: User,
    database: Database,
    home: Option<HomeChange>,
    options: Vec<String>,
    changes: Map,
}

pub fn present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (name, database) = (args.name(), Database::clone(&*facts.host(&Local)?));
    let old = user_named(facts, name)?;
    let shadow = match old.is_some() && Update::is_asked_for(args) {
        true => Option::<Shadow>::clone(&*facts.host(&ShadowOf(name.into()))?),
        false => None,
    };
    let (is_new, user) = (old.is_none(), old.unwrap_or_else(|| new_user(name, &database)));
    let mut draft = Draft {
        args,
        facts,
        is_new,
        user,
        database,
        home: None,
        options: Vec::new(),
        changes: Map::default(),
    };
    draft.set_uid()?;
    draft.set_primary_group()?;
    draft.set_groups()?;
    draft.set_home()?;
    draft.set_shell_and_details();
    let update = Update::new(args, shadow.as_ref());
    if !is_new && draft.changes.is_empty() && update.changes.is_empty() {
        return Ok(Decision::done("already present"));
    }
    draft.database.check_changeable(facts)?;
    let mut change = match is_new {
        true => Change::new("would create the user", "created the user").change("name", name),
        false => Change::new("would change the user", "changed the user"),
    };
    if let Some(HomeChange::MoveFrom(old)) = &draft.home {
        change = home::moving(change, facts, old, &draft.user)?;
        draft.home = None;
    }
    draft.home.iter().try_for_each(|home| home.observe(facts, &draft.user))?;
    Ok(draft.add_to(change, update).then_confirm().into())
}

fn new_user(name: &str, database: &Database) -> User {
    let home = format!("{}/{name}", database.setting("HOME").unwrap_or("/home"));
    User {
        name: name.into(),
        home,
        shell: database.setting("SHELL").unwrap_or_default().into(),
        ..User::default()
    }
}

impl Draft<'_> {
    fn record(&mut self, key: &str, old: impl Into<Value>, new: impl Into<Value>) {
        let change = if self.is_new { new.into() } else { old_and_new(old, new) };
        self.changes.insert(key.into(), change);
    }

    fn pass(&mut self, options: &[&str]) {
        self.options.extend(options.iter().map(ToString::to_string));
    }

    /// Files keep their old owner, so a new id has to be asked for twice.
    fn check_id_change(&self, kind: &str) -> Observed<()> {
        if self.is_new || self.args.flag(&format!("allow_{kind}_change")) {
            return Ok(());
        }
        Err(Halt::refuse(format!(
            "this would change the {kind} of {}, but not the ownership of all its files; set \
             `allow_{kind}_change: true` to do so",
            self.user.name
        )))
    }

    fn set_uid(&mut self) -> Observed<()> {
        let Some(uid) = id_argument(self.args, "uid").filter(|uid| Some(*uid) != self.user.uid)
        else {
            return Ok(());
        };
        self.check_id_change("uid")?;
        match self.database.users.iter().find(|other| other.uid == Some(uid)) {
            _ if !self.args.flag("unique") => self.pass(&["-o"]),
            Some(User { name, .. }) => {
                return Err(Halt::refuse(format!(
                    "uid {uid} belongs to {name}; choose another, or set `unique: false`"
                )));
            }
            None => {}
        }
        self.pass(&["-u", &uid.to_string()]);
        self.record("uid", self.user.uid, uid);
        self.user.uid = Some(uid);
        Ok(())
    }

    fn set_primary_group(&mut self) -> Observed<()> {
        let (args, name) = (self.args, self.args.name());
        let asked = args.get("usergroup").map(Value::is_truthy);
        let own = asked.unwrap_or(self.is_new && self.database.has_user_groups());
        let group = match args.text("gid") {
            Some(key) => find_group(self.facts, key)?.ok_or_else(|| no_group(key))?,
            None if !own => {
                self.options.extend(self.is_new.then(|| "-N".into()));
                return Ok(());
            }
            None => match find_group(self.facts, name)? {
                Some(group) => group,
                None if self.is_new => {
                    self.pass(&["-U"]);
                    self.database.groups.push(Group { name: name.into(), ..Group::default() });
                    self.user.group = Some(name.into());
                    return Ok(());
                }
                None => return Ok(()),
            },
        };
        if !self.user.has_primary(&group) {
            self.check_id_change("gid")?;
            self.pass(&["-g", &group.name]);
            self.record(
                "gid",
                self.user.gid,
                group.gid.map_or_else(|| (&group.name).into(), Value::from),
            );
            (self.user.gid, self.user.group) = (group.gid, Some(group.name));
        }
        Ok(())
    }

    fn set_groups(&mut self) -> Observed<()> {
        let (args, name) = (self.args, self.args.name());
        let mut wanted = BTreeSet::new();
        for (key, required) in [("groups", true), ("optional_groups", false)] {
            for listed in args.texts(key) {
                match find_group(self.facts, &listed)? {
                    Some(group) if self.is_new || !self.user.has_primary(&group) => {
                        wanted.insert(group.name);
                    }
                    None if required && self.user.group.as_ref() != Some(&listed) => {
                        return Err(no_group(&listed));
                    }
                    _ => {}
                }
            }
        }
        // Salt lists a new user in its primary group only when it has others to list it in.
        if self.is_new && wanted.iter().eq(&self.user.group) {
            wanted.clear();
        }
        let listed = self.database.memberships(name);
        let is_primary = |name: &String| {
            self.database.groups.iter().any(|g| g.name == *name && self.user.has_primary(g))
        };
        let (primary, old): (BTreeSet<_>, BTreeSet<_>) = listed.into_iter().partition(is_primary);
        if !args.flag("remove_groups") || (args.get("groups").is_none() && wanted.is_empty()) {
            wanted.extend(old.iter().cloned());
        }
        if wanted != old {
            self.record("groups", Value::list(&old), Value::list(&wanted));
            wanted.extend(primary.into_iter().filter(|_| !args.flag("remove_groups")));
            self.pass(&["-G", &Vec::from_iter(wanted.iter().cloned()).join(",")]);
            self.database.set_memberships(name, &wanted);
        }
        Ok(())
    }

    fn set_home(&mut self) -> Observed<()> {
        let (files, old) = (self.facts.files(), self.user.home.clone());
        let home = self.args.text("home").filter(|home| Path::new(home) != Path::new(&old));
        // usermod drops a last slash.
        let home = home
            .map_or(old.clone(), |it| Path::new(it).components().as_path().display().to_string());
        if home != old {
            self.pass(&["-d", &home]);
            self.record("home", &old, &home);
        }
        let is_missing = || Ok::<_, Halt>(home.starts_with('/') && files.target(&home)?.is_none());
        let create = self.args.flag("createhome");
        if self.is_new {
            self.pass(&[if create { "-m" } else { "-M" }]);
            self.home = (create && is_missing()?).then(|| HomeChange::furnish(&self.database));
        } else if home != old
            && self.args.flag("persist_home")
            && files.target(&old)?.is_some()
            && files.resolve(&old)? != files.resolve(&home)?
        {
            self.home = Some(HomeChange::MoveFrom(old));
        } else if create && is_missing()? {
            self.changes.insert("home folder".into(), "created".into());
            self.home = Some(HomeChange::Make);
        }
        self.user.home = home;
        Ok(())
    }

    fn set_shell_and_details(&mut self) {
        let (args, old) = (self.args, self.user.clone());
        if let Some(shell) = args.text("shell").filter(|shell| self.is_new || *shell != old.shell) {
            self.pass(&["-s", shell]);
            self.record("shell", &old.shell, shell);
            self.user.shell = shell.into();
        }
        let mut details = old.details.clone();
        for (key, detail) in DETAILS.into_iter().zip(&mut details) {
            if let Some(text) = args.text(key).filter(|text| text != detail) {
                self.record(key, &*detail, text);
                *detail = text.into();
            }
        }
        if details != old.details {
            self.pass(&["-c", details.join(",").trim_end_matches(',')]);
            self.user.details = details;
        }
    }

    fn script(&self) -> String {
        let mut script = format!("user={}\n", quote(&self.user.name));
        let options = words(&self.options);
        if self.is_new {
            let switches = [("system", "-r"), ("nologinit", "-l")]
                .into_iter()
                .filter(|(key, _)| self.args.flag(key));
            script += &format!(
                "useradd {options} {} \"$user\"\n",
                words(switches.map(|(_, switch)| switch))
            );
        } else if !options.is_empty() {
            script += &format!("usermod {options} \"$user\"\n");
        }
        if let Some(HomeChange::Make) = self.home {
            script +=
                &format!("umask 022; mkdir -p {0}; chown \"$user\": {0}\n", quote(&self.user.home));
        }
        script
    }

    fn add_to(self, change: Change, update: Update) -> Change {
        let script = request(&(self.script() + &update.script))
            .input(Input::Bytes(update.input.as_bytes().into()));
        let knows_shadow = self.is_new || Update::is_asked_for(self.args);
        let Self { is_new, user, mut database, home, changes, .. } = self;
        // usermod hands the files at home over to the new ids.
        let changes_owner = !is_new && ["uid", "gid"].iter().any(|key| changes.contains_key(*key));
        let change = changes
            .into_iter()
            .chain(update.changes)
            .fold(change, |change, (key, value)| change.change(key, value));
        database.users.retain(|other| other.name != user.name);
        database.users.push(user.clone());
        change.action(Script::new(format!("set up user {}", user.name), script).with_effect(
            move |facts| {
                facts.simulate_host(&Local, database.clone());
                facts.simulate_user(&user.name, user.uid);
                user.group.iter().for_each(|group| facts.simulate_group(group, user.gid));
                home.iter().for_each(|home| home.simulate(facts, &user));
                if knows_shadow {
                    facts.simulate_host(&ShadowOf(user.name.clone()), Some(update.after.clone()));
                }
                if changes_owner {
                    facts.mark_side_effects();
                }
            },
        ))
    }
}

fn no_group(name: &str) -> Halt {
    Halt::refuse(format!("there is no group `{name}`; make it first with group.present"))
}
