//! The control socket and the log of a running `ssh`, and TCP connections through it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::mux::{Client, Passed};
use super::persist::Persistent;
use crate::TransportError;
use crate::error::last_line;

/// A socket's path may have 86 bytes at most, and our own part takes up to 35.
const LONGEST_PARENT: usize = 51;
const LOG_TAIL: u64 = 8 << 10;
const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Master {
    folder: TempDir,
    /// The socket of one that outlasts the run.
    persistent: Option<PathBuf>,
    /// It was open before this login.
    pub is_reused: bool,
    keep_alive: [Duration; 2],
}

/// Where sockets can go.
pub fn temporary_folder() -> PathBuf {
    // ssh expands `%` and `$` in a socket's path.
    let usable = |path: &str| path.len() <= LONGEST_PARENT && !path.contains(['%', '$']);
    let folder = Some(std::env::temp_dir()).filter(|path| path.to_str().is_some_and(usable));
    folder.unwrap_or_else(|| "/tmp".into())
}

impl Master {
    pub fn new(
        persistent: Option<Persistent>,
        keep_alive: [Duration; 2],
    ) -> Result<Self, TransportError> {
        let is_reused = persistent.as_ref().is_some_and(|it| it.is_open);
        let (parent, persistent) = (temporary_folder(), persistent.map(|it| it.socket));
        let private = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("saltern-").permissions(private).tempdir_in(&parent);
        folder.map(|folder| Self { folder, persistent, is_reused, keep_alive }).map_err(|error| {
            TransportError::unreachable(
                format!("cannot make a folder for ssh's socket in {}: {error}", parent.display()),
                "set TMPDIR to a short path that you can write to",
            )
        })
    }

    fn socket(&self) -> PathBuf {
        self.persistent.clone().unwrap_or_else(|| self.folder.path().join("socket"))
    }

    /// For `-S`, which expands `%` once more.
    pub fn socket_argument(&self) -> String {
        self.socket().to_string_lossy().replace('%', "%%")
    }

    pub fn is_persistent(&self) -> bool {
        self.persistent.is_some()
    }

    /// Frees its name for a new master. It goes on running, with any sessions of the user's.
    pub fn abandon(&self) {
        fs::remove_file(self.socket()).ok();
    }

    /// Returns when the host has stopped answering. A master that we started finds that out by
    /// itself, but the user's may have no keep-alive.
    pub async fn falls_silent(&self) {
        let [interval, patience] = self.keep_alive;
        if !self.is_reused {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(interval).await;
            let probe = async {
                let (null, mut client) = (File::open("/dev/null")?, self.client().await?);
                client.start(":", &Passed::default(), [null.as_fd(); 3]).await
            };
            // A refusal is an answer too.
            if timeout(patience, probe).await.is_err() {
                return self.abandon();
            }
        }
    }

    pub async fn client(&self) -> io::Result<Client> {
        Client::connect(&self.socket()).await
    }

    /// ssh's own messages go here, apart from the host's standard error.
    pub fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    /// Cleans up at once, though a closed shell may be kept for longer.
    pub fn remove(&self) {
        fs::remove_dir_all(self.folder.path()).ok();
    }

    pub fn logged(&self) -> String {
        self.logged_since(0)
    }

    fn log_length(&self) -> u64 {
        fs::metadata(self.log()).map_or(0, |log| log.len())
    }

    fn logged_since(&self, start: u64) -> String {
        let mut bytes = Vec::new();
        let start = start.max(self.log_length().saturating_sub(LOG_TAIL));
        let read = File::open(self.log()).and_then(|mut log| {
            log.seek(SeekFrom::Start(start))?;
            log.take(LOG_TAIL).read_to_end(&mut bytes)
        });
        read.map(|_| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
    }

    pub fn why_lost(&self) -> String {
        let signs = ["not responding", "closed by", "reset by", "Broken pipe", "disconnect"];
        let logged = last_line(&self.logged());
        let telling = logged.filter(|line| signs.iter().any(|sign| line.contains(sign)));
        telling
            .unwrap_or_else(|| "the connection was dropped, or the host ended the session".into())
    }

    /// Nothing listens on the runner: the master is handed one end of a socket pair.
    pub async fn dial(&self, address: &str, port: u16) -> Result<UnixStream, TransportError> {
        let refused = |why: &str| TransportError::no_connection(address, port, why);
        if address.contains(['[', ']', '/']) {
            return Err(refused("that is not a name or an IP address"));
        }
        let log_start = self.log_length();
        let forward = timeout(DIAL_TIMEOUT, self.forward(address, port)).await;
        match forward.map_err(|_| refused("no answer in time"))? {
            Ok(Some(stream)) => return Ok(stream),
            Ok(None) => {}
            Err(error) if self.client().await.is_ok() => return Err(refused(&error.to_string())),
            Err(_) => return Err(TransportError::Lost(self.why_lost())),
        }
        let logged = self.logged_since(log_start);
        let reason = logged.rsplit_once("open failed: ").and_then(|(_, rest)| rest.lines().next());
        Err(match reason.and_then(last_line) {
            Some(reason) if reason.contains("prohibited") => refused(
                "the host's sshd forbids it; allow it with AllowTcpForwarding and PermitOpen",
            ),
            Some(reason) => refused(reason.trim_start_matches("connect failed: ")),
            None => refused("the host's sshd could not open the connection"),
        })
    }

    /// `None` if the master did not open the connection.
    async fn forward(&self, address: &str, port: u16) -> io::Result<Option<UnixStream>> {
        let ((ours, theirs), mut client) = (UnixStream::pair()?, self.client().await?);
        let is_open = client.forward((address, port), theirs.as_fd()).await?;
        Ok(is_open.then(|| {
            tokio::spawn(async move { client.ended().await });
            ours
        }))
    }
}
