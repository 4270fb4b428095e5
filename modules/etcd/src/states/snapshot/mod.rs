//! `etcd.snapshot`: a verified copy of the database, kept on the runner.

mod archive;
pub mod backup;
mod download;
mod stored;
pub mod upload;

use std::path::{Path, PathBuf};
use std::time::Duration;

use saltern_contract::{Args, Change, Decision, Facts, Halt, Kind, Observed, Signature, StateSpec};
use saltern_model::Diagnostic;

use super::{Setting, state};
use crate::status::{Depth, Report};
use download::Download;
use stored::{Found, Stored};

struct Wanted {
    path: PathBuf,
    max_age: Option<Duration>,
}

pub fn snapshot() -> StateSpec {
    let file = "The file, on the machine that runs saltern. It may begin with ~/.";
    let signature =
        Signature::new("Saves a verified etcd snapshot on the machine that runs saltern.")
            .required("name", Kind::Text, file)
            .optional(
                "max_age",
                Kind::Number,
                "Replace the snapshot once it is this many seconds old. By default, never.",
            );
    state(signature, read, decide)
}

fn read(args: &Args) -> Result<Wanted, Diagnostic> {
    Ok(Wanted { path: on_runner(args, "name")?, max_age: args.seconds("max_age") })
}

fn on_runner(args: &Args, key: &str) -> Result<PathBuf, Diagnostic> {
    let name = args.required_text(key);
    let path = match name.strip_prefix("~/") {
        Some(rest) => std::env::home_dir().map(|home| home.join(rest)),
        None => std::path::absolute(Path::new(name)).ok(),
    };
    path.filter(|path| path.file_name().is_some() && !name.ends_with('/')).ok_or_else(|| {
        args.invalid(key, format!("{name:?} does not name a file"))
            .hint("give a path on this machine, such as /srv/backups/etcd.db")
    })
}

/// The member to take a snapshot of, and a warning about it.
fn source(setting: &Setting, facts: &Facts) -> Observed<(Report, &'static str)> {
    let status = setting.status(facts, Depth::Endpoints)?;
    let voters = status.reports.iter().filter(|report| !report.status.is_learner);
    let source = voters.min_by_key(|report| !report.follows_a_leader());
    let source = source.ok_or_else(|| Halt::refuse("put a voting member under `endpoints`"))?;
    let warning = match source.follows_a_leader() {
        true => "",
        false => "\nwarning: that member has no leader, so it may lack the newest writes",
    };
    Ok((source.clone(), warning))
}

fn decide(wanted: &Wanted, setting: &Setting, facts: &Facts) -> Observed<Decision> {
    let (stored, shown) = (Stored(wanted.path.clone()), wanted.path.display());
    match facts.live(&stored)?.as_ref() {
        Found::Snapshot { age } if wanted.max_age.is_none_or(|limit| *age < limit) => {
            let age = describe(*age);
            return Ok(Decision::done(format!("{shown} is a verified snapshot, {age} old")));
        }
        Found::Other(flaw) => {
            return Err(Halt::refuse(format!(
                "{shown} exists and is not a whole snapshot: {flaw}; move it away, or give \
                 another `name`"
            )));
        }
        Found::Snapshot { .. } | Found::Nothing => {}
    }
    let (source, warning) = source(setting, facts)?;
    let what = format!("a snapshot of {} to {shown} on this machine{warning}", source.url);
    let download = Download { access: setting.access.clone(), url: source.url.clone(), to: stored };
    let change = Change::new(format!("would save {what}"), format!("saved and verified {what}"));
    Ok(change.change("snapshot", shown.to_string()).action(download).into())
}

fn describe(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{} minutes", seconds / 60),
        seconds @ 7200..172_800 => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / 86400),
    }
}
