//! `saltern check`

use clap::Args;
use saltern_engine::Project;

use super::Ended;
use crate::arguments::{Common, Format};
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Check {
    /// The SLS files [default: each host's top file, and then every other one]
    sls: Vec<String>,
    /// Exit with 2 on warnings too, and on anything that was not checked
    #[arg(long)]
    strict: bool,
}

pub async fn run(common: &Common, Check { sls, strict }: Check) -> Ended {
    let session = Session::open_with(common, &Format::FOR_REVIEW, Project::open_untrusted)?;
    let checked =
        saltern_review::check(&session.project, PROCEDURES, &session.environment(false), &sls)
            .await;
    let mut checked = checked.map_err(|errors| session.printer.refuse(errors))?;
    if strict {
        checked.report.make_warnings_errors();
    }
    Ok(session.printer.checked(&checked))
}
