//! A repository in apt's one-line format.

use saltern_contract::files::{Attributes, Edit, Files, sha256};
use saltern_contract::{Args, Context, Decision, Facts, Observed, Prepared, State};
use saltern_model::Diagnostic;

use super::key::Key;
use super::source_line::SourceLine;
use super::{done, draft_all, is_enabled, new_change, read_all};
use crate::common::{check_one_line, set_line, without_lines};
use crate::pkg::APT_REFRESH;
use crate::script::action;

const MAIN_FILE: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

/// All that may come with a `deb` line. Any other name is dnf's, or a slip.
const ARGUMENTS: &str = "name file enabled disabled humanname comments clean_file refresh dist \
    comps architectures signedby key_url key_text aptkey allow_insecure_key gpgcheck";

struct Repository {
    args: Args,
    line: SourceLine,
    key: Option<Key>,
    present: bool,
}

pub fn managed(args: &Args, context: &Context) -> Prepared {
    if let Some((key, _)) =
        args.iter().find(|(key, _)| !ARGUMENTS.split(' ').any(|ours| ours == *key))
    {
        let error = args.invalid(key, format!("an apt repository has no `{key}`"));
        return Err(error.hint(format!("it takes {}", ARGUMENTS.replace(' ', ", "))).into());
    }
    let (line, key) = (wanted_line(args)?, Key::of(args, context)?);
    Ok(Box::new(Repository { args: args.clone(), line, key, present: true }))
}

pub fn absent(args: &Args) -> Prepared {
    Ok(Box::new(Repository {
        args: args.clone(),
        line: wanted_line(args)?,
        key: None,
        present: false,
    }))
}

fn wanted_line(args: &Args) -> Result<SourceLine, Diagnostic> {
    check_one_line(args, &["name", "dist", "comps", "architectures", "signedby", "comments"])?;
    let mut line = SourceLine::parse(args.name()).ok_or_else(|| {
        let error = args.invalid("name", format!("`{}` is not a source line", args.name()));
        error.hint("write `deb [OPTIONS] URI SUITE COMPONENT...`")
    })?;
    line.enabled = is_enabled(args);
    if let Some(suite) = args.text_if_declared("dist") {
        line.suite = suite.into();
    }
    if args.get_if_declared("comps").is_some() {
        line.components = args
            .texts_if_declared("comps")
            .join(" ")
            .replace(',', " ")
            .split_whitespace()
            .map(String::from)
            .collect();
    }
    if args.get_if_declared("comments").is_some() {
        line.comment = args.texts_if_declared("comments").join(" ").trim().into();
    }
    for (key, option) in [("architectures", "arch"), ("signedby", "signed-by")] {
        if args.get_if_declared(key).is_some() {
            line.set_option(option, &args.texts_if_declared(key).join(",").replace(' ', ""));
        }
    }
    Ok(line)
}

impl State for Repository {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let mut files = facts.files();
        let sources = self.new_sources(&files)?;
        let key_file = self.draft_key(facts, &mut files)?;
        let diff = draft_all(&mut files, FOLDER, sources)?;
        if diff.is_empty() && key_file.is_none() {
            return Ok(done(self.present));
        }
        let mut change = new_change(self.present);
        for (name, value) in
            [("key", key_file), ("diff", Some(diff).filter(|diff| !diff.is_empty()))]
        {
            if let Some(value) = value {
                change = change.change(name, value);
            }
        }
        change = files.add_to(change);
        if self.args.flag_if_declared("refresh") {
            let refresh = action("use the repository", &format!("{APT_REFRESH}refresh_index"));
            change = change.action(refresh.with_effect(|_| ()));
        }
        Ok(change.then_confirm().into())
    }
}

impl Repository {
    /// The line is kept in one file only, since apt refuses two that disagree.
    fn new_sources(&self, files: &Files) -> Observed<Vec<(String, Vec<String>)>> {
        let overlaps =
            |text: &str| SourceLine::parse(text).is_some_and(|old| self.line.overlaps(&old));
        let is_met =
            |text: &str| SourceLine::parse(text).is_some_and(|old| self.line.is_met_by(&old));
        let is_live = |text: &str| overlaps(text) && !text.trim_start().starts_with('#');
        let named = self.args.text_if_declared("file");
        let mut sources =
            read_all(files, FOLDER, ".list", &[MAIN_FILE, named.unwrap_or(MAIN_FILE)])?;
        let holder = sources.iter().find(|(_, lines)| lines.iter().any(|text| overlaps(text)));
        let home = named.or(holder.map(|(path, _)| path.as_str())).unwrap_or(MAIN_FILE).to_owned();
        for (path, lines) in &mut sources {
            if !self.present || *path != home {
                *lines = without_lines(lines, is_live);
                continue;
            }
            if self.args.flag("clean_file") && named.is_some() {
                lines.retain(|text| overlaps(text));
            }
            *lines = set_line(lines, &self.line.to_string(), overlaps, is_met);
        }
        Ok(sources)
    }

    /// Returns the key's file, if that changes.
    fn draft_key(&self, facts: &Facts, files: &mut Files) -> Observed<Option<String>> {
        let Some(key) = &self.key else { return Ok(None) };
        let path = self.line.option("signed-by").filter(|path| path.starts_with('/')).map_or_else(
            || {
                let digest: String = sha256(self.line.uri.as_bytes()).chars().take(12).collect();
                format!("/etc/apt/trusted.gpg.d/saltern-{digest}.gpg")
            },
            String::from,
        );
        let Some(contents) = key.contents_for(facts, &path)? else { return Ok(Some(path)) };
        // apt reads keys as an unprivileged user.
        let attributes = Attributes { mode: Some(0o644), ..Attributes::default() };
        let edit = Edit { makedirs: true, attributes, ..Edit::new(&path) };
        Ok(edit.draft(files, contents)?.map(|_| path))
    }
}
