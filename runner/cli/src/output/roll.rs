//! A roll's preview: the table of groups, and what is amiss with each server.

use saltern_engine::Verdict;
use saltern_roll::{GroupStatus, GroupView, Preview, ServerView};

use super::text::{BOLD, GREEN, YELLOW, brief, harmless, paint};
use super::{Printer, Status};

const HEADINGS: [&str; 8] =
    ["NAME", "STATUS", "NEEDUPDATE", "READY", "MIN", "TARGET", "MAX", "NODES"];

impl Printer {
    pub fn roll_preview(&self, preview: &Preview) -> Status {
        self.document(preview, &preview.report, || match preview.report.verdict() {
            Verdict::Fine => format!("{}\n{}", roll_table(preview, self.verbose), result(preview)),
            _ => String::new(),
        })
    }
}

pub fn roll_table(preview: &Preview, verbose: bool) -> String {
    let width = preview.groups.iter().map(|group| group.name.len()).max().unwrap_or(0).max(4);
    let line = |cells: [String; 8]| {
        let widths = [width, "NeedsUpdate".len()]
            .into_iter()
            .chain(HEADINGS[2..].iter().map(|it| it.len().max(5)));
        let padded: Vec<_> =
            cells.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
        padded.join("  ").trim_end().to_owned()
    };
    let mut text = paint(BOLD, &line(HEADINGS.map(String::from))) + "\n";
    for group in &preview.groups {
        text += &(paint(
            if group.status == GroupStatus::Ready { GREEN } else { YELLOW },
            &line(cells(group)),
        ) + "\n");
    }
    for group in &preview.groups {
        let servers = group.servers.iter().filter_map(|server| remark(server, verbose));
        let lines = group.remarks.iter().cloned().chain(servers);
        let lines: String = lines.map(|line| format!("  {}\n", brief(&line, 400))).collect();
        if !lines.is_empty() {
            text += &format!("\n{}\n{lines}", paint(BOLD, &group.name));
        }
    }
    text
}

fn cells(group: &GroupView) -> [String; 8] {
    let [stale, ready, min, target, max] =
        [group.need_update, group.ready, group.min, group.target, group.max]
            .map(|count| count.to_string());
    let nodes = group.nodes.map_or("-".into(), |count| count.to_string());
    [group.name.clone(), group.status.as_str().into(), stale, ready, min, target, max, nodes]
}

fn remark(server: &ServerView, verbose: bool) -> Option<String> {
    let fault = server.fault.iter().filter(|fault| !server.stale.contains(fault));
    let said: Vec<_> = server.stale.iter().chain(fault).map(String::as_str).collect();
    let said =
        if said.is_empty() { verbose.then(|| "current".to_owned())? } else { said.join("; ") };
    Some(format!("{}: {said}", server.name))
}

fn result(preview: &Preview) -> String {
    let unfinished = preview.unfinished.iter().map(|run| {
        harmless(&format!(
            "Run {run}, a roll, has not finished; `saltern status` shows where it stands.\n"
        ))
    });
    let is_only_unwell = preview
        .groups
        .iter()
        .all(|group| [GroupStatus::Ready, GroupStatus::NotReady].contains(&group.status));
    let next = match () {
        () if !preview.obstacles.is_empty() => {
            "Next: fix what the warnings say; until then --yes is refused."
        }
        () if preview.has_work() && is_only_unwell => {
            "Next: fix those servers, or add --replace NAME --yes."
        }
        () if preview.has_work() || preview.unfinished.is_some() => {
            "Next: run it again with --yes."
        }
        () => return "Every server is current.\n".into(),
    };
    format!("{}This was a preview: nothing was written.\n{next}\n", unfinished.collect::<String>())
}
