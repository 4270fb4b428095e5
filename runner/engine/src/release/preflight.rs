//! The stage that a release names as its `check` is foreseen before the first write, so that an
//! upgrade which cannot work leaves no lock, no record and no run to abort.

use std::sync::Arc;

use crate::journal::{Plan, Survey};
use crate::orchestration::{Launch, Outline, Procedures};
use crate::{Course, Fleet, Orchestrated, Report, Verdict};

pub(super) async fn simulate(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    plan: &Plan,
    stage: &str,
) -> Orchestrated {
    let (dry, mut report) = (fleet.as_dry_run(), Report::empty(fleet));
    let plan = Plan { only: vec![stage.into()], ..plan.clone() };
    let mut found =
        match Outline::list(&dry, &super::UpgradeProcedure, plan, None, &mut report).await {
            Some(outline) if report.verdict() == Verdict::Fine => {
                Launch::new(procedures, outline, Course::default(), report)
                    .start(&dry, Survey::default())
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
