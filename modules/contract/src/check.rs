//! Checks: states that change nothing, name every problem, and say what they could not look at.

use std::fmt::Display;
use std::time::Duration;

use crate::{Args, Decision, FailureKind, Halt, Kind, Observed, Signature, Wait};

/// Starts each line of a state's comment that is a warning.
pub const WARNING: &str = "warning: ";
const ALLOWED: &str = "allowed: ";
const UNCHECKED: &str = "could not ";
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Findings {
    /// What is said when there is no problem.
    pub fine: String,
    /// Each is a line, with its way out.
    pub problems: Vec<String>,
    /// Problems that the arguments let pass.
    pub allowed: Vec<String>,
    pub warnings: Vec<String>,
}

/// The line for what was not looked at: a warning, or a problem if going on without it is unsafe.
pub fn unchecked(what: impl Display, cause: impl Display) -> String {
    format!("{UNCHECKED}check {what}: {cause}")
}

impl Findings {
    pub fn fine(comment: impl Into<String>) -> Self {
        Self { fine: comment.into(), ..Self::default() }
    }

    /// For a check that the run can do without.
    pub fn unchecked(what: impl Display, cause: impl Display) -> Self {
        Self::fine("not checked").warnings([unchecked(what, cause)])
    }

    pub fn problems(self, problems: impl IntoIterator<Item = String>) -> Self {
        Self { problems: self.problems.into_iter().chain(problems).collect(), ..self }
    }

    pub fn warnings(self, warnings: impl IntoIterator<Item = String>) -> Self {
        Self { warnings: self.warnings.into_iter().chain(warnings).collect(), ..self }
    }

    /// The arguments that [`Self::decide`] reads.
    pub fn declare(signature: Signature) -> Signature {
        signature
            .flag("accept", false, "Report the problems as warnings, and succeed.")
            .optional("advice", Kind::Text, "A line to show after the problems.")
            .default("timeout", Kind::Number, 0, "Seconds to wait for the problems to go away.")
    }

    /// A question that failed is a problem.
    pub fn decide(found: Observed<Self>, args: &Args) -> Observed<Decision> {
        let mut found = match found {
            Err(Halt::Failed(failure)) if failure.kind == FailureKind::Failed => {
                Self::default().problems([unchecked("this", failure)])
            }
            found => found?,
        };
        if args.flag("accept") && !found.problems.is_empty() {
            found.fine = "its problems are only warnings, because `accept` is set".into();
            found.allowed.append(&mut found.problems);
        }
        let allowed = found.allowed.iter().map(|line| format!("\n{WARNING}{ALLOWED}{line}"));
        let warnings = found.warnings.iter().map(|line| format!("\n{WARNING}{line}"));
        let warnings: String = allowed.chain(warnings).collect();
        if found.problems.is_empty() {
            return Ok(Decision::done(found.fine + &warnings));
        }
        found.problems.sort_by_key(|line| line.starts_with(UNCHECKED));
        let lines = found.problems.iter().map(String::as_str).chain(args.text("advice"));
        let last_seen = lines.collect::<Vec<_>>().join("\n");
        let timeout = args.seconds("timeout").unwrap_or_default();
        if timeout.is_zero() {
            return Err(Halt::refuse(last_seen + &warnings));
        }
        let what = format!("the check `{}` to pass", args.name());
        Ok(Decision::Wait(Wait { what, last_seen, timeout, interval: INTERVAL }))
    }
}

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckResult {
    Passed,
    Failed,
    /// It found a problem that the admin has allowed.
    Allowed,
    /// Some or all of it could not be made.
    Unknown,
}

impl CheckResult {
    /// From a state's `result` and comment, so that any state can serve as a check.
    pub fn of(result: Option<bool>, comment: &str) -> Self {
        let warnings = || comment.lines().filter_map(|line| line.strip_prefix(WARNING));
        let is_unchecked = |line: &str| line.trim_start_matches(ALLOWED).starts_with(UNCHECKED);
        match result {
            Some(false) if !is_unchecked(comment) => Self::Failed,
            Some(false) | None => Self::Unknown,
            Some(true) if warnings().any(is_unchecked) => Self::Unknown,
            Some(true) if warnings().any(|line| line.starts_with(ALLOWED)) => Self::Allowed,
            Some(true) => Self::Passed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CheckResult::{self, *};

    #[test]
    fn what_was_not_looked_at_has_not_passed() {
        for (result, comment, expected) in [
            (Some(true), "fine\nwarning: it has 9 days left", Passed),
            (Some(true), "fine\nwarning: could not check images: no curl", Unknown),
            (Some(true), "accepted\nwarning: allowed: it is full", Allowed),
            (Some(true), "accepted\nwarning: allowed: could not check this: lost", Unknown),
            (Some(false), "it is full\ncould not check this: lost", Failed),
            (Some(false), "could not check this: lost", Unknown),
            (None, "would wait", Unknown),
        ] {
            assert_eq!(CheckResult::of(result, comment), expected, "{comment}");
        }
    }
}
