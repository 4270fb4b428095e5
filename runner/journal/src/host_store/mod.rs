//! What each host keeps about long runs: its lock, its own steps and its detached commands.
//!
//! `records.sh` lists the files.

#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use saltern_contract::{Failure, FailureKind};
use saltern_engine::{Fleet, Host, Link, RUNNER, find_home, find_runner_home};
use saltern_transport::{Input, Output, Request, quote};
use tokio_util::sync::CancellationToken;

/// For a request of our own, which never waits long on the host.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

const REFUSAL: &str = "saltern-lock: ";

pub const TAKEN_OVER: &str = "another runner has taken this run over, so this one has stopped";

static FUNCTIONS: LazyLock<String> = LazyLock::new(|| terse(include_str!("records.sh")));

/// A script without its comments and indentation, since it is sent often.
pub(crate) fn terse(script: &str) -> String {
    let lines = script.lines().map(str::trim);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// One runner's right to write for one run.
pub struct FencingToken {
    pub run: String,
    pub epoch: u64,
    pub(crate) token: String,
    /// What others are told of it, as JSON.
    pub(crate) lock: String,
    /// Runs whose locks it may replace, as they are over.
    pub(crate) finished_runs: Vec<String>,
    /// Cancelled once a later runner is known to have taken over.
    pub taken_over: CancellationToken,
    pub(crate) stop: CancellationToken,
}

impl FencingToken {
    pub(crate) fn lose(&self) -> Failure {
        self.taken_over.cancel();
        self.stop.cancel();
        Failure::host_lost(TAKEN_OVER)
    }
}

/// The way to one host's records.
#[derive(Clone)]
pub struct Records {
    link: Arc<Link>,
    /// Sets the variables that `records.sh` expects.
    variables: String,
    fencing: Option<Arc<FencingToken>>,
}

impl Records {
    /// For reading.
    pub(crate) fn of(fleet: &Fleet, host: &Host) -> Self {
        let find = if host.id == RUNNER { find_runner_home } else { find_home };
        Self { link: host.link.clone(), variables: find(&fleet.project.settings), fencing: None }
    }

    /// For writing, as long as the host honours the token.
    pub(crate) fn fenced_by(mut self, fencing: &Arc<FencingToken>) -> Self {
        let FencingToken { run, epoch, token, .. } = fencing.as_ref();
        self.variables += &format!("run={} epoch={epoch} token={}\n", quote(run), quote(token));
        Self { fencing: Some(fencing.clone()), ..self }
    }

    /// Over a connection of its own.
    pub(crate) fn apart(self) -> Self {
        Self { link: Arc::new(self.link.twin()), ..self }
    }

    pub(crate) async fn disconnect(&self) {
        self.link.close().await;
    }

    pub(crate) async fn scan(&self) -> Result<String, Failure> {
        let live = async { Ok(self.run("read the records", "scan", Input::None).await?.text()) };
        self.link.observations.answer("journals", live).await
    }

    pub(crate) async fn claim(&self) -> Result<(), Failure> {
        self.run("take the host's lock", &self.claiming(), Input::None).await.map(drop)
    }

    /// An unfinished run leaves its name, which keeps other runs away.
    pub async fn release(&self, is_finished: bool) -> Result<(), Failure> {
        let script = if is_finished { "release" } else { r#"release "$run""# };
        self.write("release the host's lock", script, Input::None).await.map(drop)
    }

    /// Runs a script that may call the functions of `records.sh`, if the lock is still ours.
    pub async fn write(&self, doing: &str, script: &str, input: Input) -> Result<Output, Failure> {
        self.run(doing, &format!("fence\n{script}"), input).await
    }

    pub(crate) fn claiming(&self) -> String {
        let words = self
            .fencing
            .iter()
            .flat_map(|fencing| [&fencing.lock].into_iter().chain(&fencing.finished_runs));
        words.fold("claim".to_owned(), |line, word| format!("{line} {}", quote(word)))
    }

    pub(crate) fn request(&self, script: &str) -> Request {
        Request::new(format!("{}{}{script}", self.variables, *FUNCTIONS)).leaves_no_process()
    }

    /// Our own scripts bear repeating, so a connection that died while idle is made again.
    pub(crate) async fn run(
        &self,
        doing: &str,
        script: &str,
        input: Input,
    ) -> Result<Output, Failure> {
        let request =
            Request { timeout: Some(REQUEST_TIMEOUT), ..self.request(script).input(input) };
        self.link.shell().await?;
        let output = match self.exchange(request.clone()).await {
            Err(Failure { kind: FailureKind::HostLost, .. }) => self.exchange(request).await?,
            other => other?,
        };
        self.heed_refusal(&output)?;
        if output.succeeded() && !output.truncated {
            Ok(output)
        } else {
            Err(Failure::of_command(doing, &output))
        }
    }

    pub(crate) async fn exchange(&self, request: Request) -> Result<Output, Failure> {
        let shell =
            self.link.shell().await?.ok_or_else(|| Failure::new("there is no such machine"))?;
        let answer = shell.run(request).await.map_err(Failure::from);
        if matches!(answer, Err(Failure { kind: FailureKind::HostLost, .. })) {
            self.link.close().await;
        }
        answer
    }

    pub(crate) fn heed_refusal(&self, output: &Output) -> Result<(), Failure> {
        let said = if output.status == 77 { output.error_text() } else { String::new() };
        let message = match (said.strip_prefix(REFUSAL), &self.fencing) {
            (Some("overtaken"), Some(fencing)) => return Err(fencing.lose()),
            (Some("taken"), _) => "another run holds this host's lock; see `saltern status`",
            (Some(_), _) => {
                "this host has lost its lock, perhaps because the host was restored; `saltern resume` takes the lock again"
            }
            (None, _) => return Ok(()),
        };
        Err(Failure::host_lost(message))
    }
}
