//! Masters that outlast a run, on real sshd hosts.

use std::fs;
use std::process::Command;

use saltern_testkit::{Fleet, Project, Run, Running, project, wait_until};

const WHO: [&str; 7] = ["exec", "cmd.run", "id -un", "--ssh-config", "config", "--roster", "hosts"];

/// The fleet's ssh config, with masters that persist. Its own `ssh` commands end them.
struct Kept {
    fleet: Fleet,
    project: Project,
}

impl Kept {
    fn start(size: usize, more: &str) -> Self {
        let (fleet, project) = (Fleet::start(size), project!());
        let (shared, root) =
            (fs::read_to_string(fleet.ssh_config()).unwrap(), project.path("root"));
        let kept =
            format!("ControlMaster auto\nControlPersist 60\nControlPath {}/%h", root.display());
        project.write("config", format!("{kept}\n{more}\n{shared}")).write("hosts", "node1:");
        Self { fleet, project }
    }

    fn ssh(&self, words: &[&str]) -> Run {
        let mut ssh = Command::new("ssh");
        ssh.arg("-F").arg(self.project.path("config")).args(words);
        self.fleet.inside("control", &ssh).output().unwrap().into()
    }

    /// The process id.
    fn master(&self, host: &str) -> String {
        let said = self.ssh(&["-O", "check", host]).exits(0).output();
        said.chars().filter(char::is_ascii_digit).collect()
    }

    fn who(&self, more: &[&str]) -> Run {
        self.fleet.run(&self.project, &[&WHO, more].concat()).exits(0)
    }

    fn logins(&self, host: &str) -> usize {
        self.fleet.sshd_log(host).matches("Accepted publickey").count()
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.fleet.hosts().iter().for_each(|host| drop(self.ssh(&["-O", "exit", host])));
    }
}

#[test]
fn the_users_master_is_used_and_kept_unless_that_is_switched_off() {
    let kept = Kept::start(2, "Host node2\n  ProxyJump node1");
    kept.ssh(&["node1", "true"]).exits(0);
    let master = kept.master("node1");
    kept.project.write("hosts", "node1:\nnode2:");
    for _ in 0..2 {
        kept.who(&[]).says("root");
    }
    assert_eq!([kept.logins("node1"), kept.logins("node2")], [1, 1]);
    kept.who(&["--control-persist", "no", "--target", "node1"]);
    assert_eq!(kept.logins("node1"), 2);
    // That path has no %r, and so would lead to root's session.
    kept.project.write("hosts", "node1: {user: admin}");
    kept.who(&[]).says("admin");
    // Nor does it tell this way to node2 from node1.
    kept.project.write("hosts", "node1: {ssh_options: [HostName=node2]}");
    let name = WHO.map(|word| if word == "id -un" { "hostname" } else { word });
    kept.fleet.run(&kept.project, &name).exits(0).says("node2");
    assert_eq!(kept.master("node1"), master);
}

#[test]
fn an_open_master_passes_on_what_a_new_login_would() {
    let kept =
        Kept::start(1, "SendEnv LC_ONE\nSendEnv LC_TW*\nSetEnv LC_SET=three\nForwardAgent yes");
    kept.fleet.sh("node1", "echo 'AcceptEnv LC_*' >>/etc/ssh/sshd_config; kill -HUP 1");
    let agent = kept.project.path("root/agent");
    let _agent = Running::start(Command::new("ssh-agent").arg("-Da").arg(&agent));
    wait_until("the agent to listen", || agent.exists());
    let show = "echo \"[$LC_ONE $LC_TWO $LC_SET $LC_NOT ${SSH_AUTH_SOCK:+agent}]\"";
    let words = WHO.map(|word| if word == "id -un" { show } else { word });
    for _ in ["new", "open"] {
        let mut command = kept.fleet.command(&kept.project, &words);
        command.envs([("LC_ONE", "one"), ("LC_TWO", "two"), ("LC_NOT", "no")]);
        Run::from(command.env("SSH_AUTH_SOCK", &agent).output().unwrap())
            .exits(0)
            .says("[one two three  agent]");
    }
    assert_eq!(kept.logins("node1"), 1);
}

#[test]
fn a_dead_or_hung_master_is_replaced_and_not_ended() {
    let kept = Kept::start(1, "ConnectTimeout 2");
    kept.who(&[]);
    kept.project.sh(&format!("kill -KILL {}", kept.master("node1")));
    kept.who(&[]);
    let stale = kept.master("node1");
    kept.fleet.sh("node1", "kill -STOP $(pgrep -P 1 sshd)");
    kept.who(&[]).says("root");
    assert!(kept.master("node1") != stale && kept.logins("node1") == 3);
    kept.ssh(&["-O", "exit", "node1"]).exits(0);
    kept.project.sh(&format!("kill {stale}"));
}

#[test]
fn over_the_users_master_a_killed_run_ends_its_command_and_a_hung_host_is_given_up() {
    let kept = Kept::start(1, "ServerAliveInterval 0");
    kept.ssh(&["node1", "true"]).exits(0);
    let master = kept.master("node1");
    kept.project.write("hosts", "node1: {keepalive_interval: 1, keepalive_count_max: 2}");
    let is_running = || kept.fleet.exec("node1", "pgrep -x sleep").status == Some(0);
    let start = || {
        let slow = WHO.map(|word| if word == "id -un" { "sleep 600" } else { word });
        let running = Running::start(
            kept.fleet.command(&kept.project, &slow).env("TMPDIR", kept.project.path("home")),
        );
        wait_until("the command to begin", is_running);
        running
    };
    start().signal("KILL");
    wait_until("the command to end", || !is_running());
    assert_eq!(kept.master("node1"), master);
    let running = start();
    kept.fleet.sh("node1", "kill -STOP $(pgrep -P 1 sshd)");
    running.finish().exits(1).says("stopped answering");
    kept.project.sh(&format!("kill {master}"));
}

#[test]
fn the_setting_keeps_connections_with_no_config() {
    let (fleet, project) = (Fleet::start(1), project!());
    project
        .write("saltern.yaml", "control_persist: 5s")
        .main("/srv/a: {file.managed: [contents: a]}");
    for _ in 0..2 {
        assert_eq!(fleet.run(&project, &crate::ssh::APPLY).exits(0).changed(), ["/srv/a"]);
        // What the last run saw no longer holds.
        fleet.sh("node1", "rm /srv/a");
    }
    assert_eq!(fleet.sshd_log("node1").matches("Accepted publickey").count(), 1);
    wait_until("the master to end", || fleet.exec("node1", "pgrep -P 1 sshd").status == Some(1));
    fleet.run(&project, &["apply", "--control-persist", "soon"]).exits(2).says("such as 10m");
}
