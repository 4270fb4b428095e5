//! Commands with their exit status and both outputs, as text for a snapshot.

use std::fmt::Write;
use std::process::Command;

use fancy_regex::Regex;

use crate::{Project, Run};

/// What differs from one run, machine or edit of a shipped file to the next.
const FILTERS: [(&str, &str); 6] = [
    (r"\b\d{8}-\d{6}-[0-9a-f]{4}\b", "[RUN]"),
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC)?)?", "[TIME]"),
    (r"admin@[^\s,]+( \(pid \d+\))?", "[HOLDER]"),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[UUID]"),
    (r"\b[0-9a-f]{16,}\b", "[DIGEST]"),
    (r"(<shipped>/\S+):\d+", "${1}:[LINE]"),
];

type MakeCommand<'a> = Box<dyn Fn(&[&str]) -> Command + 'a>;

pub struct Transcript<'a> {
    project: &'a Project,
    command: MakeCommand<'a>,
    text: String,
}

impl<'a> Transcript<'a> {
    pub fn of(project: &'a Project) -> Self {
        Self::with(project, |args| project.command(args))
    }

    /// For commands that need more than the project, such as a cloud.
    pub fn with(project: &'a Project, command: impl Fn(&[&str]) -> Command + 'a) -> Self {
        Self { project, command: Box::new(command), text: String::new() }
    }

    pub fn run(&mut self, line: &str) -> &mut Self {
        self.run_keeping(line, |_| true)
    }

    /// Keeps only some lines of standard output, for a list that grows with the product.
    pub fn run_keeping(&mut self, line: &str, mut keep: impl FnMut(&str) -> bool) -> &mut Self {
        let words = shlex::split(line).unwrap();
        let mut command = (self.command)(&words.iter().map(String::as_str).collect::<Vec<_>>());
        command.env("USER", "admin").env("TZ", "UTC").env("COLUMNS", "100");
        let run = Run::from(command.env_remove("CLICOLOR_FORCE").output().unwrap());
        let stdout: String = run.stdout.split_inclusive('\n').filter(|line| keep(line)).collect();
        writeln!(self.text, "$ saltern {line}\nexit status {}", run.status.unwrap()).unwrap();
        for (name, text) in [("stdout", stdout), ("stderr", run.stderr)] {
            if !text.is_empty() {
                write!(self.text, "--- {name}\n{text}").unwrap();
            }
        }
        self.text.push('\n');
        self
    }

    pub fn filtered(&self) -> String {
        let text = self.text.replace(self.project.folder().to_str().unwrap(), "[PROJECT]");
        FILTERS.iter().fold(text, |text, (pattern, mark)| {
            Regex::new(pattern).unwrap().replace_all(&text, *mark).into_owned()
        })
    }
}
