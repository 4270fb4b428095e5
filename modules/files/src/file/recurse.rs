//! `file.recurse`

use std::collections::BTreeSet;

use saltern_contract::files::{FileQuery, Files, join, parent_of};
use saltern_contract::{
    Args, Claim, Content, Context, Decision, Facts, Halt, Kind, Observed, Prepared, Query, State,
    StateSpec,
};
use saltern_model::{Code, Diagnostic, clean_path};

use super::clean::Cleaning;
use super::filter::Filter;
use super::placement::Placement;
use super::tree_extras::Extras;
use crate::arguments;
use crate::claims::Claims;
use crate::draft::{CREATE, Draft, UPDATE};
use crate::source::{Origins, Rendering, TreeFile};

pub fn spec() -> StateSpec {
    let texts = || Kind::list_of(Kind::Text);
    let signature = arguments::on_path(
        "Copies a folder from the state tree to the host, recursively.",
    )
    .required("source", texts(), "salt://FOLDER. Of a list, the first that exists is used.")
    .optional("file_mode", Kind::Text, "The files' mode, or `keep` for those of the sources.")
    .flag("replace", true, "Replace the contents of files that exist.")
    .flag(
        "clean",
        false,
        "Remove what is neither in the source nor managed by a file state that this one requires.",
    )
    .optional("include_pat", texts(), "Copy only these: globs, or regular expressions after `E@`.")
    .optional("exclude_pat", texts(), "Neither copy nor clean these.")
    .optional("maxdepth", Kind::Int, "How many levels of folders to enter.")
    .optional("makedirs", Kind::Bool, "Has no effect: missing folders are always created.")
    .optional("keep_source", Kind::Bool, "Has no effect: no copy of the source is ever kept.")
    .flag("include_empty", false, "Make the source's empty folders too.")
    .flag("keep_symlinks", false, "Copy links as links, rather than what they point to.")
    .flag("force_symlinks", false, "Remove what is in the way of a copied link.")
    .optional("sym_mode", Kind::Mode, "Has no effect: a link has no mode of its own on Linux.");
    StateSpec::new(Placement::declare(Rendering::declare(signature, false)), prepare)
}

/// The first of these `salt://` folders that has files, and their paths within it.
pub fn first_folder(sources: &[String], context: &Context) -> Option<(String, Vec<String>)> {
    sources.iter().find_map(|source| {
        let folder = clean_path(&saltern_model::salt_path(source)?).ok()?;
        let within = |path: &String| path[folder.len()..].trim_start_matches('/').to_owned();
        let files: Vec<_> = context.files.list(&folder).iter().map(within).collect();
        (!files.is_empty()).then_some((folder, files))
    })
}

fn prepare(args: &Args, context: &Context) -> Prepared {
    let (path, sources) = (arguments::path(args, "name")?, args.texts("source"));
    let Some((folder, names)) = first_folder(&sources, context) else {
        let message = format!("there is no folder with files at {}", sources.join(" or "));
        let error = Diagnostic::error(Code::MissingSource, message).at(args.position("source"));
        return Err(error.hint("write salt://FOLDER, from the root of the state tree").into());
    };
    let (selection, rendering) = (Selection::read(args)?, Rendering::read(args, context)?);
    let extras = Extras::read(&folder, &names, args, context);
    let mut recurse = Recurse {
        placement: Placement::read(args, "file_mode")?,
        cleaning: Cleaning::read(args, context)?,
        force_symlinks: args.flag("force_symlinks"),
        folders: BTreeSet::from([path.clone()]),
        files: Vec::new(),
        links: Vec::new(),
        path,
    };
    let mut errors = Vec::new();
    for name in names.iter().filter(|name| !extras.is_behind_link(name) && selection.has(name)) {
        let target = recurse.add(name);
        let file = TreeFile::open(&format!("{folder}/{name}"), context).map_err(Diagnostic::from);
        match file.and_then(|file| rendering.source(file.into(), &target)) {
            Ok(origins) => recurse.files.push((target, origins)),
            Err(error) => errors.push(error.at(args.position("source"))),
        }
    }
    for (name, target) in extras.links.into_iter().filter(|(name, _)| selection.has(name)) {
        let path = recurse.add(&name);
        recurse.links.push((path, target));
    }
    for name in extras.folders.iter().filter(|name| selection.has(name)) {
        let path = recurse.add(name);
        recurse.folders.insert(path);
    }
    if let Some(cleaning) = &mut recurse.cleaning {
        cleaning.kept.extend(recurse.folders.iter().cloned());
    }
    if errors.is_empty() { Ok(Box::new(recurse)) } else { Err(errors) }
}

struct Selection {
    included: Filter,
    excluded: Filter,
    depth: Option<i128>,
}

impl Selection {
    fn read(args: &Args) -> Result<Self, Diagnostic> {
        let (included, excluded) =
            (Filter::read(args, "include_pat")?, Filter::read(args, "exclude_pat")?);
        Ok(Self { included, excluded, depth: args.int("maxdepth") })
    }

    fn has(&self, name: &str) -> bool {
        self.depth.is_none_or(|depth| name.matches('/').count() as i128 <= depth)
            && (self.included.is_empty() || self.included.matches(name) == Ok(true))
            && self.excluded.matches(name) == Ok(false)
    }
}

/// All paths are those on the host.
struct Recurse {
    path: String,
    /// Sorted, so each comes after its parent.
    folders: BTreeSet<String>,
    files: Vec<(String, Origins)>,
    links: Vec<(String, String)>,
    placement: Placement,
    force_symlinks: bool,
    cleaning: Option<Cleaning>,
}

impl Recurse {
    /// Records the folders above `name`, spares it from `clean`, and returns its path.
    fn add(&mut self, name: &str) -> String {
        let above = name.match_indices('/').map(|(end, _)| join(&self.path, &name[..end]));
        self.folders.extend(above);
        let path = join(&self.path, name);
        if let Some(cleaning) = &mut self.cleaning {
            cleaning.kept.push(path.clone());
        }
        path
    }

    /// Removes what is in the way of `wanted` if that is allowed, and otherwise refuses.
    fn clear(&self, draft: &mut Draft, path: &str, wanted: &str, may: bool) -> Observed<()> {
        if !may {
            return Err(Halt::refuse(format!(
                "{path} is not {wanted}; remove it first with file.absent"
            )));
        }
        draft.note("replaced by", wanted);
        draft.files.remove(path)
    }

    fn draft_folder(&self, draft: &mut Draft, path: &str) -> Observed<()> {
        let Placement { owner, dir_mode, .. } = &self.placement;
        if draft.files.target(path)?.is_some_and(|found| found.is_folder()) {
            return draft.enforce(&draft.files.resolve(path)?, owner, *dir_mode);
        }
        if draft.files.entry(path)?.is_some() {
            self.clear(draft, path, "a folder", self.cleaning.is_some() && path != self.path)?;
        }
        let attributes = owner.with_mode(&draft.files, *dir_mode)?;
        draft.make_folders(parent_of(path), attributes)?;
        draft.note("new", "folder");
        draft.files.make_folder(path, attributes)
    }

    fn draft_file(&self, draft: &mut Draft, path: &str, origins: &Origins) -> Observed<()> {
        if draft.files.target(path)?.is_some_and(|found| found.is_folder()) {
            self.clear(draft, path, "a file", self.cleaning.is_some() && self.placement.replace)?;
        }
        self.placement.draft(draft, path, Some(origins))
    }

    fn draft_link(&self, draft: &mut Draft, path: &str, target: &str) -> Observed<()> {
        let owner = &self.placement.owner;
        match draft.files.entry(path)?.as_ref().map(|found| found.link_target()) {
            Some(Some(found)) if found == target => return draft.enforce(path, owner, None),
            Some(None) => self.clear(draft, path, "a link", self.force_symlinks)?,
            _ => {}
        }
        draft.note("target", target);
        draft.files.link(path, target, owner.with_mode(&draft.files, None)?)
    }
}

impl State for Recurse {
    fn contents(&self) -> Vec<Content> {
        let within = |path: &String| path.strip_prefix(&self.path).unwrap_or(path).to_owned();
        let files = self
            .files
            .iter()
            .flat_map(|(path, origins)| origins.contents(&within(path), &self.placement.mode));
        let links = self.links.iter().map(|(path, target)| {
            Content::of_bytes(within(path) + " (link)", target.as_bytes().into())
        });
        files.chain(links).collect()
    }

    fn needs(&self) -> Vec<Query> {
        let folders = self.folders.iter().cloned().map(match self.cleaning {
            Some(_) => FileQuery::Listing,
            None => FileQuery::Target,
        });
        let links = self.links.iter().map(|(path, _)| FileQuery::Entry(path.clone()));
        let files = self.files.iter().flat_map(|(path, it)| self.placement.needs(path, Some(it)));
        folders
            .chain(links)
            .map(Query::from)
            .chain(files)
            .chain(self.placement.owner.needs())
            .collect()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let mut draft = Draft::new(facts);
        let verb = if draft.files.target(&self.path)?.is_some() { UPDATE } else { CREATE };
        for path in &self.folders {
            draft.under(path, |draft| self.draft_folder(draft, path))?;
        }
        Files::together(self.files.iter().map(|(path, origins)| {
            draft.under(path, |draft| self.draft_file(draft, path, origins))
        }))?;
        for (path, target) in &self.links {
            draft.under(path, |draft| self.draft_link(draft, path, target))?;
        }
        if let Some(cleaning) = &self.cleaning {
            cleaning.draft(&mut draft, &self.path)?;
        }
        Ok(draft.decide(verb, "the folder"))
    }

    fn claims(&self) -> Vec<Claim> {
        Claims::on(&self.path).exists(true).with("type", Some("a folder")).into_vec()
    }
}
