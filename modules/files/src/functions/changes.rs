//! Functions that write. They are states underneath, so a dry run predicts them too.

use saltern_contract::files::parent_of;
use saltern_contract::{
    Args, Decision, Facts, FunctionSpec, Halt, Kind, Observed, Signature, State,
};
use saltern_model::Diagnostic;

use super::{Named, not_there, on_path};
use crate::arguments;
use crate::draft::{CREATE, Draft, UPDATE};
use crate::edit::{TextEdit, replace};
use crate::file::copy::{Copy, Ends, Rename};
use crate::file::presence::Absent;
use crate::file::symlink::Symlink;
use crate::file::touch::Touch;
use crate::owner::Owner;

pub fn all() -> Vec<Named> {
    let touch = Signature::new("Creates a file, or sets its times.").required(
        "name",
        Kind::Text,
        "The path.",
    );
    let symlink = Signature::new("Makes a link.")
        .required("src", Kind::Text, "What it points to.")
        .required("path", Kind::Text, "The link.")
        .flag("force", false, "Remove what is in the way.");
    let mode = |signature: Signature| signature.optional("mode", Kind::Mode, "The mode.");
    let folder = |about, key| {
        mode(Owner::declare(Signature::new(about).required(key, Kind::Text, "The path.")))
    };
    let group =
        on_path("Sets the group of a path.").required("group", Kind::Text, "By name or id.");
    vec![
        ("touch", change(Touch::declare(touch), |args| Touch::read(args, "name", true))),
        (
            "remove",
            change(on_path("Removes a file, link or folder."), |args| Absent::read(args, "path")),
        ),
        ("symlink", change(symlink, |args| Symlink::read(args, "path", "src"))),
        (
            "mkdir",
            change(folder("Creates a folder and its parents.", "dir_path"), |args| {
                Folders::read(args, "dir_path")
            }),
        ),
        (
            "makedirs",
            change(
                folder("Makes the folders up to the last slash of a path.", "path"),
                Folders::above,
            ),
        ),
        ("chown", change(Owner::declare(on_path("Sets the owner of a path.")), Alter::read)),
        ("chgrp", change(group, Alter::read)),
        ("set_mode", change(mode(on_path("Sets the mode of a path.")), Alter::read)),
        ("copy", change(transfer("Copies a file or folder."), |args| Transfer::read(args, false))),
        ("move", change(transfer("Moves a file or folder."), |args| Transfer::read(args, true))),
        ("rename", change(transfer("Moves a file or folder."), |args| Transfer::read(args, true))),
        ("write", lines("Replaces a file's contents with these lines.", |_, new| new.into())),
        ("append", lines("Adds lines at the end of a file.", appended)),
        ("prepend", lines("Adds lines at the start of a file.", |old, new| format!("{new}{old}"))),
        (
            "replace",
            FunctionSpec::change(replace::declare(on_path(replace::ABOUT)), replace::prepare),
        ),
    ]
}

fn change<S: State + 'static>(
    signature: Signature,
    read: fn(&Args) -> Result<S, Diagnostic>,
) -> FunctionSpec {
    FunctionSpec::change(signature, move |args, _| Ok(Box::new(read(args)?)))
}

fn lines(about: &str, combine: fn(&str, &str) -> String) -> FunctionSpec {
    let signature =
        on_path(about).required("args", Kind::list_of(Kind::Text), "A line, or a list of them.");
    FunctionSpec::change(signature, move |args, _| {
        let new: String = args.texts("args").into_iter().map(|line| line + "\n").collect();
        Ok(Box::new(TextEdit::new(args, move |old| Ok(combine(old, &new)))?.creating(true)))
    })
}

fn appended(old: &str, new: &str) -> String {
    format!("{old}{}{new}", if old.is_empty() || old.ends_with('\n') { "" } else { "\n" })
}

/// A path, and the mode and owner that it is to have.
struct Alter {
    path: String,
    owner: Owner,
    mode: Option<u32>,
}

impl Alter {
    fn read(args: &Args) -> Result<Self, Diagnostic> {
        Self::at(args, "path")
    }

    fn at(args: &Args, key: &str) -> Result<Self, Diagnostic> {
        Ok(Self {
            path: arguments::path(args, key)?,
            owner: Owner::read(args),
            mode: arguments::mode_if_declared(args, "mode"),
        })
    }
}

impl State for Alter {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let mut draft = Draft::new(facts);
        draft.enforce(&draft.files.resolve(&self.path)?, &self.owner, self.mode)?;
        Ok(draft.decide(UPDATE, "the path"))
    }
}

struct Folders(Alter);

impl Folders {
    fn read(args: &Args, key: &str) -> Result<Self, Diagnostic> {
        Alter::at(args, key).map(Self)
    }

    fn above(args: &Args) -> Result<Self, Diagnostic> {
        let mut folders = Self::read(args, "path")?;
        if !args.required_text("path").ends_with('/') {
            folders.0.path = parent_of(&folders.0.path).into();
        }
        Ok(folders)
    }
}

impl State for Folders {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (Alter { path, owner, mode }, mut draft) = (&self.0, Draft::new(facts));
        let attributes = owner.with_mode(&draft.files, *mode)?;
        draft.make_folders(path, attributes)?;
        Ok(draft.decide(CREATE, "the folder"))
    }
}

fn transfer(about: &str) -> Signature {
    Signature::new(about)
        .required("src", Kind::Text, "A path on the host.")
        .required("dst", Kind::Text, "Its new path, or a folder to put it in.")
        .optional("recurse", Kind::Bool, "Has no effect: a folder's contents are always included.")
        .unsupported(&["remove_existing", "disallow_copy_and_unlink"])
}

/// As `cp` and `mv`: a file is replaced, and a folder never is.
struct Transfer {
    ends: Ends,
    is_move: bool,
}

impl Transfer {
    fn read(args: &Args, is_move: bool) -> Result<Self, Diagnostic> {
        Ok(Self { ends: Ends { force: true, ..Ends::read(args, "src", "dst")? }, is_move })
    }
}

impl State for Transfer {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let files = facts.files();
        let ends = self.ends.clone().into_folder(&files)?;
        files.entry(&ends.from)?.ok_or_else(|| not_there(&ends.from))?;
        if files.entry(&ends.to)?.is_some_and(|old| old.is_folder()) {
            return Err(Halt::refuse(format!("{} is a folder already; remove it first", ends.to)));
        }
        if self.is_move {
            return Rename(ends).decide(facts);
        }
        let owner = Owner::default();
        Copy { ends, owner, mode: None, dir_mode: None, preserve: false, subdir: false }
            .decide(facts)
    }
}
