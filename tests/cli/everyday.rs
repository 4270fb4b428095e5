//! `render`, `graph`, `hosts`, `apply --id`, and the short forms of pillar, targets and rosters.

use saltern_testkit::{Project, project};
use serde_json::json;

const CHAIN: &str = "\
{% for id in ['first', 'other'] %}
{{ id }}:
  file.managed:
    - name: {{ pillar.root }}/{{ id }}
    - contents: x
{% endfor %}
second:
  file.managed:
    - name: {{ pillar.root }}/second
    - source: salt://second.j2
    - template: jinja
    - context: {port: 80}
    - require: [first]
restart:
  cmd.run:
    - name: echo >>{{ pillar.root }}/restarts
    - onchanges: [second]
";

fn chain() -> Project {
    let project = project!();
    project
        .main(CHAIN)
        .write("states/second.j2", "port {{ port }}\n")
        .write("states/top.sls", "base: {'*': [main]}");
    project
}

#[test]
fn one_id_runs_with_what_it_requires_and_its_reaction_is_not_lost() {
    let project = chain();
    project.local(&["apply", "--id", "secnod"]).exits(2).says("did you mean `second`?");
    let run = project.local(&["apply", "--id", "second", "--format", "json"]).exits(0);
    assert_eq!(run.changed(), ["first", "second"]);
    assert_eq!(run.findings(), ["states/main.sls:14 reaction-pending"]);
    assert_eq!(project.sh("ls root"), "first\nsecond\n");
    assert_eq!(project.apply().exits(0).changed(), ["other", "restart"]);
}

#[test]
fn render_gives_a_template_its_context_and_shows_the_text_behind_a_yaml_error() {
    let project = chain();
    for name in ["salt://second.j2", "states/second.j2"] {
        assert_eq!(project.local(&["render", name]).exits(0).stdout, "port 80\n");
    }
    project.write("states/bad.sls", "a: {{ 'b: c' }}\n").write("states/lone.j2", "{{ port }}");
    assert_eq!(project.local(&["render", "bad"]).exits(2).says("bad-yaml").stdout, "a: b: c\n");
    project.local(&["render", "salt://lone.j2"]).exits(2).says("--sls");
    project.local(&["render", "mian"]).exits(2).says("did you mean `main`?");
    project
        .write("pillar/top.sls", "base: {'*': [old, new]}")
        .write("saltern.yaml", "secrets: [key]");
    project
        .write("pillar/old.sls", "key: hunter{{ 2 * 11 }}\nport: {{ 1 + 1 }}\n")
        .write("pillar/new.sls", "key: changed");
    assert_eq!(
        project.local(&["render", "pillar/old.sls"]).exits(0).stdout,
        "key: ********\nport: 2\n"
    );
    assert_eq!(project.sh("ls root"), "");
}

#[test]
fn graph_draws_requisites_and_order_and_keeps_an_id_as_text() {
    let project = chain();
    let chart = project.local(&["graph"]).exits(0).stdout;
    let arrows: Vec<_> = chart.lines().filter(|line| line.contains("->")).map(str::trim).collect();
    assert_eq!(arrows, ["s1 -.-> s2", "s1 -->|require| s3", "s2 -.-> s3", "s3 -->|onchanges| s4"]);
    project.write("states/orch.sls", "'a\"]<b>':\n  salt.state: [{tgt: '*'}, {sls: main}]\n");
    let chart = project.local(&["graph", "orch"]).exits(0).stdout;
    assert_eq!(
        chart,
        "flowchart TD\n  s1[\"1. a#34;#93;#60;b#62;<br>salt.state<br>tgt: #42;<br>sls: main\"]\n"
    );
}

#[test]
fn failhard_at_the_top_is_the_default_of_that_file_alone() {
    let project = project!();
    let failing = |id: &str, more: &str| format!("{id}:\n  test.fail_without_changes: [{more}]\n");
    project.write("states/soft.sls", failing("included", "") + "failhard: test.nop\n");
    let own = [failing("excused", "{failhard: false}"), failing("stops", ""), failing("never", "")];
    project.main(&format!("failhard: true\ninclude: [soft]\n{}", own.concat()));
    let ran: Vec<_> = project.apply().exits(1).states().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(ran, ["included", "failhard", "excused", "stops"]);
}

#[test]
fn pillar_comes_from_a_file_and_from_pairs() {
    let project = project!();
    project
        .write("values.yaml", "\u{feff}web:\r\n  port: 80\r\n  name: a\r\n")
        .write("list.yaml", "- a");
    let run = project.run(&[
        "show",
        "pillar",
        "--format",
        "json",
        "--pillar",
        "@values.yaml",
        "--pillar",
        "web:port=8080",
    ]);
    assert_eq!(
        run.exits(0).json()["hosts"]["cluster"]["pillar"],
        json!({"web": {"port": 8080, "name": "a"}})
    );
    project.run(&["show", "pillar", "--pillar", "@list.yaml"]).exits(2).says("holds a list");
    project
        .run(&["show", "pillar", "--pillar", "web.port=1"])
        .exits(2)
        .says("write web:port=VALUE");
    project.run(&["show", "pillar", "--pillar", "@none"]).exits(2).says("does not exist");
}

#[test]
fn a_roster_command_runs_only_for_live_commands() {
    let project = chain();
    project
        .write("saltern.yaml", "pillar: {root: /srv}\nroster_command: touch ran; cat inventory\n")
        .commit();
    for line in ["check", "diff HEAD", "gaps"] {
        project.run(&line.split(' ').collect::<Vec<_>>()).exits(0);
    }
    assert!(!project.exists("ran"));
    project.run(&["apply"]).exits(2).says("`roster_command` failed (exit status: 1)");
    project.write("inventory", "").run(&["apply"]).exits(2).says("printed nothing");
    // `modules` contacts no host.
    let hosts =
        |target: &str| project.run(&["modules", "test", "--format", "json", "--target", target]);
    let ids = |target| {
        Vec::from_iter(hosts(target).exits(0).json()["hosts"].as_object().unwrap().keys().cloned())
    };
    project.write(
        "inventory",
        r#"{"db1": {}, "web1": {"grains": {"note": "{{ no template"}}, "web2": {}}"#,
    );
    assert_eq!(ids("db1,web2"), ["db1", "web2"]);
    project.write("chosen", "\u{feff}# today\r\n\r\nweb*\r\n");
    assert_eq!(ids("@chosen"), ["web1", "web2"]);
    hosts("db1,wbe2").exits(2).says("did you mean `web2`?");
    project.write("chosen", "# none\n");
    hosts("@chosen").exits(2).says("lists no host");
}

#[test]
fn hosts_is_one_line_a_host() {
    let project = project!();
    project.write("grains", "{id: web1, roles: [a, b], disk: {size: 8}}");
    let run = project.local(&[
        "hosts",
        "--grains",
        "grains",
        "--grain",
        "roles,disk:size",
        "--grain",
        "none",
    ]);
    assert_eq!(run.exits(0).stdout, "host  roles  disk:size  none\nweb1  a,b    8          -\n");
}

#[test]
fn render_masks_a_folded_secret_and_takes_a_path_as_it_is() {
    let project = project!();
    project.write("saltern.yaml", "secrets: [key]").write("pillar/top.sls", "base: {'*': [a]}");
    project.write("pillar/a.sls", "key: >-\n  first-half\n  second-half\nport: 1\n");
    assert_eq!(
        project.local(&["render", "pillar/a.sls"]).exits(0).stdout,
        "key: '********'\nport: 1\n"
    );
    project.write("states/app.sls", "a: test.nop\n").write("states/app/init.sls", "b: test.nop\n");
    assert_eq!(project.local(&["render", "states/app/init.sls"]).exits(0).stdout, "b: test.nop\n");
}

#[test]
fn saved_facts_never_give_way_to_live_hosts() {
    let project = project!();
    project.write("shared/a.sls", "").write("site/states/top.sls", "").write("site/values", "a: 1");
    project.write(
        "site/saltern.yaml",
        "states: [states, ../shared]\nfacts: facts\nroster_command: touch ran\n",
    );
    project.run(&["hosts", "-C", "site", "--pillar", "@values"]).exits(2).says("outside-project");
    assert!(!project.exists("site/ran"));
    project.run(&["hosts", "-C", "site", "--live"]).exits(2).says("printed nothing");
}
