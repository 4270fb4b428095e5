//! `saltern abort`

use super::Ended;
use super::run_flags::AccessFlags;
use crate::arguments::Common;
use crate::output::RunPrinter;
use crate::procedures::PROCEDURES;
use crate::session::Session;

pub async fn run(common: &Common, flags: AccessFlags) -> Ended {
    let session = Session::open_without_dependencies(common)?;
    let found = session
        .with_fleet(false, async |fleet| {
            saltern_orchestrator::abort(fleet, PROCEDURES, flags.into()).await
        })
        .await?;
    Ok(RunPrinter::new(&session.printer, common.place()).status(&found))
}
