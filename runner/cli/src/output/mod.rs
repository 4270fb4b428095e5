//! Results go to standard output; progress, logs and messages about the input to standard error.

mod applied;
mod applies;
mod cluster;
mod data;
mod explain;
mod findings;
mod formats;
mod gaps;
mod logging;
mod modules;
mod outcomes;
mod progress;
mod release;
mod review;
mod roll;
mod runs;
mod tested;
mod text;
mod upgrade;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::Arc;

use saltern_engine::{Answers, Applied, Declaration, Project, Report, Verdict};
use saltern_model::{Code, Diagnostic};
use saltern_review::{CheckReport, DiffReport, FactSource, SavedReport};
use serde::Serialize;

use crate::arguments::Format;
use applied::Mode;
pub use cluster::{adopted, cluster_status};
use formats::ReportLayout;
pub use logging::start_logging;
pub use modules::reference;
pub use progress::Progress;
pub use release::Packed;
pub use roll::roll_table;
pub use runs::{RunPrinter, outline};
pub use tested::tested;
pub use text::harmless;
pub use upgrade::overview;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Fine = 0,
    Failed = 1,
    Invalid = 2,
    Pending = 3,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Fine => Self::Fine,
            Verdict::Failed => Self::Failed,
            Verdict::Invalid => Self::Invalid,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

pub struct Printer {
    pub format: Format,
    pub verbose: bool,
    /// For quoting the author's lines.
    pub project: Option<Arc<Project>>,
    /// What an offline dry run has gone by.
    pub saved_facts: Option<FactSource>,
}

impl Printer {
    pub fn bare(format: Format) -> Self {
        Self { format, verbose: false, project: None, saved_facts: None }
    }

    fn mode(&self, dry_run: bool) -> Mode<'_> {
        if dry_run { Mode::DryRun(self.saved_facts.as_ref()) } else { Mode::Real }
    }

    pub fn refuse(&self, diagnostics: Vec<Diagnostic>) -> Status {
        let report = Report::invalid(diagnostics);
        if !self.format.is_for_review() {
            return self.answers(&report);
        }
        let summary = vec!["The input is invalid, so nothing was checked.".into()];
        let (findings, sections, passed) = (report.findings(), Vec::new(), Vec::new());
        self.for_review(
            &report,
            &report,
            ReportLayout { title: "saltern".into(), findings, sections, summary, passed },
        )
    }

    pub fn applied(&self, report: &Report<Applied>, dry_run: bool) -> Status {
        if self.format.is_for_review() {
            return self.for_review(report, report, applied::layout(report, self.mode(dry_run)));
        }
        self.report(report, || applied::describe(report, self.mode(dry_run), self.verbose))
    }

    pub fn checked(&self, checked: &CheckReport) -> Status {
        self.for_review(&checked.report, checked, review::checked(checked, self.verbose))
    }

    pub fn diffed(&self, diffed: &DiffReport) -> Status {
        self.for_review(&diffed.report, diffed, review::diffed(diffed))
    }

    pub fn saved(&self, report: &Report<SavedReport>, folder: &str) -> Status {
        self.report(report, || review::saved(report, folder))
    }

    /// In a review the findings are the results, so they go to standard output.
    fn for_review<T>(
        &self,
        report: &Report<T>,
        document: &impl Serialize,
        layout: ReportLayout,
    ) -> Status {
        let status = report.verdict().into();
        match self.format {
            Format::Json => print_json(document, status),
            Format::Text => {
                let findings = findings::each(report, self.project.as_deref())
                    .into_iter()
                    .map(|one| one + "\n");
                print(&(findings.collect::<String>() + &layout.write(Format::Text)), status)
            }
            other => print(&layout.write(other), status),
        }
    }

    pub fn answers(&self, report: &Report<Answers>) -> Status {
        self.report(report, || data::describe(report))
    }

    pub fn modules(
        &self,
        modules: &[Declaration],
        in_full: bool,
        report: &Report<Answers>,
    ) -> Status {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            report: &'a Report<Answers>,
            modules: &'a [Declaration],
        }
        if self.format == Format::Json {
            return print_json(&Document { report, modules }, report.verdict().into());
        }
        self.report(report, || {
            let declared = if in_full {
                modules.iter().map(modules::in_full).collect()
            } else {
                modules::list(modules)
            };
            declared + &modules::choices(report)
        })
    }

    /// For a result that says more than its report does, and may have no hosts.
    fn document<T>(
        &self,
        document: &impl Serialize,
        report: &Report<T>,
        describe: impl FnOnce() -> String,
    ) -> Status {
        let status = report.verdict().into();
        if self.format == Format::Json {
            return print_json(document, status);
        }
        self.tell_findings(report);
        if status == Status::Invalid { status } else { print(&describe(), status) }
    }

    fn tell_findings<T>(&self, report: &Report<T>) {
        let findings = findings::describe(report, self.project.as_deref());
        if !findings.is_empty() {
            tell(&findings);
        }
    }

    fn report<T: Serialize>(
        &self,
        report: &Report<T>,
        describe: impl FnOnce() -> String,
    ) -> Status {
        self.document(report, report, || {
            if report.hosts.is_empty() { String::new() } else { describe() }
        })
    }
}

pub fn print(text: &str, status: Status) -> Status {
    let mut stdout = anstream::stdout().lock();
    after_printing(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()), status)
}

/// Streamed, since the report of a large fleet runs to hundreds of megabytes.
pub fn print_json(document: &impl Serialize, status: Status) -> Status {
    let mut stdout = text::HarmlessJson(BufWriter::with_capacity(64 << 10, io::stdout().lock()));
    let written = serde_json::to_writer_pretty(&mut stdout, document).map_err(io::Error::from);
    after_printing(written.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()), status)
}

/// A result that cannot be written is a failure, unless its reader has merely left.
fn after_printing(written: io::Result<()>, status: Status) -> Status {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            tell(&format!("error: cannot write the results: {error}"));
            if status == Status::Invalid { status } else { Status::Failed }
        }
        _ => status,
    }
}

/// Writes a line to standard error. A closed pipe stops nothing.
pub fn tell(line: &str) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// Help, the version, or a command line that makes no sense.
pub fn usage(error: &clap::Error) -> Status {
    let _ = error.print();
    if !error.use_stderr() {
        return Status::Fine;
    }
    let words: Vec<_> = std::env::args_os().collect();
    let wants_json = words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair == ["--format", "json"]);
    if wants_json {
        let said = error.to_string();
        let message = said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Printer::bare(Format::Json)
            .refuse(Diagnostic::error(Code::Usage, message).hint("see `saltern --help`").into());
    }
    Status::Invalid
}
