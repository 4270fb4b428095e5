//! The answers of `why`, `render`, `graph` and `hosts` as text.

use indexmap::IndexMap;
use saltern_engine::{Answers, Report};
use saltern_model::Value;
use saltern_review::FactSource;

use super::text::{BOLD, RED, harmless, indent, paint, some_hosts};
use super::{Printer, Status, data, print, print_json, review, tell};
use crate::arguments::Format;

impl Printer {
    pub fn explained(&self, report: &Report<Answers>) -> Status {
        let entry = |(hosts, answer): (Vec<&str>, &Value)| {
            let text = match answer.is_truthy() {
                true => harmless(&data::outline(&without_blanks(answer))),
                false => "none".into(),
            };
            format!("{}:\n{}", paint(BOLD, &some_hosts(&hosts)), indent(&text, 2))
        };
        self.explanation(report, alike(report).into_iter().map(entry).collect())
    }

    /// One text is printed bare, so that it can be piped. Several get a `comment` line each.
    pub fn texts(&self, report: &Report<Answers>, comment: &str) -> Status {
        let groups = alike(report);
        let all: Vec<_> = groups
            .iter()
            .flat_map(|(hosts, texts)| texts.items().iter().map(move |it| (hosts, it)))
            .collect();
        let entry =
            |(hosts, text): &(&Vec<&str>, &Value)| match (all.len(), harmless(&text.to_string())) {
                (1, text) if groups.len() == 1 => text,
                (_, text) => format!(
                    "{}\n{}\n",
                    paint(BOLD, &format!("{comment} {}", some_hosts(hosts))),
                    text.trim_end()
                ),
            };
        self.explanation(report, all.iter().map(entry).collect::<Vec<_>>().join("\n"))
    }

    pub fn table(&self, report: &Report<Answers>, columns: &[String]) -> Status {
        let cell = |value: &Value| match value.items() {
            [] => "-".into(),
            items => {
                items.iter().map(Value::to_string).collect::<Vec<_>>().join(",").replace('\n', " ")
            }
        };
        let mut rows = vec![["host".to_owned()].iter().chain(columns).cloned().collect::<Vec<_>>()];
        for (id, host) in report.hosts.iter().filter(|(_, host)| host.error.is_none()) {
            let grains = host.body.values().filter_map(Value::as_map).flat_map(|it| it.values());
            rows.push(
                [id.clone()].into_iter().chain(grains.map(cell)).map(|it| harmless(&it)).collect(),
            );
        }
        let width =
            |at: usize| rows.iter().filter_map(|row| Some(row.get(at)?.chars().count())).max();
        let widths: Vec<_> = (0..=columns.len()).filter_map(width).collect();
        let line = |row: &Vec<String>| {
            let cells = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:width$}", width = width.min(&200)));
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
        };
        self.explanation(
            report,
            if rows.len() > 1 { rows.iter().map(line).collect() } else { String::new() },
        )
    }

    /// `text` is printed even beside errors, which it may explain.
    fn explanation(&self, report: &Report<Answers>, text: String) -> Status {
        let status = report.verdict().into();
        if self.format == Format::Json {
            return print_json(report, status);
        }
        let status = print(&text, status);
        self.tell_findings(report);
        for (id, host) in report.hosts.iter().filter(|_| status == Status::Failed) {
            host.error.iter().for_each(|it| {
                tell(&format!("{}: {} {}", harmless(id), paint(RED, "failed:"), harmless(it)))
            });
        }
        if let Some(facts) = &self.saved_facts {
            let live = if matches!(facts, FactSource::Saved { .. }) {
                " Add --live to ask the hosts."
            } else {
                ""
            };
            tell(&harmless(&(review::basis(facts) + live)));
        }
        status
    }
}

/// Each distinct answer once, with the hosts that gave it.
fn alike(report: &Report<Answers>) -> Vec<(Vec<&str>, &Value)> {
    let mut groups = IndexMap::<_, (Vec<_>, _)>::new();
    for (id, host) in report.hosts.iter().filter(|(_, host)| host.error.is_none()) {
        for answer in host.body.values() {
            groups.entry(data::outline(answer)).or_insert((Vec::new(), answer)).0.push(id.as_str());
        }
    }
    groups.into_values().collect()
}

/// JSON keeps the fields that have nothing to say.
fn without_blanks(answer: &Value) -> Value {
    match answer {
        Value::List(items) => Value::list(items.iter().map(without_blanks)),
        Value::Map(fields) => {
            Value::map(fields.iter().filter_map(|(key, value)| match key.as_str() {
                Some("value" | "text") => Some((key.clone(), value.clone())),
                _ => value.is_truthy().then(|| (key.clone(), without_blanks(value))),
            }))
        }
        other => other.clone(),
    }
}
