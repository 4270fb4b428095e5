//! The shell text of each kind of write.

use std::sync::LazyLock;

use saltern_transport::quote;

use super::draft::Write;
use super::entry::Attributes;
use super::names::{parent_of, quote_all, quote_path};
use super::ops::{FileOp, Operation, Original};
use super::replace::{REPLACE_HELPERS, aside_path, staging_path};
use super::source::Source;
use super::staging::{self, Staging};

/// The exit status of an edit whose file has moved since it was read.
pub(super) const STALE: i32 = 75;

/// The mode that `mktemp` gives.
pub(super) const PRIVATE: u32 = 0o600;

static HELPERS: LazyLock<String> = LazyLock::new(|| without_comments(include_str!("write.sh")));

#[derive(Clone, Copy)]
pub(super) enum Placing {
    Rename,
    /// The copy is staged `beside` the file if we may, or else in the temporary folder.
    InPlace {
        beside: bool,
    },
}

pub(super) fn without_comments(script: &str) -> String {
    let code = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.collect::<Vec<_>>().join("\n")
}

/// Stops at the first failure, having printed one dot for each op before it.
pub(super) fn script(ops: &[FileOp], staging: Staging) -> String {
    let mut script = HELPERS.clone();
    if ops.iter().any(FileOp::replaces_by_itself) {
        script += &format!("\n{}", without_comments(REPLACE_HELPERS));
    }
    let is_small = |op: &FileOp| staging.takes(op).is_some();
    for run in ops.chunk_by(|one, next| is_small(one) == is_small(next)) {
        script += &if run.iter().all(is_small) { staging::script(run) } else { one_by_one(run) };
    }
    script + "\n"
}

fn one_by_one(ops: &[FileOp]) -> String {
    let mut script = String::new();
    for alike in ops.chunk_by(share_a_command) {
        let Some(FileOp { path, operation, .. }) = alike.first() else { continue };
        let paths = quote_all(alike.iter().map(|op| &op.path));
        for command in commands(operation, path, &paths) {
            script += &format!("\n{command} || exit 1");
        }
        script += &format!("\nprintf {}", ".".repeat(alike.len()));
    }
    script
}

/// A command goes on past a path that fails, so it never spans two states.
fn share_a_command(one: &FileOp, next: &FileOp) -> bool {
    match (&one.operation, &next.operation) {
        _ if next.starts_a_change => false,
        (Operation::Alter(one), Operation::Alter(next)) => one == next,
        (Operation::Remove, Operation::Remove) => true,
        _ => false,
    }
}

/// Exits unless `"$file"` is what an edit started from: this digest, or no file.
pub(super) fn is_unchanged(digest: Option<&str>) -> String {
    match digest {
        Some(digest) => format!("lock; has_digest \"$file\" {} || exit {STALE}", quote(digest)),
        None => format!("lock; [ ! -e \"$file\" ] || exit {STALE}"),
    }
}

/// `words` is `path` quoted, and any more paths that share the command.
fn commands(operation: &Operation, path: &str, words: &str) -> Vec<String> {
    match operation {
        Operation::Write { write, placing, expected, inherits } => {
            let mut commands = stage(path, write, *placing);
            commands.extend(expected.iter().map(|it| is_unchanged(it.digest().as_deref())));
            commands.extend(match placing {
                Placing::Rename => rename(path, write.attributes, inherits.as_ref()),
                Placing::InPlace { .. } => rewrite(write.attributes),
            });
            commands
        }
        Operation::MakeFolder { attributes, inherits } => {
            vec![make_folder(path, *attributes, *inherits), format!("relabel {words}")]
        }
        Operation::Link { target, owner, replaces } => {
            [link(target, words, *owner, *replaces), vec![format!("relabel {words}")]].concat()
        }
        Operation::Alter(attributes) => alter(*attributes, words),
        Operation::Remove => vec![format!("rm -rf -- {words}")],
        Operation::MoveFrom { from, crosses_mounts } => {
            let places =
                quote_all([from, &aside_path(path), &staging_path(path), &aside_path(from)]);
            vec![format!(
                "file={words}; move {places} {}",
                if *crosses_mounts { "apart" } else { "" }
            )]
        }
        Operation::TakePlace => {
            let places = quote_all([staging_path(path), aside_path(path)]);
            vec![format!("file={words}; take_place {places}"), format!("relabel {words}")]
        }
        Operation::Touch { read, written } => {
            let set = |flag: &str, time: &Option<i64>| {
                let time = time.map(|seconds| format!("-d @{seconds}")).unwrap_or_default();
                format!("touch -c {flag} {time} -- {words}")
            };
            match read == written {
                true => vec![set("", read)],
                false => vec![set("-a", read), set("-m", written)],
            }
        }
    }
}

fn stage(path: &str, write: &Write, placing: Placing) -> Vec<String> {
    let folder = match placing {
        Placing::InPlace { beside: false } => "\"${TMPDIR:-/tmp}\"".into(),
        _ => quote_path(parent_of(path)),
    };
    let apart = |script: &str| format!("(\n{script}\n) </dev/null >&2 9<&-");
    let fill = match &write.source {
        Source::Bytes(bytes) => format!("fill; has_size {}", bytes.len()),
        Source::Disk { sha256, .. } => format!(
            "fill; has_digest \"$new\" {} || fail 'the source changed or arrived incomplete'",
            quote(sha256)
        ),
        Source::Copy(original) => format!("fill <{}", quote_path(original)),
        Source::Script { script, .. } => format!("{} && flush \"$new\"", apart(script)),
    };
    let start = format!("file={}; stage {folder}", quote_path(path));
    [start, fill].into_iter().chain(write.check.as_deref().map(apart)).collect()
}

/// Gives `"$new"` what it lacks of its attributes, and puts it at `path`.
pub(super) fn rename(
    path: &str,
    attributes: Attributes,
    inherits: Option<&Original>,
) -> Vec<String> {
    let Some((original, mode)) = inherits.zip(attributes.mode) else {
        let mode = attributes.mode.filter(|mode| *mode != PRIVATE);
        return [alter(Attributes { mode, ..attributes }, "\"$new\""), vec!["rename".into()]]
            .concat();
    };
    let mut commands = alter(Attributes { mode: None, ..attributes }, "\"$new\"");
    // The new bytes have the old file's mode for a moment, which must open them to nobody more.
    if original.is_last_name && original.mode & !mode & 0o044 != 0 {
        let closed = original.mode & (mode | 0o700);
        commands.push(format!("chmod {closed:05o} -- \"$file\" 2>/dev/null || :"));
    }
    let mode = format!("{mode:05o}{}", if mode == original.mode { " same" } else { "" });
    commands.push(match original.path == path {
        true => format!("rename_over {mode}"),
        false => format!("inherit {} {mode}; rename", quote_path(&original.path)),
    });
    commands
}

fn rewrite(attributes: Attributes) -> Vec<String> {
    // Before, so that the new bytes are never more open; after, for the set-id bits.
    let alter = alter(attributes, "\"$file\"");
    let owner_writes = attributes.mode.is_none_or(|mode| mode & 0o200 != 0);
    [if owner_writes { alter.clone() } else { Vec::new() }, vec!["rewrite".into()], alter].concat()
}

/// An old link is replaced by a rename, so that its name never leads nowhere.
fn link(target: &str, word: &str, owner: Attributes, replaces: bool) -> Vec<String> {
    let target = quote_path(target);
    if !replaces {
        return [vec![format!("ln -sn -- {target} {word}")], alter(owner, word)].concat();
    }
    let make = format!("file={word}; stage \"${{file%/*}}\"; ln -sfn -- {target} \"$new\"");
    let rename = "mv -fT -- \"$new\" \"$file\" && new=''".to_owned();
    [vec![make], alter(owner, "\"$new\""), vec![rename]].concat()
}

/// It gets its name only once it has its owner, or a next apply would take it for finished. It may
/// exist by now, as the host's records are written just before.
fn make_folder(path: &str, attributes: Attributes, inherits: bool) -> String {
    let [folder, staged] = [path, &staging_path(path)].map(quote_path);
    let then_alter =
        |words| alter(attributes, words).iter().map(|it| format!(" && {it}")).collect::<String>();
    let mode = attributes.mode.unwrap_or(0o700);
    let make = match attributes.sets_owner() || inherits || mode > 0o777 {
        true => format!(
            "{{ [ ! -e {staged} ] || rm -rf -- {staged}; }} && mkdir -m 700 -- {staged}{} && \
             mv -T -- {staged} {folder} || {{ rmdir -- {staged} 2>/dev/null; false; }}",
            then_alter(&staged)
        ),
        false => format!("mkdir -m {mode:o} -- {folder}"),
    };
    format!(
        "if [ -d {folder} ] && [ ! -L {folder} ]; then :{}; else {make}; fi",
        then_alter(&folder)
    )
}

pub(super) fn alter(attributes: Attributes, words: &str) -> Vec<String> {
    let owner = attributes.chown_word();
    let chown = attributes.sets_owner().then(|| format!("chown -h {owner} -- {words}"));
    // With fewer than five digits, GNU chmod keeps a folder's set-id bits.
    let chmod = attributes.mode.map(|mode| format!("chmod {mode:05o} -- {words}"));
    chown.into_iter().chain(chmod).collect()
}
