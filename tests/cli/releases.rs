//! Releases on this machine: choosing one, plans, and the host's version on the way.

use saltern_testkit::{Project, Running};

use crate::orchestrate::{json, log, records, site};

const STEPS: &str = "
prepare:
  salt.state: [tgt: '*', sls: prepare]
switch:
  salt.state: [tgt: '*', sls: switch, takes_version: true, upgrades: server, require: [prepare]]
";

const SWITCH: &str = "
switch:
  cmd.run:
    - name: test ! -e broken && echo {{ salt['release.version']('acme') }} | tee -a log >running
    - cwd: ROOT
";

pub fn release(project: &Project, version: &str, from: &str) {
    let root = project.path("root");
    let manifest =
        format!("product: acme\nversion: {version}\nfrom: '{from}'\nobserve: cat ROOT/running\n");
    let prepare = "prepare:\n  cmd.run:\n    - name: echo from {{ pillar.release.source }} at {{ salt['release.version']('acme') }} >>ROOT/log";
    for (file, text) in [
        ("release.yaml", manifest.as_str()),
        ("states/upgrade.sls", STEPS),
        ("states/prepare.sls", prepare),
        ("states/switch.sls", SWITCH),
    ] {
        project.write(
            &format!("releases/{version}/{file}"),
            text.replace("ROOT", root.to_str().unwrap()),
        );
    }
}

/// A site on 2.4.1 that has release 2.4.2.
pub fn customer() -> Project {
    let project = site(&[("root/running", "2.4.1\n")]);
    release(&project, "2.4.2", "2.4.1");
    project
}

fn ask(project: &Project, function: &str) -> String {
    let answer = json(project, &["exec", function, "acme"]).exits(0).json();
    answer["hosts"].as_object().unwrap().values().next().unwrap()["return"]
        .to_string()
        .replace('"', "")
}

fn standing(project: &Project) -> [String; 2] {
    [ask(project, "release.version"), ask(project, "release.state")]
}

const APPLY: [&str; 5] = ["upgrade", "apply", "--to", "2.4.2", "--yes"];

#[test]
fn a_hosts_version_moves_at_its_turn_and_stays() {
    let project = customer();
    assert_eq!(standing(&project), ["2.4.1", "null"]);
    project.run(&[&APPLY[..], &["--until", "prepare"]].concat()).exits(0);
    project.write("root/running", "9.9.9").write("root/broken", "");
    assert_eq!(standing(&project), ["2.4.1", "waiting"]);
    project.run(&["resume"]).exits(1);
    assert_eq!(standing(&project), ["2.4.2", "upgrading-server-failed"]);
    std::fs::remove_file(project.path("root/broken")).unwrap();
    project.run(&["resume", "--until", "switch"]).exits(0).says("paused after switch");
    assert_eq!(standing(&project), ["2.4.2", "upgraded-server"]);
    project.run(&APPLY).exits(0);
    assert_eq!(standing(&project), ["2.4.2", "null"]);
    project.run(&APPLY).exits(0).says("Nothing to do");
    assert_eq!(log(&project), ["from 2.4.1 at 2.4.1", "2.4.2"]);
    std::fs::remove_file(project.path("root/running")).unwrap();
    assert_eq!(ask(&project, "release.version"), "2.4.2");
}

#[test]
fn a_plan_writes_nothing_and_apply_asks_first() {
    let project = customer();
    let plan = project.run(&["upgrade", "plan", "--release", "releases/2.4.2"]).exits(0);
    plan.says("acme 2.4.1 -> 2.4.2").says("echo 2.4.2 | tee");
    project.run(&["upgrade", "apply", "--to", "2.4.2"]).exits(2).says("--yes");
    assert_eq!((log(&project).len(), records(&project)), (0, String::new()));
}

#[test]
fn on_a_terminal_apply_shows_its_steps_and_only_yes_starts_them() {
    let project = customer();
    let answer = |keys| {
        let mut running = Running::on_terminal(&project.command(&APPLY[..4]));
        running.wait_for("Type `yes`");
        assert!(records(&project).is_empty());
        running.type_in(keys);
        running.finish().says("switch")
    };
    for refusal in ["no\n", "\n", "\x04", "\x03"] {
        answer(refusal).exits(2).says("was not confirmed");
    }
    answer("yes\n").exits(0);
    assert_eq!(log(&project), ["from 2.4.1 at 2.4.1", "2.4.2"]);
}

#[test]
fn a_saved_plan_holds_only_while_nothing_moves() {
    let project = customer();
    release(&project, "2.4.2", ">=2.4.0");
    project.run(&["upgrade", "plan", "--to", "2.4.2", "--out", "plan.json"]).exits(0);
    let apply = || project.run(&["upgrade", "apply", "--plan", "plan.json", "--yes"]);
    project.write("root/running", "2.4.0").write("pillar/top.sls", "base: {}");
    apply().exits(2).says("was at 2.4.1, and is at 2.4.0").says("pillar/top.sls is new");
    project.write("root/running", "2.4.1");
    std::fs::remove_dir_all(project.path("pillar")).unwrap();
    apply().exits(0);
}

#[test]
fn the_releases_in_between_run_in_the_same_command_and_a_resume_goes_on_to_the_last() {
    let project = customer();
    release(&project, "2.5.0", "~2.4.2");
    release(&project, "2.6.0", "~2.5");
    let manifest = project.sh("cat releases/2.6.0/release.yaml");
    project
        .write("releases/2.6.0/release.yaml", manifest + "options: {mode: {about: a, default: b}}");
    let line = |words: &'static str| words.split(' ').collect::<Vec<_>>();
    let plan = project.run(&line("upgrade plan --release releases/2.6.0")).exits(0);
    plan.says("acme 2.4.1 -> 2.4.2").says("and then to 2.5.0").says("apply --to 2.6.0");

    project.write("root/broken", "");
    project
        .run(&line("upgrade apply --to 2.6.0 --yes --set mode=c"))
        .exits(1)
        .says("on the way to 2.6.0");
    project.sh("rm root/broken");
    let done = json(&project, &["resume"]).exits(0).json();
    assert_eq!(done["earlier_runs"].as_array().unwrap().len(), 2);
    assert_eq!(done["run"]["release"]["options"]["mode"]["value"], "c");
    let each = |from, to| [format!("from {from} at {from}"), String::from(to)];
    assert_eq!(
        log(&project),
        [each("2.4.1", "2.4.2"), each("2.4.2", "2.5.0"), each("2.5.0", "2.6.0")].concat()
    );
    project.run(&["resume"]).exits(0).says("Nothing to do");
}

#[test]
fn a_release_that_does_not_fit_is_refused() {
    let project = customer();
    release(&project, "2.6.0", "~2.5");
    release(&project, "2.3.0", "~2.2");
    project.write("releases/3.0.0/release.yaml", "saltern: '>=99'\nnew-key: 1");
    let refusal = |version| project.run(&["upgrade", "apply", "--to", version, "--yes"]).exits(2);
    refusal("2.6.0").says("no available release bridges that gap");
    refusal("2.3.0").says("downgrade");
    refusal("3.0.0").says("upgrade saltern first");
    refusal("2.4.7").says("there is no release");
    assert!(records(&project).is_empty());
    project.run(&[&APPLY[..], &["--until", "prepare"]].concat()).exits(0);
    refusal("2.6.0").says("upgrade of acme to 2.4.2").says("is in progress");
    project.run(&["abort"]).exits(0);
    assert_eq!(standing(&project), ["2.4.1", "null"]);
}

#[test]
fn a_host_that_shows_no_version_needs_one_named() {
    let project = customer();
    std::fs::remove_file(project.path("root/running")).unwrap();
    project.run(&APPLY).exits(2).says("--from VERSION");
    project.run(&[&APPLY[..], &["--from", "2.4.1"]].concat()).exits(0);
}

#[test]
fn an_upgrade_completes_only_once_its_version_is_observed() {
    let project = customer();
    project.write("releases/2.4.2/states/switch.sls", "idle: test.succeed_with_changes");
    project.run(&APPLY).exits(1).says("runs acme 2.4.1, not 2.4.2");
    project.write("root/running", "2.4.2");
    project.run(&["resume"]).exits(0);
}

#[test]
fn an_unreadable_record_is_an_error_and_no_older_value() {
    let project = customer();
    project.run(&APPLY).exits(0);
    project.write("home/.local/state/saltern/host/products/acme", "{\"format\": 1, \"vers");
    project
        .run(&["exec", "release.version", "acme", "default=1.0.0"])
        .exits(1)
        .says("products/acme");
}

#[test]
#[ignore = "needs ssh-keygen: see tests/README.md"]
fn the_vendors_page_works_as_written() {
    crate::modules::follow_tutorial("docs/releases.md").exits(0).says("Hello, world");
}
