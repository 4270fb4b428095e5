//! Long runs under faults: a killed or suspended runner, a cut link, a stopped API, a lost host.

use std::ops::RangeInclusive;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Child;

use saltern_testkit::{Fleet, Run, project, signal, wait_until};

use crate::release::{APPLY, Site};

/// The failpoints that `SALTERN_KILL_POINTS=FIRST-LAST` names, or else all.
pub fn kill_points() -> RangeInclusive<usize> {
    let Ok(range) = std::env::var("SALTERN_KILL_POINTS") else { return 1..=usize::MAX };
    let (first, last) = range.split_once('-').unwrap_or((&range, &range));
    first.parse().unwrap()..=last.parse().unwrap()
}

/// Only a debug build can be told where to die.
fn kill_at(failpoints: impl Iterator<Item = usize>) {
    let site = Site::start();
    let mut wrong = Vec::new();
    for failpoint in failpoints {
        site.reset();
        let mut doomed = site.command(&[&APPLY[..], &["--concurrency", "1"]].concat());
        let output = doomed.env("SALTERN_KILL_AT", failpoint.to_string()).output().unwrap();
        if output.status.signal().is_none() {
            Run::from(output).exits(0);
            println!("failpoint {failpoint} was not reached");
            assert!(failpoint > 100, "only {failpoint} failpoints were passed");
            break;
        }
        // One fault must not hide those after it, in a sweep that takes minutes.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // Before its first entry there is no run to resume.
            let resumed = site.run(if failpoint == 1 { &APPLY } else { &["resume"] });
            assert_eq!(resumed.status, Some(0), "failpoint {failpoint}: {}", resumed.output());
            site.assert_upgraded(&format!("failpoint {failpoint}"));
            println!("failpoint {failpoint} ends the same");
        }));
        wrong.extend(outcome.err().map(|_| failpoint));
    }
    assert!(wrong.is_empty(), "the upgrade ended differently after failpoints {wrong:?}");
}

#[test]
#[cfg(debug_assertions)]
#[ignore = "slow: tests/lab/run --ignored each_record"]
fn killed_before_each_record_the_upgrade_ends_the_same() {
    kill_at(kill_points().filter(|point| point % 2 == 1));
}

#[test]
#[cfg(debug_assertions)]
#[ignore = "slow: tests/lab/run --ignored each_record"]
fn killed_after_each_record_the_upgrade_ends_the_same() {
    kill_at(kill_points().filter(|point| point % 2 == 0));
}

#[test]
#[cfg(debug_assertions)]
fn killed_at_some_failpoints_the_upgrade_ends_the_same() {
    kill_at((4..).step_by(19));
}

fn ended(runner: Child) -> Run {
    runner.wait_with_output().unwrap().into()
}

/// Ends every session of a lab host's sshd, which is its process 1.
fn cut_link(site: &Site, host: &str) {
    let sessions = r#"for p in /proc/[0-9]*; do case $(cat $p/comm) in sshd*) [ $p = /proc/1 ] || kill -9 ${p#/proc/} || :;; esac; done"#;
    site.fleet.sh(host, sessions);
}

#[test]
fn a_long_command_outlasts_its_link_its_runner_and_the_api() {
    let mut site = Site::start();
    let runner = site.start_migration();
    cut_link(&site, "node1");
    site.end_migration();
    ended(runner).exits(0);
    site.assert_upgraded("after a cut link");

    site.reset();
    let runner = site.start_migration();
    site.api.stop();
    site.run(&["status"])
        .exits(0)
        .says("holds the lock")
        .says("cmd.run migrate in step servers is still running");
    site.end_migration();
    wait_until("the canary to finish", || site.run(&["status"]).stdout.contains("finished: node1"));
    assert_eq!(site.log("node2"), "", "no host starts without the Lease");
    site.api.start_again();
    ended(runner).exits(0);
    site.assert_upgraded("after the API was stopped");

    site.reset();
    let runner = site.start_migration();
    cut_link(&site, "node1");
    site.api.stop();
    signal("KILL", runner.id());
    ended(runner);
    site.run(&["resume"]).exits(1).says("--no-cluster");
    site.api.start_again();
    site.end_migration();
    site.run(&["resume"]).exits(0);
    site.assert_upgraded("after all three");
}

#[test]
fn a_runner_that_is_suspended_taken_over_and_woken_changes_nothing_more() {
    let site = Site::start();
    site.project.write("saltern.yaml", site.project.read("saltern.yaml") + "journal: {lease: 8}\n");
    let runner = site.start_migration();
    site.run(&APPLY).exits(2).says("holds the lock");
    signal("STOP", runner.id());
    wait_until("the lock to expire", || site.run(&["status"]).stdout.contains("has expired"));
    site.end_migration();
    site.run(&["resume"]).exits(2).says("add --take-over");
    // The new runner leaves two hosts that the old one would go on to.
    site.run(&["resume", "--take-over", "--target", "node1"]).exits(0);
    let everything = || {
        let hosts =
            site.on_all("find /opt/beacon /var/lib/saltern -type f -exec sha256sum {} + | sort");
        (hosts, site.api.get(crate::release::LEASE).ok(), site.run(&["status"]).stdout)
    };
    let before = everything();
    signal("CONT", runner.id());
    ended(runner).exits(1).says("has taken this run over");
    assert_eq!(everything(), before);
    site.run(&["resume"]).exits(0);
    site.assert_upgraded("after a takeover");
    site.run(&["history"]).exits(0).says("took the lock over from");
}

#[test]
fn batches_keep_in_step_and_stop_at_a_failure_with_no_cluster_and_no_root() {
    let (fleet, project) = (Fleet::start(5), project!());
    let roster =
        std::fs::read_to_string(fleet.roster()).unwrap().replace("user: root", "user: admin");
    project.write("roster", roster).write("states/cordon.sls", "cordon: test.succeed_with_changes");
    project.write(
        "states/drain.sls",
        "drain:\n  cmd.run: [name: 'test ! -e /tmp/stuck && echo drained >>~/log']",
    );
    project.main(
        "
roll:
  salt.state: [tgt: '*', phases: [cordon, drain], canary: 1, batch: 2]
after:
  test.succeed_with_changes: [require: [roll]]
",
    );
    let run = |args: &[&str]| {
        std::fs::remove_dir_all(project.path("home")).unwrap();
        std::fs::create_dir(project.path("home")).unwrap();
        fleet.run(&project, &[args, &["--roster", "roster", "--concurrency", "1"]].concat())
    };
    let drained = || {
        fleet
            .hosts()
            .iter()
            .map(|host| fleet.exec(host, "cat /home/admin/log").stdout.lines().count())
            .collect::<Vec<_>>()
    };

    fleet.sh("node1", "touch /tmp/stuck");
    run(&["orchestrate", "main"])
        .exits(1)
        .says("failed on node1, so 4 more did not start")
        .says("blocked   after");
    fleet.sh("node1", "rm /tmp/stuck");
    fleet.sh("node3", "touch /tmp/stuck");
    let resumed = run(&["resume"]).exits(1);
    let at = |line: &str| {
        resumed.stderr.find(line).unwrap_or_else(|| panic!("no `{line}` in {}", resumed.stderr))
    };
    assert!(
        at("node3: changed test.succeed_with_changes cordon") < at("node2: changed cmd.run drain")
    );
    assert_eq!(drained(), [1, 1, 0, 0, 0]);

    fleet.sh("node5", "rm /home/admin/.ssh/authorized_keys");
    run(&["resume", "--skip", "roll"]).exits(1).says("failed on node5").says("blocked   after");
    run(&["status"]).exits(0).says("skipped: node3").says("failed: node5");
    fleet.sh("node5", "install -o admin /root/.ssh/authorized_keys /home/admin/.ssh");
    run(&["resume"]).exits(0).says("changed   after");
    assert_eq!(drained(), [1, 1, 0, 1, 1]);
    fleet.sh("node1", "test ! -e /var/lib/saltern");
}

#[test]
fn a_failure_limit_and_a_health_gate_decide_how_far_a_step_goes() {
    let (fleet, project) = (Fleet::start(3), project!());
    project.write("states/work.sls", "touch /run/worked: cmd.run");
    project.write("states/healthy.sls", "test ! -e /run/sick: cmd.run");
    fleet.sh("node1", "touch /run/sick");
    for (limit, status, reaches_the_last) in
        [("max_failures: 0", 1, false), ("max_failures: 1", 1, true), ("allow_fail: 1", 0, true)]
    {
        project.main(&format!(
            "roll:\n  salt.state: [tgt: '*', sls: work, batch: 1, health: healthy, {limit}]"
        ));
        fleet.run(&project, &["orchestrate", "main"]).exits(status).says("node1");
        let has_worked = fleet.exec("node3", "rm /run/worked").status == Some(0);
        assert_eq!(has_worked, reaches_the_last, "{limit}");
    }
}

/// As near to a Mac as the lab gets. The `sysctl` here is a stand-in.
#[test]
fn a_runner_without_proc_or_gnu_tools_is_killed_and_resumes() {
    let (fleet, project) = (Fleet::start(1), project!());
    let count = project.path("count").display().to_string();
    project.main(&format!(
        "own:\n  cmd.run: [name: 'echo once >>{count}; sleep 2', timeout: 30]\n\
         hosts:\n  salt.function: [name: cmd.run, tgt: '*', arg: [touch /srv/done]]\n"
    ));
    project.write("bin/sysctl", "#!/bin/sh\necho 0A1B2C\n");
    project.sh("chmod +x bin/sysctl; busybox --install -s bin 2>/dev/null; rm bin/mount");
    let command = |args: &[&str]| {
        let mut hidden = std::process::Command::new("unshare");
        let script =
            r#"mount -t tmpfs none /proc && cd "$HOME/.." && PATH=$PWD/bin:$PATH exec "$@""#;
        hidden.args(["--mount", "sh", "-c", script, "sh"]).arg(project.binary()).args(args);
        hidden.arg("--roster").arg(fleet.roster()).arg("--ssh-config").arg(fleet.ssh_config());
        fleet.inside("control", hidden.env("HOME", project.path("home")))
    };
    let mut runner = command(&["orchestrate", "main"]).spawn().unwrap();
    wait_until("the command to start", || project.exists("count"));
    runner.kill().unwrap();
    runner.wait().unwrap();
    Run::from(command(&["resume"]).output().unwrap()).exits(0);
    assert_eq!([project.read("count"), fleet.sh("node1", "ls /srv")], ["once\n", "done\n"]);
}
