//! `roll --yes`: from a preview to a run.

use std::sync::Arc;

use saltern_model::{Diagnostic, Value};

use super::super::{Access, Course, Launch, Orchestrated, Outline};
use super::declared::Declared;
use super::{Preview, ROLLING, RollRequest};
use crate::journal::{Plan, Survey};
use crate::{Fleet, Verdict};

/// It takes the place of a roll that has not finished, and goes on from what that one left.
pub async fn roll(fleet: &Arc<Fleet>, preview: Preview, access: Access) -> Orchestrated {
    let course = Course { access: preview.access(access), ..Course::default() };
    let is_idle = !preview.has_work() && preview.unfinished.is_none();
    let Preview { mut report, obstacles, request, .. } = preview;
    report.note(None, obstacles, &fleet.project.secrets);
    if report.verdict() != Verdict::Fine {
        return Orchestrated::of(report);
    }
    if is_idle {
        let note = Some("nothing to do: every server is current".into());
        return Orchestrated { note, ..Orchestrated::of(report) };
    }
    let plan = Plan {
        sls: vec!["roll".into()],
        target: None,
        roll: Some(Arc::new(request)),
        ..Plan::for_fleet(fleet)
    };
    let fleet = &match reopen(fleet, &plan).await {
        Ok(fleet) => fleet,
        Err(errors) => return Orchestrated::of(report).and(fleet, errors),
    };
    let Some(mut outline) = Outline::list(fleet, plan, None, &mut report).await else {
        return Orchestrated::of(report);
    };
    outline.check(fleet, None, &mut report).await;
    if report.verdict() != Verdict::Fine {
        return Orchestrated::of(report);
    }
    outline.uses_cluster = true;
    Launch::new(outline, course, report).start(fleet, Survey::default()).await
}

/// The fleet that the run of this plan needs.
pub(in super::super) async fn reopen(
    fleet: &Arc<Fleet>,
    plan: &Plan,
) -> Result<Arc<Fleet>, Vec<Diagnostic>> {
    let Some(request) = &plan.roll else { return Ok(fleet.clone()) };
    Ok(enter(fleet, &Declared::read(fleet).await?, request)?)
}

pub(super) fn enter(
    fleet: &Fleet,
    declared: &Declared,
    request: &RollRequest,
) -> Result<Arc<Fleet>, Diagnostic> {
    let groups = declared.chosen(request)?.into_iter().map(|group| group.to_value());
    let mut rolling = declared.to_map();
    rolling.insert("groups".into(), Value::list(groups));
    rolling.insert("options".into(), serde_json::json!(request).into());
    Ok(fleet.fork(&Value::map([(ROLLING, rolling)])))
}
