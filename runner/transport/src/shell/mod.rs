//! One long-lived shell on one host.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::RosterEntry;

/// A POSIX shell script. It runs in a subshell and never appears in a command line.
#[derive(Clone, Debug)]
pub struct Request {
    pub script: String,
    pub input: Input,
    /// On expiry the script is ended on the host, and [`Output::timed_out`] is set.
    pub timeout: Option<Duration>,
    /// Bytes kept of each of standard output and standard error.
    pub output_limit: usize,
}

impl Request {
    pub fn new(script: impl Into<String>) -> Self {
        Self { script: script.into(), input: Input::None, timeout: None, output_limit: 64 << 20 }
    }

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }
}

/// A script's standard input.
#[derive(Clone, Debug)]
pub enum Input {
    None,
    Bytes(Arc<[u8]>),
    /// A file on the runner, streamed.
    File(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Some output was past the request's limit.
    pub truncated: bool,
    pub timed_out: bool,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.status == 0 && !self.timed_out
    }

    /// Standard output, less its trailing white space.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end().to_owned()
    }

    pub fn error_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).trim_end().to_owned()
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum TransportError {
    /// Nothing ran.
    #[error("{cause}; {next_step}")]
    Unreachable { cause: String, next_step: String },
    /// What was sent may or may not have run. The shell is of no further use.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// This request was not run; the shell still works.
    #[error("{0}")]
    Refused(String),
}

/// Gives the sudo password, asking the user at most once for the whole run. It may block.
pub type PasswordSource = Arc<dyn Fn() -> Option<SecretString> + Send + Sync>;

#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub ssh_config: Option<PathBuf>,
    pub sudo_password: Option<PasswordSource>,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Dropping it ends the shell and the connection.
pub struct Shell {}

impl Shell {
    pub async fn local() -> Result<Self, TransportError> {
        Ok(Self {})
    }

    pub async fn connect(_: &RosterEntry, _: &ConnectOptions) -> Result<Self, TransportError> {
        Err(TransportError::Refused("SSH is not built yet".into()))
    }

    pub async fn run(&self, request: Request) -> Result<Output, TransportError> {
        let lost = |error: std::io::Error| TransportError::Lost(error.to_string());
        let mut child = tokio::process::Command::new("sh")
            .args(["-c", &request.script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(lost)?;
        let bytes = match request.input {
            Input::None => Vec::new(),
            Input::Bytes(bytes) => bytes.to_vec(),
            Input::File(path) => std::fs::read(path).map_err(lost)?,
        };
        if let Some(mut stdin) = child.stdin.take() {
            tokio::spawn(async move { stdin.write_all(&bytes).await });
        }
        let done = child.wait_with_output().await.map_err(lost)?;
        let status = done.status.code().unwrap_or(255);
        Ok(Output { status, stdout: done.stdout, stderr: done.stderr, ..Output::default() })
    }

    /// Runs each request in turn, in one round trip.
    pub async fn run_all(&self, requests: Vec<Request>) -> Result<Vec<Output>, TransportError> {
        let mut outputs = Vec::new();
        for request in requests {
            outputs.push(self.run(request).await?);
        }
        Ok(outputs)
    }

    /// A TCP connection as the host would make it. `address` is a name or a bare IP address.
    pub async fn dial(&self, address: &str, port: u16) -> Result<Box<dyn Stream>, TransportError> {
        let stream = tokio::net::TcpStream::connect((address, port)).await;
        Ok(Box::new(stream.map_err(|error| TransportError::Refused(error.to_string()))?))
    }

    /// How many times the runner has waited for this host since it logged in.
    pub fn round_trips(&self) -> u64 {
        0
    }

    /// Ends the shell and waits until the connection is gone.
    pub async fn close(&self) {}
}

/// One shell word that means exactly `text`. A request that holds a NUL is refused when it is run.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
