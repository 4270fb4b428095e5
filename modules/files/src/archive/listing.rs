//! Asking the host's tar or unzip what an archive holds.

use std::fmt;

use saltern_contract::files::{Source, decode, quote_path, sha256};
use saltern_contract::{Facts, Failure, Halt, HostQuestion, Observed};
use saltern_transport::{Input, Output, Request};

use super::format::Format;
use crate::source::Origin;

/// `None` in a dry run, for an archive that an earlier state has yet to put on the host.
pub fn members(facts: &Facts, origin: &Origin, format: &Format) -> Observed<Option<Vec<String>>> {
    let (files, command, shown) = (facts.files(), format.list_command(), origin.shown());
    let listing = match origin {
        Origin::Url { download, .. } => download.piped(facts, &command)?,
        Origin::Tree(file) => {
            facts.host(&Listing { command, shown, sent: Some(file.source.clone()) })?.to_string()
        }
        Origin::Host { path, .. } => {
            let path = match files.observed_at(path)? {
                Some(observed) => observed,
                None if facts.has_simulated() => return Ok(None),
                None => files.resolve(path)?,
            };
            let command = format!("(\n{command}\n) <{}", quote_path(&path));
            facts.host(&Listing { command, shown, sent: None })?.to_string()
        }
    };
    let refuse = |why| Halt::refuse(format!("cannot extract {}: {why}", origin.shown()));
    format.members(&listing).map(Some).map_err(refuse)
}

#[derive(Clone)]
struct Listing {
    command: String,
    shown: String,
    sent: Option<Source>,
}

/// Without the archive's bytes.
impl fmt::Debug for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the listing of {} by {:?}", self.shown, self.command)
    }
}

impl HostQuestion for Listing {
    type Answer = String;

    fn name(&self) -> Option<String> {
        let sent = match &self.sent {
            Some(Source::Bytes(bytes)) => sha256(bytes),
            Some(Source::Disk { sha256, .. }) => sha256.clone(),
            _ => String::new(),
        };
        Some(format!("archive {} {:.8}", self.shown, sha256((sent + &self.command).as_bytes())))
    }

    fn script(&self) -> String {
        self.command.clone()
    }

    fn request(&self) -> Request {
        Request::new(self.script())
            .input(self.sent.as_ref().and_then(Source::input).unwrap_or(Input::None))
    }

    fn parse(&self, output: Output) -> Result<String, Failure> {
        match output.succeeded() {
            true => Ok(decode(&output.stdout)),
            false => Err(Failure::of_command(&format!("list {}", self.shown), &output)),
        }
    }
}
