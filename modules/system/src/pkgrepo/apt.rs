//! A repository of apt's, named by a source line and kept in a file of either format.

use saltern_contract::files::{Attributes, Edit, Files, parent_of, sha256};
use saltern_contract::{Args, Change, Context, Decision, Facts, Observed, Prepared, Script, State};
use saltern_model::Diagnostic;
use saltern_transport::{Input, quote};

use super::key::Key;
use super::source_line::SourceLine;
use super::sources::Sources;
use super::{done, draft_all, is_enabled, new_change, read_all};
use crate::common::{check_one_line, read_lines};
use crate::pkg::APT_REFRESH;
use crate::script::{SCRATCH, action, request, words};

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
        let (line, sources) = self.new_sources(&files)?;
        let key = self.draft_key(facts, &mut files)?;
        let trial = self.trial(facts, &line, &sources, key.as_ref())?;
        let diff = draft_all(&mut files, FOLDER, sources)?;
        if diff.is_empty() && key.is_none() {
            return Ok(done(self.present).warnings(self.unread_file()));
        }
        let mut change = new_change(self.present);
        for (name, value) in [
            ("key", key.map(|(path, _)| path)),
            ("diff", Some(diff).filter(|diff| !diff.is_empty())),
        ] {
            if let Some(value) = value {
                change = change.change(name, value);
            }
        }
        change = files.add_to(trial.into_iter().fold(change, Change::action));
        if self.args.flag_if_declared("refresh") {
            let refresh =
                action("refresh the package index", &format!("{APT_REFRESH}refresh_index"));
            change = change.action(refresh.with_effect(|_| ()));
        }
        Ok(Decision::from(change.then_confirm()).warnings(self.unread_file()))
    }
}

type Lines = Vec<(String, Vec<String>)>;

/// A key's file, and what it is to hold if that is known.
type NewKey = (String, Option<Vec<u8>>);

impl Repository {
    /// The line as it is to be, and each file's lines. The line is kept in one file only, since apt
    /// refuses two that disagree. That file comes first, so that it is written before others lose it.
    fn new_sources(&self, files: &Files) -> Observed<(SourceLine, Lines)> {
        let named = self.args.text_if_declared("file");
        let all = read_all(
            files,
            FOLDER,
            &[".list", ".sources"],
            &[MAIN_FILE, named.unwrap_or(MAIN_FILE)],
        )?;
        let mut all: Vec<_> =
            all.into_iter().map(|(path, lines)| Sources::parse(path, lines)).collect();
        let holder = all.iter().find(|it| it.has(&self.line)).map(|it| it.path.as_str());
        let home = named.or(holder).unwrap_or(MAIN_FILE).to_owned();
        let mut line = self.line.clone();
        // A paragraph's key stays, unless another is named. One that is written out in it has no path.
        let kept_key = all.iter().find_map(|it| it.key_for(&line)).filter(|_| self.key.is_none());
        if let Some(key) = kept_key.filter(|it| {
            line.option("signed-by").is_none()
                && (!it.starts_with("-----") || home.ends_with(".sources"))
        }) {
            line.set_option("signed-by", &key);
        }
        let cleans = self.args.flag_if_declared("clean_file") && named.is_some();
        let whole = cleans || self.args.get_if_declared("comps").is_some();
        all.sort_by_key(|it| it.path != home);
        for sources in &mut all {
            match self.present && sources.path == home {
                true if cleans => {
                    sources.keep_only(&line);
                    sources.set(&line, whole);
                }
                true => sources.set(&line, whole),
                false => sources.remove(&line, false),
            }
            if self.present {
                sources.share_key(&self.line);
            }
        }
        Ok((line, all.iter().map(|it| (it.path.clone(), it.lines())).collect()))
    }

    fn unread_file(&self) -> Option<String> {
        let file = self.args.text_if_declared("file").filter(|it| it.starts_with(FOLDER))?;
        let is_read = file.ends_with(".list") || file.ends_with(".sources");
        (!is_read).then(|| format!("apt does not read {file}; end its name in .list or .sources"))
    }

    /// Before anything is written, apt must be able to read the new sources and, with `refresh`, to
    /// use the repository. One that is out of reach is refused only if something gives way to it.
    fn trial(
        &self,
        facts: &Facts,
        line: &SourceLine,
        sources: &Lines,
        key: Option<&NewKey>,
    ) -> Observed<Option<Script>> {
        let files = facts.files();
        if !self.present {
            return Ok(None);
        }
        let mut script = format!(
            "command -v apt-get >/dev/null || exit 0\n{SCRATCH}\n{}",
            include_str!("trial.sh")
        );
        let mut replaces = false;
        for (path, lines) in
            sources.iter().filter(|(path, _)| path == MAIN_FILE || parent_of(path) == FOLDER)
        {
            let old = read_lines(&files, path)?;
            if old != *lines {
                script += &format!("printf '%s\\n' {} | put {}\n", words(lines), quote(path));
                replaces |= self.args.flag("clean_file") && !old.is_empty();
            }
        }
        script += "check_sources\n";
        let has_inline_key = line.option("signed-by").is_some_and(|it| it.starts_with("-----"));
        let mut input = Input::None;
        if self.args.flag("refresh") && line.enabled && !has_inline_key {
            let (mut line, mut key_file) = (line.clone(), "''".to_owned());
            if let Some((path, Some(bytes))) = key {
                replaces |= files.target(path)?.is_some();
                key_file = format!(
                    "\"$scratch/key.{}\"",
                    if path.ends_with(".asc") { "asc" } else { "gpg" }
                );
                script += &format!("(umask 22; cat >{key_file})\n");
                input = Input::Bytes(bytes.as_slice().into());
                if line.option("signed-by") == Some(path) {
                    line.set_option("signed-by", "@KEY@");
                }
            }
            let mode = if replaces { "any" } else { "persistent" };
            script += &format!("check_repository {} {mode} {key_file}\n", quote(&line.to_string()));
        }
        Ok(Some(
            Script::new(
                "use the repository, so nothing was changed",
                request(&script).input(input),
            )
            .with_effect(|_| ()),
        ))
    }

    /// Returns the key, if that changes.
    fn draft_key(&self, facts: &Facts, files: &mut Files) -> Observed<Option<NewKey>> {
        let Some(key) = &self.key else { return Ok(None) };
        let path = self.line.option("signed-by").filter(|path| path.starts_with('/')).map_or_else(
            || {
                let digest: String = sha256(self.line.uri.as_bytes()).chars().take(12).collect();
                format!("/etc/apt/trusted.gpg.d/saltern-{digest}.gpg")
            },
            String::from,
        );
        let Some(contents) = key.contents_for(facts, &path)? else { return Ok(Some((path, None))) };
        // apt reads keys as an unprivileged user.
        let attributes = Attributes { mode: Some(0o644), ..Attributes::default() };
        let edit = Edit { makedirs: true, attributes, ..Edit::new(&path) };
        Ok(edit.draft(files, contents.clone())?.map(|_| (path, Some(contents))))
    }
}
