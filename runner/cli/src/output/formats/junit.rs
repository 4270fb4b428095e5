//! JUnit XML: an error is a failed case, and what was not checked a skipped one.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{ReportLayout, told};
use crate::output::text::some_hosts;
use saltern_model::Code;

pub(super) fn write(layout: &ReportLayout) -> String {
    let mut suite = TestSuite::new(layout.title.as_str());
    for found in &layout.findings {
        let diagnostic = found.diagnostic;
        let mut status = match diagnostic.code {
            _ if diagnostic.is_error() => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Code::NotChecked => TestCaseStatus::skipped(),
            _ => TestCaseStatus::success(),
        };
        status
            .set_message(diagnostic.message.as_str())
            .set_type(diagnostic.code.as_str())
            .set_description(told(found));
        let place = diagnostic.position.as_ref().map_or("the project".into(), ToString::to_string);
        let mut case = TestCase::new(format!("{place}: {}", diagnostic.code), status);
        case.set_classname(diagnostic.code.as_str()).set_system_out(told(found));
        suite.add_test_case(case);
    }
    for (section, entry) in layout.entries() {
        let mut case =
            TestCase::new(format!("{} {}", entry.word, entry.title), TestCaseStatus::success());
        case.set_classname(some_hosts(&section.hosts)).set_system_out(entry.body());
        suite.add_test_case(case);
    }
    suite.add_test_cases(
        layout.passed.iter().map(|name| TestCase::new(name.as_str(), TestCaseStatus::success())),
    );
    suite.set_system_out(layout.summary.join("\n"));
    let mut report = Report::new(layout.title.as_str());
    report.add_test_suite(suite).to_string().unwrap_or_default()
}
