//! `group.present` and `group.absent`.

use std::collections::BTreeSet;

use saltern_contract::{Args, Change, Decision, Facts, Halt, Observed};
use saltern_model::Value;
use saltern_transport::quote;

use super::database::{Database, Group, Local, existing_user, find_group};
use crate::common::old_and_new;
use crate::script::action;

pub fn id_argument(args: &Args, key: &str) -> Option<u32> {
    u32::try_from(args.int(key)?).ok()
}

pub fn present(args: &Args, facts: &Facts) -> Observed<Decision> {
    let (name, database) = (args.name(), facts.host(&Local)?);
    let old = find_group(facts, name)?;
    let base = old.clone().unwrap_or_else(|| Group { name: name.into(), ..Group::default() });
    let new = Group {
        name: name.into(),
        gid: id_argument(args, "gid").or(base.gid),
        members: members(args, &base),
    };
    let new_members = BTreeSet::from_iter(&new.members) != BTreeSet::from_iter(&base.members);
    if old.is_some() && new.gid == base.gid && !new_members {
        return Ok(Decision::done("already present"));
    }
    database.check_changeable(facts)?;
    check(args, facts, &base, &new)?;
    let mut change = match old {
        Some(_) => Change::new("would change the group", "changed the group"),
        None => Change::new("would create the group", "created the group").change("name", name),
    };
    let mut options = String::new();
    if let Some(gid) = new.gid.filter(|_| new.gid != base.gid) {
        change = change.change("gid", old_and_new(base.gid, gid));
        options = format!("-g {gid}{}", if args.flag("non_unique") { " -o" } else { "" });
    }
    let mut script = match old {
        None => format!(
            "groupadd {options}{} {}\n",
            if args.flag("system") { " -r" } else { "" },
            quote(name)
        ),
        Some(_) if options.is_empty() => String::new(),
        Some(_) => format!("groupmod {options} {}\n", quote(name)),
    };
    if new_members {
        change = change
            .change("members", old_and_new(Value::list(&base.members), Value::list(&new.members)));
        script += &format!("gpasswd -M {} {}", quote(&new.members.join(",")), quote(name));
    }
    let after = with_group(&database, &base, &new);
    let set_up = action(format!("set up group {name}"), &script).with_effect(move |facts| {
        facts.simulate_host(&Local, after.clone());
        facts.simulate_group(&new.name, new.gid);
    });
    Ok(change.action(set_up).then_confirm().into())
}

fn members(args: &Args, old: &Group) -> Vec<String> {
    let listed = args.get("members").map_or_else(|| old.members.clone(), |_| args.texts("members"));
    let mut seen = BTreeSet::from_iter(args.texts("delusers"));
    listed
        .into_iter()
        .chain(args.texts("addusers"))
        .filter(|name| seen.insert(name.clone()))
        .collect()
}

fn check(args: &Args, facts: &Facts, old: &Group, new: &Group) -> Observed<()> {
    if let Some(gid) = new.gid.filter(|_| new.gid != old.gid && !args.flag("non_unique"))
        && let Some(Group { name, .. }) = find_group(facts, &gid.to_string())?
    {
        return Err(Halt::refuse(format!(
            "gid {gid} belongs to {name}; choose another, or set `non_unique`"
        )));
    }
    let mut joining = new.members.iter().filter(|member| !old.members.contains(member));
    joining.try_for_each(|member| existing_user(facts, member).map(drop))
}

/// As groupmod does, this moves the users whose primary group it is.
fn with_group(database: &Database, old: &Group, new: &Group) -> Database {
    let mut after = database.clone();
    after.groups.retain(|group| group.name != new.name);
    after.groups.push(new.clone());
    after.users.iter_mut().filter(|user| user.has_primary(old)).for_each(|user| user.gid = new.gid);
    after
}

pub fn absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    let Some(group) = find_group(facts, args.name())? else {
        return Ok(Decision::done("already absent"));
    };
    let mut after = Database::clone(&*facts.host(&Local)?);
    after.check_changeable(facts)?;
    let name = group.name.clone();
    if let Some(user) = after.users.iter().find(|user| user.has_primary(&group)) {
        return Err(Halt::refuse(format!(
            "{name} is the primary group of {}; change or remove that user first",
            user.name
        )));
    }
    after.remove_group(&group);
    let change =
        Change::new("would remove the group", "removed the group").change(&name, "removed");
    let removal = action(format!("remove group {name}"), &format!("groupdel {}", quote(&name)));
    let removal = removal.with_effect(move |facts| {
        facts.simulate_host(&Local, after.clone());
        facts.simulate_no_group(&name);
    });
    Ok(change.action(removal).then_confirm().into())
}

impl Database {
    pub fn remove_group(&mut self, group: &Group) {
        self.groups.retain(|other| other.name != group.name);
        let keys = group.gid.map(|gid| gid.to_string()).into_iter().chain([group.name.clone()]);
        self.gone.extend(keys.map(|key| ("group", key)));
    }
}
