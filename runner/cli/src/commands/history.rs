//! `saltern history`

use super::Ended;
use super::run_flags::ReadFlags;
use crate::arguments::Common;
use crate::output::RunPrinter;
use crate::procedures::PROCEDURES;
use crate::session::Session;

pub async fn run(common: &Common, flags: ReadFlags) -> Ended {
    let session = Session::open_without_dependencies(common)?;
    let (report, runs, applies) = session
        .with_fleet(true, async |fleet| {
            let (mut report, runs) =
                saltern_orchestrator::history(fleet, PROCEDURES, flags.into()).await;
            let (applies, gaps) = saltern_engine::recorded_applies(fleet).await;
            report.note(None, gaps);
            (report, runs, applies)
        })
        .await?;
    Ok(RunPrinter::new(&session.printer, common.place()).history(&report, &runs, &applies))
}
