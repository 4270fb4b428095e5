//! What a question is about: a host's playbook, or its steps of an orchestration or a release.

use std::sync::Arc;

use saltern_engine::{
    Answer, Answers, Fleet, Host, HostError, Preparer, Report, Versions, report_answers, scan,
};
use saltern_model::{Code, Diagnostic, Position, Value, has_errors};
use saltern_orchestrator::{Body, OfflinePlan, OfflineStep, Procedures};

use crate::orchestrations::{self, render_for_host};
use crate::rendering::as_reviewed;

/// One playbook that a host would run.
pub(super) struct Part {
    pub preparer: Preparer,
    /// None means the top file's.
    pub sls: Vec<String>,
    /// The step that runs it.
    pub step: Option<Position>,
    /// What the earlier steps provide.
    pub versions: Versions,
}

/// Asks about each part of each targeted host, and of the runner if `sls` names an orchestration.
/// `join` makes one answer of those that are not empty.
pub(super) async fn ask_each_part<F>(
    fleet: &Arc<Fleet>,
    (procedures, sls): (Procedures, &[String]),
    key: &'static str,
    ask: impl Fn(Part) -> F + Clone + Send + 'static,
    join: fn(Vec<Value>) -> Value,
) -> Report<Answers>
where
    F: Future<Output = Answer> + Send,
{
    let plans: Arc<[_]> = orchestrations::named(fleet, procedures, sls).await.into();
    let ask_host = |fleet: Arc<Fleet>, host: Arc<Host>| {
        let (ask, plans, sls) = (ask.clone(), plans.clone(), sls.to_vec());
        async move {
            let (mut answers, mut warnings) = (Vec::new(), Vec::new());
            for part in parts(&fleet, &host, &plans, sls).await? {
                host.declared.restore(part.versions.clone());
                let (answer, more) = ask(part).await?;
                answers.extend(Some(answer).filter(Value::is_truthy));
                warnings.extend(more);
            }
            Ok((join(answers), warnings))
        }
    };
    let mut report = scan(fleet, key, ask_host).await;
    if !plans.is_empty() {
        let runner = [fleet.runner.clone()];
        let answer = ask_host(fleet.clone(), fleet.runner.clone()).await;
        if !answer.as_ref().is_ok_and(|(it, warnings)| !it.is_truthy() && warnings.is_empty()) {
            report_answers(&mut report, fleet, key, &runner, vec![answer]);
        }
        report.note(None, plans.iter().flat_map(|plan| gaps(fleet, plan)).collect());
    }
    report
}

/// Why some of its steps could not be listed.
fn gaps(fleet: &Fleet, plan: &OfflinePlan) -> Vec<Diagnostic> {
    let found = plan.findings.iter().filter(|it| it.is_error() || it.code == Code::NotChecked);
    found.map(|it| as_reviewed(it.clone(), fleet.is_of_profiles())).collect()
}

async fn parts(
    fleet: &Arc<Fleet>,
    host: &Arc<Host>,
    plans: &[OfflinePlan],
    sls: Vec<String>,
) -> Result<Vec<Part>, HostError> {
    let mut parts = Vec::new();
    if plans.is_empty() {
        let preparer = Preparer::new(fleet, host).await?;
        parts.push(Part { preparer, sls, step: None, versions: Versions::new() });
    }
    let part = |step: &OfflineStep, preparer: &Preparer, _| {
        let Body::Sls(sls) = &step.body else { return None };
        let (versions, step) = (preparer.host.declared.snapshot(), step.position.clone());
        Some(Part { preparer: preparer.clone(), sls: sls.clone(), step, versions })
    };
    for plan in plans.iter().filter(|plan| !has_errors(&gaps(fleet, plan))) {
        parts.extend(render_for_host(plan, host, part).await?.into_iter().flatten());
    }
    Ok(parts)
}

/// The items of several lists, each once.
pub(super) fn concatenated(lists: Vec<Value>) -> Value {
    let items = lists.iter().flat_map(Value::items).cloned();
    Value::list(items.collect::<indexmap::IndexSet<_>>())
}
