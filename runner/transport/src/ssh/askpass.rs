//! Logins that need a password or a second factor. ssh runs this program as its `SSH_ASKPASS`, and
//! that copy passes the question on to the running one, which owns the terminal.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;
use tokio::sync::Semaphore;

const SOCKET_VARIABLE: &str = "SALTERN_ASKPASS_SOCKET";

pub struct Askpass {
    /// One login at a time: the questions share a terminal, and a wrong password is tried once.
    pub(super) turn: Arc<Semaphore>,
    program: PathBuf,
    /// Only its owner may enter it.
    folder: tempfile::TempDir,
    /// By user.
    passwords: Mutex<HashMap<String, SecretString>>,
}

impl Askpass {
    /// `ask` shows a prompt, and gives what was typed.
    pub fn new(
        ask: impl Fn(&str) -> Option<SecretString> + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let askpass = Arc::new(Self {
            turn: Semaphore::new(1).into(),
            program: std::env::current_exe()?,
            folder: tempfile::Builder::new()
                .prefix("saltern-")
                .permissions(private)
                .tempdir_in("/tmp")?,
            passwords: Mutex::default(),
        });
        let (listener, weak) = (UnixListener::bind(askpass.socket())?, Arc::downgrade(&askpass));
        std::thread::Builder::new().spawn(move || {
            for stream in listener.incoming().flatten() {
                // Without an answer, ssh fails and says why.
                let _ = serve(stream, &weak, &ask);
            }
        })?;
        Ok(askpass)
    }

    /// If ssh has started this process to ask something: whether it was given an answer.
    pub fn answer_ssh() -> Option<bool> {
        let socket = std::env::var_os(SOCKET_VARIABLE)?;
        let relay = || {
            let (mut stream, prompt) = (UnixStream::connect(&socket)?, std::env::args_os().nth(1));
            stream.write_all(prompt.unwrap_or_default().as_encoded_bytes())?;
            stream.shutdown(Shutdown::Write)?;
            io::copy(&mut stream, &mut io::stdout())
        };
        Some(relay().is_ok_and(|bytes| bytes > 0))
    }

    pub(super) fn attach(&self, ssh: &mut Command) {
        ssh.env("SSH_ASKPASS", &self.program).env(SOCKET_VARIABLE, self.socket());
        // Before OpenSSH 8.4, ssh asks a program only if it sees a display.
        ssh.envs(std::env::var_os("DISPLAY").is_none().then_some(("DISPLAY", ":0")));
    }

    /// After a refused login, so that no other host counts the same password towards a lockout.
    pub(super) fn forget(&self) {
        self.passwords().clear();
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("askpass")
    }

    fn passwords(&self) -> MutexGuard<'_, HashMap<String, SecretString>> {
        self.passwords.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn serve(
    mut stream: UnixStream,
    askpass: &Weak<Askpass>,
    ask: impl Fn(&str) -> Option<SecretString>,
) -> Option<()> {
    let mut prompt = String::new();
    stream.read_to_string(&mut prompt).ok()?;
    let user = password_owner(&prompt);
    let known = user.and_then(|user| askpass.upgrade()?.passwords().get(user).cloned());
    let answer = known.or_else(|| ask(&prompt))?;
    askpass.upgrade()?.passwords().extend(user.map(|user| (user.into(), answer.clone())));
    writeln!(stream, "{}", answer.expose_secret()).ok()
}

/// None for any other question, such as a one-time code, whose answer must not be used again.
fn password_owner(prompt: &str) -> Option<&str> {
    let prompt = prompt.trim_end();
    let login = match prompt.strip_prefix('(') {
        Some(rest) => rest.strip_suffix(") Password:"),
        None => prompt.strip_suffix("'s password:"),
    };
    Some(login.filter(|it| !it.contains([' ', '\n']))?.rsplit_once('@')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_password_is_kept() {
        assert_eq!(password_owner("ann@web1's password: "), Some("ann"));
        assert_eq!(password_owner("(ann@corp@web1) Password: "), Some("ann@corp"));
        for prompt in
            ["(ann@web1) One-time password: ", "(ann@web1) root@db's password: ", "Code: "]
        {
            assert_eq!(password_owner(prompt), None, "{prompt}");
        }
    }
}
