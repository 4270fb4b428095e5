//! The binary as a new user meets it: the quickstart, `init`, settings, output and exit statuses.

use saltern_testkit::project;
use serde_json::json;

#[test]
fn the_quickstart_converges_in_a_scratch_folder() {
    let project = project!();
    let apply = |more: &[&str]| project.local(&[&["apply", "quickstart"], more].concat());
    apply(&["--dry-run", "--fail-on-change"]).exits(3).says("+listen = 8080");
    assert_eq!(project.path("root").read_dir().unwrap().count(), 0);
    apply(&[]).exits(0).says("4 changed");
    apply(&["--dry-run", "--fail-on-change"]).exits(0).says("5 unchanged");
}

#[test]
fn init_makes_a_project_that_applies_and_never_overwrites() {
    let project = project!();
    project.run(&["init", "-C", "my site"]).exits(0).says("saltern apply -C 'my site' --dry-run");
    let pillar = json!({"hello": {"folder": project.path("root/hello")}}).to_string();
    project.run(&["apply", "-C", "my site", "--pillar", &pillar]).exits(0);
    assert!(project.read("root/hello/greeting").starts_with("Hello from "));
    project.run(&["init", "-C", "my site"]).exits(2).says("exists already");
}

#[test]
fn the_summary_names_causes_and_counts_what_they_blocked() {
    let project = project!();
    project.main(
        r#"
broken:
  cmd.run:
    - name: printf '\033[2Jboom' >&2; exit 3
needy:
  test.nop:
    - require: [broken]
fine: test.succeed_with_changes
"#,
    );
    let run = project.local(&["apply", "main"]).exits(1);
    let summary = run.stdout.split("Failures\n").nth(1).unwrap();
    assert!(summary.contains("states/main.sls:2") && !summary.contains("needy"), "{summary}");
    assert!(
        summary.contains("1 failed, 1 blocked, 1 changed") && summary.contains("Next:"),
        "{summary}"
    );
    assert!(run.stderr.contains("failed cmd.run broken"));
    assert!(!run.output().contains('\u{1b}'));
}

#[test]
fn json_is_one_document_even_for_a_wrong_flag_or_setting() {
    let project = project!();
    assert_eq!(
        project.run(&["apply", "--format", "json", "--lcoal"]).exits(2).findings(),
        ["-:null usage"]
    );
    project.write("saltern.yaml", "local: true\nconcurency: 3\n");
    let run =
        project.run(&["apply", "--format", "json"]).exits(2).says("did you mean `concurrency`?");
    assert_eq!(run.findings(), ["saltern.yaml:2 invalid-file"]);
    project.write("saltern.yaml", "later: 1\nsaltern: '>=99'\n");
    project.run(&["apply"]).exits(2).says("upgrade saltern first");
}

#[test]
fn host_states_need_a_host_and_say_how_to_give_one() {
    project!()
        .main("/x: file.absent\n")
        .run(&["apply", "main"])
        .exits(2)
        .says("--roster FILE, or --local");
}

#[test]
fn salts_own_configuration_gives_roots_and_nodegroups() {
    let project = project!();
    project
        .write("Saltfile", "salt-ssh:\n  config_dir: conf\n")
        .write(
            "conf/master",
            "file_roots: {base: [srv, 'formulas/*']}\npillar_roots: {base: [data]}\n",
        )
        .write("conf/master.d/groups.conf", "nodegroups: {all: 'G@kernel:*'}\n")
        .write("srv/top.sls", "base:\n  all:\n    - match: nodegroup\n    - app\n")
        .write("formulas/app-formula/app/init.sls", "{{ pillar.word }}: test.nop\n")
        .write("data/top.sls", "base: {'*': [words]}\n")
        .write("data/words.sls", "word: found\n");
    let run = project.run(&["apply", "--local", "--target", "N@all", "--format", "json"]).exits(0);
    assert_eq!(run.state("found")["sls"], "app");
}

#[test]
fn on_this_machine_the_mine_has_only_what_is_declared() {
    let project = project!();
    let ask = || project.local(&["exec", "mine.get", "*", "test.ping"]).exits(0);
    ask().says("{}").says("empty-mine");
    project.write("saltern.yaml", "pillar: {mine_functions: {test.ping: []}}");
    ask().says(": true");
}

#[test]
fn jinjas_trimming_comes_from_the_masters_configuration() {
    let project = project!();
    project.write("master", "jinja_sls_env: {trim_blocks: true}\n");
    let run = project.main("a{% if true %}\nb{% endif %}: test.nop\n").apply().exits(0);
    assert_eq!(run.states()[0]["id"], "ab");
}

#[test]
fn exec_returns_values_and_fails_with_its_command() {
    let project = project!();
    let run = project.local(&["exec", "cmd.run", "echo a: b", "--format", "json"]).exits(0);
    assert_eq!(run.json()["hosts"].as_object().unwrap().values().next().unwrap()["return"], "a: b");
    project.local(&["exec", "cmd.run", "echo no >&2; exit 4"]).exits(1).says("exit status 4");
    project.local(&["exec", "test.pign"]).exits(2).says("test.ping");
}

#[test]
fn a_template_that_asks_the_host_sees_what_earlier_states_did() {
    let project = project!();
    project.write("states/copy.jinja", "{{ salt['file.read'](pillar.root ~ '/token') }}").main(
        "
token:
  cmd.run:
    - name: echo fresh > {{ pillar.root }}/token
{{ pillar.root }}/copy:
  file.managed:
    - source: salt://copy.jinja
    - template: jinja
",
    );
    assert_eq!(project.dry_run().exits(0).states()[1]["uncertain"], true);
    project.apply().exits(0);
    assert_eq!(project.read("root/copy"), "fresh\n");
}

#[test]
fn completions_and_the_manual_page_cover_the_commands() {
    project!().run(&["completions", "bash"]).exits(0).says("--dry-run");
    project!().run(&["man"]).exits(0).says("apply");
}

#[test]
fn a_habit_from_salt_or_the_shell_is_answered_with_what_to_type() {
    let project = project!();
    project.write("states/web/conf/init.sls", "a: test.nop");
    for (typed, hint) in [
        (["apply", "states/web/conf/init.sls"], "`web.conf`"),
        (["apply", "./states/web/conf/"], "`web.conf`"),
        (["apply", "web.conf.sls"], "`web.conf`"),
        (["apply", "test=True"], "--dry-run"),
        (["exec", "state.apply"], "`saltern apply`"),
    ] {
        project.local(&typed).exits(2).says(hint);
    }
    for (settings, hint) in [("local:\u{a0}true\n", "no-break"), ("pillar:\n\ta: 1\n", "a tab")] {
        project.write("saltern.yaml", settings).run(&["check"]).exits(2).says(hint);
    }
}
