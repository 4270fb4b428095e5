//! Lookups of what a path is, and of the accounts that own files.

use saltern_contract::files::{Account, Entry, EntryKind, Files};
use saltern_contract::{Args, Facts, FunctionSpec, Halt, Kind, Observed, Signature};
use saltern_model::Value;

use super::{Named, lookup, not_there, on_path};

pub fn all() -> Vec<Named> {
    let readlink =
        on_path("What a link points to.").flag("canonicalize", false, "Resolve every link.");
    vec![
        ("file_exists", test("Whether the path leads to a file.", true, Entry::is_file)),
        ("directory_exists", test("Whether the path leads to a folder.", true, Entry::is_folder)),
        ("is_link", test("Whether the path is a link.", false, |it| it.link_target().is_some())),
        ("readlink", lookup(readlink, read_link)),
        ("readdir", lookup(on_path("The names in a folder, with `.` and `..`."), read_folder)),
        ("stats", lookup(following("The type, mode, owner, size and times of a path."), stats)),
        ("get_mode", field("The mode, such as '0644'.", "mode")),
        ("get_user", field("The owner's name.", "user")),
        ("get_group", field("The group's name.", "group")),
        ("get_uid", field("The owner's id.", "uid")),
        ("get_gid", field("The group's id.", "gid")),
        (
            "user_to_uid",
            account("user", "A user's id, or ''.", |files, key| id_of(files.user(key))),
        ),
        (
            "group_to_gid",
            account("group", "A group's id, or ''.", |files, key| id_of(files.group(key))),
        ),
        (
            "uid_to_user",
            account("uid", "A user's name, or else the id.", |files, key| {
                name_of(files.user(key), key)
            }),
        ),
        (
            "gid_to_group",
            account("gid", "A group's name, or else the id.", |files, key| {
                name_of(files.group(key), key)
            }),
        ),
    ]
}

/// As in Python, empty text, which an unset variable gives, is a path that is not there.
fn test(about: &str, follow: bool, holds: fn(&Entry) -> bool) -> FunctionSpec {
    lookup(on_path(about), move |path, _, facts| {
        Ok(!path.is_empty() && look(facts, path, follow)?.as_ref().is_some_and(holds))
    })
}

fn look(facts: &Facts, path: &str, follow: bool) -> Observed<Option<Entry>> {
    if follow { facts.files().target(path) } else { facts.files().entry(path) }
}

fn read_link(path: &str, args: &Args, facts: &Facts) -> Observed<String> {
    match facts.files().entry(path)?.ok_or_else(|| not_there(path))?.kind {
        EntryKind::Link(_) if args.flag("canonicalize") => facts.files().resolve(path),
        EntryKind::Link(target) => Ok(target),
        other => Err(Halt::refuse(format!("{path} is {}, not a link", other.describe()))),
    }
}

fn read_folder(path: &str, _: &Args, facts: &Facts) -> Observed<Value> {
    let names = facts.files().list(path)?;
    match facts.files().target(path)? {
        Some(entry) if entry.is_folder() => {
            Ok(Value::list([".".into(), "..".into()].into_iter().chain(names)))
        }
        _ => Err(Halt::refuse(format!("{path} is not a folder"))),
    }
}

fn following(about: &str) -> Signature {
    on_path(about).flag("follow_symlinks", true, "Describe what a link points to.")
}

fn field(about: &str, key: &'static str) -> FunctionSpec {
    lookup(following(about), move |path, args, facts| {
        Ok(stats(path, args, facts)?.get(key).cloned())
    })
}

fn stats(path: &str, args: &Args, facts: &Facts) -> Observed<Value> {
    let entry = look(facts, path, args.flag("follow_symlinks"))?.ok_or_else(|| not_there(path))?;
    describe(&facts.files(), path, &entry)
}

/// With the keys of Salt's `file.stats`.
pub fn describe(files: &Files, path: &str, entry: &Entry) -> Observed<Value> {
    let (uid, gid) = (entry.uid.to_string(), entry.gid.to_string());
    let names =
        Files::together([name_of(files.user(&uid), &uid), name_of(files.group(&gid), &gid)])?;
    let kind = match entry.kind {
        EntryKind::File => "file",
        EntryKind::Folder => "dir",
        EntryKind::Link(_) => "link",
        EntryKind::Special => "special",
    };
    let fields: [(_, Value); 10] = [
        ("type", kind.into()),
        ("mode", format!("{:04o}", entry.mode).into()),
        ("uid", entry.uid.into()),
        ("gid", entry.gid.into()),
        ("size", entry.size.into()),
        ("inode", entry.inode.into()),
        ("atime", entry.times.read.into()),
        ("mtime", entry.times.written.into()),
        ("ctime", entry.times.altered.into()),
        ("target", files.resolve(path)?.into()),
    ];
    Ok(Value::map(fields.into_iter().chain(["user", "group"].into_iter().zip(names))))
}

fn account(
    key: &'static str,
    about: &str,
    answer: fn(&Files, &str) -> Observed<Value>,
) -> FunctionSpec {
    let signature = Signature::new(about).required(key, Kind::Text, "The account.");
    FunctionSpec::lookup(signature, move |args, facts| {
        answer(&facts.files(), args.required_text(key))
    })
}

fn id_of(account: Observed<Option<Account>>) -> Observed<Value> {
    Ok(account?.map_or("".into(), |account| account.id.into()))
}

fn name_of(account: Observed<Option<Account>>, id: &str) -> Observed<Value> {
    let number = || id.parse::<u32>().map_or(id.into(), Value::from);
    Ok(account?.map_or_else(number, |account| account.name.into()))
}
