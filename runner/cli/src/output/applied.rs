//! An apply or a dry run as text: what changed, then a summary with the failures first.

use anstyle::Style;
use indexmap::IndexMap;
use saltern_engine::{Applied, HostReport, Report, StateReport};

use super::data;
use super::text::{
    BOLD, CYAN, DIM, GREEN, RED, YELLOW, brief, count, harmless, indent, paint, some_hosts,
};

pub(super) fn describe(report: &Report<Applied>, dry_run: bool, verbose: bool) -> String {
    let mut text = String::new();
    for (details, hosts) in alike(report, |host| vec![details(&host.body, verbose)]) {
        text += &format!("{}\n{details}\n", paint(BOLD, &hosts.join(", ")));
    }
    let failures = alike(report, failures);
    if !failures.is_empty() {
        text += &format!("{}\n", paint(RED.bold(), "Failures"));
        for (failure, hosts) in failures {
            text += &indent(&format!("{}: {failure}", some_hosts(&hosts)), 2);
        }
        text += "\n";
    }
    text + &totals(report, dry_run)
}

/// Each distinct text once, with the hosts that have it.
fn alike(
    report: &Report<Applied>,
    texts: impl Fn(&HostReport<Applied>) -> Vec<String>,
) -> IndexMap<String, Vec<&str>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (id, host) in &report.hosts {
        for text in texts(host).into_iter().filter(|text| !text.is_empty()) {
            groups.entry(text).or_default().push(id.as_str());
        }
    }
    groups
}

/// The word for how a state ended, and its colour.
pub(super) fn mark(state: &StateReport) -> (Style, &'static str) {
    match state.result {
        Some(false) if state.blocked => (RED, "blocked"),
        Some(false) => (RED.bold(), "failed"),
        _ if state.uncertain => (YELLOW, "uncertain"),
        None => (CYAN, "pending"),
        Some(true) if state.changed => (GREEN, "changed"),
        Some(true) => (DIM, "ok"),
    }
}

pub(super) fn title(state: &StateReport) -> String {
    let name = if state.name == state.id {
        String::new()
    } else {
        format!(" ({})", brief(&state.name, 80))
    };
    format!("{} {}{name}", harmless(&state.function), brief(&state.id, 120))
}

fn details(applied: &Applied, verbose: bool) -> String {
    let mut text = String::new();
    let notable = |state: &&StateReport| {
        let warns = state.comment.lines().any(|line| line.starts_with("warning: "));
        verbose || state.changed || state.failed() || state.uncertain || warns
    };
    for state in applied.states.iter().filter(notable) {
        let (style, word) = mark(state);
        text += &format!("  {} {}\n", paint(style, &format!("{word:<9}")), title(state));
        text += &indent(&harmless(&state.comment), 12);
        for (key, value) in &state.changes {
            let change = match (key.as_str(), value.as_str()) {
                (Some("diff"), Some(diff)) => diff.split_terminator('\n').map(diff_line).collect(),
                (_, Some("")) => continue,
                _ => harmless(&data::entry(&key.to_string(), value)),
            };
            text += &indent(&change, 12);
        }
    }
    if !applied.probes.is_empty() {
        text += &format!("  {}\n", paint(DIM, "The playbook's own probes did run:"));
        text.extend(applied.probes.iter().map(|probe| indent(&harmless(probe), 12)));
    }
    text
}

fn diff_line(line: &str) -> String {
    let style = match line.chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        Some('@') => CYAN,
        _ => Style::new(),
    };
    paint(style, line) + "\n"
}

/// The causes only: a state that was merely blocked is counted, not listed.
fn failures(host: &HostReport<Applied>) -> Vec<String> {
    let causes = host.body.states.iter().filter(|state| state.failed() && !state.blocked);
    let mut lines: Vec<_> = causes
        .map(|state| {
            let place = harmless(&state.position.to_string());
            format!("{} at {place}\n  {}", title(state), brief(&state.comment, 400))
        })
        .collect();
    let is_told =
        |error: &&String| host.body.states.last().is_some_and(|last| last.comment == **error);
    lines.extend(host.error.iter().filter(|error| !is_told(error)).map(|error| harmless(error)));
    lines
}

fn totals(report: &Report<Applied>, dry_run: bool) -> String {
    let states = |word: &str| report.states().filter(|state| mark(state).1 == word).count();
    let troubled: Vec<_> = report
        .hosts
        .iter()
        .filter(|(_, host)| host.error.is_some() || host.body.failed())
        .collect();
    let tallies = [
        (RED, states("failed"), "failed"),
        (RED, states("blocked"), "blocked"),
        (RED, report.hosts.values().map(|host| host.body.not_run).sum(), "not run"),
        (GREEN, states("changed"), "changed"),
        (CYAN, states("pending"), "to change"),
        (YELLOW, states("uncertain"), "uncertain"),
        (Style::new(), states("ok"), "unchanged"),
    ];
    let tallies = tallies.iter().filter(|(_, number, _)| *number > 0);
    let tallies: Vec<_> =
        tallies.map(|(style, number, word)| paint(*style, &format!("{number} {word}"))).collect();
    let tallies = if tallies.is_empty() { "no states ran".into() } else { tallies.join(", ") };
    let hosts = match troubled.len() {
        0 => count(report.hosts.len(), "host"),
        failed => format!("{failed} of {} failed", count(report.hosts.len(), "host")),
    };
    let mut text = format!("{} {tallies}.\n", paint(BOLD, &format!("{hosts}:")));
    if dry_run {
        text += "This was a dry run: nothing was written.\n";
    }
    if !troubled.is_empty() {
        let ids: Vec<_> = troubled.iter().map(|(id, _)| id.as_str()).collect();
        let list = format!("L@{}", ids.join(","));
        let narrow = shlex::try_quote(&list)
            .ok()
            .filter(|_| ids.len() < report.hosts.len() && ids.len() <= 20);
        let only = narrow
            .map(|list| format!("; add --target {list} for those hosts alone"))
            .unwrap_or_default();
        text += &harmless(&format!(
            "Next: mend the failures above and run the same command again{only}.\n"
        ));
    } else if dry_run && report.states().any(|state| state.changed) {
        text += "Next: run it without --dry-run to make these changes.\n";
    }
    text
}
