//! Reading trees: pillar, top files, spelling and encodings.

use saltern_testkit::{Project, project};
use serde_json::{Value, json};

fn ids(project: &Project) -> Vec<Value> {
    let shown = project.local(&["show", "states", "--format", "json"]).exits(0);
    shown.states().iter().map(|state| state["id"].clone()).collect()
}

#[test]
fn a_version_or_a_mode_keeps_its_spelling() {
    let project = project!();
    project.write("pillar/top.sls", "base: {'*': [versions]}");
    project.write("pillar/versions.sls", "quoted: '1.30'\nbare: 1.30\nepoch: 1:20.3\nmode: 0640\n");
    project.main(
        "{% for key in ['quoted', 'bare', 'epoch', 'mode'] %}
{{ pillar.root }}/{{ key }}:
  file.managed:
    - contents: {{ pillar[key] }}
    - mode: {{ pillar.mode }}
{% endfor %}
{{ pillar.root }}/tag:
  file.managed:
    - contents: v{{ pillar.bare }}
",
    );
    project.apply().exits(0);
    let written = ["quoted", "bare", "epoch", "mode", "tag"];
    let written = written.map(|name| project.read(&format!("root/{name}")));
    assert_eq!(written, ["1.30\n", "1.30\n", "1:20.3\n", "0640\n", "v1.30\n"]);
    let mode = std::os::unix::fs::MetadataExt::mode(&project.path("root/mode").metadata().unwrap());
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn a_bom_and_crlf_give_the_same_result_as_a_clean_file() {
    let project = project!();
    let as_on_windows = |path, text: &str| {
        project.write(path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    };
    as_on_windows("pillar/top.sls", "base:\n  '*':\n    - site\n");
    as_on_windows("pillar/site.sls", "#!yaml\ncity: Zürich\nraw: '{{ x }}'\n");
    as_on_windows(
        "states/main.sls",
        "{{ pillar.root }}/café:\n  file.managed:\n    - contents: |\n        \
         {{ pillar.city }}\n        {{ pillar.raw }}\n",
    );
    project.apply().exits(0);
    assert_eq!(project.read("root/café"), "Zürich\n{{ x }}\n");
}

#[test]
fn an_id_with_awkward_characters_stays_text() {
    let project = project!();
    project.main(
        r#"second:
  test.nop:
    - require:
      - "-x [a] it's $(true)"
"-x [a] it's $(true)": test.nop
"#,
    );
    assert_eq!(project.apply().exits(0).states()[0]["name"], "-x [a] it's $(true)");
}

#[test]
fn a_top_file_takes_globs_includes_and_nodegroups() {
    let project = project!();
    project.write("saltern.yaml", "nodegroups:\n  everyone: '* or nobody'\n");
    project.write("states/top.sls", "include: [more]\nbase:\n  '*':\n    - roles.*\n");
    project.write("states/more.sls", "base:\n  everyone:\n    - match: nodegroup\n    - extra\n");
    for path in ["roles/web.sls", "roles/db/init.sls", "extra.sls", "unused.sls"] {
        project.write(&format!("states/{path}"), "{{ sls }}: test.nop\n");
    }
    assert_eq!(ids(&project), ["roles.db", "roles.web", "extra"]);
}

#[test]
fn a_file_under_two_names_is_read_once() {
    let project = project!();
    project.write("states/top.sls", "base: {'*': [web, web.init, web/init]}");
    project.write("states/web/init.sls", "include: [web]\nonce: test.nop\n");
    assert_eq!(ids(&project), [json!("once")]);
}

#[test]
fn arguments_that_formulas_pass_in_vain_stop_nothing() {
    let project = project!();
    project.write("root/old", "").write("root/hosts", "192.0.2.1 api\n").main(
        "old: {file: [absent, name: {{ pillar.root }}/old, contents: text]}
api: {host.present: [path: {{ pillar.root }}/hosts, ip: [], clean: true]}",
    );
    let run = project.apply().exits(0).says("`ip` is an empty list");
    assert_eq!(run.findings(), ["states/main.sls:1 no-effect"]);
    assert_eq!(run.changed(), ["old"]);

    let repository = |second| {
        let state = "deb file:/srv/deb ./: {pkgrepo.managed: [refresh: false, refresh_db: SECOND]}";
        project.main(&state.replace("SECOND", second)).run(&["check"])
    };
    repository("false").exits(0);
    repository("true").exits(2).says("is given `refresh` twice");
}
