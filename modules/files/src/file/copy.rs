//! `file.copy` and `file.rename`, whose sources are on the host.

use saltern_contract::files::{
    Attributes, Entry, EntryKind, FileQuery, Files, Source, Write, aside_path, join, parent_of,
    staging_path,
};
use saltern_contract::{
    Args, Decision, Facts, Halt, Kind, Observed, Query, Signature, State, StateSpec,
};
use saltern_model::Diagnostic;

use crate::arguments;
use crate::draft::{Draft, Verb};
use crate::owner::{Owner, folder_mode_for};

const TAKEN: &str = "the path exists, and `force` is false";

fn signature(about: &str) -> Signature {
    arguments::makedirs(arguments::on_path(about))
        .required("source", Kind::Text, "A path on the host.")
        .flag("force", false, "Replace the destination if it exists, on every run.")
}

pub fn copy() -> StateSpec {
    let signature = Owner::declare(signature("A copy of a file or folder that is on the host."))
        .optional("mode", Kind::Mode, "The copy's mode; by default the source's.")
        .optional("dir_mode", Kind::Mode, "The mode of folders that `makedirs` makes.")
        .flag("preserve", false, "Keep the source's mode and owner.")
        .flag("subdir", false, "If `name` is a folder, put the copy inside it.");
    StateSpec::new(signature, |args, _| {
        let preserve = args.flag("preserve");
        Ok(Box::new(Copy {
            ends: Ends::read(args, "source", "name")?,
            owner: if preserve { Owner::default() } else { Owner::read(args) },
            mode: args.mode("mode").filter(|_| !preserve),
            dir_mode: args.mode("dir_mode"),
            preserve,
            subdir: args.flag("subdir"),
        }))
    })
}

pub fn rename() -> StateSpec {
    StateSpec::new(
        signature("Moves a file, link or folder, unless it is gone already."),
        |args, _| Ok(Box::new(Rename(Ends::read(args, "source", "name")?))),
    )
}

#[derive(Clone)]
pub struct Ends {
    pub from: String,
    pub to: String,
    pub force: bool,
    pub makedirs: bool,
}

impl Ends {
    pub fn read(args: &Args, from: &str, to: &str) -> Result<Self, Diagnostic> {
        let (from, to) = (arguments::path(args, from)?, arguments::path(args, to)?);
        Ok(Self {
            from,
            to,
            force: args.flag_if_declared("force"),
            makedirs: args.flag_if_declared("makedirs"),
        })
    }

    fn needs(&self) -> Vec<Query> {
        [&self.from, &self.to].map(|path| FileQuery::Entry(path.clone()).into()).into()
    }

    /// The path that takes the source's last name inside `to`, if that is a folder.
    pub fn into_folder(mut self, files: &Files) -> Observed<Self> {
        if files.target(&self.to)?.is_some_and(|entry| entry.is_folder()) {
            self.to = join(&self.to, self.from.rsplit('/').next().unwrap_or_default());
        }
        Ok(self)
    }

    /// Removes what is at `to`, unless the source would go with it.
    fn clear(&self, draft: &mut Draft) -> Observed<()> {
        if draft.files.entry(&self.to)?.is_some() {
            draft.files.remove(&self.to)?;
            draft.note("removed", &self.to);
        }
        match draft.files.entry(&self.from)? {
            Some(_) => Ok(()),
            None => Err(Halt::refuse(format!("replacing {} would remove the source", self.to))),
        }
    }
}

#[derive(Clone)]
pub struct Copy {
    pub ends: Ends,
    pub owner: Owner,
    pub mode: Option<u32>,
    pub dir_mode: Option<u32>,
    pub preserve: bool,
    pub subdir: bool,
}

impl State for Copy {
    fn needs(&self) -> Vec<Query> {
        [self.ends.needs(), self.owner.needs()].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let mut draft = Draft::new(facts);
        let ends = self.ends.clone();
        let ends = if self.subdir { ends.into_folder(&draft.files)? } else { ends };
        let Some(source) = draft.files.target(&ends.from)? else {
            return Err(Halt::refuse(format!("the source {} does not exist", ends.from)));
        };
        let old = draft.files.entry(&ends.to)?;
        if old.is_some() && !ends.force {
            return Ok(Decision::done(TAKEN));
        }
        let (from, owner) =
            (draft.files.resolve(&ends.from)?, self.owner.or_own_group(&draft.files)?);
        let mode = self.mode.unwrap_or(source.mode);
        // One file replaces another in one step.
        if !(source.is_file() && old.is_none_or(|old| !old.is_folder())) {
            Ends { from: from.clone(), ..ends.clone() }.clear(&mut draft)?;
        }
        if ends.makedirs {
            let folder_mode = self.dir_mode.unwrap_or(folder_mode_for(mode));
            draft.make_folders(
                parent_of(&ends.to),
                owner.with_mode(&draft.files, Some(folder_mode))?,
            )?;
        }
        let owner = owner.with_mode(&draft.files, None)?;
        if source.is_folder() {
            draft.files.make_whole(&ends.to)?;
        }
        self.copy_tree(&mut draft.files, (&from, &source, mode), &ends.to, owner)?;
        draft.note("copied from", &ends.from);
        Ok(draft.decide(Verb("copy", "copied"), source.kind.describe()))
    }
}

impl Copy {
    fn copy_tree(
        &self,
        files: &mut Files,
        (from, top, top_mode): (&str, &Entry, u32),
        to: &str,
        owner: Attributes,
    ) -> Observed<()> {
        let mut items = files.walk(from, usize::MAX)?;
        let mut top = top.clone();
        top.mode = top_mode;
        items.insert(0, (from.to_owned(), top));
        let identity = files.identity()?;
        let mut closed_folders = Vec::new();
        for (path, entry) in items {
            let copy = format!(
                "{to}{}",
                path.strip_prefix(from.trim_end_matches('/')).unwrap_or_default()
            );
            let own = Attributes {
                mode: Some(entry.mode),
                uid: Some(identity.uid),
                gid: Some(identity.gid),
            };
            let attributes = if self.preserve { Attributes::of(&entry) } else { owner.or(own) };
            match &entry.kind {
                EntryKind::Folder => {
                    files.make_folder(
                        &copy,
                        Attributes { mode: Some(entry.mode | 0o700), ..attributes },
                    )?;
                    closed_folders.push((copy, attributes));
                }
                EntryKind::Link(target) => files.link(&copy, target, attributes)?,
                EntryKind::File if self.preserve => files.copy(&path, &copy, attributes)?,
                EntryKind::File | EntryKind::Special => {
                    let write = Write::new(Source::Copy(path), attributes);
                    files.write(&copy, Write { follow_link: false, ..write })?;
                }
            }
        }
        // A folder that we may not write gets that mode once it is filled.
        let mut inner_first = closed_folders.into_iter().rev();
        inner_first.try_for_each(|(folder, attributes)| {
            files.set_attributes(&folder, attributes).map(drop)
        })
    }
}

pub struct Rename(pub Ends);

impl Rename {
    /// What a move that was cut short may have left.
    fn remains(&self) -> [String; 3] {
        let Ends { from, to, .. } = &self.0;
        [staging_path(to), aside_path(to), aside_path(from)]
    }

    fn finish(&self, mut draft: Draft) -> Observed<Decision> {
        if draft.files.entry(&self.0.to)?.is_some() {
            self.remains().iter().try_for_each(|path| draft.files.remove(path))?;
        }
        if !draft.files.has_writes() {
            return Ok(Decision::done(format!("{} is gone already", self.0.from)));
        }
        draft.note("moved from", &self.0.from);
        Ok(draft.decide(Verb("finish", "finished"), "an earlier move"))
    }
}

/// Each path from `top` down, with its kind and the digest of its contents.
fn inventory(files: &Files, top: &str) -> Observed<Vec<(String, EntryKind, Option<String>)>> {
    let Some(entry) = files.entry(top)? else { return Ok(Vec::new()) };
    let below =
        if entry.kind == EntryKind::Folder { files.walk(top, usize::MAX)? } else { Vec::new() };
    Files::together([(top.to_owned(), entry)].into_iter().chain(below).map(|(path, entry)| {
        let digest = if entry.kind == EntryKind::File { files.digest(&path)? } else { None };
        Ok((path.strip_prefix(top).unwrap_or(&path).into(), entry.kind, digest))
    }))
}

impl State for Rename {
    fn needs(&self) -> Vec<Query> {
        [self.0.needs(), self.remains().map(|path| FileQuery::Entry(path).into()).into()].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let (ends, mut draft) = (&self.0, Draft::new(facts));
        let Some(source) = draft.files.entry(&ends.from)? else {
            return self.finish(draft);
        };
        if draft.files.entry(&ends.to)?.is_some() && !ends.force {
            let (Ends { from, to, .. }, staging) = (ends, staging_path(&ends.to));
            if draft.files.entry(&staging)?.is_some() && draft.files.list(&staging)?.is_empty() {
                if inventory(&draft.files, from)? == inventory(&draft.files, to)? {
                    draft.files.remove(from)?;
                    return self.finish(draft);
                }
                return Err(Halt::refuse(format!(
                    "an earlier move was interrupted after it had copied {from} to {to}, and the two \
                     now differ; if {to} is right, remove {from}, and otherwise add `force: true`"
                )));
            }
            return Ok(Decision::done(TAKEN));
        }
        ends.clear(&mut draft)?;
        if ends.makedirs {
            draft.make_folders(parent_of(&ends.to), Attributes::default())?;
        }
        draft.files.rename(&ends.from, &ends.to)?;
        draft.note("moved from", &ends.from);
        Ok(draft.decide(Verb("move", "moved"), source.kind.describe()))
    }
}
