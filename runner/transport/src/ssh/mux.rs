//! Asking a master for a session or a TCP connection, by OpenSSH's `PROTOCOL.mux`. An `ssh` that
//! did so would cost more than the rest of a short run. The `openssh` crate can pass neither
//! variables nor an agent.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

const HELLO: [u32; 2] = [1, 4];
const NEW_SESSION: u32 = 0x1000_0002;
const NEW_STDIO_FORWARD: u32 = 0x1000_0008;
const SESSION_OPENED: u32 = 0x8000_0006;
const NO_ESCAPE_CHARACTER: u32 = u32::MAX;
/// The master drops a client that sends more.
const LONGEST_MESSAGE: usize = 256 << 10;

/// What `ssh` would pass on to a session, by the user's config.
#[derive(Default)]
pub struct Passed {
    pub agent: bool,
    /// Each as `NAME=value`.
    pub variables: Vec<Vec<u8>>,
}

/// The master closes what was opened through this once it is dropped.
pub struct Client(UnixStream);

impl Client {
    pub async fn connect(socket: &Path) -> io::Result<Self> {
        let mut client = Self(UnixStream::connect(socket).await?);
        client.send(numbers(&HELLO)).await?;
        match client.receive().await?.starts_with(&numbers(&HELLO)) {
            true => Ok(client),
            false => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// `pipes` become its input and its two outputs. False if the master or the host refuses.
    pub async fn start(
        &mut self,
        command: &str,
        passed: &Passed,
        pipes: [BorrowedFd<'_>; 3],
    ) -> io::Result<bool> {
        let (tty, x11, subsystem, terminal_type) = (0, 0, 0, text(b""));
        let flags = numbers(&[tty, x11, passed.agent.into(), subsystem, NO_ESCAPE_CHARACTER]);
        let mut fields = [flags, terminal_type, text(command.as_bytes())].concat();
        fields.extend(passed.variables.iter().flat_map(|variable| text(variable)));
        self.open(NEW_SESSION, fields, &pipes).await
    }

    /// As [`Self::start`], for a connection from the host.
    pub async fn forward(
        &mut self,
        (address, port): (&str, u16),
        stream: BorrowedFd<'_>,
    ) -> io::Result<bool> {
        let fields = [text(address.as_bytes()), numbers(&[port.into()])].concat();
        self.open(NEW_STDIO_FORWARD, fields, &[stream; 2]).await
    }

    /// Returns once what was opened has ended.
    pub async fn ended(&mut self) {
        while self.receive().await.is_ok() {}
    }

    async fn open(
        &mut self,
        kind: u32,
        fields: Vec<u8>,
        files: &[BorrowedFd<'_>],
    ) -> io::Result<bool> {
        let (request_id, reserved) = (0, text(b""));
        self.send([numbers(&[kind, request_id]), reserved, fields].concat()).await?;
        for file in files.chunks(1) {
            let pass = || {
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
                let mut extra = SendAncillaryBuffer::new(&mut space);
                extra.push(SendAncillaryMessage::ScmRights(file));
                Ok(sendmsg(self.0.as_fd(), &[IoSlice::new(&[0])], &mut extra, SendFlags::empty())?)
            };
            self.0.async_io(Interest::WRITABLE, pass).await?;
        }
        Ok(self.receive().await?.starts_with(&SESSION_OPENED.to_be_bytes()))
    }

    async fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.0.write_all(&text(&message)).await
    }

    async fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut message = vec![0; (self.0.read_u32().await? as usize).min(LONGEST_MESSAGE)];
        self.0.read_exact(&mut message).await.map(|_| message)
    }
}

fn numbers(all: &[u32]) -> Vec<u8> {
    all.iter().flat_map(|number| number.to_be_bytes()).collect()
}

fn text(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_be_bytes(), bytes].concat()
}
