//! GitHub Actions' workflow commands, which annotate a pull request's lines.

use saltern_model::Position;

use super::{ReportLayout, level, relative, told};
use crate::output::text::{harmless, some_hosts};

pub(super) fn write(layout: &ReportLayout) -> String {
    let findings = layout.findings.iter().map(|found| {
        command(
            level(found),
            found.diagnostic.position.as_ref(),
            found.diagnostic.code.as_str(),
            &told(found),
        )
    });
    let entries = layout.entries().map(|(section, entry)| {
        let title = format!("{} on {}", entry.word, some_hosts(&section.hosts));
        command(
            "notice",
            entry.position.as_ref(),
            &title,
            &format!("{}\n{}", entry.title, entry.body()),
        )
    });
    findings
        .chain(entries)
        .chain([command("notice", None, &layout.title, &layout.summary.join("\n"))])
        .collect()
}

fn command(level: &str, position: Option<&Position>, title: &str, message: &str) -> String {
    let data = |text: &str| harmless(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = position
        .map(|at| format!("file={},line={},", property(&relative(at)), at.line))
        .unwrap_or_default();
    format!("::{level} {place}title={}::{}\n", property(title), data(message.trim_end()))
}
