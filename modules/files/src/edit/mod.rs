//! States that change a part of a text file and keep every other byte.

pub mod append;
pub mod block;
pub mod comment;
pub mod ini;
pub mod keyvalue;
pub mod line;
mod lines;
pub mod patch;
pub mod replace;

use saltern_contract::files::{Edit, decode, encode};
use saltern_contract::{
    Args, Claim, Decision, Facts, Halt, Kind, Observed, Query, Signature, State,
};
use saltern_model::{Diagnostic, Value};

use crate::arguments;
use crate::draft::{CREATE, Draft, Verb};
use crate::owner::Owner;

/// From a file's text to its new text, or to why that cannot be done.
type Rewrite = Box<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

#[derive(Clone, Copy)]
pub enum IfMissing {
    Fail,
    Ignore,
    Create,
}

pub struct TextEdit {
    pub edit: Edit,
    pub if_missing: IfMissing,
    /// Added to the file's real path to name its backup.
    pub backup_ending: Option<String>,
    pub owner: Owner,
    pub mode: Option<u32>,
    rewrite: Rewrite,
    /// The parts that it sets, as a message names them, and their values.
    parts: Vec<(String, Value)>,
}

fn declare_backup(signature: Signature) -> Signature {
    let about = "The suffix for a backup of the old file, or false for no backup.";
    signature.default("backup", Kind::Any, ".bak", about)
}

impl TextEdit {
    /// Reads the arguments that edits share, as far as the state declares them.
    pub fn new(
        args: &Args,
        rewrite: impl Fn(&str) -> Result<String, String> + Send + Sync + 'static,
    ) -> Result<Self, Diagnostic> {
        // The function forms of these states call the file `path`.
        let path = arguments::path(
            args,
            if args.get_if_declared("path").is_some() { "path" } else { "name" },
        )?;
        let show_changes = args.get_if_declared("show_changes").is_none_or(Value::is_truthy);
        let backup = args.get_if_declared("backup").filter(|ending| ending.is_truthy());
        Ok(Self {
            edit: Edit {
                show_changes,
                makedirs: args.flag_if_declared("makedirs"),
                ..Edit::new(path)
            },
            if_missing: if args.flag_if_declared("ignore_if_missing") {
                IfMissing::Ignore
            } else {
                IfMissing::Fail
            },
            backup_ending: backup.map(|ending| ending.as_str().unwrap_or(".bak").to_owned()),
            owner: Owner::read(args),
            mode: arguments::mode_if_declared(args, "file_mode"),
            rewrite: Box::new(rewrite),
            parts: Vec::new(),
        })
    }

    pub fn creating(self, create: bool) -> Self {
        Self { if_missing: if create { IfMissing::Create } else { self.if_missing }, ..self }
    }

    pub fn setting(self, parts: impl IntoIterator<Item = (String, Value)>) -> Self {
        Self { parts: parts.into_iter().collect(), ..self }
    }

    fn rewritten(&self, old: &[u8]) -> Observed<Vec<u8>> {
        let refuse = |why: String| Halt::refuse(format!("cannot edit {}: {why}", self.edit.path));
        if memchr::memchr(0, old).is_some() {
            return Err(refuse("it is not a text file".into()));
        }
        (self.rewrite)(&decode(old)).map(|new| encode(&new)).map_err(refuse)
    }
}

impl State for TextEdit {
    fn needs(&self) -> Vec<Query> {
        let backup =
            self.backup_ending.as_ref().map(|ending| format!("{}{ending}", self.edit.path));
        [Edit { backup, ..self.edit.clone() }.needs(), self.owner.needs()].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let (mut draft, path) = (Draft::new(facts), &self.edit.path);
        let old = draft.files.read(path)?;
        let verb = match (&old, self.if_missing) {
            (Some(_), _) => Verb("edit", "edited"),
            (None, IfMissing::Create) => CREATE,
            (None, IfMissing::Ignore) => return Ok(Decision::done("there is no such file")),
            (None, IfMissing::Fail) => {
                return Err(Halt::refuse(format!(
                    "cannot edit {path}: it does not exist; make it first with file.managed"
                )));
            }
        };
        let new = self.rewritten(&old.unwrap_or_default())?;
        let (real, entry) = (draft.files.resolve(path)?, draft.files.target(path)?);
        let backup = self.backup_ending.as_ref().map(|ending| format!("{real}{ending}"));
        let attributes = self.owner.with_mode(&draft.files, self.mode)?;
        match (Edit { backup, attributes, ..self.edit.clone() }).draft(&mut draft.files, new)? {
            Some(diff) => {
                draft.note("diff", diff);
                draft.note_attributes(&self.owner, attributes, entry.as_ref());
            }
            None => draft.enforce(&real, &self.owner, self.mode)?,
        }
        Ok(draft.decide(verb, "the file"))
    }

    fn edits(&self) -> Vec<Claim> {
        self.parts
            .iter()
            .map(|(part, value)| Claim::new(&self.edit.path, part, value.clone()))
            .collect()
    }
}

/// Where text that is not in the file yet goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfNotFound {
    Nowhere,
    Start,
    End,
}

impl IfNotFound {
    fn declare(signature: Signature) -> Signature {
        signature.flag("append_if_not_found", false, "If nothing matches, add it at the end.").flag(
            "prepend_if_not_found",
            false,
            "If nothing matches, add it at the start.",
        )
    }

    fn read(args: &Args) -> Result<Self, Diagnostic> {
        arguments::at_most_one(args, &["append_if_not_found", "prepend_if_not_found"])?;
        Ok(match (args.flag("append_if_not_found"), args.flag("prepend_if_not_found")) {
            (true, _) => Self::End,
            (_, true) => Self::Start,
            _ => Self::Nowhere,
        })
    }

    fn index(self, lines: &lines::Lines) -> Option<usize> {
        match self {
            Self::Nowhere => None,
            Self::Start => Some(0),
            Self::End => Some(lines.len()),
        }
    }
}
