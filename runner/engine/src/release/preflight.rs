//! The stage that a release names as its `check` is foreseen before the first write, so that an
//! upgrade which cannot work leaves no lock, no record and no run to abort.

use std::sync::Arc;

use crate::journal::{JournalScan, Plan};
use crate::orchestration::{ExecutionPlan, Launch, Procedures};
use crate::{Fleet, Orchestrated, Report, RunOptions, Verdict};

pub(super) async fn simulate(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    plan: &Plan,
    stage: &str,
) -> Orchestrated {
    let (dry, mut report) = (fleet.as_dry_run(), Report::empty(fleet));
    let plan = Plan { only: vec![stage.into()], ..plan.clone() };
    let mut found =
        match ExecutionPlan::list(&dry, &super::UpgradeProcedure, plan, None, &mut report).await {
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
