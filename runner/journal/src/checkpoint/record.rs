//! A host's own record of one step: which states have started and how they ended.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use saltern_contract::Failure;
use saltern_transport::{Input, quote};

use crate::digest::short_digest;
use crate::failpoint::failpoint;
use crate::format::{StateLine, StateMark};
use crate::host_store::Records;

/// The key of the lines about the step as a whole.
const WHOLE: &str = "step";

impl StateLine {
    fn plain(state: impl Into<String>, mark: StateMark) -> Self {
        Self { state: state.into(), mark, subject: String::new(), is_command: false, reboots: None }
    }
}

pub struct StepRecord {
    pub(super) records: Records,
    /// In the shell's words.
    pub(super) folder: String,
    pub(super) step: String,
    pub(super) boot: String,
    /// The states that had jobs when the record was opened, and those with a job that was lost.
    pub(super) with_jobs: HashSet<String>,
    pub(super) with_lost_jobs: HashSet<String>,
    lines: Mutex<Lines>,
}

#[derive(Default)]
pub(super) struct Lines {
    pub(super) all: Vec<StateLine>,
    /// How many of them the host has.
    written: usize,
}

impl StepRecord {
    /// Takes the host's lock, and waits until no command runs there. `waiting` hears which does.
    pub async fn open(
        records: Records,
        step: &str,
        host: &str,
        waiting: impl Fn(&str),
    ) -> Result<Self, Failure> {
        let folder = format!(r#""$home/runs/$run/{}""#, short_digest(format!("{step}\0{host}")));
        let script = format!("{}\nopen_record {folder}", records.claiming());
        let mut told = String::new();
        loop {
            let text = records.run("open the host's record", &script, Input::None).await?.text();
            match text.strip_prefix("busy") {
                None => return Ok(Self::read(records, folder, step, &text)),
                Some(_) if text == told => {}
                Some(label) => waiting(&format!("waiting for a command that still runs:{label}")),
            }
            told = text;
        }
    }

    fn read(records: Records, folder: String, step: &str, text: &str) -> Self {
        let after =
            |word: &'static str| text.lines().filter_map(move |line| line.strip_prefix(word));
        let states = |word| after(word).filter_map(|job| Some(job.split_once('.')?.0.to_owned()));
        // A line that a power cut tore was never confirmed, so nothing was done on its word.
        let all: Vec<_> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Self {
            records,
            folder,
            step: step.into(),
            boot: after("boot ").collect(),
            with_jobs: states("ended ").chain(states("lost ")).collect(),
            with_lost_jobs: states("lost ").collect(),
            lines: Mutex::new(Lines { written: all.len(), all }),
        }
    }

    /// Whether the host has finished the step, and if so, whether that changed it.
    pub fn finished(&self) -> Option<bool> {
        let lines = self.lines();
        lines
            .all
            .last()
            .filter(|line| line.state == WHOLE)
            .map(|line| line.mark == StateMark::Changed)
    }

    pub async fn finish(&self, changed: bool) -> Result<(), Failure> {
        self.write(
            StateLine::plain(
                WHOLE,
                if changed { StateMark::Changed } else { StateMark::Unchanged },
            ),
            "",
        )
        .await
    }

    /// Shows later that the runner of this epoch took the step on this machine.
    pub async fn sign(&self, epoch: u64) -> Result<(), Failure> {
        self.write(StateLine::plain(epoch.to_string(), StateMark::Started), "").await
    }

    pub fn is_signed(&self, epoch: u64) -> bool {
        self.lines().all.iter().any(|line| line.state == epoch.to_string())
    }

    pub(super) fn lines(&self) -> MutexGuard<'_, Lines> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a line that can wait for the next one that cannot.
    pub(super) fn keep(&self, line: StateLine) {
        self.lines().all.push(line);
    }

    /// Has the line on the host's disk, and then runs `next` there.
    pub(super) async fn write(&self, line: StateLine, next: &str) -> Result<(), Failure> {
        self.keep(line);
        let (text, count) = {
            let lines = self.lines();
            let new = lines.all.iter().skip(lines.written).flat_map(serde_json::to_string);
            (new.fold(String::new(), |text, line| text + "\n" + &line), lines.all.len())
        };
        let (folder, text) = (&self.folder, quote(&text));
        let script = format!(
            "private {folder}\nprintf '%s\\n' {text} >>{folder}/record || exit\nsave {folder}/record {folder}\n{next}"
        );
        failpoint();
        self.records.write("write the host's record", &script, Input::None).await?;
        failpoint();
        self.lines().written = count;
        Ok(())
    }
}
