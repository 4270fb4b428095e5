//! A repository as a section of a file in `/etc/yum.repos.d`.

use std::ops::Range;

use saltern_contract::{Args, Change, Decision, Facts, Halt, Observed, Prepared, Script, State};
use saltern_model::Value;

use super::{done, draft_all, is_enabled, new_change, read_all};
use crate::common::{check_one_line, check_words};
use crate::script::{SCRATCH, action, words};

const FOLDER: &str = "/etc/yum.repos.d";

/// Arguments that are not settings of the repository.
const OUR_OWN: &str =
    "name file enabled disabled humanname comments clean_file refresh aptkey allow_insecure_key";
const ADDRESSES: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];
const FOR_APT: [&str; 6] = ["dist", "comps", "architectures", "signedby", "key_url", "key_text"];

struct Repository {
    args: Args,
    present: bool,
}

pub fn prepare(args: &Args, present: bool) -> Prepared {
    let invalid = |key, message: String, hint| Err(args.invalid(key, message).hint(hint).into());
    if args.name().contains(['/', '[', ']', ' ']) || args.name().starts_with("ppa:") {
        let message = format!("`{}` is neither a `deb` line nor a repository id", args.name());
        return invalid("name", message, "for apt, set `name: deb URI SUITE COMPONENT`");
    }
    if let Some(key) = FOR_APT.into_iter().find(|key| args.get_if_declared(key).is_some()) {
        return invalid(
            key,
            format!("`{key}` is for apt"),
            "use `gpgkey` for dnf, or give a `deb` line as `name`",
        );
    }
    check_words(args, &["name"])?;
    check_one_line(args, &args.iter().map(|(key, _)| key).collect::<Vec<_>>())?;
    Ok(Box::new(Repository { args: args.clone(), present }))
}

impl State for Repository {
    fn decide(&self, facts: &Facts) -> Observed<Decision> {
        let (mut files, id) = (facts.files(), self.args.name());
        let usual = format!("{FOLDER}/{id}.repo");
        let named = self.args.text_if_declared("file");
        let mut sources = read_all(&files, FOLDER, &[".repo"], &[named.unwrap_or(&usual)])?;
        let holder =
            sources.iter().find_map(|(path, lines)| Some((path, lines.get(section(lines, id)?)?)));
        let home = named.or(holder.map(|(path, _)| path.as_str())).unwrap_or(&usual).to_owned();
        let old = holder.map(|(_, lines)| lines.to_vec());
        let mut wanted = old.clone();
        if self.present {
            wanted = Some(self.updated(wanted.unwrap_or_else(|| vec![format!("[{id}]")]))?);
        }
        // It is written to its new file before it leaves the old one.
        sources.sort_by_key(|(path, _)| *path != home);
        for (path, lines) in &mut sources {
            let is_home = self.present && *path == home;
            let place = match section(lines, id) {
                _ if is_home && self.args.flag("clean_file") => 0..lines.len(),
                Some(place) => place,
                None => lines.len()..lines.len(),
            };
            lines.splice(place, wanted.iter().flatten().filter(|_| is_home).cloned());
        }
        let diff = draft_all(&mut files, FOLDER, sources)?;
        if diff.is_empty() {
            return Ok(done(self.present));
        }
        let trial =
            old.zip(wanted).filter(|_| self.present).and_then(|(old, new)| self.trial(&old, &new));
        let change = trial.into_iter().fold(new_change(self.present), Change::action);
        Ok(files.add_to(change.change("diff", diff)).then_confirm().into())
    }
}

impl Repository {
    /// A repository that gets a new address must answer there before the old one goes.
    fn trial(&self, old: &[String], new: &[String]) -> Option<Script> {
        let address = |lines: &[String]| {
            ADDRESSES.map(|key| setting(lines, key).and_then(|it| lines.get(it).map(<[_]>::to_vec)))
        };
        let script = format!(
            r#"command -v dnf >/dev/null || exit 0
{SCRATCH}
printf '%s\n' {} >"$scratch/trial.repo"
dnf -q -y --setopt=reposdir="$scratch" --setopt=cachedir="$scratch" --setopt=logdir="$scratch" \
    '--setopt=*.skip_if_unavailable=False' --repo={} makecache"#,
            words(new),
            words([self.args.name()]),
        );
        let is_due =
            address(old) != address(new) && self.args.flag("refresh") && is_enabled(&self.args);
        is_due.then(|| {
            action("use the repository, so nothing was changed", &script).with_effect(|_| ())
        })
    }

    fn settings(&self) -> Vec<(&str, String)> {
        let text = |value: &Value| match value {
            Value::Bool(flag) => u8::from(*flag).to_string(),
            other => other.items().iter().map(Value::to_string).collect::<Vec<_>>().join(" "),
        };
        let given = self
            .args
            .iter()
            .filter(|(key, value)| !value.is_null() && !OUR_OWN.split(' ').any(|own| own == *key));
        let name = self.args.text("humanname").map(|name| ("name", name.to_owned()));
        let enabled = ("enabled", text(&is_enabled(&self.args).into()));
        name.into_iter()
            .chain(given.map(|(key, value)| (key, text(value))))
            .chain([enabled])
            .collect()
    }

    /// The section with our settings in it. Others that it has are kept.
    fn updated(&self, mut lines: Vec<String>) -> Observed<Vec<String>> {
        for (key, value) in self.settings() {
            let end =
                lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
            let place = setting(&lines, key).unwrap_or(end..end);
            let old = lines.get(place.clone()).unwrap_or_default().join(" ");
            let old = old.split_once('=').map(|(_, old)| old.split_whitespace());
            if old.is_none_or(|old| old.ne(value.split_whitespace())) {
                lines.splice(place, [format!("{key}={}", value.trim())]);
            }
        }
        let comments = self.args.texts("comments").into_iter();
        let comments =
            comments.map(|text| format!("# {}", text.trim_start_matches(['#', ' ']).trim_end()));
        let missing: Vec<_> = comments.filter(|comment| !lines.contains(comment)).collect();
        lines.splice(1..1, missing);
        if ADDRESSES.iter().all(|key| setting(&lines, key).is_none()) {
            return Err(Halt::refuse(
                "a new repository needs `baseurl`, `mirrorlist` or `metalink`",
            ));
        }
        Ok(lines)
    }
}

/// The first line that `starts` a part, with the lines after it that `continue` it.
fn part(
    lines: &[String],
    starts: impl Fn(&str) -> bool,
    continues: impl Fn(&str) -> bool,
) -> Option<Range<usize>> {
    let start = lines.iter().position(|line| starts(line))?;
    let more = lines.iter().skip(start + 1).take_while(|line| continues(line)).count();
    Some(start..start + 1 + more)
}

fn section(lines: &[String], id: &str) -> Option<Range<usize>> {
    let starts = |line: &str| line.trim_start_matches('\u{feff}').starts_with(&format!("[{id}]"));
    let place = part(lines, starts, |line| !line.starts_with('['))?;
    // Comments that stand apart, right above the next header, are about that section.
    let last = lines.get(..place.end)?.iter().rposition(|line| !line.starts_with(['#', ';']))?;
    let is_apart = place.end < lines.len() && lines.get(last)?.trim().is_empty();
    Some(place.start..if is_apart { last + 1 } else { place.end })
}

fn setting(lines: &[String], key: &str) -> Option<Range<usize>> {
    let starts = |line: &str| line.split_once('=').is_some_and(|(name, _)| name.trim_end() == key);
    part(lines, starts, |line| line.starts_with([' ', '\t']) && !line.trim().is_empty())
}
