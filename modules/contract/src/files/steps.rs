//! Drafted writes as one action, in as few requests as their inputs allow.

use async_trait::async_trait;
use saltern_transport::{Input, Output, Request};

use super::draft::Write;
use super::entry::Attributes;
use super::known::Laid;
use super::scripts::{self, Placing, STALE};
use crate::{Action, Facts, Failure, Outcome, Writer};

/// Keeps command lines short.
const MOST_STEPS_A_REQUEST: usize = 200;

pub(super) struct Step {
    /// With its links resolved.
    pub(super) path: String,
    pub(super) operation: Operation,
    /// Whether the drafted effect is all that a real run needs to know afterwards.
    pub(super) is_plain: bool,
}

pub(super) enum Operation {
    /// `expected` is the digest that an edit started from, or `Some(None)` for no file.
    Write {
        write: Write,
        placing: Placing,
        expected: Option<Option<String>>,
    },
    /// `inherits`: the parent hands down its set-group-id bit.
    MakeFolder {
        attributes: Attributes,
        inherits: bool,
    },
    Link {
        target: String,
        owner: Attributes,
        replaces: bool,
    },
    Alter(Attributes),
    Remove,
    MoveFrom(String),
    Touch {
        read: Option<i64>,
        written: Option<i64>,
    },
}

impl Step {
    fn input(&self) -> Option<Input> {
        let Operation::Write { write, .. } = &self.operation else { return None };
        write.source.input()
    }

    fn failure(&self, output: &Output) -> Failure {
        let path = &self.path;
        let verb = match self.operation {
            Operation::Write { expected: Some(_), .. } if output.status == STALE => {
                return Failure::stale(format!("{path} changed while it was being edited"));
            }
            Operation::Write { .. } => "write",
            Operation::MakeFolder { .. } | Operation::Link { .. } => "make",
            Operation::Alter(_) => "set the mode or owner of",
            Operation::Remove => "remove",
            Operation::MoveFrom(_) => "move to",
            Operation::Touch { .. } => "touch",
        };
        Failure::new(format!("could not {verb} {path}: {}", output.error_text()))
    }
}

fn request(steps: &[Step]) -> Request {
    let input = steps.last().and_then(Step::input).unwrap_or(Input::None);
    let request = Request::new(scripts::script(steps)).input(input);
    let runs_a_check = |step: &Step| matches!(&step.operation, Operation::Write { write, .. } if write.check.is_some());
    if steps.iter().any(runs_a_check) { request } else { request.leaves_no_process() }
}

pub(super) struct Steps {
    pub(super) steps: Vec<Step>,
    pub(super) effect: Laid,
}

#[async_trait]
impl Action for Steps {
    async fn perform(&self, writer: &Writer, outcome: &mut Outcome) -> Result<(), Failure> {
        // A request has one standard input, so it ends with the step that reads it.
        let groups = self.steps.split_inclusive(|step| step.input().is_some());
        let groups: Vec<_> = groups.flat_map(|group| group.chunks(MOST_STEPS_A_REQUEST)).collect();
        let mut done = 0;
        for group in groups {
            let output = writer.run(request(group)).await?;
            if output.succeeded() {
                done += group.len();
                continue;
            }
            let finished = output.stdout.len().min(group.len().saturating_sub(1));
            done += finished;
            if done > 0 {
                let progress = format!("{done} of {} writes", self.steps.len());
                outcome.changes.insert("partly done".into(), progress.into());
            }
            if let Some(step) = group.get(finished) {
                return Err(step.failure(&output));
            }
        }
        Ok(())
    }

    fn foresee(&self, facts: &mut Facts) {
        facts.files.laid.extend(self.effect.clone());
    }

    fn is_plain_file_write(&self) -> bool {
        self.steps.iter().all(|step| step.is_plain)
    }
}
