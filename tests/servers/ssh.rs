//! Logging in to real sshd hosts: keys, jump hosts, sudo, and shells of all kinds.

use std::fs;
use std::process::Command;

use saltern_testkit::{Fleet, Project, Run, Running, project, wait_until};

pub const APPLY: [&str; 4] = ["apply", "main", "--format", "json"];
const APPLY_OWN_ROSTER: [&str; 6] = ["apply", "main", "--format", "json", "--roster", "hosts"];

const PLAYBOOK: &str = r#"
/srv/app:
  file.directory:
    - mode: "0750"
/srv/app/it's $(here):
  file.managed:
    - contents: "-n 100% é"
who:
  cmd.run:
    - name: id -un >/srv/app/who
    - creates: /srv/app/who
"#;

fn with_roster(roster: &str) -> Project {
    let project = project!();
    project.main(PLAYBOOK).write("hosts", roster);
    project
}

#[track_caller]
fn assert_applied(fleet: &Fleet, host: &str) {
    assert_eq!(fleet.sh(host, "cat /srv/app/*"), "-n 100% é\nroot\n");
}

#[track_caller]
fn error_of(run: &Run, host: &str) -> String {
    let error = run.json()["hosts"][host]["error"].as_str().map(String::from);
    error.unwrap_or_else(|| panic!("{host} has no error:\n{}", run.output()))
}

#[track_caller]
pub fn assert_error(run: &Run, host: &str, parts: &[&str]) {
    let error = error_of(run, host);
    assert!(parts.iter().all(|part| error.contains(part)), "{host}: no {parts:?} in: {error}");
}

pub fn has_ssh_running(fleet: &Fleet) -> bool {
    let pattern = format!("^ssh .*{}", fleet.folder().display());
    Command::new("pgrep").args(["-f", &pattern]).output().unwrap().status.success()
}

fn logged(fleet: &Fleet, host: &str, text: &str) -> usize {
    fleet.sshd_log(host).matches(text).count()
}

fn require_sudo_password(fleet: &Fleet, host: &str, password: &str) {
    let rules = "admin ALL=(ALL) ALL\nDefaults logfile=/var/log/sudo, loglinelen=0\n";
    fleet.write(host, "/etc/sudoers.d/admin", rules);
    fleet.sh(host, &format!("echo 'admin:{password}' | chpasswd"));
}

#[test]
fn each_host_gets_one_connection_and_one_session_and_a_dead_one_stops_no_other() {
    let fleet = Fleet::start(3);
    fleet.stop("node2");
    let project = with_roster("node1:\nnode2: {timeout: 5}\nnode3: node3-v6\n");
    let run = fleet.run(&project, &APPLY_OWN_ROSTER).exits(1);
    assert_error(&run, "node2", &["cannot reach node2 port 22", "check that the host is up"]);
    for host in ["node1", "node3"] {
        assert_applied(&fleet, host);
        let counts = ["Connection from", "Starting session"].map(|text| logged(&fleet, host, text));
        assert_eq!(counts, [1, 1], "{}", fleet.sshd_log(host));
    }
    assert!(!has_ssh_running(&fleet));
}

#[test]
fn a_dry_run_writes_nothing_on_the_host() {
    let (fleet, project) = (Fleet::start(1), with_roster("node1:"));
    // Logging in writes the message of the day under /run.
    let listing = "find /tmp /var/tmp /dev/shm /root /srv /var/lib/saltern* /run/lock -printf '%p %T@\n' || :";
    let before = fleet.sh("node1", listing);
    let run = fleet.run(&project, &[&APPLY[..], &["--dry-run"]].concat()).exits(0);
    assert_eq!((run.changed().len(), fleet.sh("node1", listing)), (3, before));
}

#[test]
fn a_jump_host_from_the_users_config_is_used_and_not_flooded() {
    let fleet = Fleet::start(2);
    let roster: String = (1..=14).map(|number| format!("inner{number}: node2\n")).collect();
    let project = with_roster(&roster);
    let shared = fs::read_to_string(fleet.ssh_config()).unwrap();
    project.write("config", format!("Host node2\n  ProxyJump node1\n{shared}"));
    let args = ["exec", "test.ping", "--roster", "hosts", "--ssh-config", "config"];
    fleet.run(&project, &[&args[..], &["--concurrency", "14"]].concat()).exits(0);
    let from_jump_host = format!("Connection from {}", Fleet::ipv4("node1"));
    assert_eq!(logged(&fleet, "node2", &from_jump_host), 14);
    assert_eq!(logged(&fleet, "node1", "MaxStartups"), 0, "{}", fleet.sshd_log("node1"));
}

#[test]
fn host_keys_are_strict_unless_the_roster_says_otherwise() {
    let fleet = Fleet::start(3);
    let project = with_roster(
        "unknown: node1\nchanged: node2\n\
         behind: {host: node3, ssh_options: [ProxyJump=node2]}\n\
         node3: {ssh_options: [StrictHostKeyChecking=accept-new]}\n",
    );
    let keys = fs::read_to_string(fleet.folder().join("known_hosts")).unwrap();
    let (_, key_of_node1) = keys.lines().next().unwrap().split_once(' ').unwrap();
    let shared = fs::read_to_string(fleet.ssh_config()).unwrap();
    let known = project.path("known");
    let lax = format!("StrictHostKeyChecking accept-new\nUserKnownHostsFile {}", known.display());
    project.write("known", format!("node2 {key_of_node1}\n"));
    project.write("config", format!("{lax}\n{shared}"));
    let args = [&APPLY_OWN_ROSTER[..], &["--ssh-config", "config"]].concat();
    let run = fleet.run(&project, &args).exits(1);
    assert_error(&run, "unknown", &["the host key of node1 is not known", "fingerprint"]);
    for host in ["changed", "behind"] {
        assert_error(&run, host, &["the host key of node2 has changed", "ssh-keygen -f"]);
    }
    assert_eq!(logged(&fleet, "node1", "Accepted") + logged(&fleet, "node2", "Accepted"), 0);
    assert_applied(&fleet, "node3");
}

#[test]
fn a_failed_login_names_its_cause_and_the_next_step() {
    let fleet = Fleet::start(1);
    fleet.sh(
        "node1",
        "useradd -m -s /usr/sbin/nologin shut; cp -r /root/.ssh ~shut; chown -R shut ~shut",
    );
    let project = with_roster(
        "key: {host: node1, user: nobody}
port: {host: node1, port: 23}
name: node9
option: {host: node1, ssh_options: [Bogus=1]}
shut: {host: node1, user: shut}
sudo: {host: node1, sudo: true, sudo_user: missing}",
    );
    let run = fleet.run(&project, &APPLY_OWN_ROSTER).exits(1);
    assert_error(&run, "key", &["nobody@node1: Permission denied", "ssh-add"]);
    assert_error(&run, "port", &["node1 port 23: Connection refused", "sshd is running"]);
    assert_error(&run, "name", &["Could not resolve hostname node9", "correct `host`"]);
    assert_error(&run, "option", &["Bad configuration option: bogus", "`ssh_options`"]);
    assert_error(&run, "shut", &["gave no shell", "not available"]);
    assert_error(&run, "sudo", &["sudo failed", "unknown user missing"]);
}

#[test]
fn the_sudo_password_is_asked_once_on_the_terminal_for_all_who_need_it() {
    let fleet = Fleet::start(3);
    let password = r#"pa$$ "word" \é"#;
    require_sudo_password(&fleet, "node1", password);
    require_sudo_password(&fleet, "node2", password);
    let entry = |host| format!("{host}: {{user: admin, sudo: true}}\n");
    let project = with_roster(&fleet.hosts().into_iter().map(entry).collect::<String>());
    let mut running = Running::on_terminal(&fleet.command(&project, &APPLY_OWN_ROSTER));
    running.wait_for("sudo password");
    running.type_in(&format!("{password}\n"));
    let run = running.finish().exits(0);
    assert_eq!(run.stdout.matches("sudo password").count(), 1);
    for host in fleet.hosts() {
        assert_applied(&fleet, &host);
    }
    let log = fleet.sh("node1", "cat /var/log/sudo");
    assert!(log.lines().count() == 1 && !log.contains("pa$$") && !log.contains("/srv"), "{log}");
}

#[test]
fn a_wrong_or_missing_sudo_password_fails_that_host_after_one_try() {
    let fleet = Fleet::start(3);
    for host in fleet.hosts() {
        require_sudo_password(&fleet, &host, "right-one");
    }
    let project = with_roster(
        "node1: {user: admin, sudo: true, passwd: right-one}
node2: {user: admin, sudo: true, passwd: wrong-one}
node3: {user: admin, sudo: true}",
    );
    let run = fleet.run(&project, &[&APPLY_OWN_ROSTER[..], &["-v"]].concat()).exits(1);
    assert_applied(&fleet, "node1");
    assert_error(&run, "node2", &["sudo refused the password for admin", "`passwd`"]);
    assert_error(&run, "node3", &["sudo needs a password for admin", "terminal"]);
    assert!(!run.output().contains("right-one") && !run.output().contains("wrong-one"));
    wait_until("sudo to log one try", || {
        fleet.exec("node2", "cat /var/log/sudo").stdout.contains(" 1 incorrect password attempt")
    });
}

#[test]
fn any_shell_will_do_even_with_banners_and_no_python_or_executable_tmp() {
    let fleet = Fleet::start(4);
    // node1 has dash as /bin/sh, node2 bash, node3 only BusyBox, and node4 logs in to tcsh.
    fleet.sh("node1", "ln -sf dash /bin/sh; rm /usr/bin/python3*; mount -o remount,noexec /tmp");
    fleet.sh("node2", "ln -sf bash /bin/sh");
    fleet.write("node2", "/root/.bashrc", "printf 'Welcome\\0\\036'; printf 'no newline' >&2");
    fleet.sh(
        "node3",
        "usermod -s /bin/sh root; mkdir -p /opt/bin /opt/sbin /opt/none
         cp /usr/bin/busybox /opt/bin; /opt/bin/busybox --install -s /opt/bin; cp /usr/sbin/sshd /opt/sbin
         for pair in none:local sbin:sbin bin:bin; do mount --bind /opt/${pair%:*} /usr/${pair#*:}; done",
    );
    fleet.sh(
        "node4",
        "test -x /bin/tcsh; usermod -s /bin/tcsh admin; echo 'echo Hello' >~admin/.tcshrc",
    );
    fleet.sh(
        "node4",
        "echo 'Authorized use only' >/etc/banner; echo 'Banner /etc/banner' >>/etc/ssh/sshd_config",
    );
    let project = with_roster("node1:\nnode2:\nnode3:\nnode4: {user: admin, sudo: true}\n");
    fleet.sh("node4", "kill -HUP 1");
    wait_until("sshd to reload", || logged(&fleet, "node4", "Server listening on ::") == 2);
    assert_eq!(fleet.run(&project, &APPLY_OWN_ROSTER).exits(0).changed().len(), 12);
    assert!(fleet.run(&project, &APPLY_OWN_ROSTER).exits(0).changed().is_empty());
    let echo = ["exec", "cmd.run", "echo alone", "--target", "node2", "--format", "json"];
    assert_eq!(fleet.run(&project, &echo).exits(0).json()["hosts"]["node2"]["return"], "alone");
    for host in fleet.hosts() {
        assert_applied(&fleet, &host);
    }
}

#[test]
fn a_jump_host_is_sent_no_password() {
    let fleet = Fleet::start(2);
    fleet.sh(
        "node1",
        "sed -i '/Authentication/s/no$/yes/' /etc/ssh/sshd_config; sed -i '/pam_unix/s/$/ nodelay/' /etc/pam.d/common-auth
        echo admin:lab-only | chpasswd; rm /home/admin/.ssh/authorized_keys; kill -HUP 1",
    );
    wait_until("sshd", || logged(&fleet, "node1", "listening on 0.0.0.0") == 2);
    let shared = fs::read_to_string(fleet.ssh_config()).unwrap().replace("BatchMode yes", "");
    let project = with_roster("node2:\n");
    project.write(
        "config",
        format!("Host node1\n  User admin\nHost node2\n  ProxyJump node1\n{shared}"),
    );
    fleet
        .run(&project, &["exec", "test.ping", "--roster", "hosts", "--ssh-config", "config"])
        .exits(1)
        .says("node1");
    assert_eq!(logged(&fleet, "node1", "Failed publickey"), 1);
    assert_eq!(
        logged(&fleet, "node1", "Failed password") + logged(&fleet, "node1", "Failed keyboard"),
        0
    );
}

#[test]
fn tmout_ends_no_command() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.sh("node1", "ln -sf bash /bin/sh; echo 'readonly TMOUT=1; export TMOUT' >/root/.bashrc");
    fleet.run(project.main("sleep 3; touch /srv/done: cmd.run"), &APPLY).exits(0);
    fleet.sh("node1", "test -e /srv/done");
}

#[test]
fn a_dropped_login_is_tried_again_with_old_and_new_clients() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.sh("node1", "echo MaxStartups 1 >>/etc/ssh/sshd_config; kill -HUP 1");
    wait_until("sshd", || logged(&fleet, "node1", "listening on 0.0.0.0") == 2);
    let dropped = || logged(&fleet, "node1", "past MaxStartups");
    for version in ["8.7p1", "9.6p1", "10.5p1"] {
        // It takes the one place, and never logs in.
        let idle = "exec 3<>/dev/tcp/node1/22; read -r banner <&3; echo $banner; exec sleep 600";
        let mut idle =
            Running::start(&mut fleet.inside("control", Command::new("bash").args(["-c", idle])));
        idle.wait_for("SSH-2.0");
        let client = saltern_testkit::tool(&format!("openssh-{version}"), "ssh");
        let path =
            format!("{}:{}", client.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let before = dropped();
        let mut ping =
            Running::start(fleet.command(&project, &["exec", "test.ping"]).env("PATH", path));
        wait_until("a drop", || dropped() > before || ping.has_ended());
        drop(idle);
        ping.finish().exits(0);
        assert!(dropped() > before, "{version}");
    }
}

#[test]
fn a_login_password_is_asked_once_and_a_second_factor_for_each_login() {
    let fleet = Fleet::start(3);
    for host in fleet.hosts() {
        fleet.sh(&host, "echo 'admin:right one' | chpasswd; rm -r ~admin/.ssh");
    }
    let restart = "kill -HUP $(cat /run/sshd.pid); sleep 0.5";
    fleet
        .sh("node1", &format!("sed -i '/^PasswordAuth/s/no/yes/' /etc/ssh/sshd_config; {restart}"));
    for host in ["node2", "node3"] {
        fleet.sh(host, &format!("sed -i '/^KbdInter/s/no/yes/' /etc/ssh/sshd_config; {restart}"));
    }
    // pam_stress asks a question of its own, and takes any answer.
    fleet.sh("node3", "echo 'auth required pam_stress.so' >>/etc/pam.d/sshd");
    let entry = |host| format!("{host}: {{user: admin, sudo: true}}\n");
    let project = with_roster(&fleet.hosts().into_iter().map(entry).collect::<String>());
    assert_error(&fleet.run(&project, &APPLY_OWN_ROSTER).exits(1), "node1", &["--ask-pass"]);

    let asking = |target| {
        let flags = ["--ask-pass", "--concurrency", "1", "--target", target];
        Running::on_terminal(&fleet.command(&project, &[&APPLY_OWN_ROSTER[..], &flags].concat()))
    };
    // A refused password is sent to no other host.
    let mut running = asking("node1,node2");
    running.wait_for("admin@node1's password:");
    running.type_in("wrong\n");
    running.wait_for("(admin@node2) Password:");
    running.type_in("right one\n");
    running.finish().exits(1);
    assert_applied(&fleet, "node2");

    let mut running = asking("*");
    running.wait_for("admin@node1's password:");
    running.type_in("right one\n");
    running.wait_for("(admin@node3) STRESS Password:");
    running.type_in("123456\n");
    let run = running.finish().exits(0);
    assert_eq!(run.stdout.matches("assword:").count(), 2, "{}", run.stdout);
    fleet.hosts().iter().for_each(|host| assert_applied(&fleet, host));
}

#[test]
fn sudo_with_requiretty_works_with_tty_in_the_roster() {
    let fleet = Fleet::start(2);
    require_sudo_password(&fleet, "node2", "secret");
    for host in fleet.hosts() {
        fleet.write(&host, "/etc/sudoers.d/tty", "Defaults requiretty\n");
    }
    let run = fleet.run(&with_roster("node1: {user: admin, sudo: true}"), &APPLY_OWN_ROSTER);
    assert_error(&run.exits(1), "node1", &["add `tty: true`"]);
    let project = with_roster(
        "node1: {user: admin, sudo: true, tty: true}\nnode2: {user: admin, sudo: true, tty: true, passwd: secret}",
    );
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    project
        .main(&format!("{PLAYBOOK}/opt/bytes:\n  file.managed: [source: salt://bytes]\n"))
        .write("states/bytes", &bytes);
    fleet.run(&project, &APPLY_OWN_ROSTER).exits(0);
    for host in fleet.hosts() {
        assert_applied(&fleet, &host);
        assert_eq!(fleet.sh(&host, "cksum </opt/bytes"), project.sh("cksum <states/bytes"));
        wait_until("the session to end", || {
            fleet.exec(&host, "pgrep -x 'script|sudo'").status == Some(1)
        });
    }
    let slow = ["exec", "cmd.run", "sleep 100", "timeout=1", "--roster", "hosts"];
    fleet.run(&project, &slow).exits(1).says("timed out");
    fleet.exec("node1", "pgrep -fx 'sleep 100'").exits(1);
}

#[test]
fn a_batch_starts_when_the_one_before_has_succeeded() {
    let (fleet, project) = (Fleet::start(3), project!());
    let command =
        "test ! -e /srv/broken && date +%s%N >/srv/start && sleep 0.3 && date +%s%N >/srv/end";
    project.main(&format!("work:\n  cmd.run: [name: '{command}']\n"));
    for line in [["apply", "main"].as_slice(), &["exec", "cmd.run", command]] {
        let batched =
            |size| fleet.run(&project, &[line, &["--format", "json", "--batch", size]].concat());
        batched("50%").exits(0);
        let times: String = fleet
            .hosts()
            .iter()
            .map(|host| fleet.sh(host, "cat /srv/start /srv/end; rm /srv/*"))
            .collect();
        assert!(times.lines().is_sorted(), "{times}");
        fleet.write("node2", "/srv/broken", "");
        let run = batched("2").exits(1);
        assert_error(&run, "node3", &["not started"]);
        assert!(run.output().contains("failed (exit status 1)") || line[0] == "apply");
        assert_eq!(
            [fleet.sh("node1", "ls /srv; rm /srv/*"), fleet.sh("node3", "ls /srv")],
            ["end\nstart\n", ""]
        );
        fleet.sh("node2", "rm /srv/broken");
    }
    project.write("states/orch.sls", "all:\n  salt.state: [tgt: '*', sls: main, batch: 1]\n");
    let mut command = project.command(&["orchestrate", "orch", "--roster"]);
    command.arg(fleet.roster()).arg("--ssh-config").arg(fleet.ssh_config()).env("TERM", "xterm");
    let run = Running::on_terminal(&fleet.inside("control", &command)).finish();
    run.exits(0).says("running: 1/3 hosts").says("running: 2/3 hosts");
}
