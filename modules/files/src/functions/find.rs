//! `file.find`

use saltern_contract::files::{Entry, EntryKind, Files, decode, join};
use saltern_contract::{Args, Facts, FunctionSpec, Halt, Kind, Observed};
use saltern_model::{Pattern, PatternFlags, Value, glob_matches};

use super::entries::describe;
use super::{lookup, on_path};

pub fn spec() -> FunctionSpec {
    let signature = on_path("The sorted paths at and under a path, which may have globs in it.")
        .optional("name", Kind::Text, "A glob for the file name.")
        .optional("iname", Kind::Text, "Like `name`, but ignoring case.")
        .optional("regex", Kind::Text, "A regular expression for the start of the file name.")
        .optional("iregex", Kind::Text, "Like `regex`, but ignoring case.")
        .optional("type", Kind::Text, "Any of `f`, `d` and `l`: files, folders and links.")
        .optional("grep", Kind::Text, "A regular expression that a file's text must match.")
        .optional("mindepth", Kind::Int, "The minimum depth; the path itself is at 0.")
        .optional("maxdepth", Kind::Int, "The maximum depth.")
        .default(
            "print",
            Kind::Text,
            "path",
            "What to return, separated by commas: `path`, `name`, or keys of `file.stats`.",
        )
        .unsupported(&["owner", "group", "size", "mtime", "delete", "exec"]);
    lookup(signature, find)
}

fn find(path: &str, args: &Args, facts: &Facts) -> Observed<Value> {
    let (files, tests) = (facts.files(), Tests::read(args).map_err(Halt::refuse)?);
    let depth = |key| args.int(key).and_then(|depth| usize::try_from(depth).ok());
    let mut found = Vec::new();
    for start in expand(&files, &files.expand_home(path)?)? {
        let mut all = files.walk(&start, depth("maxdepth").unwrap_or(usize::MAX))?;
        all.extend(files.target(&start)?.map(|entry| (start.clone(), entry)));
        let level = |path: &str| path.trim_end_matches('/').matches('/').count();
        all.retain(|(path, _)| level(path) - level(&start) >= depth("mindepth").unwrap_or(0));
        found.extend(all);
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    let printed = found.iter().map(|(path, entry)| {
        tests.pass(&files, path, entry)?.then(|| print(&files, path, entry, args)).transpose()
    });
    Ok(Value::list(Files::together(printed)?.into_iter().flatten()))
}

/// The paths that a path with globs stands for.
fn expand(files: &Files, path: &str) -> Observed<Vec<String>> {
    files.entry(path)?;
    let mut paths = vec!["/".to_owned()];
    for part in path.split('/').filter(|part| !part.is_empty()) {
        let within = |folder: &String| -> Observed<Vec<String>> {
            if !part.contains(['*', '?', '[']) {
                return Ok(vec![join(folder, part)]);
            }
            let is_meant = |name: &&String| {
                glob_matches(part, name) && (part.starts_with('.') || !name.starts_with('.'))
            };
            Ok(files.list(folder)?.iter().filter(is_meant).map(|name| join(folder, name)).collect())
        };
        paths = Files::together(paths.iter().map(within))?.concat();
    }
    Ok(paths)
}

struct Tests<'a> {
    args: &'a Args,
    on_name: Vec<Pattern>,
    on_text: Option<Pattern>,
}

impl<'a> Tests<'a> {
    fn read(args: &'a Args) -> Result<Self, String> {
        let pattern = |key, ignore_case| {
            let flags = PatternFlags { ignore_case, multiline: true, ..PatternFlags::default() };
            args.text(key).map(|written| Pattern::new(written, flags)).transpose()
        };
        let on_name =
            pattern("regex", false)?.into_iter().chain(pattern("iregex", true)?).collect();
        Ok(Self { args, on_name, on_text: pattern("grep", false)? })
    }

    fn pass(&self, files: &Files, path: &str, entry: &Entry) -> Observed<bool> {
        let letter = match entry.kind {
            EntryKind::File => "f",
            EntryKind::Folder => "d",
            EntryKind::Link(_) => "l",
            EntryKind::Special => "bcps",
        };
        let (name, given) = (last_part(path), |key| self.args.text(key));
        let mut passes = given("type")
            .is_none_or(|letters| letters.contains(|it| letter.contains(it)))
            && given("name").is_none_or(|glob| glob_matches(glob, name))
            && given("iname")
                .is_none_or(|glob| glob_matches(&glob.to_lowercase(), &name.to_lowercase()));
        for pattern in &self.on_name {
            passes = passes && pattern.starts(name).map_err(Halt::refuse)?;
        }
        match &self.on_text {
            Some(pattern) if passes && entry.is_file() => {
                pattern.is_in(&decode(&files.read(path)?.unwrap_or_default())).map_err(Halt::refuse)
            }
            Some(_) => Ok(false),
            None => Ok(passes),
        }
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn print(files: &Files, path: &str, entry: &Entry, args: &Args) -> Observed<Value> {
    let field = |key: &str| match key {
        "path" => Ok(path.into()),
        "name" => Ok(last_part(path).into()),
        _ => (describe(files, path, entry)?.get(key).cloned())
            .ok_or_else(|| Halt::refuse(format!("`print` has no field `{key}`"))),
    };
    let keys = args.required_text("print").split([',', ' ']).filter(|key| !key.is_empty());
    let mut fields = keys.map(field).collect::<Observed<Vec<Value>>>()?;
    Ok(if fields.len() == 1 { fields.remove(0) } else { fields.into() })
}
