//! A reaction that has not succeeded stays pending on the host.

use crate::orchestrate::{json, log, site};
use saltern_testkit::Project;

const APPLY: [&str; 2] = ["apply", "main"];

/// `reload` fails until `fixed` exists.
fn reacting(function: &str, requisite: &str) -> Project {
    let sls = format!(
        "config: {{file.managed: [name: ROOT/conf, contents: new]}}
reload: {{{function}: [name: test -e ROOT/fixed && cat ROOT/conf >>ROOT/log, {requisite}: [config]]}}"
    );
    site(&[("states/main.sls", &sls), ("states/other.sls", "other: test.nop")])
}

#[test]
fn a_reaction_that_failed_runs_with_the_next_apply_and_only_once() {
    let kinds = [
        ("cmd.run", "onchanges"),
        ("cmd.run", "onchanges_any"),
        ("cmd.wait", "watch"),
        ("cmd.wait", "watch_any"),
        ("cmd.wait", "listen"),
    ];
    for (function, requisite) in kinds {
        let project = reacting(function, requisite);
        project.run(&APPLY).exits(1).says("stays pending");
        project.run(&APPLY).exits(1);
        project.write("root/fixed", "");
        project
            .run(&["apply", "main", "--dry-run", "--fail-on-change"])
            .exits(3)
            .says("pending since");
        assert!(log(&project).is_empty(), "{requisite}");
        project.run(&APPLY).exits(0).says("pending since");
        assert!(json(&project, &APPLY).exits(0).changed().is_empty(), "{requisite}");
        assert_eq!(log(&project), ["new"], "{requisite}");
    }
}

#[test]
fn a_reaction_that_was_never_reached_is_pending_too() {
    let sls = "config: {file.managed: [name: ROOT/conf, contents: new]}
test -e ROOT/fixed: {cmd.run: [failhard: true]}
reload: {cmd.run: [name: cat ROOT/conf >>ROOT/log, onchanges: [config]]}";
    let project = site(&[("states/main.sls", sls)]);
    project.run(&APPLY).exits(1);
    project.write("root/fixed", "").run(&APPLY).exits(0);
    assert_eq!(log(&project), ["new"]);
}

#[test]
fn a_change_that_did_not_happen_leaves_nothing_pending() {
    let sls = "config: {file.managed: [name: ROOT/conf, contents: new, check_cmd: 'false']}
reload: {cmd.run: [name: echo ran >>ROOT/log, onchanges: [config]]}";
    let project = site(&[("states/main.sls", sls), ("root/conf", "old\n")]);
    project.run(&APPLY).exits(1);
    project.main(&project.read("states/main.sls").replace("contents: new", "contents: old"));
    assert!(json(&project, &APPLY).exits(0).changed().is_empty());
}

#[test]
fn another_playbook_warns_of_it_and_a_flag_forgets_it() {
    let project = reacting("cmd.run", "onchanges");
    project.run(&APPLY).exits(1);
    project
        .run(&["apply", "other"])
        .exits(0)
        .says("`reload` of main is pending")
        .says("--forget-reactions");
    project.run(&["apply", "main", "--dry-run", "--forget-reactions", "--fail-on-change"]).exits(0);
    project.run(&APPLY).exits(1);
    project.run(&["apply", "main", "--forget-reactions"]).exits(0).says("is forgotten");
    assert!(json(&project, &APPLY).exits(0).changed().is_empty());
}
