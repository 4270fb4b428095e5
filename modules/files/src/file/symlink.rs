//! `file.symlink`

use std::path::{Path, PathBuf};

use saltern_contract::files::{Attributes, FileQuery, parent_of};
use saltern_contract::{Args, Claim, Decision, Facts, Kind, Observed, Query, State, StateSpec};
use saltern_model::Diagnostic;

use super::obstacle::Obstacle;
use crate::arguments;
use crate::claims::Claims;
use crate::draft::{CREATE, Draft, UPDATE};
use crate::owner::Owner;

pub fn spec() -> StateSpec {
    let signature = Owner::declare(arguments::on_path("A symbolic link."))
        .required("target", Kind::Text, "What it points to, which need not exist.")
        .optional("mode", Kind::Mode, "The mode of folders that `makedirs` makes.")
        .flag("atomic", false, "Replace a file that is in the way, in one step.")
        .flag("inherit_user_and_group", false, "Keep the owner of a link that is replaced.")
        .unsupported(&["disallow_copy_and_unlink", "follow_symlinks"])
        .unsupported(&arguments::WINDOWS);
    let signature = Obstacle::declare(arguments::makedirs(signature));
    StateSpec::new(signature, |args, _| Ok(Box::new(Symlink::read(args, "name", "target")?)))
}

pub struct Symlink {
    path: String,
    target: String,
    owner: Owner,
    makedirs: bool,
    dir_mode: Option<u32>,
    atomic: bool,
    inherit_owner: bool,
    obstacle: Obstacle,
}

impl Symlink {
    pub fn read(args: &Args, path_key: &str, target_key: &str) -> Result<Self, Diagnostic> {
        let target = args.required_text(target_key);
        if target.is_empty() {
            return Err(args
                .invalid(target_key, "the target is empty")
                .hint("check its variables"));
        }
        Ok(Self {
            path: arguments::path(args, path_key)?,
            target: target.into(),
            owner: Owner::read(args),
            makedirs: args.flag_if_declared("makedirs"),
            dir_mode: arguments::mode_if_declared(args, "mode"),
            atomic: args.flag_if_declared("atomic"),
            inherit_owner: args.flag_if_declared("inherit_user_and_group"),
            obstacle: Obstacle::read(args),
        })
    }
}

impl State for Symlink {
    fn needs(&self) -> Vec<Query> {
        [vec![FileQuery::Entry(self.path.clone()).into()], self.owner.needs()].concat()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let mut draft = Draft::new(facts);
        let (old, owner) = (draft.files.entry(&self.path)?, self.owner.or_own_group(&draft.files)?);
        let mut attributes = owner.with_mode(&draft.files, None)?;
        draft.note("target", &self.target);
        match old.as_ref().map(|old| (old, old.link_target())) {
            Some((_, Some(target))) if Path::new(target) == Path::new(&self.target) => {
                draft.changes.clear();
                draft.enforce(&self.path, &owner, None)?;
                return Ok(draft.decide(UPDATE, "the link"));
            }
            Some((old, Some(target))) => {
                draft.note("target", format!("{} (was {target})", self.target));
                if self.inherit_owner {
                    attributes = attributes.or(Attributes::of(old));
                }
            }
            Some((old, None)) if self.atomic && !old.is_folder() => {}
            Some((old, None)) => self.obstacle.clear(&mut draft, &self.path, old, "a link")?,
            None if self.makedirs => {
                let attributes = owner.with_mode(&draft.files, self.dir_mode)?;
                draft.make_folders(parent_of(&self.path), attributes)?;
            }
            None => {}
        }
        draft.files.link(&self.path, &self.target, attributes)?;
        Ok(draft.decide(if old.is_some() { UPDATE } else { CREATE }, "the link"))
    }

    fn claims(&self) -> Vec<Claim> {
        let target: PathBuf = Path::new(&self.target).components().collect();
        Claims::on(&self.path).exists(true).with("target", target.to_str()).into_vec()
    }
}
