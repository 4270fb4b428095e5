//! `saltern why`, held to what `saltern diff` finds when a value really changes.

use saltern_testkit::{Project, project};
use serde_json::{Value, json};

fn why(project: &Project, words: &[&str]) -> Value {
    let run = project.run(&[&["why", "--format", "json"], words].concat()).exits(0);
    run.json()["hosts"].as_object().unwrap().values().next().unwrap()["why"].clone()
}

fn site() -> Project {
    let project = project!();
    project.write("saltern.yaml", "local: true\nsecrets: [web:password]\n");
    project.write("pillar/top.sls", "base:\n  '*': [common]\n  'G@kernel:Linux':\n    - linux\n");
    project.write(
        "pillar/common.sls",
        "web:\n  port: 80\n  password: old-secret\n  tls: true\n  env: dev\n",
    );
    project.write("pillar/linux.sls", "include:\n  - inner: {key: web}\n");
    project.write(
        "pillar/inner.sls",
        "{% set port = 8080 %}\nport: {{ port }}\npassword: new-secret\n",
    );
    project.write("states/top.sls", "base:\n  '*': [main]\n").main("include: [web]\n");
    project.write("states/map.jinja", "{% set web = salt['pillar.get']('web', {}, merge=True) %}");
    project.write("states/web.conf", "{% from 'map.jinja' import web %}\n{%- if web.tls and web.env != 'prod' %}\nlisten {{ port }}\n{%- endif %}\nkey {{ web.password }}\nos {{ grains.kernel }} {{ salt['cmd.run']('echo ' ~ web.env ~ ' | tee -a ' ~ pillar.log) }}\n");
    project.write(
        "states/web.sls",
        "\
nginx: pkg.installed
conf:
  file.managed:
    - name: /etc/web.conf
    - source: salt://web.conf
    - template: jinja
    - context: {port: {{ pillar.web.port }} }
    - require: [nginx]
restart:
  cmd.run:
    - onchanges: [conf]
/etc/motd:
  file.managed:
    - contents: |
        one
        {{ pillar.web.get('motd', 'two') }}
",
    );
    project.write(
        "saltern.yaml",
        project.read("saltern.yaml")
            + &format!("pillar: {{log: {}}}\n", project.path("log").display()),
    );
    project
}

#[test]
fn a_pillar_value_has_its_line_its_target_and_what_it_overrode() {
    let project = site();
    let overridden = json!({"value": 80, "set_at": "pillar/common.sls:2", "target": "*", "assigned_at": "pillar/top.sls:2", "included_at": []});
    let wanted = json!({"key": "web:port", "value": 8080, "set_at": "pillar/inner.sls:2", "target": "G@kernel:Linux",
        "assigned_at": "pillar/top.sls:4", "included_at": ["pillar/linux.sls:2"], "overrides": [overridden]});
    assert_eq!(why(&project, &["pillar", "web:port"]), json!([wanted]));
    let given = &why(&project, &["pillar", "web:port", "--pillar", "web:port=1"])[0];
    assert!(
        given["set_at"].as_str().unwrap().starts_with("--pillar")
            && given["overrides"][0]["value"] == 8080
    );
    project.run(&["why", "pillar", "web:prot"]).exits(2).says("nothing-to-explain");
}

#[test]
fn a_line_has_its_template_line_and_the_values_that_shape_it() {
    let project = site();
    let line = |place: &str| why(&project, &["file", place])["line"].clone();
    let listen = line("/etc/web.conf:2");
    assert_eq!([&listen["text"], &listen["written_at"]], ["listen 8080", "states/web.conf:3"]);
    // The kernel chooses the pillar file that sets the port.
    assert_eq!(
        listen["changes_with"],
        json!(["pillar web:port", "pillar web:tls", "grain kernel"])
    );
    assert!(listen["also_reads"].as_array().unwrap().contains(&json!("pillar web:env")));
    assert!(line("/etc/web.conf:4")["changes_with"].to_string().contains("grain kernel"));
    let motd = line("/etc/motd:2");
    assert_eq!(
        (&motd["written_at"], &motd["reads_but_not_set"]),
        (&json!("states/web.sls:16"), &json!(["pillar web:motd"]))
    );
    // The template's command has seen no changed value.
    assert_eq!(project.sh("sort -u log"), "dev\n");
    project.run(&["why", "file", "/etc/motd:9"]).exits(0).says("writes 2 lines");
    project.run(&["why", "file", "/etc/other"]).exits(2).says("no state");
}

#[test]
fn a_state_has_its_includes_and_its_requisites_both_ways() {
    let state = &why(&site(), &["state", "conf"])[0];
    let included_by =
        ["main includes web (states/main.sls:1)", "the target `*` assigns main (states/top.sls:2)"];
    assert_eq!(state["included_by"], json!(included_by));
    assert_eq!(state["waits_for"], json!(["require: pkg.installed nginx (states/web.sls:8)"]));
    assert_eq!(state["triggers"], json!(["onchanges: cmd.run restart (states/web.sls:11)"]));
}

#[test]
fn no_secret_is_shown_not_even_an_overridden_one() {
    let project = site();
    for line in [
        "why pillar web",
        "why file /etc/web.conf:3",
        "render salt://web.conf",
        "render pillar/common.sls",
    ] {
        for format in ["text", "json"] {
            let run = project.run(&[line.split(' ').collect(), vec!["--format", format]].concat());
            assert!(!run.exits(0).says("********").output().contains("-secret"), "{line}");
        }
    }
    project.write("states/web.sls", project.read("states/web.sls") + "    - show_changes: false\n");
    assert_eq!(why(&project, &["file", "/etc/motd:1"])["line"]["text"], "********");
}

/// Each leaf's keys, with another value. It differs from the one that `why` itself would try.
fn changes(value: &Value, keys: &[String]) -> Vec<(Vec<String>, Value)> {
    let other = match value {
        Value::Object(map) => {
            return map
                .iter()
                .flat_map(|(key, it)| changes(it, &[keys, std::slice::from_ref(key)].concat()))
                .collect();
        }
        Value::Array(items) => json!(items[..items.len().saturating_sub(1)]),
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_i64().unwrap() + 7),
        Value::String(text) => json!(format!("{text}5")),
        Value::Null => json!(7),
    };
    vec![(keys.into(), other)]
}

/// The old file's lines that a unified diff removes.
fn removed_lines(diff: &str) -> Vec<usize> {
    let (mut removed, mut number) = (Vec::new(), 0);
    for line in diff.lines().skip_while(|line| !line.starts_with("@@")) {
        match line.strip_prefix("@@ -") {
            Some(rest) => number = rest.split([',', ' ']).next().unwrap().parse().unwrap(),
            None if line.starts_with(['+', '\\']) => {}
            None => {
                removed.extend(line.starts_with('-').then_some(number));
                number += 1;
            }
        }
    }
    removed
}

/// Returns how many states and lines moved. `lookups` are saved beside the host's own answers, and
/// `run` names a release to look into too.
fn every_leaf_is_named_where_it_matters(
    project: &Project,
    lookups: Value,
    run: Option<&str>,
) -> (usize, usize) {
    let top = project.exists("pillar/top.sls").then(|| project.read("pillar/top.sls"));
    project
        .write("pillar/top.sls", top.unwrap() + "  '**': [changed]\n")
        .write("pillar/changed.sls", "");
    let pillar = project.run(&["show", "pillar", "--local", "--format", "json"]).exits(0).json();
    let pillar = &pillar["hosts"].as_object().unwrap().values().next().unwrap()["pillar"];
    let top = project.read("states/top.sls");
    project.write(
        "states/top.sls",
        top.lines().filter(|it| !it.contains("needs lookups")).collect::<Vec<_>>().join("\n"),
    );
    project.run(&["facts", "save", "facts", "--local"]).says("Saved 1 host");
    let file = project.sh("ls facts/hosts/*");
    let mut host: Value = serde_json::from_str(&project.read(file.trim())).unwrap();
    for (call, value) in lookups.as_object().into_iter().flatten() {
        host["lookups"][call] = json!({"value": value});
    }
    project.write(file.trim(), host.to_string()).write("states/top.sls", top);
    project.write(".gitignore", "home\nlog\n").commit();
    let (mut asked, mut moved) = (std::collections::HashMap::new(), (0, 0));
    for (keys, other) in changes(pillar, &[]) {
        let changed = keys.iter().rev().fold(other, |inner, key| json!({key: inner}));
        project.write("pillar/changed.sls", changed.to_string());
        let diff = project.run(&["diff", "HEAD", "--facts", "facts", "--format", "json"]).json();
        project.write("pillar/changed.sls", "");
        let mut names = |words: [String; 2]| {
            let question = ["why", &words[0], &words[1], "--facts", "facts", "--format", "json"];
            let scopes = [vec![]].into_iter().chain(run.map(|name| vec!["--sls", name]));
            let each =
                scopes.map(|scope| project.run(&[&question, scope.as_slice()].concat()).stdout);
            let answer = asked.entry(words.clone()).or_insert_with(|| each.collect::<String>());
            assert!(
                answer.contains(&format!("\"pillar {}\"", keys.join(":"))),
                "{keys:?} {words:?}: {answer}"
            );
        };
        for difference in diff["groups"][0]["differences"].as_array().into_iter().flatten() {
            let [kind, id, name] =
                ["kind", "id", "name"].map(|key| difference[key].as_str().unwrap());
            if !["changed", "removed"].contains(&kind) || difference["function"] == "template" {
                continue;
            }
            names(["state".into(), id.into()]);
            moved.0 += 1;
            let is_moved = difference["notes"].to_string().contains("name: ");
            let diffs = difference["diffs"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|_| difference["function"] == "file.managed" && !is_moved);
            for line in diffs.flat_map(|diff| removed_lines(diff.as_str().unwrap())) {
                names(["file".into(), format!("{name}:{line}")]);
                moved.1 += 1;
            }
        }
    }
    println!("{} leaves moved {moved:?} states and lines", changes(pillar, &[]).len());
    moved
}

#[test]
fn whatever_moves_with_a_pillar_leaf_had_named_it() {
    let starter = project!();
    starter.run(&["init"]).exits(0);
    assert_eq!(every_leaf_is_named_where_it_matters(&starter, Value::Null, None), (3, 1));
    assert!(every_leaf_is_named_where_it_matters(&site(), Value::Null, None).1 >= 2);
    let shipped = project!();
    shipped
        .copy("examples/beacon", "")
        .write("states/top.sls", "base: {'*': [beacon, quickstart, node]}");
    shipped.write("pillar/top.sls", shipped.read("pillar/top.sls") + "  '?*': [shipped]\n");
    shipped.write("pillar/shipped.sls", SHIPPED_PILLAR);
    shipped.write(
        "saltern.yaml",
        shipped.read("saltern.yaml") + "upgrade: {release: releases/2.4.2}\n",
    );
    assert!(every_leaf_is_named_where_it_matters(&shipped, Value::Null, Some("upgrade")).0 >= 9);
}

/// The files of the procedures that read the pillar, each given to the host as a step would give it.
#[test]
fn whatever_moves_with_a_pillar_leaf_of_a_shipped_procedure_had_named_it() {
    let host = json!({"root": true, "control_plane": true, "cert_dir": "/pki", "local_etcd": true, "api": {"address": "192.0.2.1", "port": 6443}});
    let lookups = json!({
        "kubeadm.host()": host,
        "kubeadm.config()": {"apiVersion": "kubeadm.k8s.io/v1beta4"},
        "kubernetes.get(kind=\"Node\", name=\"n1\")": {"spec": {"unschedulable": true}},
        "file.directory_exists(path=\"/patches\")": true,
        "file.directory_exists(path=\"/patches5\")": true,
    });
    let project = project!();
    let files = "certs.renew, certs.restart, maintenance.patch.reboot, maintenance.reconfigure.control_plane, \
        maintenance.reconfigure.kubelet, maintenance.reconfigure.store, roll.host.booted, roll.host.certificates, roll.host.join, roll.etcd.healthy";
    project.write(
        "states/top.sls",
        format!("base:\n  '*': [none]\n  '?*': [{files}] # needs lookups\n"),
    );
    project
        .write("states/none.sls", "none: test.nop")
        .write("pillar/top.sls", "base:\n  '*': [shipped]\n");
    project
        .write("pillar/shipped.sls", PROCEDURES_PILLAR)
        .write("states/patches/etcd.yaml", "a: 1");
    assert!(every_leaf_is_named_where_it_matters(&project, lookups, None).0 >= 30);
}

/// What an admin may set for them, and what the commands add.
const PROCEDURES_PILLAR: &str = "
certs: {days: 30, timeout: 300}
kubeadm:
  config: {apiServer: {certSANs: [api.example.test]}}
  extra_args: {apiServer: {v: '2'}}
  kubelet: {maxPods: 100}
  patches: salt://patches
maintenance:
  always_reboot: false
  patches: /patches
  nodes: { {{ grains.id }}: n1}
  control_plane: [{{ grains.id }}]
  timeout: 30
  force: false
  left_out: {}
rolling:
  options: {boot_timeout: 5, validation_timeout: 6}
  group: {role: control-plane, join_config: {skipPhases: [preflight]}}
  server: {name: s1, addresses: [192.0.2.1]}
  join: {version: 1.34.1, endpoint: 'api:6443', token: abc, ca_hash: def, certificate_key: ghi}
";

#[test]
fn why_render_and_graph_look_into_the_steps_of_a_release() {
    let project = project!();
    project.copy("examples/beacon", "");
    let state = &why(&project, &["state", "migrate", "--sls", "upgrade"])[0];
    assert_eq!(state["step_at"], "releases/2.4.2/states/upgrade/init.sls:9");
    assert_eq!(state["changes_with"], json!(["pillar beacon:site"]));
    let version = &why(&project, &["pillar", "release:version", "--sls", "upgrade"])[0];
    assert_eq!(version["set_at"], "the step's `pillar`, or the release");
    project
        .run(&["why", "state", "servers", "--sls", "upgrade"])
        .exits(0)
        .says("salt.state clients");
    project.run(&["render", "upgrade.server", "--sls", "upgrade"]).exits(0).says("migrate example");
    project.run(&["graph", "upgrade"]).exits(0).says("s1 -->|require| s2");
    project.run(&["graph", "upgrade.kubeadm"]).exits(0).says("first-control-plane");
}

/// Every key that the shipped day-to-day playbooks read.
const SHIPPED_PILLAR: &str = "
root: /srv/quickstart
quickstart: {services: {web: 8080, metrics: 9100}}
node:
  backup_dir: /var/backups
  hosts_file: /etc/hosts
  peers: '*'
  networks: [0.0.0.0/0, '::/0']
  ignored_interfaces: [docker]
  aliases: {192.0.2.9: [api.example.test]}
  etcd: false
  config_map: kube-system/saltern-nodes
";

#[test]
fn a_prereq_comes_first_and_a_folder_s_file_has_its_own_source() {
    let project = site();
    project.write("states/dir/f", "same\n").write("states/dir/g", "same\n");
    project.main("stop:\n  cmd.run: [prereq: [copy]]\ncopy:\n  file.recurse: [name: /srv/d, source: salt://dir]\n");
    let (stop, copy) =
        (&why(&project, &["state", "stop"])[0], &why(&project, &["state", "copy"])[0]);
    let link = json!(["prereq: cmd.run stop (states/main.sls:2)"]);
    assert_eq!(
        [&stop["waits_for"], &copy["waits_for"], &copy["triggers"]],
        [&json!([]), &link, &link]
    );
    for name in ["f", "g"] {
        assert_eq!(
            why(&project, &["file", &format!("/srv/d/{name}:1")])["line"]["written_at"],
            format!("states/dir/{name}:1")
        );
    }
}
