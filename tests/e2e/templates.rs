//! Templates through the real binary: file sources, errors and what a template may read.

use saltern_testkit::{Project, project};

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
