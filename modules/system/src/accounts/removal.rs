//! `user.absent`.

use std::collections::BTreeSet;

use saltern_contract::{Args, Change, Decision, Facts, Observed};

use super::database::{Database, Group, Local, User, user_named};
use super::home::HomeChange;
use crate::script::{action, words};

pub fn user_absent(args: &Args, facts: &Facts) -> Observed<Decision> {
    let Some(user) = user_named(facts, args.name())? else {
        return Ok(Decision::done("already absent"));
    };
    let mut after = Database::clone(&*facts.host(&Local)?);
    after.check_changeable(facts)?;
    after.users.retain(|other| other.name != user.name);
    after.gone.insert(("passwd", user.name.clone()));
    after.set_memberships(&user.name, &BTreeSet::new());
    let group = own_group(&after, &user);
    group.iter().for_each(|group| after.remove_group(group));
    let purge = args.flag("purge");
    if purge {
        HomeChange::Remove.observe(facts, &user)?;
    }
    let switches = [(purge, "-r"), (args.flag("force"), "-f")].into_iter().filter(|(on, _)| *on);
    let script =
        format!("userdel {}", words(switches.map(|(_, switch)| switch).chain([args.name()])));
    let change =
        Change::new("would remove the user", "removed the user").change(&user.name, "removed");
    let removal = action(format!("remove user {}", user.name), &script).with_effect(move |facts| {
        if purge {
            HomeChange::Remove.simulate(facts, &user);
        }
        facts.simulate_host(&Local, after.clone());
        facts.simulate_no_user(&user.name);
        group.iter().for_each(|group| facts.simulate_no_group(&group.name));
    });
    Ok(change.action(removal).then_confirm().into())
}

/// The group that userdel takes along: the user's namesake, if nobody else is in it.
fn own_group(others: &Database, user: &User) -> Option<Group> {
    let group = others.groups.iter().find(|group| group.name == user.name)?;
    let is_shared =
        !group.members.is_empty() || others.users.iter().any(|other| other.has_primary(group));
    (others.has_user_groups() && user.has_primary(group) && !is_shared).then(|| group.clone())
}
