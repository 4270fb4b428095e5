//! `diff` accounts for every edit, and `apply --expect` runs nothing that was not approved.

use saltern_testkit::{Project, Run};
use serde_json::json;

use crate::orchestrate::{json, log, site};

const MAIN: &str = "
{% from 'map.jinja' import word %}
{% do salt['cmd.run']('echo template >>ROOT/log') %}
conf: {file.managed: [name: ROOT/conf, contents: '{{ word }} {{ pillar.port }} {{ salt.word.get() }}']}
echo command >>ROOT/log: {cmd.run: [unless: 'echo probe >>ROOT/log; false']}
";

/// With facts saved and committed, and the digest of its apply.
fn reviewed() -> (Project, String) {
    let project = site(&[
        ("saltern.yaml", "local: true\nfacts: facts\n"),
        (".gitignore", "root\nhome\n"),
        ("README.md", "About.\n"),
        ("roster", "web1: 127.0.0.1\n"),
        ("pillar/top.sls", "base: {'*': [site]}"),
        ("pillar/site.sls", "port: 80\nspare: 1\n"),
        ("states/top.sls", "base: {'*': [main]}"),
        ("states/main.sls", MAIN),
        ("states/map.jinja", "{% set word = 'one' %}{% set other = 'a' %}"),
        (
            "states/spare.sls",
            "{% from 'map.jinja' import other %}\n{{ other }}{{ pillar.spare }}: test.nop",
        ),
        ("states/unused.txt", "a"),
        (
            "states/_modules/word-1/module.yaml",
            "api: 1\nname: word\nversion: 1.0.0\nfunctions:\n  get: {script: get.sh}\n",
        ),
        ("states/_modules/word-1/get.sh", "echo module >>ROOT/log; echo 1"),
    ]);
    project.run(&["facts", "save", "facts"]).exits(0);
    let digest = diff(project.commit().write("root/log", "")).exits(0).json()["digest"]
        .as_str()
        .unwrap()
        .into();
    (project, digest)
}

fn diff(project: &Project) -> Run {
    json(project, &["diff", "HEAD", "--fail-on-change"])
}

#[test]
fn an_edit_that_changes_the_run_is_shown_and_refused_before_any_command() {
    let (project, digest) = reviewed();
    let edits = [
        ("sed -i s/80/81/ pillar/site.sls", "+one 81 1", "in the states"),
        ("sed -i s/one/two/ states/map.jinja", "+two 80 1", "in the states"),
        ("sed -i s/probe/other/ states/main.sls", "echo other", "in the states"),
        ("sed -i s/template/other/ states/main.sls", "a template runs this", "no saved answer"),
        (
            "sed -i /template/d states/main.sls",
            "no template runs this",
            "in the commands that templates run",
        ),
        (
            "echo true >>states/_modules/word-1/get.sh",
            "states/_modules/word-1/get.sh",
            "in the loadable modules",
        ),
        ("echo 'web2: 127.0.0.2' >>roster", "roster", "the roster"),
        (
            "echo 'journal: {folder: elsewhere}' >>saltern.yaml",
            "`journal` in saltern.yaml",
            "a setting",
        ),
    ];
    for (edit, shown, refused) in edits {
        project.sh(&format!("git checkout -q . && {edit}"));
        let said = project.run(&["diff", "HEAD", "--fail-on-change"]).exits(3).says(shown).stdout;
        assert!(!said.contains("no change"), "{edit}: {said}");
        project.run(&["apply", "--expect", &digest]).exits(2).says(refused);
        assert_eq!(log(&project), [""; 0], "{edit}");
    }
    project.sh("git checkout -q .");
    project.run(&["apply", "--expect", &digest]).exits(0);
    assert!(log(&project).ends_with(&["probe".into(), "command".into()]));
}

#[test]
fn only_what_nothing_reads_allows_no_change() {
    let (project, digest) = reviewed();
    project.write("states/unused.txt", "b");
    project.sh("echo 'format: text # a comment' >>saltern.yaml");
    let report = diff(&project).exits(0).json();
    assert_eq!(
        (&report["read_by_nothing"], &report["digest"]),
        (&json!(["states/unused.txt"]), &json!(digest))
    );

    let edits = [
        ("sed -i \"s/'a'/'b'/\" states/map.jinja", "to compare them: spare"),
        ("sed -i 's/spare: 1/spare: 2/' pillar/site.sls", "to compare them: spare"),
        ("echo More. >>README.md", "a command that runs on the runner may read it"),
        ("mkdir -p releases/1.0.1 && touch releases/1.0.1/payload", "releases/1.0.1/payload"),
    ];
    for (edit, shown) in edits {
        project.sh(&format!("git checkout -q . && {edit}"));
        project.run(&["diff", "HEAD", "--fail-on-change"]).exits(3).says(shown);
    }
}

#[test]
fn without_the_facts_no_template_runs_a_command_and_an_earlier_digest_is_refused() {
    let (project, digest) = reviewed();
    project
        .run(&["apply", "--expect", &format!("sha256:{}", "ab".repeat(32))])
        .exits(2)
        .says("run `saltern diff` again");
    project
        .write("saltern.yaml", "local: true\n")
        .run(&["apply", "--expect", &digest])
        .exits(2)
        .says("--facts");
    assert_eq!(log(&project), [""; 0]);
}

#[test]
fn a_dropped_state_is_no_longer_managed_and_has_a_place_in_sarif() {
    let (project, _) = reviewed();
    project.sh("sed -i /command/d states/main.sls");
    let said =
        project.run(&["diff", "HEAD"]).says("no longer managed; it stays on the host").stdout;
    assert!(!said.contains("removed"), "{said}");
    let sarif = project.run(&["diff", "HEAD", "--format", "sarif"]).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        (&result["ruleId"], result["locations"].as_array().unwrap().len()),
        (&json!("state-removed"), 1)
    );
}
