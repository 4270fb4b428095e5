//! `saltern orchestrate`

use clap::Args;
use saltern_review::Expecting;

use super::Ended;
use super::run_flags::RunFlags;
use crate::arguments::Common;
use crate::output::{RunPrinter, Status};
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Orchestrate {
    /// The orchestration file, such as `orch.deploy`
    sls: String,
    /// Show what every step would change, and write nothing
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
    #[command(flatten)]
    run_options: RunFlags,
}

pub async fn run(
    common: &Common,
    Orchestrate { sls, dry_run, offline, fail_on_change, expect, run_options }: Orchestrate,
) -> Ended {
    let session = Session::open_for_run(common, &[], offline)?;
    let sls: Vec<_> = sls.split(',').map(String::from).collect();
    let done = session
        .with_approved_fleet(
            common,
            (expect, Expecting::Orchestration(&sls)),
            dry_run,
            async |fleet| {
                saltern_orchestrator::orchestrate(
                    fleet,
                    PROCEDURES,
                    sls.clone(),
                    run_options.into(),
                )
                .await
            },
        )
        .await?;
    Ok(match RunPrinter::new(&session.printer, common.place()).orchestrated(&done, dry_run) {
        Status::Fine if fail_on_change && done.steps.iter().any(|step| step.changed) => {
            Status::Pending
        }
        status => status,
    })
}
