//! `saltern status`

use super::Ended;
use super::run_flags::ReadFlags;
use crate::arguments::Common;
use crate::output::RunPrinter;
use crate::procedures::PROCEDURES;
use crate::session::Session;

pub async fn run(common: &Common, flags: ReadFlags) -> Ended {
    let session = Session::open_without_dependencies(common)?;
    let found = session
        .with_fleet(true, async |fleet| {
            saltern_orchestrator::status(fleet, PROCEDURES, flags.into()).await
        })
        .await?;
    Ok(RunPrinter::new(&session.printer, common.place()).status(&found))
}
