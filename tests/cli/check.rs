//! `saltern check`: what it catches, what it leaves alone, and what it never touches.

use std::path::Path;
use std::process::Command;

use saltern_testkit::{Project, REPOSITORY, Run, project, tool};
use serde::Deserialize;
use serde_json::json;

fn check(project: &Project, more: &[&str]) -> Run {
    project.run(&[&["check", "--format", "json"], more].concat())
}

/// The example product, with the shipped playbooks that need no live answer as its own.
pub fn shipped() -> Project {
    let project = project!();
    project.copy("examples/beacon", "");
    project.copy("playbooks/node", "states/node").copy("playbooks/quickstart", "states/quickstart");
    // Its day-to-day states ask each host for its version, which no profile has.
    project.write("states/beacon/init.sls", "");
    let settings = project.read("saltern.yaml") + "kubernetes: 1.30\n";
    project.write("saltern.yaml", settings);
    project
}

#[test]
fn the_shipped_playbooks_have_no_findings() {
    let run = check(&shipped(), &["--strict"]).exits(0);
    assert_eq!(run.findings(), [""; 0]);
    run.says("node.inventory").says("quickstart").says("upgrade.server");
}

#[test]
fn a_copy_of_a_shipped_procedure_is_checked_as_part_of_it() {
    let project = project!();
    project.copy("playbooks", "states");
    let findings = check(&project, &[]).exits(0).findings();
    assert!(findings.iter().all(|found| found.ends_with("not-checked")), "{findings:?}");

    let file = "states/upgrade/kubeadm/uncordon.sls";
    project.write(file, project.read(file).replace("node_uncordoned", "node_uncordon"));
    let findings = check(&project, &[]).exits(2).findings();
    assert!(findings.contains(&format!("{file}:5 unknown-state-function")), "{findings:?}");
}

#[derive(Deserialize)]
pub struct Mistake {
    pub kind: String,
    pub file: String,
    old: String,
    new: String,
    also: Option<[String; 3]>,
    line: Option<usize>,
    pub code: String,
}

impl Mistake {
    pub fn all() -> Vec<Self> {
        let all: Vec<_> =
            serde_yaml::from_str(include_str!("../bench/mistakes/mistakes.yaml")).unwrap();
        assert!(all.len() >= 25);
        all
    }

    /// The files with their new texts, and the line that is to be blamed.
    pub fn edits(&self, project: &Project) -> (Vec<(String, String)>, usize) {
        let own = [self.file.clone(), self.old.clone(), self.new.clone()];
        let edit = |[file, old, new]: [String; 3]| {
            assert!(project.read(&file).contains(&old), "{}: the playbook has moved on", self.kind);
            (file.clone(), project.read(&file).replacen(&old, &new, 1))
        };
        let edits: Vec<_> = [own].into_iter().chain(self.also.clone()).map(edit).collect();
        let same = project
            .read(&self.file)
            .lines()
            .zip(edits[0].1.lines())
            .take_while(|(was, is)| was == is)
            .count();
        (edits, self.line.unwrap_or(same + 1))
    }
}

#[test]
fn each_seeded_mistake_is_caught_at_its_line() {
    let mut missed = Vec::new();
    for mistake in Mistake::all() {
        let project = shipped();
        let (edits, line) = mistake.edits(&project);
        for (file, text) in edits {
            project.write(&file, text);
        }
        let (Mistake { kind, file, code, .. }, run) = (mistake, check(&project, &[]));
        if run.status != Some(2) || !run.findings().contains(&format!("{file}:{line} {code}")) {
            missed.push(format!(
                "{kind}: wanted {file}:{line} {code}, got {:?} and {:?}",
                run.findings(),
                run.status
            ));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn it_runs_nothing_and_says_what_it_could_not_check() {
    let project = project!();
    let mark = project.path("root/ran");
    project.main(&format!(
        "a:\n  cmd.run:\n    - name: touch {0}\n    - unless: touch {0}\n{{{{ salt['cmd.run']('touch {0}') }}}}\n",
        mark.display()
    ));
    let run = check(&project, &[]).exits(0);
    assert_eq!(
        (run.findings(), &run.json()["complete"]),
        (vec!["states/main.sls:5 not-checked".into()], &json!(false))
    );
    assert!(!project.run(&["check"]).says("1 place not checked").stdout.contains("no findings"));
    check(&project, &["--strict"]).exits(2);
    assert!(!mark.exists());
}

#[test]
fn it_reads_nothing_outside_the_project() {
    let project = project!();
    project.write("outside/main.sls", "leaked: [").write("outside/key", "leaked");
    let refuses = |code: &str| {
        assert!(!check(&project, &["-C", "site"]).exits(2).says(code).output().contains("leaked"))
    };
    project.write("site/saltern.yaml", "states: ../outside\n");
    refuses("outside-project");
    project
        .write("site/saltern.yaml", "kubeconfig: /nowhere\n")
        .write("site/states/main.sls", "{% include 'link' %}");
    std::os::unix::fs::symlink(project.path("outside/key"), project.path("site/states/link"))
        .unwrap();
    refuses("outside-root");
    std::os::unix::fs::symlink(project.path("outside"), project.path("site/pillar")).unwrap();
    refuses("outside-project");
}

#[test]
fn a_tree_with_roles_raises_no_wrong_alarm() {
    let project = project!();
    project
        .write("states/top.sls", "base:\n  '*': [common]\n  'db*': [db]\n")
        .write("pillar/top.sls", "base:\n  'db*': [db]\n")
        .write("pillar/db.sls", "db: {port: 5432}\n")
        .write("states/db/init.sls", "include: [.conf]\nserver: test.nop\n")
        .write(
            "states/db/conf.sls",
            "port-{{ pillar.db.port }}:\n  test.nop:\n    - require: [server]\n",
        )
        .write(
            "states/steps.sls",
            "one:\n  salt.state:\n    - tgt: 'web*'\n    - sls: asked\n    - pillar: {word: a}\n",
        )
        .write("states/asked.sls", "{{ pillar.word }}: test.nop\n")
        .write(
            "states/common.sls",
            "
made: {file.managed: [{name: /tmp/x}, {contents: a}]}
used: {cmd.run: [{name: cat /tmp/x}]}
gone: {file.absent: [{name: /tmp/x}]}
either: {file.managed: [{name: /etc/y}, {contents: a}, {onlyif: 'true'}]}
or: {file.managed: [{name: /etc/y}, {contents: b}, {unless: 'true'}]}
",
        );
    assert_eq!(check(&project, &[]).exits(0).findings(), [""; 0]);

    project
        .write("grains.yaml", "id: web1")
        .run(&["facts", "save", "facts", "--local", "--grains", "grains.yaml"])
        .exits(0);
    std::fs::remove_file(project.path("states/steps.sls")).unwrap();
    assert!(
        check(&project, &["--facts", "facts"])
            .exits(2)
            .findings()
            .contains(&"states/asked.sls:1 undefined-variable".into())
    );
}

#[test]
fn what_only_salt_has_is_an_error_once_a_host_is_given_it() {
    let project = project!();
    project.main("{{ salt['zfs.list']() }}").write("states/_pillar/own.sls", "#!py\n");
    assert_eq!(
        check(&project, &[]).exits(0).findings(),
        ["states/main.sls:1 unsupported-function"]
    );
    check(project.write("states/top.sls", "base: {'*': [main]}"), &[]).exits(2);
}

#[test]
fn untaken_branches_are_read_and_listed_and_a_comment_silences_a_finding() {
    let project = project!();
    project.main(
        "{% if grains.os == 'Plan9' %}
{{ salt['zfs.list']() }}
{# saltern: ignore unknown-function #}
{{ salt['no.such']() }}
{% endif %}
",
    );
    let run = check(&project, &[]).exits(0);
    assert_eq!(run.findings(), ["states/main.sls:2 unsupported-function"]);
    assert_eq!(
        (&run.json()["never_rendered"], &run.json()["silenced"]),
        (&json!(["states/main.sls:1"]), &json!(1))
    );
}

#[test]
fn modules_are_tried_across_the_declared_range_of_a_client() {
    let project = project!();
    let manifest = "api: 1\nname: tool\nversion: 1.0.0\nrequires: {kubeadm: '<1.31'}\nstates: {used: {observe: echo x}}";
    project.write("states/_modules/tool/module.yaml", manifest).main("a: tool.used\n");
    assert_eq!(check(&project, &[]).exits(0).findings(), ["states/main.sls:1 not-checked"]);
    check(project.write("saltern.yaml", "clients: {kubeadm: [1.29, 1.30]}"), &["--strict"])
        .exits(0);
    check(project.write("saltern.yaml", "clients: {kubeadm: '>=1.29, <1.33'}"), &[])
        .exits(2)
        .says("found 1.31.0");
}

#[test]
fn frozen_facts_of_format_1_still_open_whole() {
    let project = project!();
    project.copy("tests/frozen/facts-1", "facts").main(
        "
{% set peers = salt['mine.get']('*', 'addresses') %}
{{ raise('wrong') if peers != {'web 1': ['192.0.2.11']} or grains.osrelease != '12' else '' }}
settings:
  kubernetes.object_present:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: a}
        dat: {}
",
    );
    let run = check(&project, &["--facts", "facts"]).exits(2).says("did you mean `data`?");
    assert_eq!(run.findings(), ["states/main.sls:10 unknown-field"]);
    assert_eq!(run.json()["facts"]["saved_on"], "2026-12-25");
    project.write("facts/facts.json", r#"{"format": 3}"#);
    check(&project, &["--facts", "facts"]).exits(2).says("upgrade saltern first");
}

#[test]
fn every_format_carries_the_finding_and_keeps_its_text_as_text() {
    let project = project!();
    project.write(
        "states/a% b.sls",
        "a:\n  test.nop:\n    - \"<b>```\\n::error::@x\": 1\n  file.absnt: []\n",
    );
    let output = |format| project.run(&["check", "--format", format]).exits(2).stdout;
    assert!(
        output("github")
            .contains("::error file=states/a%25 b.sls,line=4,title=unknown-state-function::")
    );
    assert!(output("github").lines().all(|line| line.contains("title=")));
    assert!(output("junit").contains("<failure") && !output("junit").contains("<b>"));
    assert!(output("markdown").contains("`states/a% b.sls:4`"));
    let sarif: serde_json::Value = serde_json::from_str(&output("sarif")).unwrap();
    let result = sarif["runs"][0]["results"].as_array().unwrap().last().unwrap();
    let place =
        json!({"artifactLocation": {"uri": "states/a%25%20b.sls"}, "region": {"startLine": 4}});
    assert_eq!(
        (&result["level"], &result["locations"][0]["physicalLocation"]),
        (&json!("error"), &place)
    );
    project
        .run(&["show", "top", "--format", "sarif"])
        .exits(2)
        .says("does not support that output format");
}

#[test]
#[ignore = "needs check-jsonschema: see tests/README.md"]
fn the_json_schemas_accept_our_own_files_and_refuse_a_slip() {
    let project = project!();
    project.write("slip.yaml", "node1: {usr: root}\n");
    let slip = project.path("slip.yaml");
    for (schema, good) in [
        ("saltern", "examples/beacon/saltern.yaml"),
        ("saltern", "runner/engine/starter/saltern.yaml"),
        ("roster", "runner/engine/starter/roster.example"),
        ("module", "tests/frozen/module-api-1/_modules/note-1.0/module.yaml"),
        ("module", "tests/frozen/module-api-1/_modules/counter/module.yaml"),
    ] {
        let validate = |file: &Path| {
            let mut command = Command::new(tool("python", "check-jsonschema"));
            command.current_dir(REPOSITORY).args(["--default-filetype", "yaml", "--schemafile"]);
            Run::from(command.arg(format!("schemas/{schema}.json")).arg(file).output().unwrap())
        };
        validate(Path::new(good)).exits(0);
        validate(&slip).exits(1).says("Additional properties");
    }
}

#[test]
fn saved_facts_answer_what_only_a_release_or_a_steps_pillar_asks() {
    let project = project!();
    let asking =
        |word| format!("a: {{test.nop: [name: {{{{ salt['cmd.run']('echo ' ~ {word}) }}}}]}}");
    let step = "step: {salt.state: [tgt: '*', sls: work, pillar: {word: given}]}";
    project
        .write("releases/2.0.0/release.yaml", "product: acme\nversion: 2.0.0\nfrom: 1.0.0")
        .write("releases/2.0.0/states/upgrade.sls", "step: {salt.state: [tgt: '*', sls: own]}")
        .write("releases/2.0.0/states/own.sls", asking("'released'"))
        .write("states/work.sls", asking("pillar.get('word', 'none')"))
        .main(step);
    project.run(&["facts", "save", "facts", "--local"]).exits(0);
    let run = check(&project, &["--facts", "facts"]).exits(0);
    assert_eq!((run.findings(), &run.json()["complete"]), (vec![], &json!(true)));
    assert!(project.sh("cat facts/hosts/*").contains("echo released"));
}

#[test]
fn a_pillar_key_that_nothing_reads_gets_a_note_that_fails_nothing() {
    let project = project!();
    project
        .write("pillar/top.sls", "base: {'*': [site]}")
        .write("pillar/site.sls", "{web: {prot: 80, sites: {one: 1}}, leftover: 1, tmeout: 5, rare: 2}")
        .main(
            "{% for site in pillar.web.sites %}{{ site }}-{{ salt['pillar.get']('web:port', 1) }}: test.nop{% endfor %}
{% if pillar.get('timeout') %}{{ pillar.rare }}: test.nop{% endif %}",
        );
    project.run(&["check", "--strict"]).exits(0).says("`web:prot`; did you mean `web:port`?");
    let unread =
        |key, near_miss: Option<&str>| serde_json::json!({"key": key, "near_miss": near_miss});
    assert_eq!(
        check(&project, &[]).json()["unread_pillar"].as_array().unwrap(),
        &[
            unread("leftover", None),
            unread("tmeout", Some("timeout")),
            unread("web:prot", Some("web:port"))
        ]
    );
}

#[test]
fn a_requisite_on_an_sls_that_a_top_file_may_add_is_only_a_warning() {
    let project = project!();
    project.write("states/certs.sls", "ca: test.nop\n");
    project.write("states/web.sls", "web:\n  test.nop:\n    - require:\n      - ca\n");
    project.run(&["check"]).exits(0).says("needs `certs`, which `web` does not include");
    project.run(&["check", "web"]).exits(2).says("which no state declares");

    project.write("states/certs.sls", "key: test.nop\n");
    project.run(&["check"]).exits(2).says("which no state declares");
}
