//! Whether an archive needs unpacking, and what must give way first.

use std::collections::BTreeSet;

use saltern_contract::files::{Attributes, FileQuery, Files, Source, Write, join, parent_of};
use saltern_contract::{
    Args, Change, Context, Decision, Facts, Halt, Observed, Prepared, Query, State,
};
use saltern_model::Value;

use super::format::Format;
use super::listing;
use super::record::Record;
use super::unpack::Unpack;
use crate::arguments;
use crate::draft::{Draft, UPDATE};
use crate::file::directory::Inside;
use crate::owner::Owner;
use crate::source::{Origin, Origins};

pub fn prepare(args: &Args, context: &Context) -> Prepared {
    if !args.flag("source") {
        return Err(arguments::missing(args, "source", "archive.extracted needs `source`").into());
    }
    arguments::at_most_one(args, &["clean", "clean_parent"])?;
    let optional_path = |key| args.flag(key).then(|| arguments::path(args, key)).transpose();
    let (folder, origins) = (arguments::path(args, "name")?, Origins::read(args, context)?);
    let source = origins.iter().next().map(Origin::shown).unwrap_or_default();
    let is_remembered = origins.iter().any(|origin| matches!(origin, Origin::Url { .. }))
        || args.flag("source_hash_update")
        || args.flag("skip_files_list_verify");
    let record = Record::path(&[&folder, &source, args.required_text("options")]);
    Ok(Box::new(Extracted {
        format: Format::read(args, &source)?,
        unfinished: join(
            &folder,
            &format!(".saltern-unfinished-{}", source.rsplit('/').next().unwrap_or_default()),
        ),
        record: is_remembered.then_some(record),
        if_missing: optional_path("if_missing")?,
        owned_path: optional_path("enforce_ownership_on")?,
        owner: Owner::read(args),
        args: args.clone(),
        folder,
        origins,
    }))
}

struct Extracted {
    folder: String,
    origins: Origins,
    format: Format,
    /// A file that exists while the archive is being unpacked, so that a broken run is redone.
    unfinished: String,
    record: Option<String>,
    if_missing: Option<String>,
    owner: Owner,
    owned_path: Option<String>,
    args: Args,
}

impl State for Extracted {
    fn needs(&self) -> Vec<Query> {
        let paths =
            self.if_missing.iter().chain([&self.unfinished]).cloned().map(FileQuery::Target);
        let own = paths.chain(self.record.clone().map(FileQuery::Contents));
        own.map(Query::from).chain(self.owner.needs()).collect()
    }

    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        facts.need(self.needs())?;
        let mut draft = Draft::new(facts);
        let exists = |path: &String| Ok(draft.files.target(path)?.is_some());
        let is_forced = self.args.flag("overwrite") || exists(&self.unfinished)?;
        let is_skipped =
            !is_forced && self.if_missing.as_ref().map_or(Observed::Ok(false), exists)?;
        let is_tracked = self.args.flag("source_hash_update");
        if is_skipped && !is_tracked && self.owner.with_mode(&draft.files, None)?.is_empty() {
            return Ok(Decision::done("the path of `if_missing` exists"));
        }
        let origin = self.origins.choose(&draft.files)?;
        let record = self.current_record(facts, origin)?;
        let is_trusted = record.is_some() && self.args.flag("skip_files_list_verify");
        let is_new = record.is_none() && is_tracked;
        let members = match record {
            Some(record) => Some(record.members),
            None => listing::members(facts, origin, &self.format)?,
        };
        let Some(members) = members else {
            draft.is_uncertain = true;
            return self.unpack(draft, origin, Vec::new());
        };
        self.check_top_level(&members)?;
        let is_whole = is_skipped || is_trusted || self.is_whole(&mut draft, &members)?;
        if is_forced || is_new || !is_whole {
            return self.unpack(draft, origin, members);
        }
        for path in self.owned_paths(&members) {
            self.enforce_owner(&mut draft, &path)?;
        }
        Ok(draft.decide(UPDATE, "what was extracted"))
    }
}

impl Extracted {
    /// The host's record, if it is of this very archive.
    fn current_record(&self, facts: &Facts, origin: &Origin) -> Observed<Option<Record>> {
        let files = facts.files();
        let record = self.record.as_ref().map(|path| Record::load(&files, path)).transpose()?;
        let Some(record) = record.flatten() else { return Ok(None) };
        let is_unverified = matches!(origin, Origin::Url { expected: None, .. });
        let is_current = is_unverified && !self.args.flag("source_hash_update")
            || origin.checksum(facts, &files)?.to_string() == record.checksum;
        Ok(is_current.then_some(record))
    }

    fn check_top_level(&self, members: &[String]) -> Observed<()> {
        let is_one_folder =
            top_level(members).len() == 1 && members.iter().all(|it| it.contains('/'));
        if self.args.flag("enforce_toplevel") && !is_one_folder {
            return Err(Halt::refuse(format!(
                "the archive has no single top-level folder, so its files would be scattered over {}; if that \
                 is meant, add `enforce_toplevel: false`",
                self.folder
            )));
        }
        Ok(())
    }

    /// Whether every member is there. One of the wrong type is removed, if that is allowed.
    fn is_whole(&self, draft: &mut Draft, members: &[String]) -> Observed<bool> {
        let paths: Vec<_> = members.iter().map(|member| join(&self.folder, member)).collect();
        let look = |path: &String| match path.ends_with('/') {
            true => draft.files.target(path),
            false => draft.files.entry(path),
        };
        let found = Files::together(paths.iter().map(look))?;
        let mut is_whole = found.iter().all(Option::is_some);
        for (path, entry) in paths.iter().zip(found) {
            let Some(entry) = entry.filter(|it| it.is_folder() != path.ends_with('/')) else {
                continue;
            };
            if !["force", "clean", "clean_parent"].iter().any(|key| self.args.flag(key)) {
                let kind = entry.kind.describe();
                return Err(Halt::refuse(format!(
                    "{path} is {kind}, and is not in the archive; add `force: true` to replace it"
                )));
            }
            remove(draft, path)?;
            is_whole = false;
        }
        Ok(is_whole)
    }

    fn owned_paths(&self, members: &[String]) -> Vec<String> {
        match (&self.owner, &self.owned_path) {
            (Owner { user: None, group: None }, _) => Vec::new(),
            (_, Some(path)) => vec![path.clone()],
            _ => top_level(members).into_iter().map(|name| join(&self.folder, name)).collect(),
        }
    }

    fn enforce_owner(&self, draft: &mut Draft, path: &str) -> Observed<()> {
        let Some(entry) = draft.files.entry(path)? else { return Ok(()) };
        draft.under(path, |draft| {
            draft.enforce(path, &self.owner, None)?;
            if entry.is_folder() {
                Inside::owned_by(self.owner.clone()).draft(draft, path)
            } else {
                Ok(())
            }
        })
    }

    fn unpack(
        &self,
        mut draft: Draft,
        origin: &Origin,
        members: Vec<String>,
    ) -> Observed<Decision> {
        let checksum = origin.checksum(draft.facts, &draft.files)?;
        let (top, mut strays) = (top_level(&members), Vec::new());
        let cleans = self.args.flag("clean") || self.args.flag("clean_parent");
        if self.args.flag("clean_parent") {
            let names = draft.files.list(&self.folder)?.into_iter();
            let others =
                names.filter(|it| !top.contains(it.as_str()) && !it.starts_with(".saltern-"));
            let folder = draft.files.resolve(&self.folder)?;
            strays.extend(others.map(|name| join(&folder, &name)));
        }
        let replaced = top.iter().filter(|_| cleans).map(|name| join(&self.folder, name));
        for path in replaced.chain(strays.clone()) {
            remove(&mut draft, &path)?;
        }
        // The host removes nothing until the archive is unpacked.
        let removal =
            Box::new(std::mem::replace(&mut draft.files, draft.facts.files()).into_action());
        let owner = self.owner.with_mode(&draft.files, None)?;
        self.make_folder(&mut draft, owner)?;
        draft.note("extracted", self.reported(&members));
        draft.is_uncertain |= matches!(origin, Origin::Url { .. });
        let expand = |path: &String| draft.files.expand_home(path);
        let unpack = Unpack {
            shown: origin.shown(),
            folder: draft.files.resolve(&self.folder)?,
            source: match origin {
                Origin::Host { path, .. } => Source::Copy(expand(path)?),
                other => other.source(&checksum),
            },
            format: self.format.clone(),
            cleans,
            force: self.args.flag("force"),
            strays,
            removal,
            unfinished: expand(&self.unfinished)?,
            owner,
            owned_paths: self.owned_paths(&members).iter().map(expand).collect::<Observed<_>>()?,
            record_path: self.record.as_ref().map(expand).transpose()?,
            record: Record { checksum: checksum.to_string(), members },
        };
        let change = Change::new("would extract the archive", "extracted the archive");
        Ok(draft.into_change(change).action(unpack).into())
    }

    /// A new folder is never there without its mark, or `if_missing` could take it for the archive's.
    fn make_folder(&self, draft: &mut Draft, owner: Attributes) -> Observed<()> {
        let attributes = Attributes { gid: None, ..owner };
        match draft.files.target(&self.folder)? {
            Some(entry) if entry.is_folder() => return Ok(()),
            Some(_) if self.args.flag("clean_parent") => remove(draft, &self.folder)?,
            _ => {}
        }
        let folder = draft.files.resolve(&self.folder)?;
        draft.make_folders(parent_of(&folder), attributes)?;
        draft.files.make_whole(&folder)?;
        draft.make_folders(&folder, attributes)?;
        draft.files.write(&self.unfinished, Write::new(Vec::new(), Attributes::default()))
    }

    fn reported(&self, members: &[String]) -> Value {
        let most = self.args.int("trim_output").and_then(|most| most.try_into().ok());
        let most = most.filter(|most| *most > 0).unwrap_or(100);
        let more = members.len().checked_sub(most).filter(|more| *more > 0);
        Value::list(
            members.iter().take(most).cloned().chain(more.map(|more| format!("and {more} more"))),
        )
    }
}

pub fn top_level(members: &[String]) -> BTreeSet<&str> {
    members.iter().filter_map(|member| member.split('/').next()).collect()
}

fn remove(draft: &mut Draft, path: &str) -> Observed<()> {
    if draft.files.entry(path)?.is_some() {
        draft.files.remove(path)?;
        draft.note_among("removed", path);
    }
    Ok(())
}
