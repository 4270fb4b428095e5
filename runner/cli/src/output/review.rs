//! What `check`, `diff` and `facts save` have to say.

use indexmap::{IndexMap, IndexSet};
use saltern_engine::{RUNNER, Report};
use saltern_model::{Code, list_briefly};
use saltern_review::{
    CheckReport, DiffReport, DiffedHost, Difference, DifferenceKind, FactSource, SavedReport,
};

use super::applied::title;
use super::formats::{Entry, ReportLayout, Section};
use super::text::{CYAN, GREEN, RED, YELLOW, count, harmless, some_hosts};

const MOST_BRANCHES_LISTED: usize = 10;

pub(super) fn checked(checked: &CheckReport, verbose: bool) -> ReportLayout<'_> {
    let findings = checked.report.findings();
    let number = |wanted: fn(&saltern_model::Diagnostic) -> bool| {
        findings.iter().filter(|found| wanted(found.diagnostic)).count()
    };
    let (errors, unchecked) = (
        number(|found| found.is_error()),
        number(|found| !found.is_error() && found.code == Code::NotChecked),
    );
    let tallies = [
        (errors, "error", ""),
        (findings.len() - errors - unchecked, "warning", ""),
        (unchecked, "place", " not checked"),
    ];
    let tallies = tallies
        .iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, more)| count(*number, noun) + more);
    let mut tallies: Vec<_> = tallies.collect();
    if tallies.is_empty() {
        tallies.push("no findings".into());
    }
    tallies.extend((checked.silenced > 0).then(|| format!("{} silenced", checked.silenced)));
    let scope = format!(
        "{} for {}",
        count(checked.sls.len(), "SLS file"),
        count(checked.report.hosts.len(), "host")
    );
    let mut summary =
        vec![format!("Checked {scope}: {}.", tallies.join(", ")), basis(&checked.facts)];
    if !checked.never_rendered.is_empty() {
        let most = if verbose { usize::MAX } else { MOST_BRANCHES_LISTED };
        let listed: Vec<_> = checked.never_rendered.iter().take(most).map(String::as_str).collect();
        let more = if listed.len() < checked.never_rendered.len() {
            " and more, which -v lists"
        } else {
            ""
        };
        summary.push(format!("No host rendered the branches at {}{more}.", listed.join(", ")));
    }
    let (slips, others): (Vec<_>, Vec<_>) =
        checked.unread_pillar.iter().partition(|it| it.near_miss.is_some());
    summary.extend(slips.iter().filter_map(|it| {
        Some(format!(
            "Note: nothing reads the pillar key `{}`; did you mean `{}`?",
            it.key,
            it.near_miss.as_ref()?
        ))
    }));
    if !others.is_empty() {
        let keys: Vec<_> = others.iter().map(|it| format!("`{}`", it.key)).collect();
        summary.push(format!("Note: nothing reads the pillar's {}.", list_briefly(&keys)));
    }
    let passed =
        if errors + unchecked == 0 { checked.sls.iter().cloned().collect() } else { Vec::new() };
    ReportLayout { title: "saltern check".into(), findings, sections: Vec::new(), summary, passed }
}

pub(super) fn diffed(diffed: &DiffReport) -> ReportLayout<'_> {
    let hosts_where = |wanted: fn(&DiffedHost) -> bool| -> Vec<_> {
        diffed
            .report
            .hosts
            .iter()
            .filter(|(_, host)| wanted(&host.body))
            .map(|(id, _)| id.clone())
            .collect()
    };
    let (changed, partial) =
        (hosts_where(|host| host.changed == Some(true)), hosts_where(|host| !host.complete));
    let all = count(diffed.report.hosts.keys().filter(|id| *id != RUNNER).count(), "host");
    let on_hosts = changed.iter().filter(|id| *id != RUNNER).count();
    let verdict = match (on_hosts, changed.len() > on_hosts) {
        _ if hosts_where(|host| host.changed != Some(false)).is_empty() => {
            Some(format!("no change on any host, of {all}"))
        }
        (0, false) => None,
        (0, true) => Some("changes in the steps of an orchestration".into()),
        (_, false) => Some(format!("changes on {on_hosts} of {all}")),
        (_, true) => {
            Some(format!("changes on {on_hosts} of {all}, and in the steps of an orchestration"))
        }
    };
    let mut summary = Vec::from_iter(verdict.map(|it| format!("Since {}: {it}.", diffed.revision)));
    let mut unknown = IndexMap::<_, Vec<_>>::new();
    diffed
        .edits
        .unknown_effects
        .iter()
        .for_each(|it| unknown.entry(it.why).or_default().push(it.edit.clone()));
    summary.extend(unknown.iter().map(|(why, edits)| {
        format!("Edited, but the effect is unknown: {} ({why}).", list_briefly(edits))
    }));
    if !diffed.edits.read_by_nothing.is_empty() {
        summary.push(format!(
            "Edited, but nothing reads it: {}.",
            list_briefly(&diffed.edits.read_by_nothing)
        ));
    }
    if !partial.is_empty() {
        summary.push(format!("Not checked in full, so more may differ: {}.", some_hosts(&partial)));
    }
    if !diffed.not_compared.is_empty() {
        let names = diffed.not_compared.join(" ");
        summary.push(format!(
            "Changed, but not assigned to any host, so not compared; name them on the command line to compare them: {names}"
        ));
    }
    summary.push(basis(&diffed.facts));
    summary.extend(diffed.digest.iter().map(|digest| {
        format!("To run exactly this: saltern {} --expect {digest}", diffed.command)
    }));
    let sections = diffed.groups.iter().map(|group| Section {
        hosts: group.hosts.clone(),
        entries: group.differences.iter().map(entry).collect(),
    });
    ReportLayout {
        title: "saltern diff".into(),
        findings: diffed.report.findings(),
        sections: sections.collect(),
        summary,
        passed: hosts_where(|host| host.changed == Some(false)),
    }
}

fn entry(difference: &Difference) -> Entry {
    let (style, word) = match difference.kind {
        DifferenceKind::Added => (GREEN, "added"),
        DifferenceKind::Removed => (RED, "unmanaged"),
        DifferenceKind::Changed => (CYAN, "changed"),
        DifferenceKind::Reordered => (CYAN, "reordered"),
        DifferenceKind::Follows => (YELLOW, "follows"),
    };
    let Difference { function, id, name, position, mut notes, diffs, .. } = difference.clone();
    if difference.kind == DifferenceKind::Removed {
        notes.push("no longer managed; it stays on the host".into());
    }
    Entry { style, word, title: title(&function, &id, &name), position, notes, diffs }
}

pub(super) fn basis(basis: &FactSource) -> String {
    match basis {
        FactSource::Profiles => "The hosts are built-in profiles; `saltern facts save DIR` and --facts DIR check your own hosts instead.".into(),
        FactSource::Saved { folder, saved_on, age_days, edited } => {
            let age = count(usize::try_from(*age_days).unwrap_or(0), "day");
            let flag = if *edited == Some(true) { "\nThis change edits those facts: review them too." } else { "" };
            format!("The saved facts (folder: {folder}) are {age} old, saved on {saved_on}.{flag}")
        }
    }
}

pub(super) fn saved(report: &Report<SavedReport>, folder: &str) -> String {
    let failed = report.hosts.iter().filter_map(|(id, host)| {
        Some(format!("the saved facts of {id} were not updated: {}\n", host.error.as_ref()?))
    });
    let failed: Vec<_> = failed.collect();
    let total =
        |of: fn(&SavedReport) -> usize| report.hosts.values().map(|host| of(&host.body)).sum();
    let hosts = count(report.hosts.len() - failed.len(), "host");
    let mut text = failed.concat()
        + &format!(
            "Saved {hosts} and {} in {folder}.\n",
            count(total(|host| host.lookups_saved), "lookup")
        );
    if let left_out @ 1.. = total(|host| host.lookups_left_out) {
        text += &format!(
            "Left out as secret: {}. Anything that needs one of them will be reported as not checked.\n",
            count(left_out, "lookup")
        );
    }
    let observed: Vec<_> =
        report.hosts.values().filter_map(|it| it.body.observed.as_ref()).collect();
    if !observed.is_empty() {
        let digests: IndexSet<_> =
            observed.iter().flat_map(|it| it.files_saved_as_digests.clone()).collect();
        let answers = count(observed.iter().map(|it| it.answers_saved).sum(), "answer");
        text +=
            &format!("Observed: {answers}, with the contents of the files that the states read.\n");
        if !digests.is_empty() {
            text +=
                &format!("Saved only as a digest: {}.\n", list_briefly(&Vec::from_iter(digests)));
        }
        if let left_out @ 1.. = observed.iter().map(|it| it.answers_left_out).sum() {
            text +=
                &format!("Left out as secret, and so unknown: {}.\n", count(left_out, "answer"));
        }
    }
    let next = if observed.is_empty() { "check" } else { "apply --dry-run --offline" };
    harmless(&format!(
        "{text}Next: read the files, commit them, and run `saltern {next} --facts {folder}`.\n"
    ))
}
