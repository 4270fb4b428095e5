//! Orchestrations on this machine: steps, the journal, and taking a run up again.

use std::process::{Child, Stdio};

use saltern_testkit::{Project, Run, project, signal, wait_until};
use serde_json::json;

/// `ROOT` in a file stands for the scratch folder.
pub fn site(files: &[(&str, &str)]) -> Project {
    let project = project!();
    let root = project.path("root");
    project.write("saltern.yaml", "local: true\n").write("root/log", "");
    for (path, text) in files {
        project.write(path, text.replace("ROOT", root.to_str().unwrap()));
    }
    project
}

pub fn log(project: &Project) -> Vec<String> {
    project.read("root/log").lines().map(String::from).collect()
}

pub fn json(project: &Project, args: &[&str]) -> Run {
    project.run(&[args, &["--format", "json"]].concat())
}

/// Every file that the runner and the host keep, joined.
pub fn records(project: &Project) -> String {
    let mut all = std::process::Command::new("find");
    all.arg(project.path("home")).args(["-type", "f", "-print", "-exec", "cat", "{}", ";"]);
    Run::from(all.output().unwrap()).stdout
}

fn steps(run: &Run) -> Vec<String> {
    let line =
        |step: &serde_json::Value| format!("{} {}", step["step"].as_str().unwrap(), step["result"]);
    run.json()["steps"].as_array().unwrap().iter().map(line).collect()
}

const THREE_STEPS: &str = "
one:
  salt.state: [{tgt: '*'}, {sls: work}, {pillar: {word: one}}]
two:
  salt.function:
    - name: cmd.run
    - tgt: '*'
    - arg: ['test ! -e ROOT/broken && echo two >>ROOT/log']
    - require: [one]
three:
  cmd.run:
    - name: echo three >>ROOT/log
    - onchanges: [two]
";

const WORK: &str = "work:\n  cmd.run:\n    - name: echo {{ pillar.word }} >>ROOT/log\n";

fn three_steps() -> Project {
    site(&[("states/main.sls", THREE_STEPS), ("states/work.sls", WORK)])
}

#[test]
fn steps_run_in_order_and_are_reported_with_their_states() {
    let project = three_steps();
    let run = json(&project, &["orchestrate", "main"]).exits(0);
    assert_eq!(log(&project), ["one", "two", "three"]);
    assert_eq!(steps(&run), ["one true", "two true", "three true"]);
    assert_eq!(run.changed(), ["work", "two", "three"]);
    assert_eq!((&run.json()["format"], &run.json()["run"]["state"]), (&json!(1), &json!("done")));
    project.run(&["resume"]).exits(0).says("Nothing to do");
    project.run(&["apply", "main"]).exits(2).says("saltern orchestrate main");
}

#[test]
fn a_dry_run_follows_every_step_and_writes_nothing() {
    let project = three_steps();
    let run = json(&project, &["orchestrate", "main", "--dry-run", "--fail-on-change"]).exits(3);
    assert_eq!(steps(&run), ["one null", "two null", "three null"]);
    project.run(&["status"]).exits(0).says("No run");
    assert_eq!((log(&project).len(), records(&project)), (0, String::new()));
}

#[test]
fn a_mistake_in_any_step_is_found_before_the_first_runs() {
    for (last, finding) in [
        ("salt.state: [{tgt: '*'}, {sls: wrok}]", "states/main.sls:4 missing-sls"),
        ("salt.state: [{tgt: nobody}, {sls: work}]", "states/main.sls:4 no-host-matches"),
        ("salt.state: [{tgt: '*'}, {sls: work}, {batch: 0}]", "states/main.sls:4 invalid-argument"),
        ("salt.state: [{tgt: '*'}, {sls: bad}]", "states/bad.sls:2 unknown-state-function"),
        (
            "salt.runner: [{name: state.orchestrate}, {mods: main}]",
            "states/main.sls:3 orchestration-recursion",
        ),
    ] {
        let main = format!("first:\n  cmd.run: [name: touch ROOT/ran]\nlast:\n  {last}\n");
        let project = site(&[
            ("states/main.sls", &main),
            ("states/work.sls", "a: test.nop"),
            ("states/bad.sls", "a:\n  file.mangled: []"),
        ]);
        assert_eq!(json(&project, &["orchestrate", "main"]).exits(2).findings(), [finding]);
        assert!(!project.exists("root/ran") && records(&project).is_empty());
    }
}

#[test]
fn a_failure_stops_what_needs_it_and_a_resume_repeats_nothing() {
    let project = three_steps();
    project.write("root/broken", "");
    let run = json(&project, &["orchestrate", "main"]).exits(1);
    // As in Salt, `onchanges` on a failure is a skip.
    assert_eq!(steps(&run), ["one true", "two false", "three true"]);
    assert_eq!(log(&project), ["one"]);
    project.run(&["status"]).exits(0).says("in progress, failed").says("Next: saltern resume");
    std::fs::remove_file(project.path("root/broken")).unwrap();
    project.run(&["resume"]).exits(0);
    assert_eq!(log(&project), ["one", "two", "three"]);
}

#[test]
fn a_stage_runs_alone_and_a_run_pauses() {
    let project = three_steps();
    project.run(&["orchestrate", "main", "--only", "thre"]).exits(2).says("did you mean `three`");
    project.run(&["orchestrate", "main", "--only", "three"]).exits(0);
    project.run(&["orchestrate", "main", "--until", "one"]).exits(0).says("paused after one");
    project.run(&["orchestrate", "main"]).exits(2).says("saltern abort");
    project.run(&["resume", "--deadline", "0s"]).exits(1).says("paused at the deadline");
    project.run(&["resume", "--only", "three"]).exits(0).says("Next: saltern resume");
    assert_eq!(log(&project), ["three", "one", "three"]);
    project.run(&["abort"]).exits(0).says("Nothing was undone");
    project.run(&["resume"]).exits(2).says("no unfinished run");
    let runs = json(&project, &["history"]).exits(0).json()["runs"].clone();
    assert_eq!([&runs[0]["state"], &runs[1]["state"]], ["done", "aborted"]);
}

#[test]
fn changed_playbooks_are_refused_until_they_are_accepted() {
    let project = three_steps();
    project.run(&["orchestrate", "main", "--until", "one", "--pillar", r#"{"a": 1}"#]).exits(0);
    project.run(&["resume"]).exits(2).says("--pillar has changed");
    project.write("states/work.sls", "other: test.nop");
    project
        .run(&["resume", "--pillar", r#"{"a": 1}"#])
        .exits(2)
        .says("states/work.sls has changed");
    project.run(&["resume", "--accept-changes"]).exits(0);
    assert_eq!(log(&project), ["one", "two", "three"]);
    project.run(&["history"]).says("changed playbooks were accepted");
}

#[test]
fn hooks_and_nested_steps_take_their_places() {
    let say = |word| format!("say:\n  cmd.run: [name: echo {word} >>ROOT/log]\n");
    let hooks = "local: true\nhooks: {main: {outer/inner: {before: a, before_host: b, after_host: c, after: d}}}";
    let project = site(&[
        ("saltern.yaml", hooks),
        (
            "states/main.sls",
            "outer:\n  salt.runner: [name: state.orchestrate, mods: nested, pillar: {n: own}]",
        ),
        (
            "states/nested.sls",
            "inner:\n  salt.state: [tgt: '*', sls: work, pillar: {word: {{ pillar.n }} }]",
        ),
        ("states/work.sls", WORK),
        ("states/a.sls", &say("a")),
        ("states/b.sls", &say("b")),
        ("states/c.sls", &say("c")),
        ("states/d.sls", &say("d")),
    ]);
    project.run(&["orchestrate", "main", "--until", "outer/inner/before"]).exits(0);
    assert_eq!(log(&project), ["a"]);
    project.run(&["resume"]).exits(0);
    assert_eq!(log(&project), ["a", "b", "own", "c", "d"]);
    project.write("saltern.yaml", hooks.replace("inner", "iner"));
    project.run(&["orchestrate", "main"]).exits(2).says("did you mean `outer/inner`");
}

#[test]
fn a_step_is_tried_again_and_one_that_times_out_leaves_its_command_running() {
    let main = "
flaky:
  salt.function:
    - name: cmd.run
    - tgt: '*'
    - arg: ['test -e ROOT/tried || { touch ROOT/tried; false; }']
    - retry: {attempts: 2, interval: 0}
slow:
  salt.state: [tgt: '*', sls: long, timeout: 2]
";
    let project = site(&[("states/main.sls", main), ("states/long.sls", LONG)]);
    let run = json(&project, &["orchestrate", "main"]).exits(1).says("timed out");
    assert_eq!(steps(&run), ["flaky true", "slow false"]);
    project.write("root/go", "");
    project.run(&["resume"]).exits(0);
    assert_eq!(log(&project), ["begin", "end", "after"]);
}

#[test]
fn a_detached_command_keeps_its_input_its_output_and_its_own_timeout() {
    let work = "
talk:
  cmd.run: [name: 'cat; echo \"$(umask) it''s\" >&2; exit 77', stdin: heard, umask: 27, success_retcodes: [77]]
hang:
  cmd.run: [name: 'sleep 60', timeout: 0.2]
";
    let project = site(&[
        ("states/main.sls", "a:\n  salt.state: [tgt: '*', sls: work]"),
        ("states/work.sls", work),
    ]);
    let run = json(&project, &["orchestrate", "main"]).exits(1).says("timed out after 0.2s");
    assert_eq!(
        run.state("talk")["changes"],
        json!({"retcode": 0, "stdout": "heard", "stderr": "0027 it's"})
    );
}

const LONG: &str = "
long:
  cmd.run:
    - name: echo $$ >ROOT/pid; echo begin >>ROOT/log; until [ -e ROOT/go ] || [ ! -e ROOT ]; do sleep 0.05; done; echo end >>ROOT/log; exit $(cat ROOT/go)
after:
  cmd.run: [name: echo after >>ROOT/log, onchanges: [long]]
";

/// A runner whose long command has begun.
fn in_long_command(step: &str) -> (Project, Child) {
    let settings = "local: true\njournal: {lease: 2}";
    let project =
        site(&[("saltern.yaml", settings), ("states/main.sls", step), ("states/long.sls", LONG)]);
    let mut command = project.command(&["orchestrate", "main"]);
    let runner = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the command to begin", || log(&project) == ["begin"]);
    (project, runner)
}

const ON_HOST: &str =
    "step:\n  salt.state: [tgt: '*', sls: long, irreversible: the data is converted]";

fn kill(mut runner: Child) {
    runner.kill().unwrap();
    runner.wait().unwrap();
}

#[test]
fn a_command_outlives_its_runner_and_is_not_repeated() {
    for (status, expected, effects) in
        [("0", 0, &["begin", "end", "after"][..]), ("3", 1, &["begin", "end"])]
    {
        let (project, runner) = in_long_command(ON_HOST);
        project.run(&["orchestrate", "main"]).exits(2).says("holds the lock");
        project.run(&["resume", "--take-over"]).exits(2).says("holds the lock");
        kill(runner);
        let shown =
            project.run(&["status"]).exits(0).says("cmd.run long in step step is still running");
        shown.says("that process has ended").says("Cannot be undone: step: the data is converted");
        project.write("root/go.new", status);
        std::fs::rename(project.path("root/go.new"), project.path("root/go")).unwrap();
        project.run(&["resume"]).exits(expected);
        assert_eq!(log(&project), effects);
    }
}

/// Ends the command together with the process that would have noted its status.
fn lose_the_command(project: &Project) {
    let stat =
        std::fs::read_to_string(format!("/proc/{}/stat", project.read("root/pid").trim())).unwrap();
    signal("KILL", format!("-{}", stat.rsplit_once(") ").unwrap().1.split(' ').nth(2).unwrap()));
}

#[test]
fn a_command_whose_outcome_is_lost_waits_for_a_choice() {
    for (flag, effects) in
        [("--skip", &["begin", "after"][..]), ("--retry", &["begin", "begin", "end", "after"])]
    {
        let (project, runner) = in_long_command(ON_HOST);
        kill(runner);
        lose_the_command(&project);
        project.write("root/go", "0");
        for _ in 0..2 {
            project
                .run(&["resume"])
                .exits(1)
                .says("saltern resume --retry step")
                .says("saltern resume --skip step");
        }
        project.run(&["orchestrate", "main"]).exits(2);
        project.run(&["resume", flag, "step"]).exits(0);
        assert_eq!(log(&project), effects);
    }
}

#[test]
fn the_runners_own_command_is_unknown_to_another_machine() {
    let (project, runner) = in_long_command(
        "include: [long]\nfirst:\n  salt.function: [name: test.ping, tgt: '*', order: 1]",
    );
    kill(runner);
    project.write("root/go", "0");
    wait_until("the command to end", || records(&project).contains("/status\n0"));
    std::fs::remove_dir_all(project.path("home/.local/state/saltern/projects")).unwrap();
    project.run(&["resume"]).exits(1).says("--retry long");
    project.run(&["resume", "--skip", "long"]).exits(0);
    assert_eq!(log(&project), ["begin", "end", "after"]);
}

#[test]
fn a_runner_that_was_taken_over_changes_nothing_more() {
    let (project, runner) = in_long_command(ON_HOST);
    signal("STOP", runner.id());
    wait_until("the lock to expire", || project.run(&["status"]).stdout.contains("has expired"));
    project.run(&["resume"]).exits(2).says("add --take-over");
    project.write("root/go", "0");
    project.run(&["resume", "--take-over"]).exits(0);
    let before = records(&project);
    signal("CONT", runner.id());
    Run::from(runner.wait_with_output().unwrap()).exits(1).says("has taken this run over");
    assert_eq!(log(&project), ["begin", "end", "after"]);
    assert_eq!(records(&project), before);
    project.run(&["history"]).says("took the lock over from");
}

#[test]
fn a_resume_sees_repairs_and_does_not_undo_what_a_later_state_did() {
    let work = "
config:
  file.managed: [name: ROOT/config, contents: right]
marker-set:
  file.managed: [name: ROOT/marker, contents: x]
marker-gone:
  file.absent: [name: ROOT/marker]
once:
  cmd.run: [name: echo once >>ROOT/log, onchanges: [marker-set]]
stuck:
  cmd.run: [name: 'false', creates: ROOT/by-hand]
";
    let project = site(&[
        ("states/main.sls", "a:\n  salt.state: [tgt: '*', sls: work]"),
        ("states/work.sls", work),
    ]);
    project.run(&["orchestrate", "main"]).exits(1);
    project.write("root/by-hand", "").write("root/config", "wrong");
    let run = json(&project, &["resume"]).exits(0);
    assert_eq!(run.state("marker-set")["comment"], "done earlier in this run");
    assert_eq!(
        (project.read("root/config"), log(&project)),
        ("right\n".into(), vec!["once".into()])
    );
}

#[test]
fn no_record_holds_a_secret() {
    let project = site(&[
        ("saltern.yaml", "local: true\nsecrets: [key]"),
        (
            "states/main.sls",
            "a:\n  salt.state: [tgt: '*', sls: work, pillar: {copy: {{ pillar.key }} }]",
        ),
        ("states/work.sls", "echo {{ pillar.copy }} {{ pillar.other | length }}; false: cmd.run"),
    ]);
    project
        .run(&["orchestrate", "main", "--pillar", r#"{"key": "s3cret", "other": "undeclared"}"#])
        .exits(1);
    let kept = records(&project);
    assert!(
        kept.contains("\"failed\"") && !kept.contains("s3cret") && !kept.contains("undeclared"),
        "{kept}"
    );
}

#[test]
fn a_kubeconfig_that_merely_exists_is_left_alone() {
    let project = three_steps();
    project.write("home/.kube/config", "not: [a kubeconfig");
    project.run(&["orchestrate", "main"]).exits(0);
    project
        .run(&["orchestrate", "main", "--kubeconfig", "home/.kube/config"])
        .exits(2)
        .says("--no-cluster");
}

/// A copy that is then removed leaves a digest that no shipped version has, as a later saltern would.
#[test]
fn a_shipped_file_of_another_version_stops_only_a_run_that_uses_it() {
    let steps = "one: test.nop\ntwo: {salt.state: [tgt: '*', sls: certs.verify, require: [one]]}";
    let paused_without = |file: &str| {
        let copies = ["states/certs/verify.sls", "states/node/hosts.sls"];
        let project = site(&[("states/main.sls", steps), (copies[0], "{}"), (copies[1], "{}")]);
        project.run(&["orchestrate", "main", "--until", "one"]).exits(0);
        std::fs::remove_file(project.path(file)).unwrap();
        project.run(&["resume"])
    };
    paused_without("states/node/hosts.sls").exits(0).says("finished");
    let refused = paused_without("states/certs/verify.sls").exits(2);
    refused.says("<shipped>/certs/verify.sls").says("--accept-changes");
}
