//! The shell text of each kind of write.

use std::sync::LazyLock;

use saltern_transport::quote;

use super::draft::Write;
use super::entry::Attributes;
use super::names::{parent_of, quote_all, quote_path};
use super::ops::{FileOp, Operation};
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
        Operation::Write { write, placing, expected } => {
            let mut commands = stage(path, write, *placing);
            commands.extend(expected.iter().map(|digest| is_unchanged(digest.as_deref())));
            commands.extend(put_in_place(write.attributes, *placing));
            commands
        }
        Operation::MakeFolder { attributes, inherits } => {
            let mode = attributes.mode.unwrap_or(0o700);
            if attributes.sets_owner() || *inherits || mode > 0o777 {
                [vec![format!("mkdir -m 700 -- {words}")], alter(*attributes, words)].concat()
            } else {
                vec![format!("mkdir -m {mode:o} -- {words}")]
            }
        }
        Operation::Link { target, owner, replaces } => link(target, words, *owner, *replaces),
        Operation::Alter(attributes) => alter(*attributes, words),
        Operation::Remove => vec![format!("rm -rf -- {words}")],
        Operation::MoveFrom(old) => vec![format!("mv -T -- {} {words}", quote_path(old))],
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

fn put_in_place(attributes: Attributes, placing: Placing) -> Vec<String> {
    match placing {
        Placing::Rename => {
            let mode = attributes.mode.filter(|mode| *mode != PRIVATE);
            [alter(Attributes { mode, ..attributes }, "\"$new\""), vec!["rename".into()]].concat()
        }
        Placing::InPlace { .. } => {
            // Before, so that the new bytes are never more open; after, for the set-id bits.
            let alter = alter(attributes, "\"$file\"");
            let (owner_writes, rewrite) =
                (attributes.mode.is_none_or(|mode| mode & 0o200 != 0), vec!["rewrite".into()]);
            [if owner_writes { alter.clone() } else { Vec::new() }, rewrite, alter].concat()
        }
    }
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

pub(super) fn alter(attributes: Attributes, words: &str) -> Vec<String> {
    let owner = attributes.chown_word();
    let chown = attributes.sets_owner().then(|| format!("chown -h {owner} -- {words}"));
    // With fewer than five digits, GNU chmod keeps a folder's set-id bits.
    let chmod = attributes.mode.map(|mode| format!("chmod {mode:05o} -- {words}"));
    chown.into_iter().chain(chmod).collect()
}
