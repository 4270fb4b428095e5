//! `saltern test`

use std::path::PathBuf;

use clap::Args;
use saltern_engine::{Project, Settings};

use super::Ended;
use crate::arguments::{Common, Format};
use crate::procedures::PROCEDURES;
use crate::session::Session;

#[derive(Args)]
pub struct Test {
    /// Test files, or folders of them [default: tests/**/*.test.yaml]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// List the states and branches that no test has reached
    #[arg(long)]
    coverage: bool,
}

pub async fn run(common: &Common, Test { files, coverage }: Test) -> Ended {
    // The project's target is about real hosts.
    let session = Session::open_with(common, &[Format::Junit], |folder, flags, modules| {
        Project::open_untrusted(folder, Settings { target: Some("*".into()), ..flags }, modules)
    })?;
    let environment = session.environment(true);
    let tested =
        saltern_testing::test(&session.project, PROCEDURES, &environment, &files, coverage);
    let tested = tested.await.map_err(|errors| session.printer.refuse(errors))?;
    Ok(crate::output::tested(&session.printer, &tested))
}
