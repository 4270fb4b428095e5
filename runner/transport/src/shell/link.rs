//! What carries a shell, and its three pipes: `sh` itself, `ssh`, or a master that was open already.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::frames::{Decoder, Frame};
use super::wire::Mark;
use crate::ssh::mux;

/// Longer than the host takes to end a command that ignores SIGTERM.
const HANG_UP: Duration = Duration::from_secs(4);
const EXIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Stdout,
    Stderr,
}

pub struct Link {
    pub process: Process,
    pub input: Sender,
    pub replies: Replies,
}

impl Link {
    /// The child gets a process group of its own, so a terminal's Ctrl-C reaches only the runner.
    /// If the runner dies, the end of the input ends the shell, and with it `ssh`.
    pub fn spawn(mut command: Command, mark: &Mark) -> io::Result<Self> {
        let (input, replies, [stdin, stdout, stderr]) = pipes(mark)?;
        let child = command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()?;
        Ok(Self { process: Process::Child(child), input, replies })
    }

    /// None if the master opens no session.
    pub async fn through(
        mut master: mux::Client,
        command: &str,
        passed: &mux::Passed,
        mark: &Mark,
    ) -> Option<Self> {
        let (input, replies, theirs) = pipes(mark).ok()?;
        let has_started = master.start(command, passed, theirs.each_ref().map(AsFd::as_fd)).await;
        has_started.ok()?.then(|| Self { process: Process::Session(master), input, replies })
    }

    /// Ends the shell's input, and gives it time to end whatever it is running.
    pub async fn hang_up(self) -> Process {
        let Self { process, input, mut replies } = self;
        drop(input);
        let drained = async { while replies.next().await.is_some() {} };
        timeout(HANG_UP, drained).await.ok();
        process
    }
}

/// Our ends, and the shell's.
fn pipes(mark: &Mark) -> io::Result<(Sender, Replies, [OwnedFd; 3])> {
    let ((stdin, input), (out, stdout), (err, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let replies = Replies { stdout: Pipe::new(out, mark)?, stderr: Pipe::new(err, mark)? };
    Ok((
        Sender::from_owned_fd(input.into())?,
        replies,
        [stdin.into(), stdout.into(), stderr.into()],
    ))
}

pub enum Process {
    Child(Child),
    Session(#[expect(dead_code, reason = "the session ends with it")] mux::Client),
}

impl Process {
    /// The group also has the jump host's `ssh` or the proxy command, which a master that outlasts
    /// the run still needs.
    pub fn terminate(&self, with_group: bool) {
        let kill = if with_group { kill_process_group } else { kill_process };
        if let Self::Child(child) = self
            && let Some(id) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            kill(id, Signal::TERM).ok();
        }
    }

    pub async fn reap(self) {
        if let Self::Child(mut child) = self
            && timeout(EXIT, child.wait()).await.is_err()
        {
            child.kill().await.ok();
        }
    }
}

pub struct Replies {
    stdout: Pipe,
    stderr: Pipe,
}

impl Replies {
    /// Drops what is unread, and looks for another mark from now on.
    pub fn expect(&mut self, mark: &Mark) {
        self.stdout.decoder = Decoder::new(mark);
        self.stderr.decoder = Decoder::new(mark);
    }

    /// `None` once the shell is gone. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<(Side, Frame)> {
        tokio::select! {
            frame = self.stdout.next() => Some((Side::Stdout, frame?)),
            Some(frame) = self.stderr.next() => Some((Side::Stderr, frame)),
        }
    }

    /// What is left on standard error after the shell has gone.
    pub async fn last_words(&mut self, words: &mut Tail) {
        let rest = async {
            while let Some(frame) = self.stderr.next().await {
                if let Frame::Data(bytes) = frame {
                    words.push(&bytes);
                }
            }
        };
        timeout(EXIT, rest).await.ok();
    }
}

struct Pipe {
    reader: Receiver,
    decoder: Decoder,
    buffer: Vec<u8>,
}

impl Pipe {
    fn new(reader: io::PipeReader, mark: &Mark) -> io::Result<Self> {
        let reader = Receiver::from_owned_fd(reader.into())?;
        Ok(Self { reader, decoder: Decoder::new(mark), buffer: Vec::with_capacity(64 << 10) })
    }

    async fn next(&mut self) -> Option<Frame> {
        loop {
            if let Some(frame) = self.decoder.pop() {
                return Some(frame);
            }
            self.buffer.clear();
            self.reader.read_buf(&mut self.buffer).await.ok().filter(|&length| length > 0)?;
            self.decoder.push(&self.buffer);
        }
    }
}

/// The end of a stream of any length.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    const KEPT: usize = 8 << 10;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}
