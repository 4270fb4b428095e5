//! What templates ask about accounts. An unknown name gives an empty answer, as in Salt.

use std::collections::BTreeSet;

use saltern_contract::{Args, Facts, Observed};
use saltern_model::{Map, Value};

use super::crypt;
use super::database::{Group, Local, User, find_group, user_named};
use super::password::{AGEING, Shadow, ShadowOf};
use super::user::DETAILS;

fn primary_of(facts: &Facts, user: &User) -> Observed<Option<String>> {
    match (&user.group, user.gid) {
        (None, Some(gid)) => Ok(find_group(facts, &gid.to_string())?.map(|group| group.name)),
        (name, _) => Ok(name.clone()),
    }
}

fn groups_of(facts: &Facts, user: &User) -> Observed<BTreeSet<String>> {
    let mut groups = facts.host(&Local)?.memberships(&user.name);
    groups.extend(primary_of(facts, user)?);
    Ok(groups)
}

fn describe_user(facts: &Facts, user: &User) -> Observed<Value> {
    let fields = [
        ("name", Value::from(&user.name)),
        ("uid", user.uid.into()),
        ("gid", user.gid.into()),
        ("groups", Value::list(groups_of(facts, user)?)),
        ("home", (&user.home).into()),
        ("shell", (&user.shell).into()),
        ("passwd", "x".into()),
    ];
    Ok(Value::map(
        fields.into_iter().chain(DETAILS.into_iter().zip(user.details.iter().map(Value::from))),
    ))
}

fn describe_group(group: &Group) -> Value {
    Value::map([
        ("name", Value::from(&group.name)),
        ("gid", group.gid.into()),
        ("members", Value::list(&group.members)),
        ("passwd", "x".into()),
    ])
}

pub fn user_info(args: &Args, facts: &Facts) -> Observed<Value> {
    user_named(facts, args.name())?
        .map_or(Ok(Map::default().into()), |user| describe_user(facts, &user))
}

pub fn all_users(_: &Args, facts: &Facts) -> Observed<Value> {
    let database = facts.host(&Local)?;
    database
        .users
        .iter()
        .map(|user| describe_user(facts, user))
        .collect::<Observed<_>>()
        .map(Value::List)
}

pub fn user_names(_: &Args, facts: &Facts) -> Observed<Value> {
    Ok(Value::list(BTreeSet::from_iter(facts.host(&Local)?.users.iter().map(|user| &user.name))))
}

pub fn user_groups(args: &Args, facts: &Facts) -> Observed<Value> {
    let groups = user_named(facts, args.name())?.map(|user| groups_of(facts, &user)).transpose()?;
    Ok(Value::list(groups.unwrap_or_default()))
}

pub fn primary_group(args: &Args, facts: &Facts) -> Observed<Value> {
    let group = user_named(facts, args.name())?.map(|user| primary_of(facts, &user)).transpose()?;
    Ok(group.flatten().into())
}

pub fn group_info(args: &Args, facts: &Facts) -> Observed<Value> {
    Ok(find_group(facts, args.name())?.as_ref().map_or(Map::default().into(), describe_group))
}

pub fn all_groups(_: &Args, facts: &Facts) -> Observed<Value> {
    Ok(Value::list(facts.host(&Local)?.groups.iter().map(describe_group)))
}

pub fn shadow_info(args: &Args, facts: &Facts) -> Observed<Value> {
    let keys = ["name", "passwd"].into_iter().chain(AGEING.map(|(_, key, _)| key));
    let values: Vec<Value> = match &*facts.host(&ShadowOf(args.name().into()))? {
        Some(Shadow { hash, days }) => {
            [args.name().into(), hash.into()].into_iter().chain(days.map(Value::from)).collect()
        }
        None => vec!["".into(); 2 + AGEING.len()],
    };
    Ok(Value::map(keys.zip(values)))
}

pub fn hash_password(args: &Args, _: &Facts) -> Observed<Value> {
    Ok(crypt::hash(args.required_text("password"), args.required_text("crypt_salt")).into())
}
