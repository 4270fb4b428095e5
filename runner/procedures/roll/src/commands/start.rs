//! `roll --yes`: from a preview to a run.

use std::ops::ControlFlow;
use std::sync::Arc;

use saltern_engine::{Fleet, Verdict};
use saltern_journal::{JournalScan, Plan};
use saltern_model::{Diagnostic, Value};
use saltern_orchestrator::{
    ExecutionPlan, Launch, LockOptions, Orchestrated, Procedures, RunOptions, new_plan,
};

use super::preview::Preview;
use crate::ROLLING;
use crate::config::Declared;
use crate::options::{PLAN_KEY, RollRequest};

/// It takes the place of a roll that has not finished, and goes on from what that one left.
pub async fn roll(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    preview: Preview,
    lock_options: LockOptions,
) -> Orchestrated {
    let run_options =
        RunOptions { lock_options: preview.lock_options(lock_options), ..RunOptions::default() };
    let is_idle = !preview.has_work() && preview.unfinished.is_none();
    let Preview { mut report, obstacles, request, .. } = preview;
    report.note(None, obstacles);
    if report.verdict() != Verdict::Fine {
        return Orchestrated::of(report);
    }
    if is_idle {
        let note = Some("nothing to do: every server is current".into());
        return Orchestrated { note, ..Orchestrated::of(report) };
    }
    let entered = async {
        Ok::<_, Vec<Diagnostic>>(with_rolling(fleet, &Declared::read(fleet).await?, &request)?)
    };
    let fleet = &match entered.await {
        Ok(fleet) => fleet,
        Err(errors) => return Orchestrated::of(report).and(errors),
    };
    let procedure = [(PLAN_KEY.into(), serde_json::json!(request))].into_iter().collect();
    let plan = Plan { sls: vec!["roll".into()], target: None, procedure, ..new_plan(fleet) };
    let edit = |execution: &mut ExecutionPlan, _: &mut _| {
        execution.uses_cluster = true;
        ControlFlow::Continue(())
    };
    match Launch::prepare(fleet, procedures, plan, run_options, report, edit).await {
        Ok(launch) => launch.start(fleet, JournalScan::default()).await,
        Err(refused) => refused,
    }
}

/// The fleet that a roll's playbook is rendered for.
pub(crate) fn with_rolling(
    fleet: &Fleet,
    declared: &Declared,
    request: &RollRequest,
) -> Result<Arc<Fleet>, Diagnostic> {
    let groups = declared.chosen(request)?.into_iter().map(|group| group.to_value());
    let mut rolling = declared.to_map();
    rolling.insert("groups".into(), Value::list(groups));
    rolling.insert("options".into(), serde_json::json!(request).into());
    Ok(fleet.with_pillar(&Value::map([(ROLLING, rolling)])))
}
