//! `facts save --observe`, and dry runs from what it has saved.

use saltern_testkit::{Project, Run, project};
use serde_json::json;

use crate::orchestrate::{json, log, site};

fn observe(project: &Project) -> Run {
    project.run(&["facts", "save", "facts", "--observe"]).exits(0)
}

fn offline(project: &Project) -> Run {
    json(project, &["apply", "main", "--dry-run", "--offline", "--facts", "facts"])
}

fn because(run: &Run, id: &str) -> String {
    run.state(id)["uncertain_because"].as_str().unwrap_or_default().into()
}

#[test]
fn it_asks_no_host_and_calls_a_new_question_unknown() {
    let sls = "
conf: {file.managed: [name: ROOT/conf, contents: new, unless: 'echo probe >>ROOT/log; false']}
other: {file.managed: [name: ROOT/other]}";
    let project = site(&[("states/main.sls", sls), ("root/conf", "old\n")]);
    observe(&project);
    let live = json(&project, &["apply", "main", "--dry-run"]).exits(0);
    project.write("root/log", "").write("root/conf", "moved on\n");
    assert_eq!(offline(&project).exits(0).stdout, live.says("-old").stdout);

    project.sh("sed -i 's/probe/new-probe/; s|/other|/unseen|' states/main.sls");
    let run = offline(&project).exits(0);
    assert!(because(&run, "conf").contains("no saved answer to the command"), "{}", run.stdout);
    assert!(because(&run, "other").contains("/unseen"), "{}", run.stdout);
    let text = ["apply", "main", "--dry-run", "--offline", "--facts", "facts", "--fail-on-change"];
    project
        .run(&text)
        .exits(3)
        .says("uncertain because there is no saved answer")
        .says("0 days old");
    assert_eq!(log(&project), [""; 0]);
}

#[test]
fn it_needs_observations_and_never_takes_old_ones_for_new() {
    let project = site(&[("states/main.sls", "ROOT/a: file.managed")]);
    project.run(&["apply", "main", "--dry-run", "--offline"]).exits(2).says("--observe");
    project.run(&["apply", "main", "--offline"]).exits(2).says("--dry-run");
    observe(&project);
    project.run(&["facts", "save", "facts"]).exits(0).says("were dropped");
    assert_eq!(project.sh("find facts/observed -type f"), "");
    offline(&project).exits(2).says("facts save facts --observe");
    project.run(&["facts", "save", "facts", "--observe", "nosuch"]).exits(2).says("nosuch");
}

#[test]
fn a_private_file_or_one_with_a_secret_is_saved_as_a_digest() {
    let sls = "
private: {file.managed: [name: ROOT/private, contents: mine-1]}
hidden: {file.managed: [name: ROOT/link, contents: hidden-1, show_changes: false]}
rotated: {file.managed: [name: ROOT/rotated, contents_pillar: word]}
holding: {file.append: [name: ROOT/holding, text: more]}
key: {file.managed: [name: ROOT/key, contents: other]}
plain: {file.managed: [name: ROOT/plain, contents: new, onlyif: cat ROOT/private]}
{% do salt['file.read']('ROOT/private') %}";
    let project = site(&[
        ("saltern.yaml", "{local: true, secrets: [word], pillar: {word: listed-2}}"),
        ("states/main.sls", sls),
        ("root/private", "mine-1\n"),
        ("root/hidden", "hidden-1\n"),
        ("root/rotated", "listed-1\n"),
        ("root/holding", "a=listed-2\n"),
        ("root/key", "-----BEGIN PRIVATE KEY-----\nkey-1\n"),
        ("root/plain", "plain-1\n"),
    ]);
    project.sh("chmod 644 root/* && chmod 600 root/private && ln -s hidden root/link");
    observe(&project).says("Saved only as a digest");
    let saved = project.sh("find facts -type f -exec cat {} +");
    assert!(saved.contains("plain-1"));
    for secret in ["mine-1", "hidden-1", "listed-1", "listed-2", "key-1"] {
        assert!(!saved.contains(secret), "`{secret}` in {saved}");
    }
    project.sh("sed -i /file.read/d states/main.sls");
    let run = offline(&project).exits(0);
    assert_eq!(run.changed(), ["rotated", "holding", "key", "plain"]);
    assert_eq!(run.state("rotated")["changes"]["diff"], "(saved as a digest, not shown)");
    assert!(because(&run, "holding").contains("only a digest"));
}

#[test]
fn an_orchestration_and_a_vendors_release_are_planned_on_the_saved_estate() {
    let project = crate::releases::customer();
    project.main("a: {file.managed: [name: /nowhere/a, makedirs: true]}");
    project.write("states/steps.sls", "all: {salt.state: [tgt: '*', sls: main]}");
    observe(&project);
    for command in
        [&["orchestrate", "steps", "--dry-run"][..], &["upgrade", "plan", "--to", "2.4.2"]]
    {
        let told = |run: Run| json!([run.json()["hosts"], run.json()["steps"], run.status]);
        let offline = json(&project, &[command, &["--offline", "--facts", "facts"]].concat());
        assert_eq!(told(offline.says("would")), told(json(&project, command)));
    }
    project.sh("mv releases/2.4.2 next && sed -i s/2.4.2/2.5.0/ next/release.yaml && rm -r root");
    let plan = ["upgrade", "plan", "--release", "next", "--offline", "--facts", "facts"];
    project.run(&plan).exits(0).says("acme 2.4.1 -> 2.5.0").says("no host was asked");
}

#[test]
fn doubt_reaches_only_what_it_can_affect() {
    let sls = "
checked: {file.managed: [name: ROOT/a, contents: a, check_cmd: 'true']}
apart: {file.managed: [name: ROOT/b, contents: b]}
same-file: {file.append: [name: ROOT/a, text: more]}
knowing: {file.managed: [name: ROOT/c, source: salt://c, template: jinja]}
command: {cmd.run: [name: 'true']}
after: {file.managed: [name: ROOT/d]}";
    let project = site(&[("states/main.sls", sls), ("states/c", "{{ opts.test }}")]);
    let run = json(&project, &["apply", "main", "--dry-run"]).exits(0);
    let reasons = [
        ("checked", "check_cmd"),
        ("same-file", "`checked` is uncertain"),
        ("knowing", "opts.test"),
        ("after", "`command` has effects"),
    ];
    for (id, reason) in reasons {
        assert!(because(&run, id).contains(reason), "{}", run.state(id));
    }
    assert_eq!([&run.state("apart")["uncertain"], &run.state("command")["uncertain"]], [false; 2]);
}

#[test]
fn frozen_facts_of_format_2_still_open_whole() {
    let project = project!();
    let run = offline(project.copy("tests/frozen/facts-2", "")).exits(0);
    assert!(!run.stdout.contains("no saved answer"), "{}", run.stdout);
    assert_eq!(run.changed(), ["/etc/app.conf", "settings", "running"]);
    run.says("-port 80").says("+port 81");
}
