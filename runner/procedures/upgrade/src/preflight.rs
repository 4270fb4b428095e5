//! The stage that a release names as its `check` gets a dry run before the first write, so that an
//! upgrade which cannot work leaves no lock, no record and no run to abort.

use std::sync::Arc;

use saltern_engine::{Fleet, Report, Verdict};
use saltern_journal::{JournalScan, Plan};
use saltern_orchestrator::{ExecutionPlan, Launch, Orchestrated, Procedures, RunOptions};

use crate::procedure::UpgradeProcedure;

pub(crate) async fn simulate(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    plan: &Plan,
    stage: &str,
) -> Orchestrated {
    let (dry, mut report) = (fleet.as_dry_run(), Report::empty(fleet));
    let plan = Plan { only: vec![stage.into()], ..plan.clone() };
    let mut found =
        match ExecutionPlan::list(&dry, &UpgradeProcedure, plan, None, &mut report).await {
            Some(execution) if report.verdict() == Verdict::Fine => {
                Launch::new(procedures, execution, RunOptions::default(), report)
                    .start(&dry, JournalScan::default())
                    .await
            }
            _ => Orchestrated::of(report),
        };
    fleet.forget().await;
    if found.report.verdict() != Verdict::Fine {
        found.note =
            Some("nothing was written. Mend the above, and run the same command again".into());
    }
    found
}
