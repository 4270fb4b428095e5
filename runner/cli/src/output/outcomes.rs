//! The summary of a run: hosts on which the same states ended the same way, counted together.

use anstyle::Style;
use indexmap::IndexMap;
use saltern_contract::files::sha256;
use saltern_engine::{Applied, Report};

use super::applied::mark;
use super::text::{CYAN, GREEN, RED, YELLOW, count, paint, some_hosts};

/// The others share one more line.
const MOST_LINES: usize = 10;
/// Each mark, and its word in a sum.
const KINDS: [(&str, Style, &str); 7] = [
    ("failed", RED, "failed"),
    ("blocked", RED, "blocked"),
    (NOT_RUN, RED, NOT_RUN),
    ("changed", GREEN, "changed"),
    ("pending", CYAN, "to change"),
    ("uncertain", YELLOW, "uncertain"),
    ("ok", Style::new(), "unchanged"),
];
const NOT_RUN: &str = "not run";

type Tally = [usize; KINDS.len()];

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Outcome {
    /// Of each state's line and mark. Its id may well have the host's name in it.
    pub(super) digest: String,
    tally: Tally,
    /// The host was not reached, or not finished.
    has_error: bool,
}

impl Outcome {
    pub(super) fn of(applied: &Applied) -> Self {
        let states = applied.states.unpacked();
        let marks: String =
            states.iter().map(|it| format!("{} {}\n", it.position, mark(it).1)).collect();
        let tally = KINDS.map(|(word, ..)| match word {
            NOT_RUN => applied.not_run,
            _ => states.iter().filter(|state| mark(state).1 == word).count(),
        });
        Self { digest: sha256(marks.as_bytes()), tally, has_error: false }
    }

    fn is_failure(&self) -> bool {
        self.has_error || self.tally.first().is_some_and(|failed| *failed > 0)
    }
}

/// Failures first, and then the largest groups.
pub(super) fn grouped(report: &Report<Applied>) -> Vec<(Outcome, Vec<&str>)> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (id, host) in &report.hosts {
        let outcome = Outcome { has_error: host.error.is_some(), ..Outcome::of(&host.body) };
        groups.entry(outcome).or_default().push(id.as_str());
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(outcome, hosts)| (!outcome.is_failure(), usize::MAX - hosts.len()));
    groups
}

pub(super) fn total(groups: &[(Outcome, Vec<&str>)]) -> String {
    let mut all = Tally::default();
    for (outcome, hosts) in groups {
        all.iter_mut().zip(outcome.tally).for_each(|(sum, each)| *sum += each * hosts.len());
    }
    words(all)
}

pub(super) fn table(groups: &[(Outcome, Vec<&str>)]) -> String {
    let (shown, rest) = groups.split_at(groups.len().min(MOST_LINES));
    let line = |(outcome, hosts): &(Outcome, Vec<&str>)| {
        let error = if outcome.has_error { paint(RED, "did not finish; ") } else { String::new() };
        let (number, each) = (count(hosts.len(), "host"), words(outcome.tally));
        format!("  {number}: {error}{each} ({})\n", some_hosts(hosts))
    };
    let others = rest.iter().map(|(_, hosts)| hosts.len()).sum();
    let others = (others > 0)
        .then(|| format!("  {}, in all: {}\n", count(others, "other host"), total(rest)));
    format!("States on each host:\n{}", shown.iter().map(line).chain(others).collect::<String>())
}

fn words(tally: Tally) -> String {
    let counted = KINDS.iter().zip(tally).filter(|(_, number)| *number > 0);
    let words: Vec<_> = counted
        .map(|((_, style, word), number)| paint(*style, &format!("{number} {word}")))
        .collect();
    if words.is_empty() { "no states ran".into() } else { words.join(", ") }
}
