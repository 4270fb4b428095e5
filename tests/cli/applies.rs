//! What a plain apply keeps on a host, and what it says of what it finds there.

use saltern_testkit::project;
use serde_json::json;

use crate::orchestrate::{json, records, site};

#[test]
fn history_has_each_apply_that_changed_something_and_no_secret() {
    let sls = "conf: {file.managed: [name: ROOT/conf, contents: '{{ pillar.word }}']}
'echo hunter2': {cmd.run: [onchanges: [conf]]}
same: test.nop";
    let project = site(&[("states/main.sls", sls), (".gitignore", "root\nhome\n")]);
    let commit = project.commit().sh("git rev-parse --short=12 HEAD");
    let apply = ["apply", "main", "--pillar", "{word: hunter2}"];
    project.run(&[&apply[..], &["--dry-run"]].concat()).exits(0);
    assert_eq!(records(&project), "");
    project.run(&apply).exits(0);
    project.run(&apply).exits(0);
    project.run(&["exec", "test.ping"]).exits(0);
    project.run(&["exec", "cmd.run", "echo hunter2"]).exits(0);

    let applies = json(&project, &["history"]).exits(0).json()["applies"].clone();
    assert_eq!(applies.as_array().unwrap().len(), 2, "{applies:#}");
    assert_eq!(applies[0]["revision"], commit.trim());
    assert_eq!(applies[0]["changed"], json!(["file.managed conf", "cmd.run at line 2 of main"]));
    assert_eq!(applies[1]["command"], json!(["exec", "cmd.run"]));
    project.run(&["history"]).exits(0).says("changed  file.managed conf");
    assert!(!records(&project).contains("hunter2"));
}

#[test]
fn a_host_keeps_its_last_fifty_records() {
    let project = site(&[("states/main.sls", "'true': cmd.run")]);
    project.run(&["apply", "main"]).exits(0);
    let folder = "cd home/.local/state/saltern/host/applies";
    project.sh(&format!("{folder}; set -- *; for n in $(seq 1000 1060); do cp $1 $n; done"));
    project.run(&["apply", "main"]).exits(0);
    assert_eq!(project.sh(&format!("{folder}; ls | wc -l; ls | head -n 1")), "50\n1013\n");
}

#[test]
fn the_first_formats_stay_readable_and_a_later_one_is_named() {
    let project = site(&[("states/main.sls", "nothing: test.nop")]);
    project.copy("tests/frozen/host-records-1", "home/.local/state/saltern/host");
    project.run(&["history"]).exits(0).says("by admin@runner").says("changed  file.managed config");
    project.run(&["apply", "main"]).exits(0).says("`reload` of web is pending");
    project.sh("sed -i 's/\"format\":1/\"format\":2/' home/.local/state/saltern/host/applies/*");
    project.run(&["history"]).says("written by a newer saltern");
}

#[test]
fn a_damaged_copy_of_a_journal_blocks_nothing_and_an_apply_warns_of_the_run() {
    let steps = "one: {salt.state: [tgt: '*', sls: app]}\ntwo: {salt.state: [tgt: '*', sls: app]}";
    let project = site(&[("states/main.sls", steps), ("states/app.sls", "nothing: test.nop")]);
    project.run(&["orchestrate", "main", "--until", "one"]).exits(0);
    project
        .run(&["apply", "app"])
        .exits(0)
        .says("is unfinished on this host")
        .says("saltern resume");
    project.sh("sed -i '2s/^./X/' home/.local/state/saltern/host/journal/*");
    project.run(&["resume"]).exits(0).says("host/journal/");
    assert!(json(&project, &["apply", "app"]).exits(0).findings().is_empty());
}

#[test]
fn a_lock_from_the_future_can_be_taken_over() {
    let app = "die: {cmd.run: [name: 'touch ROOT/started; sleep 1']}";
    let project = site(&[
        ("states/main.sls", "one: {salt.state: [tgt: '*', sls: app]}"),
        ("states/app.sls", app),
    ]);
    let running = saltern_testkit::Running::start(&mut project.command(&["orchestrate", "main"]));
    saltern_testkit::wait_until("the command", || project.exists("root/started"));
    drop(running);
    project.sh(r#"cd home/.local/state/saltern/host
        sed -i -E 's/"machine":"[^"]*"/"machine":"another"/' lock.*"#);
    project.run(&["resume", "--take-over"]).exits(2);
    project.sh("touch -d '+1 hour' home/.local/state/saltern/host/lock.*");
    project.run(&["resume", "--take-over"]).exits(0);
}

#[test]
fn a_roster_that_local_overrules_is_named() {
    let project = project!();
    project.write("saltern.yaml", "local: true\n").main("nothing: test.nop");
    assert!(json(&project, &["apply", "main"]).exits(0).findings().is_empty());
    project.write("roster", "web1: {host: 127.0.0.1, port: 1}\n");
    project.run(&["apply", "main", "--dry-run"]).exits(0).says("roster").says("local: true");
}
