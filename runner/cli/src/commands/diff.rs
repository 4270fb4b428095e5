//! `saltern diff`

use clap::Args;
use saltern_engine::Project;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::Status;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Diff {
    /// A branch, tag or commit
    #[arg(value_name = "REV")]
    revision: String,
    /// The SLS files [default: the top file's]
    sls: Vec<String>,
    /// Exit with 3 unless there is no change on any host
    #[arg(long)]
    fail_on_change: bool,
}

pub async fn run(common: &Common, Diff { revision, sls, fail_on_change }: Diff) -> Ended {
    let session = Session::open_with(common, &Format::FOR_REVIEW, Project::open_untrusted)?;
    let flags = common.settings().map_err(|error| session.printer.refuse(error.into()))?;
    // The digest is confirmed from the same facts, for the same hosts.
    let facts = flags.facts.iter().flat_map(|it| ["--facts".into(), it.display().to_string()]);
    let target = flags.target.iter().flat_map(|it| ["--target".into(), it.clone()]);
    let place: Vec<_> = common.place().into_iter().chain(facts).chain(target).collect();
    let diffed = saltern_review::diff(
        &session.project,
        PROCEDURES,
        flags,
        &session.environment(false),
        &revision,
        &sls,
    )
    .await;
    let mut diffed = diffed.map_err(|errors| session.printer.refuse(errors))?;
    diffed
        .command
        .extend(place.iter().filter_map(|it| Some(format!(" {}", shlex::try_quote(it).ok()?))));
    let is_unchanged = diffed.report.hosts.values().all(|host| host.body.changed == Some(false));
    Ok(match session.printer.diffed(&diffed) {
        Status::Fine if fail_on_change && !is_unchanged => Status::Pending,
        status => status,
    })
}
