//! Real sshd hosts, each in namespaces of its own: see `tests/lab/fleet`.

use std::fs;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::process::{run, wrap};
use crate::{Project, Run};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../lab/fleet");

/// Hosts `node1`, `node2`, ... on a private network with `control`, where clients run.
/// `root` and `admin` (with sudo) can log in. A host sees a private copy of this machine's
/// files, with an empty `/tmp`, `/home`, `/root` and `/run`.
pub struct Fleet {
    folder: TempDir,
    size: usize,
    /// Takes the fleet down when its input closes, so also if the tests are killed.
    watchdog: Child,
}

impl Fleet {
    #[track_caller]
    pub fn start(size: usize) -> Self {
        Self::up("up", size)
    }

    /// Hosts that run systemd, and can reboot.
    #[track_caller]
    pub fn with_systemd(size: usize) -> Self {
        Self::up("up-systemd", size)
    }

    /// The same, with cgroups of their own for a container runtime.
    #[track_caller]
    pub fn for_containers(size: usize) -> Self {
        Self::up("up-containers", size)
    }

    #[track_caller]
    fn up(verb: &str, size: usize) -> Self {
        let folder = TempDir::with_prefix("saltern-fleet-").unwrap();
        let up = run(Command::new(SCRIPT).args([verb, &size.to_string()]).arg(folder.path()));
        assert_eq!(up.status, Some(0), "{}lab tests need root and tests/lab/install", up.output());
        let watchdog = Command::new("sh")
            .args(["-c", r#"read -r _; exec "$0" down "$1""#, SCRIPT])
            .arg(folder.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .spawn();
        Self { folder, size, watchdog: watchdog.unwrap() }
    }

    pub fn hosts(&self) -> Vec<String> {
        (1..=self.size).map(|number| format!("node{number}")).collect()
    }

    /// `nodeK` is 192.0.2.(100+K), and `control` is 192.0.2.100.
    pub fn ipv4(host: &str) -> String {
        format!("192.0.2.{}", last_part(host))
    }

    /// `nodeK` is 2001:db8::(100+K), which the name `nodeK-v6` resolves to.
    pub fn ipv6(host: &str) -> String {
        format!("2001:db8::{}", last_part(host))
    }

    /// Holds `roster`, `ssh_config`, `known_hosts` and the key `id_ed25519`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn roster(&self) -> PathBuf {
        self.folder().join("roster")
    }

    pub fn ssh_config(&self) -> PathBuf {
        self.folder().join("ssh_config")
    }

    /// `command`, moved to `control` or into a host. On `control` it keeps its process id.
    pub fn inside(&self, host: &str, command: &Command) -> Command {
        wrap(self.script("exec", host), command)
    }

    /// `command` with this machine's files, on the network of `control` or a host.
    pub fn on_network_of(&self, host: &str, command: &Command) -> Command {
        wrap(self.script("net", host), command)
    }

    /// The binary under test on `control`, with the fleet's roster and ssh config unless `args`
    /// name others.
    pub fn command(&self, project: &Project, args: &[&str]) -> Command {
        let mut command = self.inside("control", &project.command(args));
        for (flag, file) in [("--roster", self.roster()), ("--ssh-config", self.ssh_config())] {
            if !args.contains(&flag) {
                command.arg(flag).arg(file);
            }
        }
        command.stdin(Stdio::null());
        command
    }

    pub fn run(&self, project: &Project, args: &[&str]) -> Run {
        run(&mut self.command(project, args))
    }

    /// Runs a shell script inside a host, without SSH.
    pub fn exec(&self, host: &str, script: &str) -> Run {
        run(self.script("exec", host).args(["sh", "-ec", script]))
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, host: &str, script: &str) -> String {
        self.exec(host, script).exits(0).stdout
    }

    /// Writes a file inside a host, making its folder.
    #[track_caller]
    pub fn write(&self, host: &str, path: &str, contents: impl AsRef<[u8]>) {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(contents.as_ref()).unwrap();
        input.rewind().unwrap();
        let script = r#"mkdir -p "${0%/*}/"; cat >"$0""#;
        run(self.script("exec", host).args(["sh", "-ec", script, path]).stdin(input)).exits(0);
    }

    /// Pulls the host's plug: open connections get no answer, not even a reset.
    #[track_caller]
    pub fn stop(&self, host: &str) {
        run(&mut self.script("stop", host)).exits(0);
    }

    /// Starts the host afresh, with its old key and addresses and none of its changes.
    #[track_caller]
    pub fn wipe(&self, host: &str) {
        run(&mut self.script("wipe", host)).exits(0);
    }

    pub fn sshd_log(&self, host: &str) -> String {
        fs::read_to_string(self.folder().join(format!("state/{host}.log"))).unwrap()
    }

    fn script(&self, verb: &str, host: &str) -> Command {
        let mut command = Command::new(SCRIPT);
        command.arg(verb).arg(self.folder()).arg(host);
        command
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let _ = self.watchdog.wait();
    }
}

fn last_part(host: &str) -> usize {
    match host {
        "control" => 100,
        _ => 100 + host.trim_start_matches("node").parse::<usize>().unwrap(),
    }
}
