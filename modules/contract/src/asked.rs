//! The question that most states need: what a program on the host prints.

use std::fmt;

use saltern_transport::Output;

use crate::files::sha256;
use crate::{Facts, Failure, Halt, HostQuestion, Observed};

/// A script of ours that only reads.
#[derive(Clone)]
pub struct Asked {
    /// Follows "could not".
    doing: String,
    script: String,
    is_saved: bool,
}

impl Asked {
    pub fn new(doing: impl Into<String>, script: impl Into<String>) -> Self {
        Self { doing: doing.into(), script: script.into(), is_saved: true }
    }

    /// Its answer may hold secrets.
    pub fn never_saved(self) -> Self {
        Self { is_saved: false, ..self }
    }

    /// None in a dry run where it fails and an earlier state may bring what it lacks.
    pub fn text(&self, facts: &Facts) -> Observed<Option<String>> {
        match facts.host(self) {
            Ok(text) => Ok(Some(String::clone(&text))),
            Err(Halt::Failed(failure)) if facts.has_simulated() => {
                facts.mark_uncertain(&format!("an earlier state may fix this: {failure}"));
                Ok(None)
            }
            Err(halt) => Err(halt),
        }
    }

    /// What a dry run answers from now on.
    pub fn simulate(&self, facts: &mut Facts, answer: &str) {
        facts.simulate_host(self, answer.into());
    }
}

/// Messages quote it, and the script may hold a password.
impl fmt::Debug for Asked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {:.16}", self.doing, sha256(self.script.as_bytes()))
    }
}

impl HostQuestion for Asked {
    type Answer = String;

    fn name(&self) -> Option<String> {
        self.is_saved.then(|| format!("{self:?}"))
    }

    fn script(&self) -> String {
        self.script.clone()
    }

    fn parse(&self, output: Output) -> Result<String, Failure> {
        if output.succeeded() {
            Ok(output.text())
        } else {
            Err(Failure::of_command(&self.doing, &output))
        }
    }
}
