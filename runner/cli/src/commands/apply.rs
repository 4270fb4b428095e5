//! `saltern apply`

use clap::Args;
use saltern_engine::{ApplyOptions, BatchSize};
use saltern_review::Expecting;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::output::Status;
use crate::session::Session;

#[derive(Args)]
pub struct Apply {
    /// The SLS files, such as `web.config` [default: the top file's]
    sls: Vec<String>,
    /// Run only the state with this id, and what it requires; repeat it for several
    #[arg(long = "id", value_name = "ID", conflicts_with = "expect")]
    ids: Vec<String>,
    /// Change this many hosts at a time, such as 2 or 25%, and start no more after a failure
    #[arg(long, short, value_name = "SIZE")]
    batch: Option<BatchSize>,
    /// Show what would change, and write nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Ask no host: go by what `facts save --observe` has recorded
    #[arg(long, requires = "dry_run", conflicts_with = "expect")]
    offline: bool,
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
    Apply { sls, ids, batch, dry_run, offline, fail_on_change, expect, forget_reactions }: Apply,
) -> Ended {
    let session = Session::open_for_run(common, &[Format::Markdown], offline)?;
    let mut environment = session.environment(dry_run);
    let expected = session.expect(common, expect, Expecting::Apply(&sls), &mut environment).await?;
    let approval = expected.map(|it| Box::new(it) as _);
    let options = ApplyOptions { sls, ids, batch, approval, forgets_reactions: forget_reactions };
    let report = session
        .with_fleet_in(environment, async |fleet| saltern_engine::apply(fleet, options).await)
        .await?;
    Ok(match session.printer.applied(&report, dry_run) {
        Status::Fine if fail_on_change && report.any_state(|state| state.changed) => {
            Status::Pending
        }
        status => status,
    })
}
