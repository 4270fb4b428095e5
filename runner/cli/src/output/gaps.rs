//! `saltern gaps`

use std::path::PathBuf;

use saltern_engine::{Answers, Coverage, Gap, GapKind, GapOrigin, Gaps, Report};
use serde::Serialize;

use super::{Printer, Status, harmless};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report<Answers>,
    #[serde(flatten)]
    gaps: &'a Gaps,
    files: &'a [PathBuf],
}

impl Printer {
    pub fn gaps(&self, gaps: &Gaps, files: &[PathBuf]) -> Status {
        let mut report = Report::new(&Default::default());
        report.note(None, gaps.diagnostics.clone());
        self.document(&Document { report: &report, gaps, files }, &report, || {
            harmless(&describe(gaps, files))
        })
    }
}

fn row(gap: &Gap, width: usize) -> String {
    let kind = match gap.kind {
        GapKind::State => "state",
        GapKind::Function => "function",
        GapKind::Argument => "argument",
        GapKind::Filter => "filter",
        GapKind::Renderer => "renderer",
        GapKind::ExtPillar => "ext_pillar",
    };
    let origin = match gap.origin {
        GapOrigin::Salt => "Salt",
        GapOrigin::Python => "own Python",
        GapOrigin::Stub => "stub",
        GapOrigin::Unknown => "unknown",
    };
    format!("{:>4}  {kind:10}  {:width$}  {origin:10}  {}\n", gap.uses, gap.name, gap.first)
}

fn summary(what: &str, Coverage { all, covered, own }: &Coverage) -> String {
    let share =
        (1000 * covered).checked_div(all - own).map(|it| format!(" ({}.{}%)", it / 10, it % 10));
    let beside = if *own > 0 {
        format!(", not counting {own} to the tree's custom Python modules")
    } else {
        String::new()
    };
    format!(
        "{what} calls: {covered} of {} are covered{}{beside}.\n",
        all - own,
        share.unwrap_or_default()
    )
}

fn describe(gaps: &Gaps, files: &[PathBuf]) -> String {
    let width = gaps.gaps.iter().map(|gap| gap.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    if !gaps.gaps.is_empty() {
        text += &format!("Uses  Kind        {:width$}  From        First use\n", "Name");
        text.extend(gaps.gaps.iter().map(|gap| row(gap, width)).chain(["\n".into()]));
    }
    text += &(summary("State", &gaps.states) + &summary("Function", &gaps.functions));
    text.extend(files.iter().map(|file| format!("Wrote {}\n", file.display())));
    let has = |origin| gaps.gaps.iter().any(|gap| gap.origin == origin);
    text + if !files.is_empty() || has(GapOrigin::Stub) {
        "Next: replace each `todo` under _modules/, and run `saltern check`\n"
    } else if has(GapOrigin::Python) {
        "Next: saltern gaps --write-stubs\n"
    } else {
        "Nothing was rendered. Next: saltern check\n"
    }
}
