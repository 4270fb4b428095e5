//! `saltern test`

use saltern_testkit::{Project, REPOSITORY, Run, project};
use serde_json::json;

use crate::orchestrate::{json, site};

const WEB: &str = "
web:
  pkg.installed: []
  user.present: []
web-config:
  file.managed:
    - name: /etc/web.conf
    - contents: port {{ pillar.web.port }}
    - user: web
    - mode: '0640'
{% if grains.os_family == 'RedHat' %}
/etc/sysconfig/web: file.managed
{% endif %}
web-service:
  service.running: [name: web, watch: [web-config]]
";

fn test(sls: &str, test: &str) -> (Project, Run) {
    let project = project!();
    project
        .main(sls)
        .write("pillar/top.sls", "base: {'*': [site]}")
        .write("pillar/site.sls", "web: {port: 80}");
    let run = project.write("tests/a.test.yaml", test).run(&["test"]);
    (project, run)
}

#[track_caller]
fn fails(sls: &str, text: &str, told: &str) {
    test(sls, text).1.exits(1).says(told);
}

#[test]
fn runs_see_each_others_effects_however_the_file_was_saved() {
    let text = "
given:
  grains: {os_family: Debian}
  pillar: {web: {port: 8080}}
  files:
    /etc/web.conf: \"port 80\\n\"

runs:
- apply: main
  expect:
    changed: [web, web-config, web-service]
    files:
      /etc/web.conf: {contains: port 8080, user: web, mode: 0640}
    packages: {web: true}
    services: {web: running}
- apply: main
  expect: {changed: []}
- apply: main
  given: {services: {web: stopped}}
  expect: {changed: [web-service]}
- call: [file.read, /etc/web.conf]
  expect: {returns: \"port 8080\\n\"}
";
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let (project, run) = test(WEB, &text);
        run.exits(0).says("1 passed");
        assert_eq!(project.sh("ls -A home root"), "home:\n\nroot:\n");
        fails(
            WEB,
            &text.replace("contains: port 8080", "contains: port 81"),
            "a.test.yaml:13: run 1, apply main",
        );
        fails(WEB, &text.replace("[web-service]", "[]"), "a.test.yaml:20: run 3");
    }
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let cases = [
        ("changed: [web]", "`changed` is [web, web-config, web-service], and not [web]"),
        ("changed: [web-confg]", "did you mean `web-config`?"),
        ("failed: [web]", "`failed` is [], and not [web]"),
        ("files: {/etc/web.conf: false}", "/etc/web.conf is there"),
        ("files: {/etc/web.conf: {lacks: port}}", "contains \"port\""),
        ("files: {/etc/web.conf: {mode: '0600'}}", "`mode` of /etc/web.conf is \"0640\""),
        ("files: {/etc: {contains: a}}", "not a file"),
        ("packages: {web: '2.0'}", "the package web is \"1.0\""),
        ("services: {web: stopped}", "is \"running\""),
        ("states: {web-config: {name: /etc/other}}", "`name` of `web-config`"),
        ("objects: {ConfigMap/a: true}", "ConfigMap/a is not there"),
        ("hosts: {other: {changed: []}}", "no host `other`"),
        ("error: anything", "the run had no error"),
    ];
    for (expect, told) in cases {
        fails(WEB, &format!("runs: [{{apply: main, expect: {{{expect}}}}}]"), told);
    }
    fails(
        "/no/folder/a: file.managed",
        "runs: [apply: main]",
        "the folder /no/folder does not exist",
    );
}

#[test]
fn nothing_unknown_passes_until_the_test_says_it() {
    let make = "make: {cmd.run: [creates: /srv/made]}";
    let expect = "runs: [{apply: main, idempotent: false, expect: {files: {/srv/made: false}}}]";
    fails(make, expect, "/srv/made is unknown: `make` has effects that cannot be known");
    fails(make, "runs: [apply: main]", "in a second run, `make` (states/main.sls:1) is unknown");
    test(make, "{given: {effects: {make: {files: {/srv/made: true}}}}, runs: [apply: main]}")
        .1
        .exits(0);

    fails(
        WEB,
        "runs: [{apply: main, expect: {files: {/etc/web.d: false}}}]",
        "`web` runs programs that may have made it",
    );

    let guarded = "a: {test.succeed_with_changes: [unless: is-there]}";
    fails(guarded, "runs: [apply: main]", "under `commands`");
    fails(guarded, "runs: [{apply: main, expect: {changed: [a]}}]", "is unknown");
    test(guarded, "runs: [{apply: main, expect: {unknown: [a]}}]").1.exits(0);
    test(
        guarded,
        "{given: {commands: {is-there: true}}, runs: [{apply: main, expect: {changed: []}}]}",
    )
    .1
    .exits(0);

    let asking = "/srv/{{ salt['cmd.run']('hostname') }}: file.managed";
    fails(asking, "runs: [{apply: main, expect: {error: hostname}}]", "under `lookups`");
    test(
        asking,
        "{given: {commands: {hostname: a}}, runs: [{apply: main, expect: {changed: [/srv/a]}}]}",
    )
    .1
    .exits(0);
}

#[test]
fn a_second_run_that_changes_something_fails_unless_that_is_meant() {
    let sls = "ROOT: {cmd.run: [name: touch ran]}";
    fails(
        sls,
        "runs: [apply: main]",
        "in a second run, `ROOT` (states/main.sls:1) changes something",
    );
    let (project, run) = test(sls, "runs: [{apply: main, idempotent: false}]");
    run.exits(0);
    assert!(!project.exists("ran") && !project.exists("home/ran"));
}

#[test]
fn a_reaction_that_a_crash_or_a_failure_leaves_is_run_next_time() {
    let text = "
given: {packages: [web], users: [web], services: {web: running}}
tests:
  crash:
    runs:
      - {apply: main, stop_after: web-config, expect: {changed: [web-config]}}
      - {apply: main, expect: {changed: [web-service]}}
  failure:
    runs:
      - {apply: main, given: {effects: {web-service: {result: failed}}}, expect: {failed: [web-service]}}
      - {apply: main, given: {effects: {web-service: {}}}, expect: {changed: [web-service]}}
";
    test(WEB, text).1.exits(0).says("2 passed");
}

#[test]
fn a_release_moves_the_version_and_a_second_upgrade_has_nothing_to_do() {
    let project = crate::releases::customer();
    let text = "
given:
  products: {acme: 2.4.1}
  effects: {prepare: {}, switch: {}}
runs:
  - {upgrade: 2.4.2, expect: {changed: [prepare, switch]}}
  - {call: [release.version, acme], expect: {returns: 2.4.2}}
";
    project
        .write("tests/a.test.yaml", text)
        .run(&["test", "--coverage"])
        .exits(0)
        .says("reached 4 of 4");
    assert_eq!(project.read("root/running"), "2.4.1\n");
}

#[test]
fn a_saved_host_answers_what_was_observed_and_no_more() {
    let project =
        site(&[("states/main.sls", "ROOT/a: {file.append: [text: two]}"), ("root/a", "one\n")]);
    project.run(&["facts", "save", "facts", "--observe"]).exits(0);
    let facts: serde_json::Value = serde_json::from_str(&project.read("facts/facts.json")).unwrap();
    let run = |name: &str| {
        let expect = json!({"files": {project.path(name).to_str().unwrap(): "one\ntwo\n"}});
        let text = json!({"given": {"host": facts["hosts"][0]}, "runs": [{"apply": "main", "expect": expect}]});
        project.write("tests/a.test.yaml", text.to_string()).run(&["test", "--facts", "facts"])
    };
    run("root/a").exits(0);
    run("root/b").exits(1).says("is unknown");
    project.run(&["test"]).exits(2).says("--facts DIR");
}

#[test]
fn coverage_names_the_states_and_branches_that_no_test_reached_and_junit_the_failures() {
    let (project, _) = test(
        WEB,
        "tests: {good: {runs: [apply: main]}, bad <one>: {runs: [{apply: main, expect: {changed: []}}]}}",
    );
    project
        .write("states/other.sls", "include: [main]\n{% set a = {\n'b': 1} %}\nspare: test.nop\n");
    let report = json(&project, &["test", "--coverage"]).exits(1).json();
    let missed = |id, file, line| json!({"id": id, "file": file, "line": line});
    assert_eq!(
        report["coverage"],
        json!({
            "states": 5,
            "states_not_reached": [missed("/etc/sysconfig/web", "states/main.sls", 12), missed("spare", "states/other.sls", 4)],
            "branches_not_reached": ["states/main.sls:11"],
        })
    );
    project
        .run(&["test", "--format", "junit"])
        .exits(1)
        .says(r#"tests="2""#)
        .says(r#"failures="1""#)
        .says("bad &lt;one&gt;");
}

#[test]
fn a_mistake_in_a_test_is_refused_at_its_line() {
    let cases = [
        ("runs:\n  - apply: main\n    expect:\n      chnged: []", 4, "did you mean `changed`?"),
        ("given: {}\n", 1, "no run"),
        ("runs:\n  - expect: {}", 2, "one of apply"),
        ("given:\n  profile: beos\nruns: [apply: main]", 2, "debian-ipv4"),
        ("given:\n  files:\n    etc/a: b\nruns: [apply: main]", 3, "not absolute"),
        (
            "given:\n  objects:\n    - {kind: Widget, metadata: {name: a}}\nruns: [apply: main]",
            3,
            "CustomResourceDefinition",
        ),
        ("runs: [\n", 1, "yaml-syntax"),
    ];
    for (text, line, told) in cases {
        test(WEB, text).1.exits(2).says(&format!("a.test.yaml:{line}")).says(told);
    }
    project!().main(WEB).run(&["test"]).exits(2).says("no *.test.yaml");
}

#[test]
fn the_shipped_playbooks_pass_their_tests() {
    project!().run(&["test", "-C", &format!("{REPOSITORY}/tests/playbooks")]).exits(0);
}

#[test]
fn each_of_the_five_failures_is_a_failing_test() {
    let run =
        json(&project!(), &["test", "-C", &format!("{REPOSITORY}/tests/playbooks/five-failures")])
            .exits(1);
    let told = [
        "wants kubectl >=1.19, found 1.18.20",
        "the folder /var/lib/backups does not exist",
        "`grains['fqdn_ip4']` is a list of 0",
        "the package kubelet is \"2.4.1\"",
        "kubeadm-config is \"2.4.1\"",
        "/srv/servers/new is not there",
    ];
    let report = run.json();
    let tests = report["tests"].as_array().unwrap();
    assert_eq!(tests.len(), told.len());
    for (test, told) in tests.iter().zip(told) {
        assert!(test["failures"][0]["message"].as_str().unwrap().contains(told), "{test}");
    }
}
