//! What `saltern test` has to say.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use saltern_testing::{Coverage, Problem, TestReport, TestResult};

use super::text::{BOLD, CYAN, GREEN, RED, count, harmless, indent, paint};
use super::{Printer, Status, print, print_json};
use crate::arguments::Format;

pub fn tested(printer: &Printer, report: &TestReport) -> Status {
    let status = if report.ok { Status::Fine } else { Status::Failed };
    match printer.format {
        Format::Json => print_json(report, status),
        Format::Junit => print(&junit(report), status),
        _ => print(&text(report), status),
    }
}

pub(super) fn text(report: &TestReport) -> String {
    let one = |test: &TestResult| {
        let word = if test.passed { paint(GREEN, "ok    ") } else { paint(RED.bold(), "failed") };
        format!("{word} {}\n{}", harmless(&test.name), indent(&problems(test), 7))
    };
    let failed = report.tests.iter().filter(|test| !test.passed).count();
    let mut text: String = report.tests.iter().map(one).collect();
    text.extend(report.coverage.as_ref().map(|it| format!("\n{}", coverage(it))));
    let all = paint(BOLD, &format!("{}:", count(report.tests.len(), "test")));
    text + &format!("\n{all} {} passed, {failed} failed.\n", report.tests.len() - failed)
}

fn problems(test: &TestResult) -> String {
    let one = |Problem { position, run, message, hint, .. }: &Problem| {
        let hint =
            hint.iter().map(|hint| format!("  {} {}\n", paint(CYAN, "help:"), harmless(hint)));
        harmless(&format!("{position}: {run}\n{}", indent(message, 2))) + &hint.collect::<String>()
    };
    test.failures.iter().map(one).collect()
}

fn coverage(Coverage { states, states_not_reached, branches_not_reached }: &Coverage) -> String {
    let reached = states - states_not_reached.len();
    let mut text = format!("The tests reached {reached} of {}.\n", count(*states, "state"));
    text.extend(
        states_not_reached
            .iter()
            .map(|it| format!("  not reached: the state {} at {}\n", it.id, it.position)),
    );
    text.extend(
        branches_not_reached.iter().map(|place| format!("  not reached: the branch at {place}\n")),
    );
    harmless(&text)
}

fn junit(report: &TestReport) -> String {
    let mut suite = TestSuite::new("saltern test");
    for test in &report.tests {
        let mut status = TestCaseStatus::success();
        if let Some(first) = test.failures.first() {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            let told = anstream::adapter::strip_str(&problems(test)).to_string();
            status.set_message(harmless(&first.message)).set_description(told);
        }
        let mut case = TestCase::new(harmless(&test.name), status);
        case.set_classname(harmless(&test.position.file));
        suite.add_test_case(case);
    }
    if let Some(found) = &report.coverage {
        suite.set_system_out(coverage(found));
    }
    Report::new("saltern test").add_test_suite(suite).to_string().unwrap_or_default()
}
