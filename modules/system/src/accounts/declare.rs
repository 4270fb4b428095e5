//! The states and functions for accounts, with their arguments.

use saltern_contract::{Args, FunctionSpec, Kind, Module, Query, Rule, Signature};
use saltern_model::{Diagnostic, Value};

use super::database::Local;
use super::user::DETAILS;
use super::{group, lookups, removal, user};
use crate::common::{check_one_line, check_words};

pub fn modules() -> [Module; 3] {
    let rule = |decide| Rule { check, needs: |_| vec![Query::host(Local)], decide };
    let named = |about| Signature::new(about).required("name", Kind::Text, "The account.");
    let absent = Signature::new("Removes a user.")
        .flag("purge", false, "Remove the home folder and mail too.")
        .flag("force", false, "Even if the user is logged in.")
        .unsupported(&["local"]);
    let hashing = Signature::new("A password's hash.")
        .required("password", Kind::Text, "The password.")
        .required("crypt_salt", Kind::Text, "The salt. A random one would change on every run.")
        .optional("algorithm", Kind::one_of(&["sha512"]), "The scheme.");
    let users = Module::built_in("user", "Local users.")
        .state("present", rule(user::present).state(ageing(password(user_present()))))
        .state("absent", rule(removal::user_absent).state(absent))
        .function("info", FunctionSpec::lookup(named("A user's details."), lookups::user_info))
        .function(
            "list_groups",
            FunctionSpec::lookup(named("A user's groups."), lookups::user_groups),
        )
        .function(
            "primary_group",
            FunctionSpec::lookup(named("A user's primary group."), lookups::primary_group),
        )
        .function(
            "list_users",
            FunctionSpec::lookup(Signature::new("The local users' names."), lookups::user_names),
        )
        .function(
            "getent",
            FunctionSpec::lookup(Signature::new("Every local user's details."), lookups::all_users),
        );
    let groups = Module::built_in("group", "Local groups.")
        .state("present", rule(group::present).state(group_present()))
        .state(
            "absent",
            rule(group::absent).state(Signature::new("Removes a group.").unsupported(&["local"])),
        )
        .function("info", FunctionSpec::lookup(named("A group's details."), lookups::group_info))
        .function(
            "getent",
            FunctionSpec::lookup(
                Signature::new("Every local group's details."),
                lookups::all_groups,
            ),
        );
    let shadow = Module::built_in("shadow", "Passwords and their ageing.")
        .function(
            "info",
            FunctionSpec::lookup(named("A user's hash and ageing."), lookups::shadow_info),
        )
        .function("gen_password", FunctionSpec::lookup(hashing, lookups::hash_password));
    [users, groups, shadow]
}

fn user_present() -> Signature {
    let names = || Kind::list_of(Kind::Text);
    Signature::new("Makes a user, or brings one up to date. What is not given is left alone.")
        .optional("uid", Kind::Int, "The user id.")
        .optional("gid", Kind::Text, "The primary group, by name or id. It must exist.")
        .optional(
            "usergroup",
            Kind::Bool,
            "Whether the primary group is a group named after the user.",
        )
        .flag("allow_uid_change", false, "Let an existing user's id change.")
        .flag("allow_gid_change", false, "Let an existing user's primary group change.")
        .flag("unique", true, "If false, the id may be another user's too.")
        .flag("system", false, "Take a new user's id from the system range.")
        .optional("groups", names(), "Supplementary groups. They must exist.")
        .optional("optional_groups", names(), "Supplementary groups, skipped if they do not exist.")
        .flag("remove_groups", true, "If groups are given, take the user out of all others.")
        .optional("home", Kind::Path, "The home folder.")
        .flag("createhome", true, "Make the home folder if it is missing.")
        .flag("persist_home", false, "Move the old home folder to a new `home`.")
        .optional("shell", Kind::Text, "The login shell.")
        .optional("fullname", Kind::Text, "The full name.")
        .optional("roomnumber", Kind::Text, "The room.")
        .optional("workphone", Kind::Text, "The telephone at work.")
        .optional("homephone", Kind::Text, "The telephone at home.")
        .optional("other", Kind::Text, "The rest of the comment field.")
        .flag("nologinit", false, "Leave a new user out of lastlog and faillog.")
        .unsupported(&[
            "local",
            "loginclass",
            "win_homedrive",
            "win_profile",
            "win_logonscript",
            "win_description",
        ])
}

fn password(signature: Signature) -> Signature {
    signature
        .optional("password", Kind::Text, "The password's hash.")
        .flag("hash_password", false, "`password` is plain text, to be hashed.")
        .flag("enforce_password", true, "If false, set it only while the user has none.")
        .flag("empty_password", false, "Let the user log in with no password.")
        .optional("password_lock", Kind::Bool, "Lock or unlock the password.")
}

fn ageing(signature: Signature) -> Signature {
    signature
        .optional("date", Kind::Int, "When the password last changed, in days since 1970.")
        .optional("mindays", Kind::Int, "The minimum number of days between password changes.")
        .optional("maxdays", Kind::Int, "The maximum number of days between password changes.")
        .optional("warndays", Kind::Int, "Days of warning before the password expires.")
        .optional("inactdays", Kind::Int, "Days after that until the account is locked.")
        .optional(
            "expire",
            Kind::Int,
            "When the account expires, in days since 1970; -1 for never.",
        )
}

fn group_present() -> Signature {
    let names = || Kind::list_of(Kind::Text);
    Signature::new("Makes a group, or brings one up to date.")
        .optional("gid", Kind::Int, "The group id.")
        .flag("system", false, "Take a new group's id from the system range.")
        .flag("non_unique", false, "The id may be another group's too.")
        .optional("members", names(), "All of its members.")
        .optional("addusers", names(), "Users who must be members.")
        .optional("delusers", names(), "Users who must not be.")
        .unsupported(&["local"])
}

fn check(args: &Args) -> Result<(), Diagnostic> {
    let invalid = |key, message: String, hint| Err(args.invalid(key, message).hint(hint));
    let names = ["name", "groups", "optional_groups", "members", "addusers", "delusers"];
    check_words(args, &names)?;
    check_one_line(args, &[&DETAILS[..], &["password", "home", "shell"]].concat())?;
    let holds =
        |key: &&str, sign| args.texts_if_declared(key).iter().any(|text| text.contains(sign));
    if let Some(key) =
        [&names[..], &DETAILS, &["home", "shell"]].concat().into_iter().find(|key| holds(key, ':'))
    {
        return invalid(key, format!("`{key}` cannot hold a colon"), "remove it");
    }
    if let Some(key) =
        names.into_iter().chain(DETAILS).find(|key| *key != "other" && holds(key, ','))
    {
        return invalid(key, format!("`{key}` cannot hold a comma"), "remove it, or write a list");
    }
    if let Some(key) = ["uid", "gid"].into_iter().find(|key| {
        args.get_if_declared(key)
            .and_then(Value::as_int)
            .is_some_and(|id| u32::try_from(id).is_err())
    }) {
        return invalid(
            key,
            format!("`{key}` is out of range"),
            "give a number from 0 to 4294967294",
        );
    }
    let (added, removed) = (args.texts_if_declared("addusers"), args.texts_if_declared("delusers"));
    if !args.texts_if_declared("members").is_empty() && added.len() + removed.len() > 0 {
        return invalid(
            "members",
            "`members` excludes `addusers` and `delusers`".into(),
            "use either `members`, or `addusers` and `delusers`",
        );
    }
    match added.iter().find(|name| removed.contains(name)) {
        Some(name) => {
            invalid("delusers", format!("`{name}` is both added and removed"), "keep one")
        }
        None => Ok(()),
    }
}
