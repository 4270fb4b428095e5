//! What is asked of a shell, and what it answers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// A POSIX shell script. It runs in a subshell and never appears in a command line.
#[derive(Clone, Debug)]
pub struct Request {
    pub script: String,
    pub input: Input,
    /// On expiry the script is ended on the host, and [`Output::timed_out`] is set.
    pub timeout: Option<Duration>,
    /// Bytes kept of each of standard output and standard error. With 0 the host drops both,
    /// which spares it the relays.
    pub output_limit: usize,
    /// See [`Request::leaves_no_process`].
    pub may_leave_processes: bool,
}

impl Request {
    pub fn new(script: impl Into<String>) -> Self {
        Self {
            script: script.into(),
            input: Input::None,
            timeout: None,
            output_limit: 64 << 20,
            may_leave_processes: true,
        }
    }

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Promises that nothing the script starts outlives it. It then costs the host one fork,
    /// since no relays are needed to keep a daemon's late output out of later replies.
    pub fn leaves_no_process(self) -> Self {
        Self { may_leave_processes: false, ..self }
    }
}

/// A script's standard input. If it is cut short, the script gets SIGTERM and never sees its end.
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

/// One shell word that means exactly `text`. A request that holds a NUL is refused when it is run.
pub fn quote(text: &str) -> String {
    ["'", &text.replace('\'', r"'\''"), "'"].concat()
}
