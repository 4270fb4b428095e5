//! Templates through the real binary: file sources, errors and what a template may read.

use saltern_testkit::{Project, Run, project};

/// A project that renders `states/app/conf.jinja` into `root/conf`.
fn rendering(template: &str) -> Project {
    let project = project!();
    project.write("states/app/conf.jinja", template).main(
        "{{ pillar.root }}/conf:
  file.managed:
    - source: salt://app/conf.jinja
    - template: jinja
    - context: {ports: [80], minor: 1.30}
",
    );
    project
}

#[test]
fn a_file_template_has_its_context_imports_and_functions() {
    let project = rendering(
        "{% from './map.jinja' import app with context -%}
{% do ports.append(app.port) -%}
v{{ minor }} {{ ports | join(',') }} {{ salt['cmd.run']('echo é') }}
",
    );
    project.write("states/app/map.jinja", "{% import_yaml tpldir ~ '/defaults.yaml' as app %}");
    project.write("states/app/defaults.yaml", "port: {{ 400 + 43 }}\n");
    project.apply().exits(0);
    assert_eq!(project.read("root/conf"), "v1.30 80,443 é\n");
}

#[test]
fn an_error_in_a_file_template_names_its_line_and_nothing_is_written() {
    let project = rendering("first\n{{ prots }}\n");
    let run = project.apply().exits(2).says("did you mean `ports`?");
    assert_eq!(run.findings(), ["states/app/conf.jinja:2 undefined-variable"]);
    assert!(!project.exists("root/conf"));
}

#[test]
fn all_errors_of_a_playbook_come_at_once() {
    let project = project!();
    project.write("states/lib.jinja", "{% macro state(id) %}\n{{ id }}: {{ kind }}{% endmacro %}");
    project.main("{% import 'lib.jinja' as lib %}\n{{ lib.state('a') }}\nb: {{ 1 | jsno }}\n");
    let expected = ["states/lib.jinja:2 undefined-variable", "states/main.sls:3 unknown-filter"];
    assert_eq!(project.dry_run().exits(2).findings(), expected);
}

#[test]
fn a_state_that_a_macro_wrote_is_blamed_inside_the_macro() {
    let project = project!();
    let lib = "{% macro folder(id) %}\n{{ pillar.root }}/{{ id }}:\n  file.directory:\n    \
               - mdoe: 700\n{% endmacro %}";
    project.write("states/lib.jinja", lib);
    project.main("{% from 'lib.jinja' import folder %}\n{{ folder('a') }}\n");
    assert_eq!(project.dry_run().exits(2).findings(), ["states/lib.jinja:4 unknown-argument"]);
}

#[test]
fn a_template_reads_no_file_outside_the_tree() {
    let attempts = [
        "{% include '../../private' %}",
        "{{ salt['cp.get_file_str']('salt://../private') }}",
        "{{ salt['slsutil.renderer'](pillar.root ~ '/../private') }}",
    ];
    for attempt in attempts {
        let project = rendering(attempt);
        project.write("private", "not for templates");
        let findings = project.apply().exits(2).findings();
        assert_eq!(findings, ["states/app/conf.jinja:1 outside-root"], "{attempt}");
    }
}

#[test]
fn exec_calls_the_functions_that_templates_have() {
    project!().local(&["exec", "hashutil.base64_b64encode", "text"]).exits(0).says("dGV4dA==");
}

#[test]
fn an_extra_argument_is_a_variable_only_if_the_template_reads_it() {
    let project = rendering("{% include './part' %}");
    project.write("states/app/part", "{% if false %}{{ spare }}{% endif %}{{ site.name }}");
    let main = project.read("states/main.sls") + "    - site: {name: north}\n    - spare: 1\n";
    project.main(&main).apply().exits(0);
    assert_eq!(project.read("root/conf"), "north");

    project.main(&(main.clone() + "    - defaults:\n      unread: 1\n")).apply().exits(0);

    let slip = project.main(&(main.clone() + "    - mdoe: 600\n")).apply().exits(2);
    assert_eq!(
        slip.says("did you mean `mode`?").findings(),
        ["states/main.sls:8 unknown-argument"]
    );
    for unused in ["- template: jinja", "- source: salt://app/conf.jinja"] {
        let run = project.main(&main.replace(unused, "- create: true")).apply().exits(2);
        assert_eq!(run.findings()[0], "states/main.sls:6 unknown-argument", "{unused}");
    }
}

#[test]
fn random_draws_every_item_and_no_other() {
    let project = rendering(
        "{% set drawn = [] %}{% for _ in range(200) %}{% do drawn.append('abc' | random) %}\
         {% endfor %}{{ drawn | unique | sort | join }} {{ [] | random | default('none') }}",
    );
    project.apply().exits(0);
    assert_eq!(project.read("root/conf"), "abc none");
}

#[test]
fn dig_gives_only_addresses_and_a_failure_is_no_empty_answer() {
    let project = project!();
    let dig =
        "#!/bin/sh\n[ $3 = www.test ] || exit 9\nprintf '%s\\n' web.test. 192.0.2.7 2001:db8::7";
    project.write("bin/dig", dig).sh("chmod +x bin/dig");
    let ask = |function, name| {
        let mut command = project.command(&["exec", function, name, "--local", "--format", "json"]);
        command.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
        Run::from(command.output().unwrap())
    };
    for (function, address) in [("dig.A", "192.0.2.7"), ("dig.AAAA", "2001:db8::7")] {
        let report = ask(function, "www.test").exits(0).json();
        let host = report["hosts"].as_object().unwrap().values().next().unwrap();
        assert_eq!(host["return"], serde_json::json!([address]));
    }
    ask("dig.A", "other.test").exits(1).says("dig failed for other.test");
}

#[test]
fn a_network_is_calculated_from_a_length_or_a_mask() {
    let project = rendering(
        "{% for given in [['192.0.2.77/26'], ['192.0.2.9', '255.255.0.0'], ['2001:db8::1', 32]] %}\
         {{ salt['network.calc_net'](*given) }} {% endfor %}",
    );
    project.apply().exits(0);
    assert_eq!(project.read("root/conf"), "192.0.2.64/26 192.0.0.0/16 2001:db8::/32 ");
}
