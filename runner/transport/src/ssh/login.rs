//! From starting `ssh` to a shell that waits for commands, through banners and sudo.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncWriteExt;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::command::{Invocation, SHELL};
use super::{ConnectOptions, Master};
use crate::quote;
use crate::shell::frames::Frame;
use crate::shell::link::{Link, Side, Tail};
use crate::shell::wire::Mark;

const OTHER_USER: &str = "saltern-master-of-another-user";

pub enum Failure {
    CannotStart(std::io::Error),
    /// No shell came up. This is what ssh and the host said.
    Ssh(String),
    Silent,
    /// A master that was open already gave no sign of life.
    Stale,
    /// It is logged in as someone else.
    OtherUser,
    /// sudo ended, saying this.
    Sudo(String),
    NoPassword,
    WrongPassword,
}

/// `turn` is given up as soon as the server has let us in.
pub async fn log_in(
    ssh: &Invocation<'_>,
    master: &Master,
    options: &ConnectOptions,
    turn: &mut Option<SemaphorePermit<'_>>,
) -> Result<Link, Failure> {
    let mark = Mark::random();
    let session =
        async { Link::through(master.client().await.ok()?, SHELL, &ssh.passed(), &mark).await };
    let opened = match master.is_reused {
        true => timeout(ssh.stale_limit(), session).await.map_err(|_| Failure::Stale)?,
        false => None,
    };
    // Where the master refuses, ssh goes on to a connection of its own.
    let link = opened.map_or_else(|| Link::spawn(ssh.command(master), &mark), Ok);
    let link = link.map_err(Failure::CannotStart)?;
    let mut login = Login { link, ssh, options, said: Tail::default(), asked: false };
    match login.run(&mark, master, turn).await {
        Ok(()) => Ok(login.link),
        Err(failure) => {
            login.link.process.terminate(!master.is_persistent());
            login.link.process.reap().await;
            Err(failure)
        }
    }
}

struct Login<'a> {
    link: Link,
    ssh: &'a Invocation<'a>,
    options: &'a ConnectOptions,
    said: Tail,
    /// sudo has had its one password.
    asked: bool,
}

impl Login<'_> {
    async fn run(
        &mut self,
        mark: &Mark,
        master: &Master,
        turn: &mut Option<SemaphorePermit<'_>>,
    ) -> Result<(), Failure> {
        let sudo = self.ssh.host.login.sudo.then(|| self.sudo_command(mark));
        // One line: the shell may read ahead, and what follows is for sudo or the shell after it.
        let user = self.ssh.setting("user").filter(|_| master.is_reused).map(quote);
        let check = user.map(|user| {
            format!(r#"[ "$LOGNAME" = {user} ] || {{ echo {OTHER_USER} >&2; exit; }}; "#)
        });
        self.send(&format!(
            "{}{}; {}\n",
            check.unwrap_or_default(),
            mark.greeting(),
            sudo.as_deref().unwrap_or(":")
        ))
        .await;
        // The two outputs keep no order between them, so each counts its own greetings.
        let (mut greetings, wanted) = ([0_u8; 2], 1 + u8::from(sudo.is_some()));
        while greetings.iter().any(|&count| count < wanted) {
            let signal = match master.is_reused && greetings == [0; 2] {
                true => self.next_signal(self.ssh.stale_limit()).await.map_err(|_| Failure::Stale),
                false => self.next_signal(self.ssh.login_limit()).await,
            };
            match signal? {
                Some((side, Frame::Ready)) if greetings[side as usize] < wanted => {
                    turn.take();
                    greetings[side as usize] += 1;
                }
                Some((_, Frame::Password)) if sudo.is_some() => self.give_password().await?,
                Some(_) => return Err(Failure::Ssh("the host's reply was garbled".into())),
                None => {
                    self.link.replies.last_words(&mut self.said).await;
                    return Err(match self.said.text() {
                        said if said.contains(OTHER_USER) => Failure::OtherUser,
                        said if sudo.is_some() && greetings != [0; 2] => Failure::Sudo(said),
                        said => Failure::Ssh(format!("{}\n{said}", master.logged())),
                    });
                }
            }
        }
        Ok(())
    }

    /// sudo prompts only if it needs to, so a host with no password costs no round trip.
    fn sudo_command(&self, mark: &Mark) -> String {
        let prompt = quote(&format!("{}password\n", mark.prefix()));
        let user = self.ssh.host.login.sudo_user.as_deref();
        let user = user.map(|user| format!("-u {}", quote(user))).unwrap_or_default();
        // The new user may not be able to read the folder that the login began in.
        let shell = quote(&format!("cd || cd /; {}; exec /bin/sh", mark.greeting()));
        let root_needs_none = match user.is_empty() {
            true => format!(
                r#"command -v sudo >/dev/null || [ "$(id -u)" != 0 ] || exec /bin/sh -c {shell}; "#
            ),
            false => String::new(),
        };
        let sudo = format!("exec sudo -S -H -p {prompt} {user} -- /bin/sh -c {shell}");
        // `script` gives sudo a terminal to find, while the bytes stay on ssh's own pipes.
        let on_terminal = self.ssh.host.login.tty.then(|| {
            let inner = quote(&format!("{sudo} <&3 >&4 2>&5 3<&- 4>&- 5>&-"));
            format!("! command -v script >/dev/null || exec env SHELL=/bin/sh script -q -c {inner} /dev/null 3<&0 4>&1 5>&2 </dev/null >/dev/null; ")
        });
        format!("{root_needs_none}{}{sudo}", on_terminal.unwrap_or_default())
    }

    /// Skips banners and whatever the login shell prints.
    async fn next_signal(&mut self, limit: Duration) -> Result<Option<(Side, Frame)>, Failure> {
        let signal = async {
            loop {
                match self.link.replies.next().await {
                    Some((_, Frame::Data(bytes))) => self.said.push(&bytes),
                    signal => return signal,
                }
            }
        };
        timeout(limit, signal).await.map_err(|_| Failure::Silent)
    }

    async fn give_password(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.asked, true) {
            return Err(Failure::WrongPassword);
        }
        let password = self.password().await.ok_or(Failure::NoPassword)?;
        // A second line would be a second try, or a command.
        let line = password.expose_secret().lines().next().unwrap_or_default();
        self.send(line).await;
        self.send("\n").await;
        Ok(())
    }

    async fn password(&self) -> Option<SecretString> {
        if let Some(listed) = &self.ssh.host.login.password {
            return Some(listed.clone());
        }
        let source = self.options.sudo_password.clone()?;
        // Not the runtime's blocking pool: a prompt that waits there would hold up the exit.
        let (typed, password) = tokio::sync::oneshot::channel();
        std::thread::Builder::new().spawn(move || typed.send(source()).ok()).ok()?;
        password.await.ok()?
    }

    /// If ssh has gone, reading its output tells why.
    async fn send(&mut self, text: &str) {
        self.link.input.write_all(text.as_bytes()).await.ok();
    }
}
