//! `graph`: the order of a playbook or an orchestration, as a Mermaid flowchart.

use std::sync::Arc;

use indexmap::IndexSet;
use saltern_engine::{Answer, Answers, Fleet, Host, Preparer, Report, report_answers, scan};
use saltern_model::{CompiledState, Map, RequisiteKind, has_errors};
use saltern_orchestrator::Procedures;
use tokio::task::block_in_place;

use crate::orchestrations;

/// With no `sls`, the top file's.
pub async fn graph(fleet: &Arc<Fleet>, procedures: Procedures, sls: &[String]) -> Report<Answers> {
    let Some(plan) = orchestrations::named(fleet, procedures, sls).await.pop() else {
        return scan(fleet, "mermaid", |fleet, host| draw(fleet, host, sls.to_vec())).await;
    };
    let mut report = Report::starting(fleet);
    let view = plan.fleet.as_ref().unwrap_or(fleet);
    let answer = draw(view.clone(), view.runner.clone(), sls.to_vec()).await;
    report_answers(
        &mut report,
        fleet,
        "mermaid",
        std::slice::from_ref(&fleet.runner),
        vec![answer],
    );
    report
}

async fn draw(fleet: Arc<Fleet>, host: Arc<Host>, sls: Vec<String>) -> Answer {
    let view = Preparer::new(&fleet, &host).await?.view;
    let compiled = block_in_place(|| fleet.project.states.compile(&view, &sls, &Map::default()));
    if has_errors(&compiled.diagnostics) {
        return Err(compiled.diagnostics.into());
    }
    let mut lines = IndexSet::from(["flowchart TD".to_owned()]);
    for (number, state) in (1..).zip(&compiled.states) {
        let label: Vec<_> =
            label(number, state).iter().map(|line| escaped(&fleet.mask(line))).collect();
        lines.insert(format!("  s{number}[\"{}\"]", label.join("<br>")));
    }
    for (number, state) in (1..).zip(&compiled.states) {
        let written = state.requisites.iter().filter(|it| it.kind != RequisiteKind::Prerequired);
        for (kind, target) in written.flat_map(|it| it.targets.iter().map(|at| (it.kind, at + 1))) {
            let (from, to) =
                if kind == RequisiteKind::Prereq { (number, target) } else { (target, number) };
            lines.insert(format!("  s{from} -->|{}| s{to}", kind.key()));
        }
        if number > 1 && !state.requisites.iter().any(|it| it.targets.contains(&(number - 2))) {
            lines.insert(format!("  s{} -.-> s{number}", number - 1));
        }
    }
    Ok((lines.into_iter().map(|line| line + "\n").collect::<String>().into(), compiled.diagnostics))
}

fn label(number: usize, state: &CompiledState) -> Vec<String> {
    let mut lines = vec![format!("{number}. {}", state.id), state.function.clone()];
    for key in ["tgt", "sls", "mods", "batch"].into_iter().filter(|_| state.module() == "salt") {
        let items = state.args.get(key).map(|it| it.value.items()).filter(|it| !it.is_empty());
        let items = items.map(|items| items.iter().map(ToString::to_string).collect::<Vec<_>>());
        lines.extend(items.map(|items| format!("{key}: {}", saltern_model::list_briefly(&items))));
    }
    lines
}

/// Mermaid reads HTML and Markdown in a label.
fn escaped(text: &str) -> String {
    let one = |it: char| match it.is_alphanumeric() || " .,:/-_@".contains(it) {
        true => it.to_string(),
        false => format!("#{};", u32::from(it)),
    };
    text.chars().map(one).collect()
}
