//! Links, hosts and runners that fail in the middle of a run. None may cost a file its contents.

use saltern_testkit::{Fleet, Project, Running, project, wait_until};

use crate::ssh::{APPLY, assert_error, has_ssh_running};

const SLOW_COMMAND: &str = "
slow:
  cmd.run:
    - name: echo ran >>/srv/begun; sleep 600; touch /srv/finished
after:
  file.managed:
    - name: /srv/after
    - contents: text
";

const REPLACE_A_FILE: &str = "/srv/data/file: {file.managed: [source: salt://large]}";

/// A host with a file to replace, in a file system of its own.
fn host_with_a_file(disk_size: &str) -> (Fleet, Project) {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.sh(
        "node1",
        &format!("mkdir /srv/data; mount -t tmpfs -o size={disk_size} data /srv/data"),
    );
    fleet.write("node1", "/srv/data/file", "old\n");
    project.main(REPLACE_A_FILE).write("states/large", vec![0xfe; 8 << 20]);
    (fleet, project)
}

#[track_caller]
fn assert_file_is_as_it_was(fleet: &Fleet) {
    wait_until_idle(fleet);
    assert_eq!(fleet.sh("node1", "ls -A /srv/data; cat /srv/data/file"), "file\nold\n");
}

/// No process of a run is left, on the host or on the runner.
#[track_caller]
fn wait_until_idle(fleet: &Fleet) {
    let others = "ps -eo stat=,comm= | grep -v '^Z' | awk '$2 ~ /^(sshd|sleep|dd|cat)/' | wc -l";
    wait_until("only the listening sshd to be left", || fleet.sh("node1", others) == "1\n");
    wait_until("ssh to end", || !has_ssh_running(fleet));
}

fn start_slow_command(
    start: impl FnOnce(&Fleet, &Project) -> Running,
) -> (Fleet, Project, Running) {
    let (fleet, project) = (Fleet::start(1), project!());
    project.main(SLOW_COMMAND);
    let running = start(&fleet, &project);
    wait_until("the command to begin", || {
        fleet.exec("node1", "test -e /srv/begun").status == Some(0)
    });
    (fleet, project, running)
}

fn in_the_background(fleet: &Fleet, project: &Project) -> Running {
    Running::start(&mut fleet.command(project, &APPLY))
}

#[track_caller]
fn assert_ran_once_and_went_no_further(fleet: &Fleet) {
    wait_until_idle(fleet);
    assert_eq!(fleet.sh("node1", "ls /srv; cat /srv/begun"), "begun\nran\n");
}

/// Signals the sshd that serves the run; the listener is the host's first process.
fn signal_the_session(fleet: &Fleet, signal: &str) {
    fleet.sh("node1", &format!("kill -s {signal} $(pgrep -P 1 sshd)"));
}

#[test]
fn a_link_cut_in_mid_write_keeps_the_old_file() {
    let (fleet, project) = host_with_a_file("64m");
    let cut_after_4_mb =
        "ProxyCommand=sh -c 'dd bs=4096 count=1000 2>/dev/null | busybox nc %h %p'";
    project.write("hosts", format!("node1:\n  ssh_options:\n    - {cut_after_4_mb}\n"));
    let run = fleet.run(&project, &[&APPLY[..], &["--roster", "hosts"]].concat()).exits(1);
    assert_error(&run, "node1", &["connection was lost"]);
    assert_eq!(run.state("/srv/data/file")["result"], false);
    assert_file_is_as_it_was(&fleet);

    fleet.run(&project, &APPLY).exits(0);
    assert_eq!(fleet.sh("node1", "wc -c </srv/data/file"), "8388608\n");
}

#[test]
fn a_link_cut_in_mid_command_ends_it_and_does_not_repeat_it() {
    let (fleet, _project, running) = start_slow_command(in_the_background);
    signal_the_session(&fleet, "KILL");
    assert_error(&running.finish().exits(1), "node1", &["connection was lost", "unknown"]);
    assert_ran_once_and_went_no_further(&fleet);
}

#[test]
fn a_host_that_hangs_is_given_up() {
    let (fleet, _project, running) = start_slow_command(|fleet, project| {
        project.write("hosts", "node1: {keepalive_interval: 2}");
        Running::start(&mut fleet.command(project, &[&APPLY[..], &["--roster", "hosts"]].concat()))
    });
    signal_the_session(&fleet, "STOP");
    assert_error(&running.finish().exits(1), "node1", &["connection was lost", "not responding"]);
    signal_the_session(&fleet, "CONT");
    assert_ran_once_and_went_no_further(&fleet);
}

#[test]
fn a_login_that_hangs_is_given_up() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.write("node1", "/root/.bashrc", "cat >/dev/null");
    project.main(SLOW_COMMAND).write("hosts", "node1: {timeout: 5}");
    let run = fleet.run(&project, &[&APPLY[..], &["--roster", "hosts"]].concat()).exits(1);
    assert_error(&run, "node1", &["the login timed out", "raise `timeout`"]);
    wait_until_idle(&fleet);
}

#[test]
fn a_full_disk_keeps_the_old_file() {
    let (fleet, project) = host_with_a_file("1m");
    fleet.sh("node1", "mount -o remount,size=4k /tmp; ! cat /dev/zero >/tmp/filler");
    fleet.run(&project, &APPLY).exits(1).says("/srv/data/file").says("No space left on device");
    assert_file_is_as_it_was(&fleet);
}

#[test]
fn a_read_only_host_can_be_observed_and_says_why_it_cannot_be_changed() {
    let (fleet, project) = host_with_a_file("64m");
    fleet.sh(
        "node1",
        "for path in /srv/data /tmp /root /run /; do mount -o remount,bind,ro $path; done",
    );
    let predicted = fleet.run(&project, &[&APPLY[..], &["--dry-run"]].concat());
    assert_eq!(predicted.json()["hosts"]["node1"]["error"], serde_json::Value::Null);
    fleet.run(&project, &APPLY).exits(1).says("the file system is read-only");
    assert_file_is_as_it_was(&fleet);
}

#[test]
fn ctrl_c_on_a_terminal_stops_cleanly_and_leaves_no_master() {
    let (fleet, project, mut running) = start_slow_command(|fleet, project| {
        let mut command = fleet.command(project, &["apply", "main"]);
        Running::on_terminal(command.env("TMPDIR", project.path("root")))
    });
    running.type_in("\x03");
    let run = running.finish().exits(1).says("interrupted");
    assert!(!run.output().contains("connection was lost"), "{}", run.output());
    assert!(!has_ssh_running(&fleet));
    assert_eq!(project.path("root").read_dir().unwrap().count(), 0);
    assert_ran_once_and_went_no_further(&fleet);
}

#[test]
fn a_killed_runner_leaves_no_ssh_and_no_command() {
    let (fleet, _project, running) = start_slow_command(|fleet, project| {
        Running::start(fleet.command(project, &APPLY).env("TMPDIR", project.path("root")))
    });
    running.signal("KILL");
    assert_ran_once_and_went_no_further(&fleet);
}

#[test]
fn awkward_commands_disturb_neither_the_run_nor_each_other() {
    let (fleet, project) = (Fleet::start(1), project!());
    project.main(
        "
reader: {cmd.run: [name: cat; read -r line || echo none]}
flood: {cmd.run: [name: head -c 1000000000 /dev/zero]}
daemon: {cmd.run: [name: '(while sleep 0.1; do echo noise; done) & echo $! >/run/daemon']}
like_ssh: {cmd.run: [name: exit 255]}
late: {cmd.run: [name: sleep 601 | cat, timeout: 1]}
last: {cmd.run: [name: sleep 0.5; echo quiet]}
",
    );
    let (run, memory) = in_the_background(&fleet, &project).finish_measured();
    let run = run.exits(1);
    let results: Vec<_> = run.states().iter().map(|state| state["result"] == true).collect();
    assert_eq!(results, [true, true, true, false, false, true]);
    assert_eq!(run.state("reader")["changes"]["stdout"], "none");
    assert_eq!(run.state("like_ssh")["changes"]["retcode"], 255);
    assert_eq!(run.state("last")["changes"]["stdout"], "quiet");
    assert!((1..100).contains(&memory), "{memory} MiB");
    assert!(!has_ssh_running(&fleet));
    fleet.sh("node1", "sleep 0.5; kill -0 $(cat /run/daemon); ! pgrep -f '^sleep 601'");
}
