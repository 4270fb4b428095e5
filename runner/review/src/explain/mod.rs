//! Commands that explain a project to its author: `why`, `render` and `graph`. None changes a host.

mod file;
mod graph;
mod inputs;
mod pillar;
mod render;
mod state;

use std::sync::Arc;

use saltern_engine::{Answers, Fleet, HostError, Preparer, Report, Verdict, scan};
use saltern_model::{Code, Diagnostic, has_errors};
use saltern_playbook::{Recorded, record};
use tokio::task::block_in_place;

use crate::rendering::Rendering;
pub use graph::graph;
pub use render::render;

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
pub async fn why(fleet: &Arc<Fleet>, question: &Question, sls: &[String]) -> Report<Answers> {
    let report = scan(fleet, "why", |fleet, host| {
        let (question, sls) = (question.clone(), sls.to_vec());
        async move {
            match question {
                Question::Pillar(key) => pillar::explain(&fleet, &host, &key).await,
                Question::File(path, line) => {
                    file::explain(Rendered::new(&fleet, &host, sls).await?, &path, line).await
                }
                Question::State(id) => {
                    state::explain(Rendered::new(&fleet, &host, sls).await?, &id).await
                }
            }
        }
    });
    let elsewhere =
        "`saltern show states` lists the states; give --sls NAME for one outside the top file";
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
fn or_not_found(mut report: Report<Answers>, error: Diagnostic) -> Report<Answers> {
    let mut answers = report.hosts.values().flat_map(|host| host.body.values());
    if report.verdict() == Verdict::Fine && !answers.any(saltern_model::Value::is_truthy) {
        report.hosts.clear();
        report.note(None, error.into());
    }
    report
}

/// A host's playbook, with what its templates printed and read.
struct Rendered {
    preparer: Preparer,
    sls: Vec<String>,
    rendering: Rendering,
    renders: Vec<Recorded>,
}

impl Rendered {
    async fn new(
        fleet: &Arc<Fleet>,
        host: &Arc<saltern_engine::Host>,
        sls: Vec<String>,
    ) -> Result<Self, HostError> {
        let preparer = Preparer::new(fleet, host).await?;
        let (rendering, renders) = block_in_place(|| record(|| Rendering::of(&preparer, &sls)));
        if has_errors(&rendering.findings) {
            return Err(rendering.findings.into());
        }
        Ok(Self { preparer, sls, rendering, renders })
    }

    /// They say that the answer may be incomplete.
    fn warnings(&self) -> Vec<Diagnostic> {
        let findings = self.rendering.findings.iter();
        findings.filter(|found| found.code == Code::NotChecked).cloned().collect()
    }
}
