//! The hosts' records of applies, for `history`.

use indexmap::IndexMap;
use jiff::Timestamp;
use saltern_engine::{ApplyRecord, RecordedApply};

use super::text::{BOLD, harmless, paint, some_hosts};

/// Each command once, with when it ran. `applies` has one command's hosts together.
pub(super) fn describe(applies: &[RecordedApply]) -> Vec<(Option<Timestamp>, String)> {
    let describe = |hosts: &[RecordedApply]| {
        let ApplyRecord { at, who, command, revision, .. } = &hosts.first()?.record;
        let revision =
            revision.as_ref().map(|it| format!(", from revision {it}")).unwrap_or_default();
        let mut text = format!("{}\n", paint(BOLD, &harmless(&command.join(" "))));
        text += &harmless(&format!("  {at}  by {who}{revision}\n"));
        let mut alike = IndexMap::<_, Vec<_>>::new();
        hosts
            .iter()
            .for_each(|it| alike.entry(states(&it.record)).or_default().push(it.host.as_str()));
        for (states, hosts) in alike {
            text += &format!("  {}\n{states}", some_hosts(&hosts));
        }
        Some((Some(*at), text))
    };
    applies.chunk_by(|one, next| one.record.id == next.record.id).filter_map(describe).collect()
}

fn states(record: &ApplyRecord) -> String {
    let failed = record.failed.iter().map(|state| format!("failed   {state}"));
    let changed = record.changed.iter().map(|state| format!("changed  {state}"));
    let more = (record.more > 0).then(|| format!("and {} more", record.more));
    let unfinished = (!record.finished).then(|| {
        "not finished: it is still running, or was interrupted; a dry run shows what is left".into()
    });
    let lines = failed.chain(changed).chain(more).chain(unfinished);
    lines.map(|line| format!("    {}\n", harmless(&line))).collect()
}
