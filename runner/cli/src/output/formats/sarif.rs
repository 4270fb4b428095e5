//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use saltern_engine::SETTINGS_FILE;
use saltern_model::{Position, VERSION};
use serde_json::{Value, json};

use super::{ReportLayout, level, relative, told};
use crate::output::text::{harmless_json, some_hosts};

pub(super) fn write(layout: &ReportLayout) -> String {
    let findings = layout.findings.iter().map(|found| {
        result(
            found.diagnostic.code.as_str(),
            level(found),
            &told(found),
            found.diagnostic.position.as_ref(),
            found.hosts,
        )
    });
    let entries = layout.entries().map(|(section, entry)| {
        let text = format!(
            "{} on {}: {}\n{}",
            entry.word,
            some_hosts(&section.hosts),
            entry.title,
            entry.body()
        );
        result(
            &format!("state-{}", entry.word.replace("unmanaged", "removed")),
            "note",
            &text,
            entry.position.as_ref(),
            &section.hosts,
        )
    });
    let results: Vec<_> = findings.chain(entries).collect();
    let rules: BTreeSet<_> =
        results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id})).collect();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "saltern", "version": VERSION, "rules": rules}},
            "results": results,
            "properties": {"summary": layout.summary},
        }],
    });
    harmless_json(&format!("{log:#}\n"))
}

fn result(
    rule: &str,
    level: &str,
    text: &str,
    position: Option<&Position>,
    hosts: &[String],
) -> Value {
    let location = |at: &Position| json!({"physicalLocation": {"artifactLocation": {"uri": uri(&relative(at))}, "region": {"startLine": at.line.max(1)}}});
    // GitHub refuses the whole file if one result has no place.
    let locations = [location(position.unwrap_or(&Position::new(SETTINGS_FILE, 1)))];
    json!({"ruleId": rule, "level": level, "message": {"text": text}, "locations": locations, "properties": {"hosts": hosts}})
}

fn uri(path: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');
    let escaped = utf8_percent_encode(path, RESERVED).to_string();
    if path.starts_with('/') { format!("file://{escaped}") } else { escaped }
}
