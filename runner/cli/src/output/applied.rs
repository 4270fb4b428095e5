//! An apply or a dry run as text: what changed, then a summary with the failures first.

use std::borrow::Cow;

use anstyle::Style;
use indexmap::{IndexMap, IndexSet};
use saltern_contract::files::sha256;
use saltern_engine::{Applied, HostReport, RUNNER, Report, StateReport, WARNING};
use saltern_model::{Map, Value};
use saltern_review::FactSource;

use super::data;
use super::formats::{Entry, ReportLayout, Section};
use super::outcomes::{self, Outcome};
use super::review::basis;
use super::text::{
    BOLD, CYAN, DIM, GREEN, RED, YELLOW, brief, count, harmless, indent, paint, some_hosts,
};

const FAILURE_LINES: usize = 40;
/// Of hosts, or of texts that differ from host to host. More would not fit a screen.
const MOST_LISTED: usize = 20;
pub(super) const WITHOUT_DRY_RUN: &str = "run it without --dry-run to make these changes";

#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    Real,
    /// With the saved facts, if it was offline.
    DryRun(Option<&'a FactSource>),
}

impl Mode<'_> {
    pub(super) fn is_dry(self) -> bool {
        matches!(self, Self::DryRun(_))
    }

    /// `next` is the command after a live dry run that has found no fault.
    pub(super) fn ending(self, next: Option<&str>) -> String {
        let (what, next) = match self {
            Self::Real => return String::new(),
            Self::DryRun(None) => ("This was a dry run: nothing was written.".into(), next),
            Self::DryRun(Some(facts)) => (
                format!("This was an offline dry run: no host was asked.\n{}", basis(facts)),
                next.and(Some("run it without --offline, to see the hosts as they are now")),
            ),
        };
        harmless(&format!(
            "{what}\n{}",
            next.map(|it| format!("Next: {it}.\n")).unwrap_or_default()
        ))
    }
}

pub(super) fn describe(report: &Report<Applied>, mode: Mode, verbose: bool) -> String {
    hosts(report, verbose) + &totals(report, mode)
}

/// What each host did, and then the failures.
pub(super) fn hosts(report: &Report<Applied>, verbose: bool) -> String {
    changes(report, verbose) + &warning_list(report) + &failure_list(report, false)
}

pub(super) fn changes(report: &Report<Applied>, verbose: bool) -> String {
    let section = |shown: Shown| {
        let Shown { hosts, first, .. } = &shown;
        let names = if hosts.len() > MOST_LISTED && !verbose {
            some_hosts(hosts)
        } else {
            hosts.join(", ")
        };
        let sample = shown.note().map(|note| format!("  {note}\n"));
        format!(
            "{}\n{}{}\n",
            paint(BOLD, &names),
            sample.unwrap_or_default(),
            details(first, verbose)
        )
    };
    sections(report, verbose).into_iter().map(section).collect()
}

/// Hosts that are shown together.
struct Shown<'a> {
    hosts: Vec<&'a str>,
    first: &'a Applied,
    /// The others have the same outcome, but not all have the same diffs and comments.
    is_a_sample: bool,
}

impl Shown<'_> {
    fn note(&self) -> Option<String> {
        let id = self.hosts.first().filter(|_| self.is_a_sample)?;
        Some(harmless(&format!(
            "These hosts have the same outcome, with different details. Those of {id} follow; -v and --format json have all."
        )))
    }
}

/// Hosts with the same details. Where too many differ, those whose details differ only in their own
/// name, or else those with the same outcome.
fn sections(report: &Report<Applied>, verbose: bool) -> Vec<Shown<'_>> {
    let keys = report.hosts.iter().filter_map(|(id, host)| {
        let text = Some(details(&host.body, verbose)).filter(|text| !text.is_empty())?;
        let digests = [&text, &text.replace(id, "")].map(|text| sha256(text.as_bytes()));
        Some((id.as_str(), &host.body, digests))
    });
    let keys: Vec<_> = keys.collect();
    let are_few = |kind: usize| {
        keys.iter().map(|(.., digests)| digests.get(kind)).collect::<IndexSet<_>>().len()
            <= MOST_LISTED
    };
    let (by_details, by_nameless) = (verbose || are_few(0), are_few(1));
    let mut groups = IndexMap::new();
    for (id, first, [digest, nameless]) in &keys {
        let key = match (by_details, by_nameless) {
            (true, _) => digest.clone(),
            (_, true) => nameless.clone(),
            _ => Outcome::of(first).digest,
        };
        let new = || (Shown { hosts: Vec::new(), first, is_a_sample: false }, digest);
        let (shown, of_first) = groups.entry(key).or_insert_with(new);
        shown.hosts.push(id);
        shown.is_a_sample |= *of_first != digest;
    }
    groups.into_values().map(|(shown, _)| shown).collect()
}

/// Where no host's changes are shown.
pub(super) fn troubles(report: &Report<Applied>) -> String {
    command_list(report) + &warning_list(report) + &failure_list(report, true)
}

/// The commands that a dry run would run, for where no host's changes are shown.
pub(super) fn command_list(report: &Report<Applied>) -> String {
    let command = |state: &StateReport| match state.function.split('.').next() {
        _ if state.result.is_some() => None,
        Some("cmd") if !state.function.contains("script") => Some(harmless(&state.name)),
        Some("cmd" | "module") => Some(harmless(&state.comment)),
        _ => None,
    };
    let commands = alike(report, |host| {
        Vec::from_iter(
            host.body.states.unpacked().iter().filter_map(command).collect::<IndexSet<_>>(),
        )
    });
    titled(Style::new(), "Commands", commands)
}

/// What the states warn of, each once.
pub(super) fn warning_list(report: &Report<Applied>) -> String {
    let warnings = alike(report, |host| {
        let states = host.body.states.unpacked();
        let lines = states.iter().flat_map(|state| state.comment.lines());
        let own: IndexSet<_> = lines.filter_map(|line| line.strip_prefix(WARNING)).collect();
        own.into_iter().map(harmless).collect()
    });
    titled(YELLOW, "Warnings", warnings)
}

fn titled(style: Style, title: &str, entries: IndexMap<String, Vec<&str>>) -> String {
    let entry = |(text, hosts): (&String, &Vec<&str>)| match hosts.as_slice() {
        [RUNNER] => indent(text, 2),
        _ => indent(&format!("{}: {text}", some_hosts(hosts)), 2),
    };
    match entries.iter().map(entry).collect::<String>() {
        none if none.is_empty() => none,
        lines => format!("{}\n{lines}\n", paint(style.bold(), title)),
    }
}

pub(super) fn failure_list(report: &Report<Applied>, with_stderr: bool) -> String {
    titled(RED, "Failures", alike(report, |host| failures(host, with_stderr)))
}

/// Each distinct text once, with the hosts that have it. Where there are too many, those that differ
/// only in naming their host count as one.
fn alike(
    report: &Report<Applied>,
    texts: impl Fn(&HostReport<Applied>) -> Vec<String>,
) -> IndexMap<String, Vec<&str>> {
    let own =
        report.hosts.iter().flat_map(|(id, host)| texts(host).into_iter().map(move |it| (id, it)));
    let own: Vec<_> = own.filter(|(_, text)| !text.is_empty()).collect();
    let mut groups = IndexMap::<_, (String, Vec<_>)>::new();
    let is_many = report.hosts.len() > MOST_LISTED
        && own.iter().map(|(_, text)| text).collect::<IndexSet<_>>().len() > MOST_LISTED;
    for (id, text) in own {
        let key = if is_many { text.replace(id, "HOST") } else { text.clone() };
        let (shown, hosts) = groups.entry(key.clone()).or_insert((text.clone(), Vec::new()));
        if *shown != text {
            *shown = key;
        }
        hosts.push(id.as_str());
    }
    let mut merged = IndexMap::<_, Vec<_>>::new();
    groups.into_values().for_each(|(text, hosts)| merged.entry(text).or_default().extend(hosts));
    merged
}

/// The word for how a state ended, and its colour.
pub(super) fn mark(state: &StateReport) -> (Style, &'static str) {
    match state.result {
        Some(false) if state.blocked => (RED, "blocked"),
        Some(false) => (RED.bold(), "failed"),
        _ if state.uncertainty.is_some() => (YELLOW, "uncertain"),
        None => (CYAN, "pending"),
        Some(true) if state.changed => (GREEN, "changed"),
        Some(true) => (DIM, "ok"),
    }
}

pub(super) fn because(reason: &str) -> String {
    format!("uncertain because {reason}")
}

pub(super) fn title(function: &str, id: &str, name: &str) -> String {
    let name = if name == id { String::new() } else { format!(" ({})", brief(name, 80)) };
    format!("{} {}{name}", harmless(function), brief(id, 120))
}

pub(super) fn title_of(state: &StateReport) -> String {
    title(&state.function, &state.id, &state.name)
}

/// The states worth a look.
fn entries(applied: &Applied, verbose: bool) -> Vec<Entry> {
    let notable = |state: &&StateReport| {
        let warns = state.comment.lines().any(|line| line.starts_with(WARNING));
        verbose || state.changed || state.failed() || state.uncertainty.is_some() || warns
    };
    let entry = |state: &StateReport| {
        let (style, word) = mark(state);
        let (position, notes) = (Some(state.position.clone()), vec![state.comment.clone()]);
        let mut entry =
            Entry { style, word, title: title_of(state), position, notes, diffs: Vec::new() };
        entry.notes.extend(state.uncertainty.iter().map(|reason| because(reason)));
        let rest = take_diffs(&state.changes, &mut entry.diffs);
        entry.notes.extend(rest.iter().map(|(key, value)| data::entry(&key.to_string(), value)));
        entry
    };
    let probes = (!applied.probes.is_empty()).then(|| Entry {
        style: DIM,
        word: "probes",
        title: "the playbook's own commands, which run in a dry run too".into(),
        position: None,
        notes: applied.probes.clone(),
        diffs: Vec::new(),
    });
    applied.states.unpacked().iter().filter(notable).map(entry).chain(probes).collect()
}

/// Moves the diffs out of some changes, however deep, and returns what else there is to show.
fn take_diffs(changes: &Map, diffs: &mut Vec<String>) -> Map {
    let mut rest = Map::default();
    for (key, value) in changes {
        match value {
            Value::Text(diff) if key.as_str() == Some("diff") => diffs.push(diff.clone()),
            Value::Text(text) if text.is_empty() => {}
            Value::Map(inner) if !inner.is_empty() => {
                let inner = take_diffs(inner, diffs);
                rest.extend((!inner.is_empty()).then(|| (key.clone(), inner.into())));
            }
            other => drop(rest.insert(key.clone(), other.clone())),
        }
    }
    rest
}

fn details(applied: &Applied, verbose: bool) -> String {
    entries(applied, verbose).iter().map(Entry::as_text).collect()
}

pub(super) fn layout<'a>(report: &'a Report<Applied>, mode: Mode) -> ReportLayout<'a> {
    let sections = sections(report, false).into_iter().map(|shown| {
        let mut entries = entries(shown.first, false);
        entries.iter_mut().take(1).for_each(|entry| entry.notes.extend(shown.note()));
        Section { hosts: shown.hosts.into_iter().map(String::from).collect(), entries }
    });
    let summary =
        anstream::adapter::strip_str(&(failure_list(report, false) + &totals(report, mode)))
            .to_string();
    ReportLayout {
        title: match mode {
            Mode::Real => "saltern apply",
            Mode::DryRun(None) => "saltern apply --dry-run",
            Mode::DryRun(Some(_)) => "saltern apply --dry-run --offline",
        }
        .into(),
        findings: report.findings(),
        sections: sections.collect(),
        summary: vec![summary],
        passed: Vec::new(),
    }
}

/// The causes only: a state that was merely blocked is counted, not listed.
fn failures(host: &HostReport<Applied>, with_stderr: bool) -> Vec<String> {
    let states = if host.body.failed() || host.error.is_some() {
        host.body.states.unpacked()
    } else {
        Cow::default()
    };
    let causes = states.iter().filter(|state| state.failed() && !state.blocked);
    let mut lines: Vec<_> = causes
        .map(|state| {
            let place = harmless(&state.position.to_string());
            let said = state.comment.lines().filter(|line| !line.starts_with(WARNING));
            let stderr =
                state.changes.get("stderr").and_then(Value::as_str).filter(|_| with_stderr);
            let said = said.chain(stderr.unwrap_or_default().lines());
            let mut said: Vec<_> = said.map(|line| brief(line, 400)).collect();
            if said.len() > FAILURE_LINES {
                // The end says what to do.
                let middle = FAILURE_LINES / 2..said.len() - FAILURE_LINES / 2;
                said.splice(middle, ["… (--format json has the rest)".into()]);
            }
            format!("{} at {place}\n  {}", title_of(state), said.join("\n  "))
        })
        .collect();
    let is_told = |error: &&String| states.last().is_some_and(|last| last.comment == **error);
    lines.extend(host.error.iter().filter(|error| !is_told(error)).map(|error| harmless(error)));
    lines
}

fn totals(report: &Report<Applied>, mode: Mode) -> String {
    let outcomes = outcomes::grouped(report);
    let troubled: Vec<_> = report
        .hosts
        .iter()
        .filter(|(_, host)| host.error.is_some() || host.body.failed())
        .collect();
    let tallies = outcomes::total(&outcomes);
    let hosts = match troubled.len() {
        0 => count(report.hosts.len(), "host"),
        failed => format!("{failed} of {} failed", count(report.hosts.len(), "host")),
    };
    let mut text =
        if report.hosts.len() > MOST_LISTED { outcomes::table(&outcomes) } else { String::new() };
    text += &format!("{} {tallies}.\n", paint(BOLD, &format!("{hosts}:")));
    let has_changes = troubled.is_empty() && report.any_state(|state| state.changed);
    text += &mode.ending(has_changes.then_some(WITHOUT_DRY_RUN));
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
            "Next: fix the failures above and run the same command again{only}.\n"
        ));
    }
    text
}
