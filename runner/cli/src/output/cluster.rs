//! `cluster status` as one screen, and what `cluster adopt` found.

use indexmap::IndexMap;
use saltern_engine::{Applied, Report};
use saltern_maintenance::{Adoption, ClusterStatus, HostStatus, NodeStatus};
use saltern_model::Value;
use saltern_orchestrator::{Orchestrated, RunStatus};
use saltern_upgrade::Overview;
use serde::Serialize;

use super::text::{BOLD, GREEN, RED, count, harmless, indent, paint, some_hosts};
use super::{Printer, RunPrinter, Status, print, print_json, upgrade};
use crate::arguments::Format;

pub fn cluster_status(
    printer: &RunPrinter,
    status: &ClusterStatus,
    overview: Option<&Overview>,
    runs: Orchestrated,
) -> Status {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        report: &'a Report<Applied>,
        cluster: Option<&'a Overview>,
        #[serde(flatten)]
        status: &'a ClusterStatus,
        unfinished: Option<&'a RunStatus>,
    }
    let Orchestrated { mut report, run, .. } = runs;
    if !status.problems.is_empty() {
        report.fail();
    }
    let unfinished = run.as_ref().filter(|run| !["done", "aborted"].contains(&run.state));
    printer.printer.document(
        &Document { report: &report, cluster: overview, status, unfinished },
        &report,
        || {
            let mut text = overview.map(|it| upgrade::api_server(it) + "\n").unwrap_or_default();
            text += &section("Nodes", nodes(&status.nodes));
            text += &section("etcd", status.etcd.iter().map(member).collect());
            text += &section("Hosts", hosts(&status.machines));
            text.extend(unfinished.map(|run| printer.result(run) + "\n"));
            text + &match status.problems.join("\n") {
                none if none.is_empty() => paint(GREEN, "No problem was found.\n"),
                problems => format!(
                    "{}\n{}",
                    paint(RED.bold(), "Problems"),
                    harmless(&indent(&problems, 2))
                ),
            }
        },
    )
}

pub fn adopted(printer: &Printer, adoption: &Adoption, place: &[String], dry_run: bool) -> Status {
    let is_whole = adoption.left.is_empty();
    let status = if is_whole { Status::Fine } else { Status::Failed };
    if printer.format == Format::Json {
        let mut document = Value::map([
            ("format", Value::from(1)),
            ("ok", is_whole.into()),
            ("dry_run", dry_run.into()),
        ]);
        document.merge(serde_json::json!(adoption).into());
        return print_json(&document, status);
    }
    let lines = |edits: &IndexMap<String, Vec<String>>| {
        edits.iter().map(|(edit, nodes)| format!("{}: {edit}", some_hosts(nodes))).collect()
    };
    let files = adoption.files.iter().map(|(path, change)| format!("{change} {}", path.display()));
    let words = ["saltern", "cluster", "reconfigure", "--dry-run"]
        .into_iter()
        .chain(place.iter().map(String::as_str));
    let command = harmless(&shlex::try_join(words).unwrap_or_default());
    let next = match (dry_run, is_whole) {
        (true, _) => "Nothing was written. Run it again without --dry-run.".into(),
        (_, true) => format!("Review the files.\nNext: {command}"),
        (_, false) => {
            format!("Deal with what was not adopted, and review the files.\nNext: {command}")
        }
    };
    let text = section("Manual edits that are kept", lines(&adoption.adopted))
        + &section("Not adopted", lines(&adoption.left))
        + &section(
            if dry_run { "Files that a real run would write" } else { "Files" },
            files.collect(),
        )
        + &section("Warnings", adoption.notes.clone());
    print(&format!("{text}{next}\n"), status)
}

fn section(title: &str, lines: Vec<String>) -> String {
    match lines.is_empty() {
        true => String::new(),
        false => format!("{}\n{}\n", paint(BOLD, title), harmless(&indent(&lines.join("\n"), 2))),
    }
}

/// Those that are alike share a line, so that a large cluster fits too.
fn nodes(all: &[NodeStatus]) -> Vec<String> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for NodeStatus { name, roles, kubelet, ready, cordoned } in all {
        let health = if *ready { "Ready" } else { "NotReady" };
        let (kubelet, cordon) =
            (kubelet.as_deref().unwrap_or("no version"), if *cordoned { ", cordoned" } else { "" });
        groups
            .entry(format!("{}, {kubelet}, {health}{cordon}", roles.join(" ")))
            .or_default()
            .push(name);
    }
    groups.iter().map(|(what, names)| format!("{what}: {}", some_hosts(names))).collect()
}

fn member(member: &Value) -> String {
    let has = |key| member.get(key).is_some_and(Value::is_truthy);
    let text = |key| member.get(key).map(Value::to_string).unwrap_or_default();
    let mib = |key| member.get(key).and_then(Value::as_int).unwrap_or_default() >> 20;
    let role = if has("is_leader") {
        "leader"
    } else if has("is_learner") {
        "learner"
    } else {
        "follower"
    };
    let (name, health) = (
        text(if has("name") { "name" } else { "id" }),
        if has("fault") { "unhealthy" } else { "no alarm" },
    );
    match has("version") {
        true => format!(
            "{name}: {}, {role}, {} of {} MiB in use, {health}",
            text("version"),
            mib("size_in_use"),
            mib("size")
        ),
        false => format!("{name}: no answer"),
    }
}

fn hosts(all: &[HostStatus]) -> Vec<String> {
    let certificate = |host: &HostStatus| {
        let (name, days) = host.certificate.as_ref()?;
        let when = usize::try_from(*days)
            .map_or("has expired".into(), |days| format!("expires in {}", count(days, "day")));
        Some(format!("{}: its earliest-expiring certificate, {name}, {when}", host.id))
    };
    let reboots = [(true, "a reboot is due"), (false, "no reboot is due")].into_iter().filter_map(
        |(is_due, words)| {
            let ids: Vec<_> = all
                .iter()
                .filter(|host| host.reboot_due == Some(is_due))
                .map(|host| &host.id)
                .collect();
            (!ids.is_empty()).then(|| format!("{words}: {}", some_hosts(&ids)))
        },
    );
    all.iter().filter_map(certificate).chain(reboots).collect()
}
