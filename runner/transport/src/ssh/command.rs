//! The `ssh` command line for one host. Of each option, ssh takes the first value that it is given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use saltern_model::glob_matches;
use tokio::process::Command;

use super::mux::Passed;
use super::persist::Persistent;
use super::{Askpass, ConnectOptions, Master, jump};
use crate::error::last_line;
use crate::{RosterEntry, TransportError, quote};

/// The protocol needs these, whatever the roster and the user's config say.
const REQUIRED: [&str; 3] = ["ClearAllForwardings=yes", "RemoteCommand=none", "LogLevel=INFO"];
/// Every login shell, csh and fish too, reads this the same way.
pub const SHELL: &str = "exec /bin/sh";
const CONNECT_SECONDS: u32 = 30;
/// Someone may have to find their phone.
const TYPING_SECONDS: u64 = 300;
const KEEP_ALIVE_SECONDS: u32 = 10;
/// A master that opens no session in this time has lost its host.
const STALE_SECONDS: u32 = 10;

pub struct Invocation<'a> {
    pub host: &'a RosterEntry,
    /// What the user chose, in the roster and with `--ssh-config`.
    chosen: Vec<OsString>,
    settings: Settings,
    proxy_command: Option<String>,
    pub persistent: Option<Persistent>,
    pub askpass: Option<Arc<Askpass>>,
}

/// A setting with several values has one on each line.
pub type Settings = BTreeMap<String, String>;

/// What `ssh -G` makes of these arguments and the user's config.
pub async fn settings(arguments: &[OsString], host: &str) -> Result<Settings, TransportError> {
    let mut query = Command::new("ssh");
    // Debian's ssh makes up a keep-alive for batch mode, which would pass for the user's.
    query.args(["-G", "-o", "BatchMode=no"]).args(arguments).arg("--").arg(host);
    query.stdin(Stdio::null()).process_group(0).kill_on_drop(true);
    let answer = query.output().await.map_err(cannot_start)?;
    if !answer.status.success() {
        let said = String::from_utf8_lossy(&answer.stderr);
        let first = said.lines().find_map(last_line).unwrap_or_default();
        return Err(TransportError::unreachable(
            format!("ssh refused its settings: {first}"),
            "correct the ssh config, or this host's `ssh_options` in the roster",
        ));
    }
    let text = String::from_utf8_lossy(&answer.stdout);
    let mut settings = Settings::new();
    for (name, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        settings
            .entry(name.into())
            .and_modify(|all| all.extend(["\n", value]))
            .or_insert(value.into());
    }
    Ok(settings)
}

impl<'a> Invocation<'a> {
    pub async fn resolve(
        host: &'a RosterEntry,
        options: &ConnectOptions,
    ) -> Result<Self, TransportError> {
        let chosen = chosen_arguments(host, options);
        let settings = settings(&chosen, &host.host).await?;
        let askpass = options.askpass.clone();
        let proxy_command = match askpass {
            Some(_) => None,
            None => jump::proxy_command(&settings, options.ssh_config.as_deref()).await?,
        };
        let persistent = Persistent::choose(host, options, &settings).await?;
        Ok(Self { host, chosen, settings, proxy_command, persistent, askpass })
    }

    pub fn command(&self, master: &Master) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(["-T", "-x", "-S"]).arg(master.socket_argument()).arg("-E").arg(master.log());
        ssh.args(match &self.persistent {
            // If it has just ended, this login must not take its place.
            Some(it) if it.is_open => {
                ["-oControlMaster=no", "-oControlPersist=no"].map(String::from)
            }
            Some(it) => ["-oControlMaster=auto".into(), format!("-oControlPersist={}", it.time)],
            None => ["-oControlMaster=yes", "-oControlPersist=no"].map(String::from),
        });
        ssh.args(match self.askpass {
            Some(_) => ["-oBatchMode=no", "-oNumberOfPasswordPrompts=1"].as_slice(),
            None => &["-o", "BatchMode=yes"],
        });
        ssh.args(REQUIRED.iter().flat_map(|option| ["-o", option]));
        ssh.args(self.proxy_command.iter().map(|command| format!("-oProxyCommand={command}")));
        ssh.args(&self.chosen).args(["-o", "StrictHostKeyChecking=yes"]);
        ssh.arg("-o").arg(format!("ConnectTimeout={}", self.connect_seconds()));
        if self.seconds("serveraliveinterval").is_none() {
            ssh.arg("-o").arg(format!("ServerAliveInterval={KEEP_ALIVE_SECONDS}"));
        }
        // A proxy command may start an ssh of its own. This makes its questions fail at once.
        ssh.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        self.askpass.iter().for_each(|askpass| askpass.attach(&mut ssh));

        ssh.arg("--").arg(&self.host.host).arg(SHELL).kill_on_drop(true);
        tracing::debug!(host = self.host.id, command = ?ssh.as_std(), "logging in");
        ssh
    }

    pub fn passed(&self) -> Passed {
        let listed = |name| self.setting(name).unwrap_or_default().lines();
        let is_sent = |name: &OsString| {
            listed("sendenv").any(|pattern| glob_matches(pattern, &name.to_string_lossy()))
        };
        let own = std::env::vars_os().filter(|(name, _)| is_sent(name));
        let own = own.map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        Passed {
            agent: self.setting("forwardagent").is_some_and(|it| it != "no"),
            variables: own.chain(listed("setenv").map(Vec::from)).collect(),
        }
    }

    /// The same login, for the user to type.
    pub fn by_hand(&self) -> String {
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-=@:~,".contains(letter);
        let words = self.chosen.iter().map(|word| word.to_string_lossy());
        let words = words.chain([self.host.host.as_str().into()]);
        words.fold("ssh".into(), |line, word| {
            line + " " + &if word.chars().all(plain) { word.into_owned() } else { quote(&word) }
        })
    }

    /// Names the server that this login reaches first.
    pub fn first_hop(&self) -> String {
        let jump = self.setting("proxyjump").and_then(|hops| hops.split(',').next());
        jump.or(self.setting("proxycommand")).map_or_else(|| self.address(), String::from)
    }

    pub fn address(&self) -> String {
        let name = self.setting("hostname").unwrap_or(&self.host.host);
        format!("{name} port {}", self.setting("port").unwrap_or("22"))
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// ssh's own timeout ends with the key exchange. This one also covers the login shell and sudo.
    pub fn login_limit(&self) -> Duration {
        let attempts = self.setting("connectionattempts").and_then(|count| count.parse().ok());
        let connecting = self.connect_seconds().saturating_mul(attempts.unwrap_or(1));
        let typing = self.askpass.as_ref().map_or(0, |_| TYPING_SECONDS);
        Duration::from_secs(
            typing + u64::from(connecting) + u64::from(self.connect_seconds().max(10)),
        )
    }

    /// For the first sign of life through a master that was open already.
    pub fn stale_limit(&self) -> Duration {
        Duration::from_secs(self.connect_seconds().min(STALE_SECONDS).into())
    }

    /// How often a host is asked whether it is there, and how long it may take to answer.
    pub fn keep_alive(&self) -> [Duration; 2] {
        let interval = self.seconds("serveraliveinterval").unwrap_or(KEEP_ALIVE_SECONDS);
        let interval = Duration::from_secs(interval.into());
        [interval, interval.saturating_mul(self.seconds("serveralivecountmax").unwrap_or(3))]
    }

    fn connect_seconds(&self) -> u32 {
        self.seconds("connecttimeout").unwrap_or(CONNECT_SECONDS)
    }

    fn seconds(&self, name: &str) -> Option<u32> {
        self.setting(name)?.parse().ok().filter(|&seconds| seconds > 0)
    }
}

fn chosen_arguments(host: &RosterEntry, options: &ConnectOptions) -> Vec<OsString> {
    let login = &host.login;
    let flags = [
        ("-F", options.ssh_config.clone().map(OsString::from)),
        ("-l", login.user.clone().map(OsString::from)),
        ("-p", login.port.map(|port| port.to_string().into())),
        ("-i", login.key.clone().map(OsString::from)),
    ];
    let listed = login.ssh_options.iter().map(|option| ("-o", Some(option.into())));
    let given = flags.into_iter().chain(listed);
    given.filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect()
}

pub fn cannot_start(error: io::Error) -> TransportError {
    let next_step = match error.kind() {
        io::ErrorKind::NotFound => "install the OpenSSH client and put it on PATH",
        _ => "lower --concurrency, or raise this machine's limits on processes and open files",
    };
    TransportError::unreachable(format!("cannot start ssh: {error}"), next_step)
}
