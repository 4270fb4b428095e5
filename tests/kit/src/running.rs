//! A run that a test steps into: with a signal, or by typing on its terminal.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use crate::process::{signal, wrap};
use crate::{Run, wait_until};

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    /// In the foreground of a real terminal. All that it shows counts as standard output.
    pub fn on_terminal(command: &Command) -> Self {
        // `script` takes one line of shell, so the words are quoted into one.
        let quoting = r#"exec script -qec "exec ${*@Q}" /dev/null"#;
        let mut terminal = Command::new("bash");
        terminal.args(["-c", quoting, "bash"]).env("SHELL", "/bin/bash");
        Self::start(wrap(terminal, command).stdin(Stdio::piped()))
    }

    pub fn type_in(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(text, || self.has_ended() || self.so_far().output().contains(text));
        self.so_far().says(text);
    }

    /// `name` is such as `INT`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        signal(name, self.child.id());
    }

    #[track_caller]
    pub fn finish(self) -> Run {
        self.finish_measured().0
    }

    /// Also the most memory that the process was seen to hold, in MiB.
    #[track_caller]
    pub fn finish_measured(mut self) -> (Run, u64) {
        let mut peak = 0;
        wait_until("the run to end", || {
            peak = self.peak_kib().unwrap_or(peak);
            self.has_ended()
        });
        (self.so_far(), peak / 1024)
    }

    fn peak_kib(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn so_far(&mut self) -> Run {
        let status = self.child.try_wait().unwrap().and_then(|status| status.code());
        let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Run { status, stdout: text(self.stdout.path()), stderr: text(self.stderr.path()) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
