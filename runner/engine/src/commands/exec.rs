//! `exec`: one function on each host.

use std::sync::Arc;

use saltern_contract::{Callable, Facts, Writer};
use saltern_model::{Call, Code, Diagnostic, Position, Value};
use tokio::task::block_in_place;

use super::batches::in_batches;
use super::{Answer, BatchSize, report_answers};
use crate::fleet::{Fleet, Host, HostError};
use crate::prepare::Preparer;
use crate::records::Invocation;
use crate::report::{Answers, Report};

pub async fn exec(fleet: &Arc<Fleet>, call: Call, batch: Option<BatchSize>) -> Report<Answers> {
    let hosts = match fleet.targeted().await {
        Ok(hosts) => hosts,
        Err(error) => return Report::invalid(error.into()),
    };
    let checks = fleet.each(hosts.iter().cloned(), |fleet, host| {
        let call = call.clone();
        async move {
            let checked = fleet.unless_stopped(check(&fleet, &host, &call)).await;
            host.link.rest().await;
            checked
        }
    });
    let checks = checks.await;
    let is_invalid = checks.iter().any(|checked| matches!(checked, Err(HostError::Invalid(_))));
    let invocation = Invocation::new(fleet, "exec", std::slice::from_ref(&call.function));
    let mut answers: Vec<Answer> = checks
        .iter()
        .map(|it| {
            it.as_ref().map(|(_, warnings)| (Value::Null, warnings.clone())).map_err(Clone::clone)
        })
        .collect();
    let ready = hosts.iter().cloned().zip(checks).filter(|_| !is_invalid);
    let ready = ready.filter_map(|(host, checked)| Some((host, checked.ok()?))).collect();
    let run = |fleet: Arc<Fleet>, (host, (callable, warnings)): (Arc<Host>, (_, Vec<_>))| {
        let invocation = invocation.clone();
        async move {
            let answer = fleet.unless_stopped(make(&fleet, &host, callable, invocation)).await;
            host.link.close().await;
            answer.map(|(value, more)| (value, [warnings, more].concat()))
        }
    };
    let made = in_batches(fleet, ready, batch, run, |_| false).await;
    answers
        .iter_mut()
        .filter(|it| it.is_ok())
        .zip(made)
        .for_each(|(place, answer)| *place = answer);
    let mut report = Report::starting(fleet);
    report_answers(&mut report, fleet, "return", &hosts, answers);
    report
}

async fn check(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    call: &Call,
) -> Result<(Callable, Vec<Diagnostic>), HostError> {
    let preparer = Preparer::new(fleet, host).await?;
    let nowhere = Position::new("", 0);
    let unplaced = |findings: Vec<Diagnostic>| -> Vec<_> {
        let each = findings.into_iter();
        each.map(|found| Diagnostic {
            position: found.position.filter(|at| *at != nowhere),
            ..found
        })
        .collect()
    };
    let callable = block_in_place(|| preparer.lone_callable(call, &nowhere)).map_err(unplaced)?;
    Ok((callable, unplaced(preparer.take_warnings())))
}

async fn make(
    fleet: &Fleet,
    host: &Arc<Host>,
    callable: Callable,
    invocation: Arc<Invocation>,
) -> Answer {
    let (writer, mut facts) = (Writer::new(host.reader(fleet).await?), Facts::default());
    let value = callable.call(&writer, &mut facts).await;
    if !facts.has_acted() {
        return Ok((value?, Vec::new()));
    }
    let unrecorded = invocation.record_call(fleet, host, value.is_err()).await.err().map(|failure| {
        Diagnostic::warning(Code::UnwritableFile, failure.message)
            .hint("this call will be missing from `saltern history`; set `journal.folder` in saltern.yaml to keep the records elsewhere")
    });
    Ok((value?, unrecorded.into_iter().collect()))
}
