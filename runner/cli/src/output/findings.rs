//! Diagnostics as text: the cause, the author's line, and the next step.

use saltern_engine::{Finding, Project, Report, Verdict};

use super::text::{BOLD, CYAN, DIM, RED, YELLOW, brief, count, harmless, paint, some_hosts};

pub(super) fn each<T>(report: &Report<T>, project: Option<&Project>) -> Vec<String> {
    report.findings().iter().map(|found| one(found, project)).collect()
}

pub(super) fn describe<T>(report: &Report<T>, project: Option<&Project>) -> String {
    let mut parts = each(report, project);
    if report.verdict() == Verdict::Invalid {
        let errors = report.findings().iter().filter(|found| found.diagnostic.is_error()).count();
        parts.push(paint(BOLD, &format!("{}. Nothing was changed.", count(errors, "error"))));
    }
    parts.join("\n")
}

fn one(Finding { diagnostic, hosts }: &Finding, project: Option<&Project>) -> String {
    let (colour, word) = if diagnostic.is_error() { (RED, "error") } else { (YELLOW, "warning") };
    let heading = paint(colour.bold(), &format!("{word}[{}]", diagnostic.code));
    let mut text = format!("{heading}: {}\n", paint(BOLD, &diagnostic.message));
    if let Some(position) = &diagnostic.position {
        text += &format!("  {} {}\n", paint(DIM, "-->"), harmless(&position.to_string()));
        if let Some(line) = project.and_then(|project| project.quote(position)) {
            text += &format!(
                "{} {}\n",
                paint(DIM, &format!("{:>4} |", position.line)),
                brief(&line, 200)
            );
        }
    }
    if !hosts.is_empty() {
        text += &format!("{} {}\n", paint(CYAN, "hosts:"), some_hosts(hosts));
    }
    if let Some(hint) = &diagnostic.hint {
        text += &format!("{} {}\n", paint(CYAN, "help:"), harmless(hint));
    }
    text
}
