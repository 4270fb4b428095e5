//! `saltern apply`

use clap::Args;
use saltern_engine::{ApplyOptions, Project};
use saltern_review::ExpectedDigest;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::Status;
use crate::session::Session;

#[derive(Args)]
pub struct Apply {
    /// The SLS files, such as `web.config` [default: the top file's]
    sls: Vec<String>,
    /// Show what would change, and write nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Exit with 3 if the dry run finds changes
    #[arg(long, requires = "dry_run")]
    fail_on_change: bool,
    /// Refuse any work but that with this digest, which `saltern diff` prints
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    /// Drop the reactions that earlier runs have left pending, without running them
    #[arg(long)]
    forget_reactions: bool,
}

pub async fn run(
    common: &Common,
    Apply { sls, dry_run, fail_on_change, expect, forget_reactions }: Apply,
) -> Ended {
    let session = Session::open_with(common, &[Format::Markdown], Project::open)?;
    let (mut environment, mut approval) = (session.environment(dry_run), None);
    if let Some(digest) = expect {
        let flags = common.settings().map_err(|error| session.printer.refuse(error.into()))?;
        let checked =
            ExpectedDigest::check(&digest, &session.project, flags, &sls, &mut environment).await;
        approval = Some(Box::new(checked.map_err(|errors| session.printer.refuse(errors))?) as _);
    }
    let options = ApplyOptions { sls, approval, forgets_reactions: forget_reactions };
    let report = session
        .with_fleet_in(environment, async |fleet| saltern_engine::apply(fleet, options).await)
        .await?;
    Ok(match session.printer.applied(&report, dry_run) {
        Status::Fine if fail_on_change && report.states().any(|state| state.changed) => {
            Status::Pending
        }
        status => status,
    })
}
