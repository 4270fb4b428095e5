//! A review gives the same results whether or not it reuses its work.

use saltern_testkit::{Project, Run, project};
use serde_json::{Value, json};

/// Ways to read a host's data, each of which tells some hosts apart. Some change it.
const READS: &[&str] = &[
    "'constant'",
    "grains.id",
    "grains.role",
    "grains.get('rack', 'none')",
    "'rack' in grains",
    "grains.disks | length",
    "grains.disks | list",
    "grains.disks | json",
    "grains.disks.sda.size",
    "grains.disks.get(1, 'none')",
    "grains.ports[0].number",
    "1 if grains.extra else 2",
    "pillar.version",
    "pillar.web.port if grains.role == 'web' else pillar.size",
    "salt['pillar.get']('web:port')",
    "salt['config.get']('size')",
    "salt['grains.filter_by']({'web': 1, 'db': 2}, 'role')",
    "salt['match.grain']('role:web')",
    "salt['file.read']('/etc/site')",
    "salt['mine.get']('role:' ~ grains.role, 'grains.items', 'grain') | list",
    "salt['slsutil.renderer'](string='{{ grains.role }}', default_renderer='jinja')",
    "salt['cp.get_file_str']('salt://map.jinja') | length",
    "salt['mine.get']('*', 'grains.items', exclude_minion=True) | list",
    "salt['pillar.get']('web', {}, merge=True).port",
    "salt['slsutil.merge']({'rack': 0}, grains).rack",
    "salt['slsutil.merge']({'rack': 0}, grains.extra) | length",
    "salt['defaults.deepcopy'](grains).disks | list",
    "opts.id",
    "imported",
    "loaded.ports",
    "pillar.users.append(grains.role)",
    "pillar.users",
    "pillar.web.update({'port': grains.role})",
    "pillar.web.port",
    "pillar.secret | upper",
];

fn fleet(seed: u64) -> Project {
    let (project, mut random) = (project!(), fastrand::Rng::with_seed(seed));
    let ids: Vec<_> = (0..12).map(|number| format!("host{number}")).collect();
    for id in &ids {
        let mut pick = |choices: Value| choices[random.usize(..2)].clone();
        let mut grains = json!({
            "role": pick(json!(["web", "db"])),
            "disks": pick(json!([{"sda": {"size": 1}, "sdb": {}}, {"sdb": {}, "sda": {"size": 1}}])),
            "ports": pick(json!([[{"number": 1}], [{"number": 2}]])),
            "extra": pick(json!([{}, {"a": 1}])),
            "version": pick(json!(["1.30", "1.3"])),
        });
        grains[pick(json!(["rack", "other"])).as_str().unwrap()] = json!("r1");
        let lookups = json!({"file.read(path=\"/etc/site\")": {"value": pick(json!(["a", "b"]))}});
        let host = json!({"id": id, "machine": true, "grains": grains, "mine_functions": null, "lookups": lookups});
        project.write(&format!("facts/hosts/{id}.json"), host.to_string());
    }
    let facts = json!({"format": 1, "saved_on": "2026-01-01", "cluster": null, "hosts": ids});
    project.write("facts/facts.json", facts.to_string());
    project
        .write("saltern.yaml", "facts: facts\nsecrets: [secret]\n")
        .write(".gitignore", "home\n");
    project.write("pillar/top.sls", "base: {'*': [site]}").write(
        "pillar/site.sls",
        "version: {{ grains.version }}\nweb: {port: {{ grains.ports[0].number }} }\n\
         size: {{ grains.extra | length }}\nusers: [ann]\nsecret: hush-hush",
    );
    project.write("states/top.sls", "base: {'*': ['part*']}");
    project
}

/// Each read is in an SLS and in a template, and a warning at its line tells what it gave.
fn write_parts(project: &Project, map: &str, mode: &str) {
    project.write("states/map.jinja", format!("{{% set imported = {map} %}}"));
    project.write("states/data.yaml", "ports: {{ grains.ports | json }}");
    for (number, read) in READS.iter().enumerate() {
        // Only where it is used, since every host that it tells apart is rendered apart.
        let load =
            if read.contains("loaded") { "{% import_yaml 'data.yaml' as loaded %}" } else { "" };
        let start = format!(
            "{{% from 'map.jinja' import imported %}}{load}{{% set it = ({read}) | string %}}"
        );
        project.write(&format!("states/conf{number}"), format!("{start}{{{{ it }}}} {mode}"));
        let states = format!(
            "{start}\n/conf{number}: {{file.managed: [source: salt://conf{number}, template: jinja]}}\n\
             {{% if 'web' in it %}}\nweb{number}: test.nop\n{{% endif %}}\n\
             say{number}: {{test.nop: [order: {{{{ ('is ' ~ it) | json }}}}]}}\n\
             run{number}: {{cmd.run: [name: {{{{ ('echo ' ~ it) | json }}}}]}}"
        );
        project.write(&format!("states/part{number:02}.sls"), states);
    }
}

#[track_caller]
fn same_either_way(project: &Project, words: &[&str]) -> Value {
    let words = [words, &["--format", "json", "--concurrency", "1"]].concat();
    let anew = Run::from(project.command(&words).env("SALTERN_NO_REUSE", "1").output().unwrap());
    let reusing = project.run(&words);
    assert_eq!((reusing.status, reusing.json()), (anew.status, anew.json()));
    anew.json()
}

#[test]
fn check_and_diff_say_the_same_with_and_without_reuse() {
    for seed in 0..2 {
        let project = fleet(seed);
        write_parts(&project, "grains.role", "old");
        let checked = same_either_way(&project, &["check"]);
        assert!(
            checked["ok"] == true && checked["diagnostics"].as_array().unwrap().len() > 50,
            "{checked}"
        );
        project.commit();
        write_parts(&project, "grains.version", "new");
        let diffed = same_either_way(&project, &["diff", "HEAD"]);
        assert!(diffed["digest"].is_string() && !diffed.to_string().contains("HUSH"), "{diffed}");
    }
}

#[test]
fn files_that_no_host_is_given_have_the_same_findings_together_as_alone() {
    let project = project!();
    project.write("states/common.sls", "base: test.nop");
    for number in 0..20 {
        let needs = ["base", "sls: common"][number % 2];
        let role = format!("include: [common]\nrole{number}: {{test.nop: [require: [{needs}]]}}");
        project.write(&format!("states/role{number}.sls"), role);
    }
    for (extra, other, findings) in [
        ("fine: test.nop", "", 0),
        ("leans: {test.nop: [require: [base]]}", "", 1),
        ("leans: {test.nop: [require_in: [test: role1]]}", "", 1),
        ("leans: {test.nop: [require: [sls: other]]}", "", 1),
        ("extend: {base: {test.nop: [order: 1]}}", "", 1),
        ("odd: {test.nop: [order: soon]}", "", 1),
        (
            "a: {file.managed: [name: /x, contents: a]}",
            "b: {file.managed: [name: /x, contents: b]}",
            0,
        ),
        ("{% do pillar.update({'a': 1}) %}", "n{{ pillar.a }}: test.nop", 1),
        ("odd: {test.nop: [order: soon]}", "include: [extra]", 1),
        ("a: {file.managed: [name: /x]}\nb: {file.absent: [name: /x]}", "c: cmd.run", 1),
        (
            "c: {cmd.run: [order: 2]}",
            "a: {file.managed: [name: /x, order: 1]}\nb: {file.absent: [name: /x]}",
            1,
        ),
        ("leans: {test.nop: [require_in: [sls: other]]}", "", 1),
        ("step: {salt.state: [tgt: '*', sls: common]}", "include: [/extra]", 0),
        ("leans: {test.nop: [require_in: [sls: other]]}", "a: {test.nop: [names: []]}", 1),
        ("leans: {test.nop: [require_in: [sls: other]]}", "a: test.nop", 1),
        ("leans: {test.nop: [prereq: [sls: other]]}", "", 1),
        ("leans: {test.nop: [require: [sls: common]]}", "", 1),
        (
            "include: [other]\na: {test.nop: [require: [sls: other]]}",
            "b: {test.nop: [require: [a]]}",
            1,
        ),
        ("include: [role3]\ntypo: test.nope", "include: [extra]\nb: {test.nop: [odd: 1]}", 1),
        ("exclude: [id: typo]", "typo: {test.nope: []}", 1),
        ("step: {salt.state: [tgt: '*', sls: missing]}", "include: [extra]", 1),
    ] {
        project.write("states/extra.sls", extra).write("states/other.sls", other);
        let checked = same_either_way(&project, &["check"]);
        assert_eq!(
            checked["diagnostics"].as_array().map_or(0, Vec::len),
            findings,
            "{extra}: {checked}"
        );
    }
}

#[test]
fn a_mistake_in_shared_states_counts_against_each_file_that_includes_them() {
    let project = fleet(0);
    project.write("states/top.sls", "base: {host1: [role0]}");
    for number in 0..20 {
        project.write(&format!("states/role{number}.sls"), "include: [common]");
    }
    project.write("states/common.sls", "/a: {file.managed: [mode: rw]}");
    let checked = same_either_way(&project, &["check"]);
    let [found] = &checked["diagnostics"].as_array().unwrap()[..] else { panic!("{checked}") };
    assert_eq!([&found["severity"], &found["code"]], ["error", "invalid-argument"]);
    assert_eq!(found["hosts"].as_array().unwrap().len(), 12, "{found}");
}

#[test]
fn a_host_that_leaves_itself_out_of_the_mine_finds_all_the_others() {
    let project = fleet(0);
    write_parts(&project, "1", "");
    for arguments in ["exclude_minion=True", "'glob', True"] {
        project.main(&format!(
            "{{% set peers = salt['mine.get']('host1*', 'grains.items', {arguments}) %}}\n\
             say: {{test.nop: [order: {{{{ grains.id }}}} sees {{{{ peers | length }}}} \
             {{{{ grains.id in peers }}}} {{{{ peers | join('+') }}}}]}}"
        ));
        let checked = same_either_way(&project, &["check", "main"]).to_string();
        for seen in ["host10 sees 2 False host1+host11", "host2 sees 3 False host1+host10+host11"] {
            assert!(checked.contains(seen), "{checked}");
        }
    }
}

#[test]
fn a_draw_and_what_comes_of_a_newer_secret_are_not_reused() {
    let project = project!();
    project.write("saltern.yaml", "secrets: [secret]").write(".gitignore", "home\n");
    project
        .write("pillar/top.sls", "base: {'*': [site]}")
        .write("pillar/site.sls", "word: hunter2hunter2\n");
    project.write("states/old.sls", "/x: {file.managed: [contents: {{ pillar.word | reverse }} ]}");
    project.write(
        "states/drawn.sls",
        "/y: {file.managed: [contents: n{{ range(100000) | random }} ]}",
    );
    project.main("include: [old]").commit();
    project.run(&["diff", "HEAD", "drawn"]).exits(0).says("+n");
    project.write("pillar/site.sls", "word: hunter2hunter2\nsecret: hunter2hunter2\n");
    project.main("include: [old]\nextend: {/x: {file.managed: [contents: new]}}");
    let diffed = same_either_way(&project, &["diff", "HEAD", "main"]).to_string();
    assert!(diffed.contains("+new") && !diffed.contains("2retnuh"), "{diffed}");
}
