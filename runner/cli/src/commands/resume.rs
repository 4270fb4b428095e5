//! `saltern resume`

use std::path::PathBuf;

use clap::Args;
use saltern_journal::Override;
use saltern_orchestrator::ResumeOptions;

use super::Ended;
use super::run_flags::{OptionFlags, RunFlags};
use crate::arguments::Common;
use crate::output::RunPrinter;
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Resume {
    /// Go on although the playbooks or the pillar have changed
    #[arg(long)]
    accept_changes: bool,
    /// Run again this step's command whose outcome is unknown
    #[arg(long, value_name = "STEP")]
    retry: Vec<String>,
    /// Skip what is stuck in this step, or past the whole step if it has not started
    #[arg(long, value_name = "STEP")]
    skip: Vec<String>,
    /// The run's release, if it lies elsewhere on this machine
    #[arg(long, value_name = "FILE|DIR")]
    release: Option<PathBuf>,
    #[command(flatten)]
    options: OptionFlags,
    #[command(flatten)]
    run_options: RunFlags,
}

pub async fn run(common: &Common, flags: Resume) -> Ended {
    let session = Session::open(common)?;
    let Resume { accept_changes, retry, skip, release, options, run_options } = flags;
    let retries = retry.into_iter().map(|step| (step, Override::Retry));
    let choices = retries.chain(skip.into_iter().map(|step| (step, Override::Skip))).collect();
    let resume = ResumeOptions {
        run_options: run_options.into(),
        accept_changes,
        choices,
        release,
        values: options.into(),
    };
    let done = session
        .with_fleet(false, async |fleet| saltern_upgrade::resume(fleet, PROCEDURES, resume).await)
        .await?;
    Ok(RunPrinter::new(&session.printer, common.place()).orchestrated(&done, false))
}
