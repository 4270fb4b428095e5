//! Long runs as text: their steps, their status and the next command.

use anstyle::Style;
use indexmap::IndexMap;
use saltern_engine::{Applied, RecordedApply, Report, Verdict};
use saltern_journal::{Liveness, Plan, PlannedRelease, StepState};
use saltern_orchestrator::{Orchestrated, RunStatus, StepReport, StepStatus};
use serde::Serialize;

use super::applied::{Mode, WITHOUT_DRY_RUN};
use super::text::{
    BOLD, CYAN, DIM, GREEN, RED, YELLOW, brief, count, harmless, indent, paint, some_hosts,
};
use super::{Printer, Status, applied, upgrade};
use crate::arguments::Format;

const SHOWN_BATCHES: usize = 6;

pub struct RunPrinter<'a> {
    pub(super) printer: &'a Printer,
    /// The flags that a next command needs, to find the same project, hosts and cluster.
    place: Vec<String>,
}

impl<'a> RunPrinter<'a> {
    pub fn new(printer: &'a Printer, place: Vec<String>) -> Self {
        Self { printer, place }
    }

    pub fn orchestrated(&self, done: &Orchestrated, dry_run: bool) -> Status {
        let mode = self.printer.mode(dry_run);
        let describe = || {
            if let Some(checks) = done.checks {
                return upgrade::checked(done, checks, self.printer.verbose, mode)
                    + &self.ending(done);
            }
            let mut text =
                done.release.as_deref().filter(|_| dry_run).map(versions).unwrap_or_default();
            // On a cluster's many Nodes, the changes would bury what needs a decision.
            let is_on_nodes = done.release.as_ref().is_some_and(|it| !it.nodes.is_empty());
            text += &match is_on_nodes && !self.printer.verbose {
                true => applied::troubles(&done.report),
                false => applied::hosts(&done.report, self.printer.verbose),
            };
            if !done.steps.is_empty() {
                text += &format!(
                    "{}\n{}\n",
                    paint(BOLD, "Steps"),
                    done.steps.iter().map(step_report).collect::<String>()
                );
            }
            text += &self.ending(done);
            text.extend(
                (dry_run && done.run.is_none() && !done.steps.is_empty())
                    .then(|| dry_ending(done, mode)),
            );
            text
        };
        // A plan that was refused may still have found more.
        let is_refused = done.report.verdict() == Verdict::Invalid;
        if is_refused && !done.steps.is_empty() && self.printer.format != Format::Json {
            super::print(&describe(), Status::Invalid);
        }
        self.printer.document(done, &done.report, describe)
    }

    pub fn status(&self, found: &Orchestrated) -> Status {
        self.printer.document(found, &found.report, || {
            let Some(run) = &found.run else { return note(found) };
            let mut text = run.release.as_deref().map(versions).unwrap_or_default();
            text += &format!(
                "{}\n{}\n",
                paint(BOLD, "Steps"),
                run.steps.iter().map(step_status).collect::<String>()
            );
            for command in &run.commands {
                let fate = match command.fate.as_str() {
                    "running" => "is still running",
                    "ended" => "has ended, and its result has not been collected from the host yet",
                    _ => "has ended without leaving an exit status",
                };
                text += &harmless(&format!("On {}, {} {fate}.\n", command.host, command.label));
            }
            text + &note(found) + &lock(run) + &self.result(run)
        })
    }

    pub fn history(
        &self,
        report: &Report<Applied>,
        runs: &[RunStatus],
        applies: &[RecordedApply],
    ) -> Status {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            report: &'a Report<Applied>,
            runs: &'a [RunStatus],
            applies: &'a [RecordedApply],
        }
        let describe = |run: &RunStatus| {
            let events: String = run
                .events
                .iter()
                .map(|event| format!("  {}  {}\n", event.at, harmless(&event.what)))
                .collect();
            format!("{}\n{events}", headline(run))
        };
        self.printer.document(&Document { report, runs, applies }, report, || {
            let runs = runs.iter().map(|run| (run.events.first().map(|it| it.at), describe(run)));
            let mut entries: Vec<_> =
                super::applies::describe(applies).into_iter().chain(runs).collect();
            entries.sort_by_key(|(at, _)| at.map(|at| at.as_second()));
            match entries.into_iter().map(|(_, text)| text).collect::<Vec<_>>() {
                none if none.is_empty() => "No run has been recorded.\n".into(),
                texts => texts.join("\n"),
            }
        })
    }

    fn ending(&self, done: &Orchestrated) -> String {
        let earlier: String = done.earlier_runs.iter().map(|run| headline(run) + "\n").collect();
        earlier + &note(done) + &done.run.as_ref().map(|run| self.result(run)).unwrap_or_default()
    }

    pub(super) fn result(&self, run: &RunStatus) -> String {
        let mut text = headline(run) + "\n";
        for (step, why) in run.irreversible.iter().filter(|_| run.state != "done") {
            text += &harmless(&format!("Cannot be undone: {step}: {why}\n"));
        }
        if run.state == "aborted" {
            text +=
                "Nothing was undone: what the finished steps and hosts changed stays changed.\n";
        }
        for (index, words) in run.next.iter().enumerate() {
            let quoted = words
                .iter()
                .chain(&self.place)
                .map(|word| shlex::try_quote(word).unwrap_or_default());
            let command = quoted.collect::<Vec<_>>().join(" ");
            text += &harmless(&format!(
                "{} saltern {command}\n",
                if index == 0 { "Next:" } else { "  or:" }
            ));
        }
        text
    }
}

fn headline(run: &RunStatus) -> String {
    let style = match run.state {
        "done" => GREEN,
        "running" | "paused" => CYAN,
        _ => RED,
    };
    let state = match (run.state, run.note.as_str()) {
        ("running", _) => "in progress, running".into(),
        ("done" | "aborted" | "taken-over", note) => note.into(),
        ("failed", note) if note != "failed" => format!("in progress, failed: {note}"),
        ("paused", note) => format!("in progress, {note}"),
        (state, _) => format!("in progress, {state}"),
    };
    format!("{} {}", paint(BOLD, &format!("Run {}, {}:", run.id, run.title)), paint(style, &state))
}

fn note(done: &Orchestrated) -> String {
    let mut letters = done.note.as_deref().unwrap_or_default().chars();
    letters
        .next()
        .map(|first| harmless(&format!("{}{}.\n", first.to_uppercase(), letters.as_str())))
        .unwrap_or_default()
}

fn lock(run: &RunStatus) -> String {
    let Some(lock) = &run.lock else { return "No one holds the lock.\n".into() };
    let (holder, age) = (harmless(&lock.holder), lock.renewed_seconds_ago);
    match lock.liveness {
        Liveness::Live => format!("{holder} holds the lock, and renewed it {age}s ago.\n"),
        Liveness::Expired if age == 0 => {
            format!(
                "{holder} holds the lock, whose last renewal is dated in the future: a clock has jumped.\n"
            )
        }
        Liveness::Expired => {
            format!("{holder} holds the lock, which has expired: it was last renewed {age}s ago.\n")
        }
        Liveness::Dead => format!("{holder} held the lock, and that process has ended.\n"),
    }
}

pub(super) fn dry_ending(done: &Orchestrated, mode: Mode) -> String {
    match &done.release {
        _ if done.report.verdict() != Verdict::Fine => {
            mode.ending(None) + "Next: fix the failures above and run the same command again.\n"
        }
        Some(release) => mode.ending(Some(&format!(
            "run it with `upgrade apply --to {}` in place of `upgrade plan`",
            release.destination()
        ))),
        None => mode.ending(done.steps.iter().any(|step| step.changed).then_some(WITHOUT_DRY_RUN)),
    }
}

pub(super) fn versions(release: &PlannedRelease) -> String {
    let mut by_version = IndexMap::<_, Vec<_>>::new();
    release
        .hosts
        .iter()
        .for_each(|(host, version)| by_version.entry(version).or_default().push(host));
    let line = |(version, hosts): (_, Vec<_>)| {
        format!(
            "{} {version} -> {} on {}\n",
            harmless(&release.product),
            release.version,
            some_hosts(&hosts)
        )
    };
    let next = release
        .next
        .iter()
        .map(|it| format!("and then to {} on {}\n", it.version, some_hosts(&it.hosts)));
    let bundles = release.bundles().map(|bundle| harmless(&format!("from {bundle}\n")));
    by_version.into_iter().map(line).chain(next).chain(bundles).collect::<String>() + "\n"
}

/// What an admin is asked to confirm.
pub fn outline(plan: &Plan, checked: &Orchestrated) -> String {
    let mut text =
        checked.checks.map(|checks| upgrade::verdict(checked, checks)).unwrap_or_default();
    text += &applied::warning_list(&checked.report);
    text += &plan.release.as_deref().map(versions).unwrap_or_default();
    for step in &plan.steps {
        let hosts = if step.hosts.is_empty() {
            String::new()
        } else {
            format!(" on {}", some_hosts(&step.hosts))
        };
        text += &format!("  {}{hosts}\n", harmless(&step.name));
        text += &indent(&consequences(&step.restarts, &step.irreversible), 4);
    }
    text + &harmless(&indent(&plan.choices().join("\n"), 2))
}

fn consequences(restarts: &Option<String>, irreversible: &Option<String>) -> String {
    let restarts = restarts.iter().map(|what| harmless(&format!("restarts {what}")));
    let lasting = irreversible.iter().map(|why| paint(YELLOW, &format!("cannot be undone: {why}")));
    restarts.chain(lasting).collect::<Vec<_>>().join("\n")
}

fn row(style: Style, word: &str, step: &str, remark: &str) -> String {
    let remark =
        if remark.is_empty() { String::new() } else { format!(": {}", brief(remark, 300)) };
    format!("  {} {}{remark}\n", paint(style, &format!("{word:<9}")), brief(step, 120))
}

pub(super) fn step_report(step: &StepReport) -> String {
    let (style, word) = match step.result {
        Some(false) if step.blocked => (RED, "blocked"),
        Some(false) => (RED.bold(), "failed"),
        _ if step.paused => (CYAN, "paused"),
        _ if step.uncertainty.is_some() => (YELLOW, "uncertain"),
        None => (CYAN, "pending"),
        Some(true) if step.changed => (GREEN, "changed"),
        Some(true) => (DIM, "ok"),
    };
    let mut text = row(style, word, &step.step, &step.comment);
    text.extend(step.uncertainty.iter().map(|why| indent(&harmless(&applied::because(why)), 12)));
    if step.result.is_none() {
        text += &indent(&order(step), 12);
        text += &indent(&consequences(&step.restarts, &step.irreversible), 12);
    }
    text
}

/// Its hosts, batch by batch.
pub(super) fn order(step: &StepReport) -> String {
    let shown = step.batches.iter().take(SHOWN_BATCHES).map(|hosts| some_hosts(hosts));
    let more = step.batches.len().saturating_sub(SHOWN_BATCHES);
    shown.chain((more > 0).then(|| format!("{more} more"))).collect::<Vec<_>>().join("; then ")
}

fn state(state: StepState) -> (Style, &'static str) {
    match state {
        StepState::Waiting => (DIM, "not run"),
        StepState::Started => (CYAN, "started"),
        StepState::Changed | StepState::Unchanged => (GREEN, "finished"),
        StepState::Failed => (RED.bold(), "failed"),
        StepState::Undecided => (YELLOW, "unknown"),
        StepState::Skipped => (YELLOW, "skipped"),
    }
}

fn step_status(step: &StepStatus) -> String {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    step.hosts.iter().for_each(|(host, its)| groups.entry(state(*its).1).or_default().push(host));
    let (style, word) = state(step.state);
    if groups.keys().all(|its| *its == word) && step.note.is_empty() {
        return row(
            style,
            word,
            &step.step,
            &if groups.is_empty() { String::new() } else { count(step.hosts.len(), "host") },
        );
    }
    let hosts =
        groups.iter().map(|(word, hosts)| indent(&format!("{word}: {}", some_hosts(hosts)), 12));
    row(style, word, &step.step, &step.note) + &hosts.collect::<String>()
}
