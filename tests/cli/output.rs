//! What each command prints and exits with, on its usual success and its usual failure.

use insta::assert_snapshot;
use saltern_testkit::{Project, Transcript, project};

use crate::orchestrate::site;
use crate::releases::{customer, release};

/// The host has a name of its own, since this machine's would move the columns.
const SETTINGS: &str = "local: true\ngrains: grains.yaml\n";

const WEB: &str = "
config:
  file.managed:
    - name: ROOT/web.conf
    - contents: listen {{ pillar.port }}
reload:
  cmd.run:
    - name: echo reloaded
    - onchanges: [config]
";

const BROKEN: &str = "
broken:
  cmd.run:
    - name: echo no such unit >&2; exit 3
needy:
  test.nop:
    - require: [broken]
";

const MISTYPED: &str = "
config:
  test.nop:
    - require: [pakage]
package: test.nop
";

const DEPLOY: &str = "
web:
  salt.state: [tgt: '*', sls: web, irreversible: the old config is gone]
gate:
  salt.function: [name: cmd.run, tgt: '*', arg: [test ! -e ROOT/closed], require: [web]]
tell:
  cmd.run: [name: echo deployed, require: [gate]]
";

fn named(project: Project) -> Project {
    project.write("saltern.yaml", SETTINGS).write("grains.yaml", "id: web1\nrole: web\n");
    project
}

fn web() -> Project {
    let project = named(site(&[
        ("states/top.sls", "base: {'*': [web]}"),
        ("states/web.sls", WEB),
        ("states/deploy.sls", DEPLOY),
        ("pillar/top.sls", "base: {'*': [web]}"),
        ("pillar/web.sls", "port: 80"),
        ("root/web.conf", "listen 8080\n"),
        (".gitignore", "root\nhome\n"),
    ]));
    project.sh("chmod 644 root/web.conf");
    project
}

#[test]
fn apply() {
    let project = web();
    project.write("states/broken.sls", BROKEN).write("states/mistyped.sls", MISTYPED);
    let mut shell = Transcript::of(&project);
    shell.run("apply --dry-run").run("apply --dry-run --fail-on-change --format markdown");
    shell.run("apply").run("apply").run("apply broken").run("apply mistyped").run("apply wbe");
    assert_snapshot!(shell.filtered());
}

#[test]
fn apply_as_json() {
    let project = web();
    project.write("states/broken.sls", BROKEN).write("states/mistyped.sls", MISTYPED);
    let mut shell = Transcript::of(&project);
    shell.run("apply --dry-run --format json").run("apply web broken --format json");
    shell.run("apply mistyped --format json");
    assert_snapshot!(shell.filtered());
}

#[test]
fn a_dry_run_in_doubt() {
    let main = "
install:
  cmd.run: [name: touch ROOT/installed]
configure:
  cmd.run: [name: echo configured, onlyif: test -e ROOT/installed]
edit:
  file.replace: [name: ROOT/installed, pattern: a, repl: b]
";
    let project = named(site(&[("states/main.sls", main)]));
    let mut shell = Transcript::of(&project);
    shell.run("apply main --dry-run").run("apply main --dry-run --format json");
    assert_snapshot!(shell.filtered());
}

#[test]
fn show() {
    let project = web();
    let mut shell = Transcript::of(&project);
    shell.run("show states").run("show states --format json").run("show pillar").run("show top");
    shell.run_keeping("show grains", |line| line.contains("web"));
    shell.run("show states wbe");
    assert_snapshot!(shell.filtered());
}

#[test]
fn exec() {
    let project = web();
    let mut shell = Transcript::of(&project);
    shell.run("exec test.ping").run("exec pillar.get port --format json");
    shell.run("exec cmd.run 'echo no >&2; exit 4'").run("exec test.pign");
    shell.run("exec test.ping --target db1");
    assert_snapshot!(shell.filtered());
}

/// The built-in modules grow, and `docs/reference.md` pins them. These two are frozen.
#[test]
fn modules() {
    let project = named(project!());
    project.copy("tests/frozen/module-api-1", "states");
    let mut shell = Transcript::of(&project);
    shell.run_keeping("modules", |line| line.contains("counter") || line.contains("note"));
    shell.run("modules note").run("modules counter --format json").run("modules conuter");
    assert_snapshot!(shell.filtered());
}

#[test]
fn check() {
    let project = web();
    let mut shell = Transcript::of(&project);
    shell.run("check web").run("check deploy");
    project.write("states/mistyped.sls", MISTYPED);
    for format in ["text", "json", "github"] {
        shell.run(&format!("check mistyped --format {format}"));
    }
    assert_snapshot!(shell.filtered());
}

#[test]
fn facts_and_diff() {
    let project = web();
    project.sh("rm states/deploy.sls");
    let mut shell = Transcript::of(&project);
    shell.run("facts save facts").run("facts save facts --target db1");
    project.commit();
    shell.run("diff HEAD --facts facts");
    project.write("pillar/web.sls", "port: 443");
    for format in ["text", "json", "markdown"] {
        shell.run(&format!("diff HEAD --facts facts --format {format}"));
    }
    shell.run("diff HEAD --facts nowhere");
    assert_snapshot!(shell.filtered());
}

#[test]
fn orchestrate_status_and_resume() {
    let project = web();
    let mut shell = Transcript::of(&project);
    shell.run("status").run("resume").run("orchestrate deplyo").run("orchestrate deploy --dry-run");
    project.write("root/closed", "");
    shell.run("orchestrate deploy").run("status").run("status --format json");
    project.sh("rm root/closed");
    shell.run("resume").run("resume").run("status");
    assert_snapshot!(shell.filtered());
}

#[test]
fn orchestrate_as_json() {
    let project = web();
    let mut shell = Transcript::of(&project);
    shell.run("orchestrate deploy --format json").run("history --format json");
    assert_snapshot!(shell.filtered());
}

#[test]
fn abort_and_history() {
    let project = web();
    let mut shell = Transcript::of(&project);
    shell.run("history").run("abort");
    shell.run("orchestrate deploy --until web").run("orchestrate deploy");
    project.write("pillar/web.sls", "port: 443");
    shell.run("resume").run("abort").run("history");
    assert_snapshot!(shell.filtered());
}

#[test]
fn upgrade() {
    let project = named(customer());
    let mut shell = Transcript::of(&project);
    shell.run("upgrade plan --to 2.4.2 --out plan.json").run("upgrade apply --to 2.4.2");
    release(&project, "2.6.0", "~2.5");
    shell.run("upgrade plan --to 2.6.0");
    project.write("root/broken", "");
    shell.run("upgrade apply --plan plan.json --yes").run("status");
    project.sh("rm root/broken");
    shell.run("resume").run("upgrade apply --to 2.4.2 --yes");
    assert_snapshot!(shell.filtered());
}

#[test]
fn upgrade_as_json() {
    let project = named(customer());
    let mut shell = Transcript::of(&project);
    shell.run("upgrade plan --to 2.4.2 --format json");
    shell.run("upgrade apply --to 2.4.2 --yes --format json");
    assert_snapshot!(shell.filtered());
}

#[test]
fn init() {
    let project = project!();
    assert_snapshot!(Transcript::of(&project).run("init -C site").run("init -C site").filtered());
}

#[test]
fn help() {
    let project = project!();
    let mut shell = Transcript::of(&project);
    shell.run("--help").run("aply").run("apply --lcoal");
    for command in [
        "apply",
        "show",
        "exec",
        "modules",
        "check",
        "diff",
        "facts save",
        "orchestrate",
        "upgrade plan",
        "upgrade apply",
        "status",
        "resume",
        "abort",
        "history",
        "roll",
        "roll adopt",
        "init",
    ] {
        // The flags that all commands share are shown once, above.
        let mut is_shared = false;
        shell.run_keeping(&format!("{command} --help"), |line| {
            if !line.starts_with([' ', '\n']) {
                is_shared = line.starts_with("Project, hosts and output");
            }
            !is_shared
        });
    }
    assert_snapshot!(shell.filtered());
}

#[test]
fn a_hosts_output_is_no_workflow_command() {
    let project = saltern_testkit::project!();
    project.main(r#"a: {cmd.run: [name: "printf '::add-mask::x\n  ::error::y\n#''#[group]z\n::1 localhost\n'; exit 1"]}"#);
    for format in ["text", "json", "markdown"] {
        let said = project
            .local(&["apply", "main", "--format", format])
            .exits(1)
            .says("::1 localhost")
            .output();
        let is_command =
            |line: &str| ["::add", "::error"].iter().any(|it| line.trim_start().starts_with(it));
        assert!(!said.lines().any(is_command) && !said.contains("##["), "{said}");
    }
}
