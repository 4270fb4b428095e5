//! Loadable modules: loading, choosing among versions, and setting aside.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use saltern_testkit::{Project, REPOSITORY, Run, project};
use serde_json::json;

fn program(project: &Project, name: &str, script: &str) {
    let file = format!("root/bin/{name}");
    project.write(&file, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(project.path(&file), fs::Permissions::from_mode(0o755)).unwrap();
}

/// As `Project::local`, with the project's own programs on the `PATH`.
fn run(project: &Project, args: &[&str]) -> Run {
    let pillar = json!({"root": project.path("root")}).to_string();
    let mut command =
        project.command(&[args, &["--local", "--pillar", &pillar, "--format", "json"]].concat());
    let path = format!("{}:{}", project.path("root/bin").display(), std::env::var("PATH").unwrap());
    command.env("PATH", path).output().unwrap().into()
}

/// A version of the module `tool`, whose state writes that version into a file.
fn tool(project: &Project, version: &str, more: &str) {
    let folder = format!("states/_modules/tool-{version}");
    project.write(
        &format!("{folder}/module.yaml"),
        format!("name: tool\nversion: {version}\nstates:\n  used:\n    sls: used.sls\n{more}\n"),
    );
    project.write(
        &format!("{folder}/used.sls"),
        format!("file:\n  file.managed:\n    - name: {{{{ pillar.root }}}}/{{{{ name }}}}\n    - contents: v{version}\n"),
    );
}

fn with_frozen_modules(project: &Project) {
    let frozen = Path::new(REPOSITORY).join("tests/frozen/module-api-1");
    project.write("saltern.yaml", json!({"states": ["states", frozen]}).to_string());
    program(project, "counterctl", r#"[ "$1" = about ] && echo "counterctl v1.4.0""#);
}

/// Writes the files that a page's first section shows, and runs its `test.sh`.
pub fn follow_tutorial(page: &str) -> Run {
    let page = fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap();
    let tutorial = page.split("\n## ").find(|part| part.starts_with("From nothing")).unwrap();
    let project = project!();
    let pieces: Vec<_> = tutorial.split("```").collect();
    for pair in pieces.chunks_exact(2) {
        let file = pair[0].rsplit('`').nth(1).unwrap();
        project.write(file, pair[1].split_once('\n').unwrap().1);
    }
    let path = format!(
        "{}:{}",
        project.binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let output = Command::new("sh")
        .arg("test.sh")
        .current_dir(project.folder())
        .env("PATH", path)
        .env("XDG_STATE_HOME", project.path("home"))
        .output();
    Run::from(output.unwrap())
}

#[test]
fn the_tutorial_works_as_written() {
    follow_tutorial("docs/modules.md").exits(0).says("+Welcome to this Linux host");
}

#[test]
fn frozen_api_1_states_still_work() {
    let project = project!();
    with_frozen_modules(&project);
    project.main(
        r#"
note:
  note.managed:
    - name: {{ pillar.root }}/note
    - text: {{ salt['note.heading'](['a', 'b'], level=2).text | json }}
count:
  counter.set:
    - name: {{ pillar.root }}/it's $(count)
    - value: [1, "two'"]
"#,
    );
    let dry = run(&project, &["apply", "main", "--dry-run"]).exits(0).says("+## a b (calm, v1.30)");
    assert_eq!(dry.changed(), ["note", "count"]);
    assert!(!project.exists("root/note") && !project.exists("root/announced"));

    assert_eq!(run(&project, &["apply", "main"]).exits(0).changed(), ["note", "count"]);
    assert_eq!(project.path("root/note").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(project.read("root/it's $(count)"), r#"[1,"two'"]"#);
    assert!(run(&project, &["apply", "main"]).exits(0).changed().is_empty());
    assert_eq!(project.read("root/announced"), "changed\n");
}

#[test]
fn old_names_work_with_a_warning_and_wrong_arguments_do_not() {
    let project = project!();
    with_frozen_modules(&project);
    project.write("root/four", "1234").main(
        "{{ pillar.root }}/note:
  note.written:
    - body: {{ salt['counter.length'](pillar.root ~ '/four') }}
    - colour: red
",
    );
    let done = run(&project, &["apply", "main"]).exits(0).says("it is now `counter.size`");
    let at = |finding: &str| format!("states/main.sls:{finding}");
    assert_eq!(
        done.findings(),
        ["2 deprecated", "3 deprecated", "3 renamed", "4 deprecated"].map(at)
    );
    assert_eq!(project.read("root/note"), "4 (calm, v1.30)\n");

    project.main("/x:\n  note.managed:\n    - tone: shrill\n");
    let refused = run(&project, &["apply", "main"]).exits(2);
    assert_eq!(refused.findings(), ["2 missing-argument", "3 argument-type"].map(at));
}

#[test]
fn a_change_script_that_does_not_take_is_a_failure() {
    let project = project!();
    let manifest = r#"
api: 1
name: idle
version: 1.0.0
states:
  fixed: {observe: "echo '{\"changes\": {\"a\": 1}}'", change: "exit 0"}
  babbling: {observe: "echo hello"}
"#;
    project
        .write("states/_modules/idle/module.yaml", manifest)
        .main("a: idle.fixed\nb: idle.babbling\n");
    project.apply().exits(1).says("did not take").says("must print one JSON answer");
}

#[test]
fn the_newest_version_that_fits_the_pin_and_the_host_is_chosen() {
    let project = project!();
    tool(&project, "1.0.0", "api: 1");
    tool(&project, "2.0.0", "api: 1\nrequires: {kubeadm: '>=1.31'}");
    tool(&project, "3.0.0", "api: 2\nsomething: new");
    project.main("out: tool.used\n");
    for (kubeadm, pin, chosen) in
        [("1.30.9", "*", "1.0.0"), ("1.31.0", "*", "2.0.0"), ("1.31.0", "^1", "1.0.0")]
    {
        program(&project, "kubeadm", &format!("echo v{kubeadm}"));
        project.write("saltern.yaml", format!("modules: {{tool: '{pin}'}}"));
        run(&project, &["apply", "main"]).exits(0).says("tool 3.0.0 cannot be used");
        assert_eq!(project.read("root/out"), format!("v{chosen}\n"));
        let listing = run(&project, &["modules", "tool"]).exits(0).json();
        let (_, host) = listing["hosts"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(host["modules"]["tool"]["chosen"], chosen);
    }
    run(&project, &["modules"]).says("outside the pin ^1");
}

const UPGRADE: &str = "
before: tool.used
upgrade:
  cmd.run:
    - name: sed -i s/1.30/1.31/ {{ pillar.root }}/bin/kubeadm
    PROVIDES
after: tool.used
";

#[test]
fn later_states_choose_again_after_a_client_upgrade() {
    for provides in ["- provides: {kubeadm: 1.31.0}", ""] {
        let project = project!();
        tool(&project, "1.0.0", "api: 1\nrequires: {kubeadm: '<1.31'}");
        tool(&project, "2.0.0", "api: 1\nrequires: {kubeadm: '>=1.31'}");
        program(&project, "kubeadm", "echo v1.30.0");
        project.main(&UPGRADE.replace("PROVIDES", provides));
        let after = run(&project, &["apply", "main", "--dry-run"]).exits(0).state("after");
        assert_eq!(after["changes"].to_string().contains("+v2.0.0"), !provides.is_empty());
        assert_eq!(after["uncertain"], true);
        run(&project, &["apply", "main"]).exits(0);
        assert_eq!(
            [project.read("root/before"), project.read("root/after")],
            ["v1.0.0\n", "v2.0.0\n"]
        );
    }
}

#[test]
fn a_promised_upgrade_that_is_skipped_does_not_unlock_the_module() {
    let project = project!();
    tool(&project, "2.0.0", "api: 1\nrequires: {kubeadm: '>=1.31'}");
    program(&project, "kubeadm", "echo v1.30.0");
    let skipped = "- provides: {kubeadm: 1.31.0}\n    - onlyif: 'false'";
    project.main(&UPGRADE.replace("PROVIDES", skipped).replace("before: tool.used", ""));
    run(&project, &["apply", "main"]).exits(1).says("found 1.30.0");
    assert!(!project.exists("root/after"));
}

#[test]
fn an_unusable_module_fails_only_its_users_and_before_any_write() {
    let cases = [
        ("api: 1\nrequires: {kubeadm: '>=1.31'}", None, "wants kubeadm >=1.31, found 1.30.2"),
        ("api: 1\nrequires: {nowhere: '>=1'}", None, "found none"),
        ("api: 7", None, "upgrade saltern first"),
        ("api: 1\nsaltern: '>=99'", None, "needs saltern >=99"),
        ("api: 1\nstats: {}", None, "module.yaml:7"),
        ("api: 1\n  : [", None, "module.yaml:7"),
        ("api: 1\nfunctions: {f: {script: f.sh}}", Some(("f.sh", "true\nfi\n")), "f.sh:2"),
        ("api: 1\nfunctions: {f: {script: f.sh}}", None, "f.sh` does not exist"),
        ("api: 1", Some(("used.sls", "a: test.nop\n{% if %}\n")), "used.sls:2"),
    ];
    for (manifest, file, told) in cases {
        let project = project!();
        tool(&project, "1.0.0", manifest);
        if let Some((name, text)) = file {
            project.write(&format!("states/_modules/tool-1.0.0/{name}"), text);
        }
        program(&project, "kubeadm", "echo v1.30.2");
        let first = "{{ pillar.root }}/first: file.managed\n";
        let refused = run(project.main(&format!("{first}out: tool.used\n")), &["apply", "main"])
            .exits(2)
            .says(told);
        assert_eq!(refused.findings()[0], "states/main.sls:2 unusable-module");
        assert!(!project.exists("root/first"));
        run(project.main(first), &["apply", "main"]).exits(0).says("cannot be used");
        assert!(project.exists("root/first"));
    }
}

#[test]
fn modules_that_call_themselves_are_stopped() {
    let project = project!();
    tool(&project, "1.0.0", "api: 1\nfunctions: {f: {macro: f.jinja}}");
    project.write("states/_modules/tool-1.0.0/used.sls", "again: tool.used\n");
    project.write(
        "states/_modules/tool-1.0.0/f.jinja",
        "{% macro f() %}{{ salt['tool.f']() }}{% endmacro %}",
    );
    project.main("a: tool.used\n").apply().exits(2).says("calls itself");
    project.main("{{ salt['tool.f']() }}").apply().exits(2).says("nested too deeply");
}

#[test]
fn the_reference_page_is_current() {
    let page = fs::read_to_string(Path::new(REPOSITORY).join("docs/reference.md")).unwrap();
    let written = project!().run(&["modules", "--reference"]).exits(0).stdout;
    assert!(page == written, "run `saltern modules --reference > docs/reference.md`");
}
