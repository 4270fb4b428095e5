//! Requisites where saltern goes beyond Salt. What both share is in tests/salt-cases.

use saltern_testkit::{Run, project};

fn apply(sls: &str) -> Run {
    project!().main(sls).apply()
}

#[test]
fn a_dry_run_shows_a_config_diff_and_the_restart_that_follows() {
    let project = project!();
    project.write("root/app.conf", "workers 2\n").main(
        "config:
  file.managed:
    - name: {{ pillar.root }}/app.conf
    - contents: workers 8
restart:
  cmd.run:
    - name: touch {{ pillar.root }}/restarted
    - onchanges: [config]
",
    );
    project.local(&["apply", "main", "--dry-run"]).exits(0).says("+workers 8").says("restart");
    assert!(!project.exists("root/restarted"));
    assert_eq!(project.apply().exits(0).changed(), ["config", "restart"]);
    assert!(project.apply().exits(0).changed().is_empty());
}

#[test]
fn a_failed_prereq_fails_its_target() {
    let run = apply(
        "drain: {test.fail_without_changes: [prereq: [upgrade]]}
upgrade: test.succeed_with_changes",
    )
    .exits(1);
    assert_eq!(run.state("upgrade")["result"], false);
    assert!(run.changed().is_empty());
}

#[test]
fn no_prereq_runs_for_a_target_that_its_own_requisites_will_stop() {
    let sls = |requisite: &str| {
        format!(
            "drain: {{test.succeed_with_changes: [prereq: [upgrade]]}}
upgrade: {{test.succeed_with_changes: [{requisite}: [check]]}}
check: test.fail_without_changes"
        )
    };
    for (requisite, result) in [("require", false), ("onchanges", true)] {
        let run = apply(&sls(requisite)).exits(1);
        assert!(run.changed().is_empty(), "{}", run.output());
        assert_eq!(run.state("drain")["result"], result);
    }
}

#[test]
fn a_prereq_predicts_a_watch_action() {
    let run = apply(
        "config: test.succeed_with_changes
restart: {cmd.wait: [name: 'true', watch: [config]]}
drain: {test.succeed_with_changes: [prereq: [restart]]}",
    );
    assert_eq!(run.exits(0).changed(), ["config", "drain", "restart"]);
}

#[test]
fn a_chain_of_prereqs_follows_its_last_link() {
    let sls = |last: &str| {
        format!(
            "a: {{test.succeed_with_changes: [prereq: [b]]}}
b: {{test.succeed_with_changes: [prereq: [c]]}}
c: test.{last}"
        )
    };
    assert_eq!(apply(&sls("succeed_with_changes")).exits(0).changed(), ["a", "b", "c"]);
    assert!(apply(&sls("succeed_without_changes")).exits(0).changed().is_empty());
}

#[test]
fn onfail_all_pulls_its_targets_in_front() {
    let run = apply(
        "rescue: {test.succeed_with_changes: [onfail_all: [one, two]]}
one: test.fail_without_changes
two: test.fail_without_changes",
    );
    assert_eq!(run.exits(1).changed(), ["rescue"]);
}

#[test]
fn a_dry_run_doubts_a_rescue_and_whatever_follows_a_hard_failure() {
    let project = project!();
    project.main(
        "write: {file.managed: [name: '{{ pillar.root }}/a', contents: a]}
rescue: {test.succeed_with_changes: [onfail: [write]]}
stop: {test.fail_without_changes: [failhard: true]}
after: test.succeed_with_changes",
    );
    let states = project.dry_run().exits(1).states();
    let doubts = [0, 1, 3].map(|index| states[index]["uncertain"].clone());
    assert_eq!(doubts, [false, true, true]);
    assert_eq!(project.apply().exits(1).changed(), ["write"]);
}

#[test]
fn two_files_that_include_each_other_work_from_either_end() {
    let project = project!();
    project.write("states/config.sls", "include: [service]\nconfig: test.succeed_with_changes");
    project.write(
        "states/service.sls",
        "include: [config]\nservice: {test.succeed_without_changes: [watch: [sls: config]]}",
    );
    for first in ["config", "service"] {
        let run = project.local(&["apply", first, "--format", "json"]).exits(0);
        assert_eq!(run.changed(), ["config", "service"], "{first}");
    }
}
