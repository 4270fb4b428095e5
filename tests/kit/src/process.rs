//! Finding, starting and waiting for the lab's programs.

use std::env;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Run;

const PATIENCE: Duration = Duration::from_secs(120);

/// A program that `tests/lab/install` provides, such as `tool("kubernetes-1.34.3", "kubeadm")`.
/// The path is the same inside lab hosts.
#[track_caller]
pub fn tool(package: &str, program: &str) -> PathBuf {
    let cache = env::var_os("SALTERN_LAB_CACHE").unwrap_or("/var/cache/saltern-lab".into());
    let path = Path::new(&cache).join(package).join("bin").join(program);
    let version = package.strip_prefix("kubernetes-").unwrap_or_default();
    assert!(path.exists(), "{} is missing: run `tests/lab/install {version}`", path.display());
    path
}

/// A loopback port that nothing listens on just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    assert!(eventually(&mut done), "gave up waiting for {what}");
}

fn eventually(mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        sleep(Duration::from_millis(100));
    }
    true
}

#[track_caller]
pub(crate) fn run(command: &mut Command) -> Run {
    let output = command.output();
    output.unwrap_or_else(|error| panic!("{command:?}: {error}; run `tests/lab/install`")).into()
}

/// `outer`, given `inner` as its last arguments, and `inner`'s folder and environment.
pub(crate) fn wrap(mut outer: Command, inner: &Command) -> Command {
    outer.arg(inner.get_program()).args(inner.get_args());
    if let Some(folder) = inner.get_current_dir() {
        outer.current_dir(folder);
    }
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer
}

/// A server that is killed when this is dropped, or when the tests themselves are killed.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &Command, log: PathBuf) -> Self {
        // Either way our end of the pipe closes, and the watcher ends its own process group.
        let mut watched = Command::new("sh");
        let script = r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&- </dev/null"#;
        watched.args(["-c", script, "sh"]);
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let child = wrap(watched, command)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        Self { child: child.unwrap(), log }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// Panics with the end of the log if the server exits or is never ready.
    #[track_caller]
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        let mut exited = false;
        let ended = eventually(|| {
            exited = self.child.try_wait().unwrap().is_some();
            exited || ready()
        });
        if exited || !ended {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(15)..].join("\n");
            panic!("the server did not come up; {} ends:\n{tail}", self.log.display());
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.child.wait();
    }
}

/// `name` is such as `INT`, and a negative `pid` is a process group. It is the shell's own `kill`,
/// since a minimal system has no other.
#[track_caller]
pub fn signal(name: &str, pid: impl ToString) {
    run(Command::new("sh").args(["-c", r#"kill -s "$0" -- "$1""#, name, &pid.to_string()]))
        .exits(0);
}
