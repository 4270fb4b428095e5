//! `release check` on the example and the shipped releases, and what it says where it cannot know.
//! `tests/servers/release_check.rs` has the mistakes that it must find.

use saltern_testkit::{Project, REPOSITORY, Run, project};

const MANIFEST: &str = "releases/2.4.2/release.yaml";
const SERVER: &str = "releases/2.4.2/states/upgrade/server.sls";

fn beacon() -> Project {
    let project = project!();
    project.copy("examples/beacon", "");
    project
}

fn edit(project: &Project, file: &str, old: &str, new: &str) {
    assert!(project.read(file).contains(old), "{file} has no {old}");
    project.write(file, project.read(file).replace(old, new));
}

fn check(project: &Project, more: &[&str]) -> Run {
    project.run(&[&["release", "check", "releases/2.4.2", "--format", "json"], more].concat())
}

/// The checks that have not passed, as "CHECK FROM RESULT".
fn open_checks(run: &Run) -> Vec<String> {
    let checks = run.json()["checks"].as_array().unwrap().clone();
    let open = checks.iter().filter(|it| it["result"] != "passed");
    open.map(|it| format!("{} {} {}", it["check"], it["from"], it["result"]).replace('"', ""))
        .collect()
}

#[test]
fn the_example_is_clean_as_the_docs_show_it() {
    let project = beacon();
    let said = project.run(&["release", "check", "releases/2.4.2", "--strict"]).exits(0).stdout;
    let shown = said.rsplit_once("The hosts are simulated").unwrap().0;
    assert!(
        std::fs::read_to_string(format!("{REPOSITORY}/docs/release-check.md"))
            .unwrap()
            .contains(shown),
        "{shown}"
    );
    assert_eq!(project.sh("find home root -mindepth 1"), "");
}

#[test]
fn a_shipped_release_passes_the_checks_that_apply_to_it() {
    let folder = format!("{REPOSITORY}/playbooks/releases/kubernetes/1.34");
    let run = project!().run(&["release", "check", &folder, "--format", "json"]).exits(0);
    assert_eq!(open_checks(&run), ["fresh-install 1.33.0 not made", "apply 1.33.0 not made"]);
}

#[test]
fn with_no_install_or_no_old_version_the_comparison_is_not_made() {
    let project = beacon();
    edit(&project, MANIFEST, "install: beacon\n", "");
    let run = check(&project, &[]).exits(0).says("names no SLS that installs it");
    assert!(open_checks(&run).contains(&"fresh-install 2.4.1 not made".into()));
    check(&project, &["--strict"]).exits(2);

    let project = beacon();
    project.sh("rm -r states/beacon states/top.sls");
    let run =
        check(&project, &[]).exits(0).says("no available release or SLS installs beacon 2.4.1");
    assert!(open_checks(&run).contains(&"fresh-install 2.4.1 not made".into()));
}

#[test]
fn a_command_with_no_effects_is_named_and_may_excuse_a_difference() {
    let project = beacon();
    edit(
        &project,
        SERVER,
        "    - effects:\n        files: {/opt/beacon/log: true}\n",
        "\n/etc/left: file.touch\n",
    );
    let run = check(&project, &[]).exits(0).says("unless `migrate` takes care of that");
    assert_eq!(
        run.findings(),
        [format!("{SERVER}:9 not-checked"), format!("{SERVER}:15 leftover")]
    );
    assert!(open_checks(&run).contains(&"fresh-install 2.4.1 not made".into()));
}

#[test]
fn each_version_of_the_range_starts_from_its_own_release() {
    let project = beacon();
    edit(&project, MANIFEST, ">=2.4.1", ">=2.4.0");
    project
        .copy("examples/beacon/states", "releases/2.4.0/states")
        .write("releases/2.4.0/release.yaml", "product: beacon\nversion: 2.4.0\ninstall: beacon");
    let file = "releases/2.4.0/states/beacon/init.sls";
    let more = "old: user.present\nnightly: cron.present\nlegacy: pkg.installed\n";
    project.write(file, format!("{more}{}", project.read(file)));
    let run = check(&project, &[]).exits(2);
    assert_eq!(open_checks(&run), ["fresh-install 2.4.0 failed"]);
    run.says("user old is at home").says("cron job of root").says("package legacy is 1.0");
    check(&project, &["--from", "2.4.1"]).exits(0);
    check(&project, &["--from", "2.3.0"]).exits(2).says("correct --from");
    project.run(&["release", "check", "releases/2.4.0", "--strict"]).exits(0).says("it installs");
}

#[test]
fn effects_are_checked_with_the_playbook_and_serve_tests_but_no_dry_run() {
    let project = project!();
    project.main("a: {cmd.run: [unless: 'false', effects: {files: {/etc/a: x}}]}\nb: {file.absent: [name: /nowhere]}");
    project.write(
        "tests/a.test.yaml",
        "runs: [{apply: main, expect: {changed: [a], files: {/etc/a: x}}}]",
    );
    project.run(&["test"]).exits(0);
    assert_eq!(project.dry_run().exits(0).state("b")["uncertain"], true);
    project
        .main("a: {cmd.run: [effects: {file: {}}]}")
        .run(&["check"])
        .exits(2)
        .says("did you mean `files`");
    project
        .main("a: {salt.function: [tgt: '*', name: test.ping, effects: {}]}")
        .run(&["check"])
        .exits(2)
        .says("a step cannot declare `effects`");
}
