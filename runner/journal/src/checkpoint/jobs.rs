//! A state's commands, run detached: a dropped link or a dead runner neither ends nor repeats them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use saltern_contract::{CommandRunner, Failure, FailureKind};
use saltern_transport::{Deadline, Input, Output, Request, quote};

use crate::digest::short_digest;
use crate::host_store::{Records, terse};

/// How long a host may be out of reach while its command runs.
const RECONNECT_FOR: Duration = Duration::from_secs(120);

/// sshd penalises a source that keeps knocking.
const BETWEEN_TRIES: Duration = Duration::from_secs(3);

/// Room for the line that comes before a command's output.
const HEADER_BYTES: usize = 16;

pub(super) struct Jobs {
    pub(super) records: Records,
    /// The path of the job files, less each one's own name, in the shell's words.
    pub(super) stem: String,
    /// What `status` calls them.
    pub(super) label: String,
    /// The state makes the same requests whatever it finds, so their order identifies them.
    pub(super) in_fixed_order: bool,
    /// The engine itself waits for a host that restarts.
    pub(super) reboots: AtomicBool,
    pub(super) counts: Mutex<HashMap<String, usize>>,
    /// A command has ended and left no status.
    pub(super) lost_one: AtomicBool,
}

#[async_trait]
impl CommandRunner for Jobs {
    async fn run(&self, request: Request) -> Result<Output, Failure> {
        if request.may_leave_processes && !self.reboots.load(Ordering::Relaxed) {
            return self.detach(request).await;
        }
        let fence = self.records.request("fence").script;
        let script = format!("({fence}) || exit\n{}", request.script);
        let output = self.records.exchange(Request { script, ..request }).await?;
        self.records.heed_refusal(&output)?;
        Ok(output)
    }
}

impl Jobs {
    /// The same on a resume as it was the first time.
    fn name(&self, request: &Request) -> String {
        let kind = if self.in_fixed_order { String::new() } else { short_digest(&request.script) };
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry(kind.clone()).or_default();
        *count += 1;
        format!("{}{kind}-{count}", self.stem)
    }

    async fn detach(&self, request: Request) -> Result<Output, Failure> {
        let job = self.name(&request);
        let seconds = request.timeout.map(|limit| limit.as_secs_f64().to_string());
        let supervisor = terse(include_str!("supervisor.sh"));
        let words = [&self.label, &seconds.unwrap_or_default(), &request.script, &supervisor];
        let mut start = format!("start_job {job} {}", words.map(|word| quote(word)).join(" "));
        let (mut input, output_limit) =
            (request.input, request.output_limit.saturating_add(HEADER_BYTES));
        loop {
            let poll = self.records.request(&format!("fence\n{start}\nawait_job {job}"));
            let output = self.persist(Request { input, output_limit, ..poll }).await?;
            if let Some(ended) = self.read(output)? {
                return Ok(ended);
            }
            (start, input) = (String::new(), Input::None);
        }
    }

    /// Starting a job that exists does nothing, so the request is safe to send again.
    async fn persist(&self, request: Request) -> Result<Output, Failure> {
        let mut deadline = None;
        loop {
            match self.records.exchange(request.clone()).await {
                Err(failure) if failure.kind == FailureKind::HostLost => {
                    let deadline = deadline.get_or_insert_with(|| {
                        Deadline::new("the host", RECONNECT_FOR, BETWEEN_TRIES)
                    });
                    if deadline.left().is_zero() {
                        let message = format!("{failure}; its command may still be running");
                        return Err(Failure { message, ..failure });
                    }
                    tracing::debug!("reconnecting to wait for {}: {failure}", self.label);
                    deadline.pause().await;
                }
                other => return other,
            }
        }
    }

    /// None while it runs.
    fn read(&self, mut output: Output) -> Result<Option<Output>, Failure> {
        self.records.heed_refusal(&output)?;
        let unreadable =
            |output: &Output| Failure::of_command("start the command detached", output);
        let length =
            output.stdout.iter().position(|byte| *byte == b'\n').filter(|_| output.succeeded());
        let length = length.ok_or_else(|| unreadable(&output))?;
        let header =
            String::from_utf8_lossy(output.stdout.drain(..=length).as_slice()).into_owned();
        let mut words = header.split_whitespace();
        match (words.next(), words.next().and_then(|status| status.parse().ok())) {
            (Some("running"), _) => Ok(None),
            (Some("lost"), _) => {
                self.lost_one.store(true, Ordering::Relaxed);
                Err(Failure::host_lost("the command has ended without leaving an exit status"))
            }
            (Some(fate), Some(status)) => {
                Ok(Some(Output { status, timed_out: fate == "late", ..output }))
            }
            _ => Err(unreadable(&output)),
        }
    }
}
