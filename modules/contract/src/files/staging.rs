//! Staging many small files at once: the shell itself writes them, and they share one `stat` and
//! one `sync`. Nothing shows until the renames, which come in order and stop at a failure.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use saltern_transport::printf_format;

use super::entry::Attributes;
use super::names::{join, parent_of, quote_path};
use super::ops::{Expected, FileOp, Operation, Original};
use super::scripts::{PRIVATE, Placing, alter, is_unchanged, rename};
use super::source::Source;

/// The exit status when staging has failed. Written apart, each file then has a fate of its own.
pub(super) const NOT_STAGED: i32 = 76;

const LARGEST_SMALL_FILE: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Staging {
    Together,
    Apart,
}

/// A write whose contents travel in the script.
pub(super) struct Small<'a> {
    path: &'a str,
    pub(super) bytes: &'a [u8],
    attributes: Attributes,
    expected: Option<&'a Expected>,
    inherits: Option<&'a Original>,
}

impl Staging {
    pub(super) fn takes(self, op: &FileOp) -> Option<Small<'_>> {
        let Operation::Write { write, placing: Placing::Rename, expected, inherits } =
            &op.operation
        else {
            return None;
        };
        let Source::Bytes(bytes) = &write.source else { return None };
        let fits = bytes.len() <= LARGEST_SMALL_FILE && write.check.is_none();
        (fits && self == Self::Together).then(|| Small {
            path: &op.path,
            bytes,
            attributes: write.attributes,
            expected: expected.as_ref(),
            inherits: inherits.as_ref(),
        })
    }
}

impl Small<'_> {
    /// Its final mode, if a umask can give that and the owner is right from the start.
    fn first_mode(&self) -> u32 {
        let is_reachable = |mode: &u32| mode & !0o066 == PRIVATE && !self.attributes.sets_owner();
        self.attributes.mode.filter(is_reachable).unwrap_or(PRIVATE)
    }

    fn left_to_set(&self) -> Attributes {
        let is_left = |mode: &u32| *mode != self.first_mode() && self.inherits.is_none();
        Attributes { mode: self.attributes.mode.filter(is_left), ..self.attributes }
    }

    /// One that replaces a file gets its mode with that file's ACL.
    fn put_in_place(&self) -> String {
        let mode = self.attributes.mode.filter(|_| self.inherits.is_some());
        rename(self.path, Attributes { mode, ..Attributes::default() }, self.inherits).join("; ")
    }
}

/// For ops that [`Staging::Together`] takes.
pub(super) fn script(ops: &[FileOp]) -> String {
    let random = RandomState::new();
    let files: Vec<_> = ops.iter().filter_map(|op| Staging::Together.takes(op)).collect();
    let name = |(index, file): (usize, &Small)| {
        let name = format!(".saltern.{:016x}", random.hash_one(index));
        quote_path(&join(parent_of(file.path), &name))
    };
    let staged: Vec<_> = files.iter().enumerate().map(name).collect();
    let mut script = format!("\ndrop_staged() {{ rm -f -- {}; }}", staged.join(" "));
    for command in stage(&files, &staged) {
        script += &format!("\n{command} || exit {NOT_STAGED}");
    }
    for (file, new) in files.iter().zip(&staged) {
        let check =
            file.expected.map_or_else(|| ":".into(), |it| is_unchanged(it.digest().as_deref()));
        let (path, put) = (quote_path(file.path), file.put_in_place());
        script += &format!("\nfile={path} new={new}; {check}; {put}; printf .");
    }
    script + "\ndrop_staged() { :; }"
}

fn stage(files: &[Small], staged: &[String]) -> Vec<String> {
    let (pairs, all) = (|| files.iter().zip(staged), staged.join(" "));
    let create: String = pairs()
        .map(|(file, new)| format!("umask {:o} && true >{new} && ", !file.first_mode() & 0o777))
        .collect();
    let modes: Vec<_> = files.iter().map(|file| format!("{:o}", file.first_mode())).collect();
    // A default ACL overrules the umask, so the modes are checked while the files are empty.
    let mut commands = vec![format!(
        "modes=$(set -C; {create}exec stat -c %a -- {all}) && [ \"$modes\" = '{}' ]",
        modes.join("\n")
    )];
    let filled = pairs().filter(|(file, _)| !file.bytes.is_empty());
    commands
        .extend(filled.map(|(file, new)| format!("printf '{}' >{new}", printf_format(file.bytes))));
    commands.push(format!("sync -- {all}"));
    let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (file, new) in pairs() {
        alike.entry(file.left_to_set()).or_default().push(new);
    }
    commands.extend(alike.iter().flat_map(|(attributes, new)| alter(*attributes, &new.join(" "))));
    commands
}
