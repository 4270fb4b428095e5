//! An upgrade's plan as text: the verdict, the problems and the steps. And where a cluster can go.

use jiff::Zoned;
use saltern_engine::{Applied, Report, Verdict};
use saltern_orchestrator::{Checks, Orchestrated, StepReport};
use saltern_upgrade::{Minor, Overview};
use serde::Serialize;

use super::runs::{dry_ending, order, step_report, versions};
use super::text::{BOLD, GREEN, RED, YELLOW, brief, count, harmless, indent, paint, some_hosts};
use super::{Printer, Status, applied};

pub(super) fn verdict(done: &Orchestrated, checks: Checks) -> String {
    let Checks { passed, failed, allowed, unknown } = checks;
    let (style, words) = match () {
        _ if done.report.verdict() != Verdict::Fine => (RED, "Not ready to upgrade."),
        _ if unknown > 0 => (YELLOW, "Nothing stops the upgrade, but not all of it was checked."),
        _ if allowed > 0 => (YELLOW, "Ready to upgrade, with the problems that you have allowed."),
        _ => (GREEN, "No check found a problem."),
    };
    let allowed = if allowed > 0 { format!(", {allowed} allowed") } else { String::new() };
    let counts = format!("{passed} passed, {failed} failed{allowed}, {unknown} could not be run");
    format!("{} Checks: {counts}.\n\n", paint(style.bold(), words))
}

/// A plan, or the checks that kept an apply from starting.
pub(super) fn checked(
    done: &Orchestrated,
    checks: Checks,
    verbose: bool,
    mode: applied::Mode,
) -> String {
    let mut text = verdict(done, checks);
    text.extend(done.release.as_deref().map(versions));
    // On a cluster's many Nodes, the changes would bury what needs a decision.
    let is_brief = !verbose && done.release.as_ref().is_some_and(|it| !it.nodes.is_empty());
    text += &(applied::failure_list(&done.report, is_brief) + &applied::warning_list(&done.report));
    text.extend((!is_brief).then(|| applied::changes(&done.report, verbose)));
    if mode.is_dry() {
        let next = done.release.iter().flat_map(|release| &release.next).map(|next| {
            format!("  Then the stages of {}, on {}\n", next.version, some_hosts(&next.hosts))
        });
        let steps = steps(&done.steps) + &next.collect::<String>();
        text += &format!("{}\n{steps}\n", paint(BOLD, "Steps"));
        text.extend(is_brief.then(|| applied::command_list(&done.report)));
        text.extend(is_brief.then_some("Add -v to see each host's changes.\n"));
        text += &dry_ending(done, mode);
    }
    text
}

/// What each stage does. How a dry run of it ended is shown only if it failed: the rest depends on
/// the stages before it.
fn steps(all: &[StepReport]) -> String {
    let is_idle = |step: &StepReport| step.function == "salt.state" && step.batches.is_empty();
    let is_hook =
        |step: &StepReport| step.step.contains("/before/") || step.step.contains("/after/");
    let is_described =
        |name: &str| all.iter().any(|step| step.step == name && step.about.is_some());
    let is_detail =
        |step: &StepReport| step.step.split_once('/').is_some_and(|it| is_described(it.0));
    let shown = all.iter().filter(|step| (is_hook(step) || !is_detail(step)) && !is_idle(step));
    let mut is_past_return = false;
    let describe = |step: &StepReport| {
        let Some(about) = &step.about else { return step_report(step) };
        let mut text = String::new();
        if let Some(why) = &step.irreversible {
            let is_first = !std::mem::replace(&mut is_past_return, true);
            let start =
                if is_first { "Point of no return" } else { "The next step cannot be undone" };
            text += &format!("  {}\n", paint(YELLOW.bold(), &format!("{start}: {why}")));
        }
        let failed =
            if step.result == Some(false) { paint(RED.bold(), " (failed)") } else { String::new() };
        text +=
            &format!("  {}{failed}: {}\n", paint(BOLD, &brief(&step.step, 120)), harmless(about));
        text.extend((!step.batches.is_empty()).then(|| indent(&format!("on {}", order(step)), 6)));
        text.extend(
            step.restarts.iter().map(|what| indent(&harmless(&format!("restarts {what}")), 6)),
        );
        text
    };
    shown.map(describe).collect()
}

fn has_ended(minor: &Minor) -> bool {
    minor.end_of_life.is_some_and(|day| day < Zoned::now().date())
}

fn life(minor: &Minor) -> String {
    match minor.end_of_life {
        Some(day) if has_ended(minor) => paint(RED, &format!("reached end of life on {day}")),
        Some(day) => format!("end of life on {day}"),
        None => "end-of-life date unknown".into(),
    }
}

pub(super) fn api_server(Overview { version, minors, .. }: &Overview) -> String {
    format!("The API server is at {version}; {}.\n", minors.first().map(life).unwrap_or_default())
}

pub fn overview(printer: &Printer, report: &Report<Applied>, overview: &Overview) -> Status {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        report: &'a Report<Applied>,
        cluster: &'a Overview,
    }
    printer.document(&Document { report, cluster: overview }, report, || {
        let Overview { kubelets, minors, .. } = overview;
        let mut text = api_server(overview);
        for (version, nodes) in kubelets {
            text += &format!("  kubelet {version} on {}\n", some_hosts(nodes));
        }
        text += &format!("\n{}\n", paint(BOLD, "Available upgrades"));
        for (distance, it) in minors.iter().enumerate() {
            let way = if distance == 0 {
                "a later patch".into()
            } else {
                count(distance, "minor") + " on"
            };
            text += &format!("  {}  {way}; {}\n", it.minor, life(it));
        }
        let next = minors.iter().skip(1).find(|it| !has_ended(it)).or(minors.last());
        let next = next.map_or("", |it| &it.minor);
        text + &format!("\nNext: saltern upgrade plan --to {next}, which finds its newest patch\n")
    })
}
