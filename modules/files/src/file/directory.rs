//! `file.directory`

use saltern_contract::files::{Entry, FileQuery, Files, parent_of};
use saltern_contract::{
    Args, Claim, Context, Decision, Facts, Failure, Halt, Kind, Observed, Prepared, Query, State,
    StateSpec,
};
use saltern_model::Diagnostic;

use super::clean::Cleaning;
use super::obstacle::Obstacle;
use crate::arguments;
use crate::claims::Claims;
use crate::draft::{CREATE, Draft, UPDATE};
use crate::owner::Owner;

pub fn spec() -> StateSpec {
    let aspects = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
    let signature = Owner::declare(arguments::on_path("A folder with a given mode and owner."))
        .optional("dir_mode", Kind::Mode, "The folder's mode.")
        .optional("mode", Kind::Mode, "The folder's mode, unless `dir_mode` is given.")
        .optional("file_mode", Kind::Mode, "With `recurse`, the mode of files; else the folder's.")
        .optional(
            "recurse",
            Kind::list_of(Kind::one_of(&aspects)),
            "What to set on everything inside too. `silent` reports only a count.",
        )
        .optional(
            "max_depth",
            Kind::Int,
            "How many levels `recurse` reaches; 1 is what the folder itself holds.",
        )
        .flag("children_only", false, "Leave the mode and owner of the folder itself alone.")
        .flag("follow_symlinks", false, "Have `recurse` change what links point to.")
        .flag("allow_symlink", true, "Accept a link to a folder.")
        .flag("clean", false, "Remove everything in it, except what is managed by file states that this one requires.")
        .optional(
            "exclude_pat",
            Kind::list_of(Kind::Text),
            "Paths that `clean` keeps: globs, or regular expressions after `E@`.",
        )
        .unsupported(&arguments::WINDOWS);
    StateSpec::new(Obstacle::declare(arguments::makedirs(signature)), prepare)
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    let mode = args.mode("dir_mode").or(args.mode("mode"));
    arguments::at_most_one(args, &["clean", "max_depth"])?;
    Ok(Box::new(Directory {
        path: arguments::path(args, "name")?,
        owner: Owner::read(args),
        mode,
        makedirs: args.flag("makedirs"),
        children_only: args.flag("children_only"),
        allow_symlink: args.flag("allow_symlink"),
        obstacle: Obstacle::read(args),
        inside: args.flag("recurse").then(|| Inside::read(args, mode)).transpose()?,
        cleaning: Cleaning::read(args, context)?,
    }))
}

struct Directory {
    path: String,
    owner: Owner,
    mode: Option<u32>,
    makedirs: bool,
    children_only: bool,
    allow_symlink: bool,
    obstacle: Obstacle,
    inside: Option<Inside>,
    cleaning: Option<Cleaning>,
}

impl State for Directory {
    fn needs(&self) -> Vec<Query> {
        let own = match self.inside.is_some() || self.cleaning.is_some() {
            true => FileQuery::Listing(self.path.clone()),
            false => FileQuery::Target(self.path.clone()),
        };
        [vec![own.into()], self.owner.needs()].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let mut draft = Draft::new(facts);
        match draft.files.entry(&self.path)? {
            Some(found) if self.accepts(&draft.files, &found)? => {
                self.update(&mut draft)?;
                return Ok(draft.decide(UPDATE, "the folder"));
            }
            Some(found) => self.obstacle.clear(&mut draft, &self.path, &found, "a folder")?,
            None => {}
        }
        let attributes = self.owner.with_mode(&draft.files, self.mode)?;
        if self.makedirs {
            draft.make_folders(parent_of(&self.path), attributes)?;
        }
        draft.files.make_folder(&self.path, attributes).map_err(|halt| self.not_made(halt))?;
        draft.note_among("new folders", &self.path);
        draft.note_attributes(&self.owner, attributes, None);
        Ok(draft.decide(CREATE, "the folder"))
    }

    fn claims(&self) -> Vec<Claim> {
        let claims = Claims::on(&self.path).exists(true).with("type", Some("a folder"));
        if self.children_only { claims } else { claims.attributes(&self.owner, self.mode) }
            .into_vec()
    }
}

impl Directory {
    fn accepts(&self, files: &Files, found: &Entry) -> Observed<bool> {
        let may_be_link = self.allow_symlink && !self.obstacle.force;
        Ok(found.is_folder()
            || may_be_link && files.target(&self.path)?.is_some_and(|it| it.is_folder()))
    }

    /// Salt counts a folder that it could not make among the changes, and scripts see that.
    fn not_made(&self, halt: Halt) -> Halt {
        match halt {
            Halt::Failed(failure) => {
                Failure { not_done: Some(self.path.clone()), ..failure }.into()
            }
            needs => needs,
        }
    }

    fn update(&self, draft: &mut Draft) -> Observed<()> {
        let folder = draft.files.resolve(&self.path)?;
        if !self.children_only {
            draft.enforce(&folder, &self.owner, self.mode)?;
        }
        if let Some(cleaning) = &self.cleaning {
            cleaning.draft(draft, &folder)?;
        }
        self.inside.iter().try_for_each(|inside| inside.draft(draft, &folder))
    }
}

/// What `recurse` sets on the things in a folder.
#[derive(Default)]
pub struct Inside {
    owner: Owner,
    file_mode: Option<u32>,
    dir_mode: Option<u32>,
    ignore_files: bool,
    ignore_dirs: bool,
    silent: bool,
    follow_symlinks: bool,
    max_depth: Option<usize>,
}

impl Inside {
    pub fn owned_by(owner: Owner) -> Self {
        Self { owner, silent: true, ..Self::default() }
    }

    fn read(args: &Args, dir_mode: Option<u32>) -> Result<Self, Diagnostic> {
        let has = |aspect: &str| args.texts("recurse").iter().any(|given| given == aspect);
        if let Some(key) = ["user", "group"].into_iter().find(|key| has(key) && !args.flag(key)) {
            let message = format!("`recurse` lists `{key}`, and no `{key}` is given");
            return Err(arguments::missing(args, key, &message));
        }
        let Owner { user, group } = Owner::read(args);
        Ok(Self {
            owner: Owner {
                user: user.filter(|_| has("user")),
                group: group.filter(|_| has("group")),
            },
            file_mode: args.mode("file_mode").or(dir_mode).filter(|_| has("mode")),
            dir_mode: dir_mode.filter(|_| has("mode")),
            ignore_files: has("ignore_files"),
            ignore_dirs: has("ignore_dirs"),
            silent: has("silent"),
            follow_symlinks: args.flag("follow_symlinks"),
            max_depth: args.int("max_depth").and_then(|depth| depth.try_into().ok()),
        })
    }

    pub fn draft(&self, draft: &mut Draft, folder: &str) -> Observed<()> {
        let mut found = draft.files.walk(folder, self.max_depth.unwrap_or(usize::MAX))?;
        if self.follow_symlinks {
            let files = &draft.files;
            let follow = |(path, _): &(String, Entry)| {
                Ok(Some(files.resolve(path)?).zip(files.target(path)?))
            };
            found = Files::together(found.iter().map(follow))?.into_iter().flatten().collect();
        }
        found.retain(
            |(_, entry)| !if entry.is_folder() { self.ignore_dirs } else { self.ignore_files },
        );
        // Neighbours that need the same change share one command.
        found.sort_by_key(|(_, entry)| !entry.is_folder());
        let before = draft.changes.len();
        for (path, entry) in found {
            let mode = if entry.is_folder() { self.dir_mode } else { self.file_mode };
            draft.under(&path, |draft| draft.enforce(&path, &self.owner, mode))?;
        }
        let count = draft.changes.len() - before;
        if self.silent && count > 0 {
            draft.changes.truncate(before);
            draft.note(folder, format!("mode or owner of {count} inside"));
        }
        Ok(())
    }
}
