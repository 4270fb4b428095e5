//! Commands that explain a project to its author: `why`, `render` and `graph`. None changes a host.

mod file;
mod graph;
mod inputs;
mod pillar;
mod render;
mod scope;
mod state;

use std::sync::Arc;

use saltern_engine::{Answers, Fleet, HostError, Preparer, Report, Verdict};
use saltern_model::{Code, Diagnostic, Position, has_errors};
use saltern_orchestrator::Procedures;
use saltern_playbook::{Recorded, record};
use tokio::task::block_in_place;

use crate::rendering::Rendering;
pub use graph::graph;
pub use render::render;
use scope::{Part, ask_each_part, concatenated};

#[derive(Clone)]
pub enum Question {
    /// A key such as `a:b`.
    Pillar(String),
    /// A path on the host, and a line from 1.
    File(String, Option<usize>),
    /// An id.
    State(String),
}

/// With no `sls`, the top file's. The fleet must keep inputs and, if it is live, record lookups.
pub async fn why(
    fleet: &Arc<Fleet>,
    procedures: Procedures,
    question: &Question,
    sls: &[String],
) -> Report<Answers> {
    let asked = question.clone();
    let ask = move |part: Part| {
        let question = asked.clone();
        async move {
            match question {
                Question::Pillar(key) => pillar::explain(&part, &key).await,
                Question::File(path, line) => {
                    file::explain(Rendered::new(part)?, &path, line).await
                }
                Question::State(id) => state::explain(Rendered::new(part)?, &id).await,
            }
        }
    };
    let join = if matches!(question, Question::File(..)) { file::joined } else { concatenated };
    let report = ask_each_part(fleet, (procedures, sls), "why", ask, join);
    let elsewhere = "`saltern show states` lists the states; for an SLS outside the top file, an orchestration or a release, give --sls NAME";
    let (message, hint) = match question {
        Question::Pillar(key) => (
            format!("no targeted host has `{key}` in its pillar"),
            "join the keys with colons; `saltern show pillar` lists them",
        ),
        Question::File(path, _) => {
            (format!("no state of a targeted host writes `{path}`"), elsewhere)
        }
        Question::State(id) => {
            (format!("no targeted host has a state with the id `{id}`"), elsewhere)
        }
    };
    or_not_found(report.await, Diagnostic::error(Code::NothingToExplain, message).hint(hint))
}

/// An empty answer is fine for some hosts, but for all of them it is a mistake in the question.
fn or_not_found(mut report: Report<Answers>, mut error: Diagnostic) -> Report<Answers> {
    let mut answers = report.hosts.values().flat_map(|host| host.body.values());
    if report.verdict() == Verdict::Fine && !answers.any(saltern_model::Value::is_truthy) {
        if report.findings().iter().any(|found| found.diagnostic.code == Code::NotChecked) {
            error.message += ", in what could be rendered";
        }
        report.hosts.clear();
        report.note(None, error.into());
    }
    report
}

/// A host's playbook, with what its templates printed and read.
struct Rendered {
    preparer: Preparer,
    sls: Vec<String>,
    step: Option<Position>,
    rendering: Rendering,
    renders: Vec<Recorded>,
}

impl Rendered {
    fn new(Part { preparer, sls, step, .. }: Part) -> Result<Self, HostError> {
        let (rendering, renders) = block_in_place(|| record(|| Rendering::of(&preparer, &sls)));
        if has_errors(&rendering.findings) {
            return Err(rendering.findings.into());
        }
        Ok(Self { preparer, sls, step, rendering, renders })
    }

    /// They say that the answer may be incomplete.
    fn warnings(&self) -> Vec<Diagnostic> {
        let findings = self.rendering.findings.iter();
        findings.filter(|found| found.code == Code::NotChecked).cloned().collect()
    }
}
