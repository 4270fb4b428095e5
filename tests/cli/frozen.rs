//! This binary takes up what released ones stored: see `tests/frozen/README.md`.

use saltern_testkit::{Project, Run, Sample, project};

/// Each command of the host and of the runner, once.
const LOG: &str = "prepare\nsilence\nbackup\nstop\nstart\nreport\nreported\nannounce\nclose\n";

fn restored(release: &Sample, name: &str) -> Project {
    let project = project!();
    release.restore_files(&project);
    release.part(name).restore_files(&project);
    release.part(name).restore_runner(&project, None);
    project
}

fn run(project: &Project, args: &[&str]) -> Run {
    project.run(&[args, &["--local", "--grains", "grains.yaml"]].concat())
}

#[test]
fn a_run_killed_in_a_hosts_last_phase_is_finished_from_either_journal() {
    for release in Sample::each("orchestration") {
        for lost in ["projects", "host/journal"] {
            let project = restored(&release, "local-host");
            project.sh(&format!("rm -r home/.local/state/saltern/{lost}"));
            run(&project, &["resume"]).exits(2).says("admin@runner").says("add --take-over");
            run(&project, &["resume", "--take-over"]).exits(0);
            assert_eq!(project.read("home/log"), LOG, "{release:?} without {lost}");
            run(&project, &["history"]).exits(0).says("took the lock over from admin@runner");
        }
    }
}

#[test]
fn a_run_killed_in_the_runners_own_command_is_finished() {
    for release in Sample::each("orchestration") {
        let project = restored(&release, "local-runner");
        run(&project, &["resume", "--take-over"]).exits(0);
        assert_eq!(project.read("home/log"), LOG, "{release:?}");
    }
}

#[test]
fn a_change_to_the_runs_own_playbooks_is_still_refused() {
    for release in Sample::each("orchestration") {
        let project = restored(&release, "local-host");
        project.write("states/stop.sls", "other: test.nop");
        run(&project, &["resume", "--take-over"]).exits(2).says(": states/stop.sls has changed\n");
    }
}

#[test]
fn saved_facts_give_their_grains_lookups_mine_and_schemas() {
    for release in Sample::each("facts") {
        let project = project!();
        release.restore_files(&project);
        let main = project.commit().read("states/main.sls");
        project.main(&main.replace("said:", "heard:"));
        let diff = project.run(&["diff", "HEAD", "--facts", "facts"]).exits(0);
        diff.says("frozen on Debian, 192.0.2.101");
        project.main(&main.replace("  data:", "  dat:"));
        project.run(&["check", "--facts", "facts"]).exits(2).says("did you mean `data`?");
    }
}

#[test]
fn a_backup_in_its_first_format_opens_and_one_that_is_damaged_does_not() {
    let project = project!();
    project
        .write("kept.tar.gz", include_bytes!("../frozen/backup-1.tar.gz"))
        .sh("gunzip kept.tar.gz && tar xf kept.tar");
    let open = |file: &str| project.local(&["exec", "etcd.backup_info", file]);
    let sha256 = project.sh("sha256sum <etcd.db | cut -c-64");
    open("kept.tar").exits(0).says(sha256.trim()).says("node1");
    open("etcd.db").exits(0).says(sha256.trim());
    for (damage, cause) in [
        ("head -c 3000 kept.tar >bad", "cannot use"),
        ("tar cf bad backup.json etcd.db", "a part of it is missing"),
        (": >bad", "no whole snapshot"),
        ("echo '{\"format\": 2}' >backup.json && tar cf bad backup.json", "upgrade saltern"),
    ] {
        project.sh(damage);
        open("bad").exits(1).says(cause);
        project.run(&["cluster", "restore", "bad", "--yes"]).exits(2).says(cause);
    }
}
