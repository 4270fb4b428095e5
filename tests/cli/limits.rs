//! Input past each documented limit, with the runner's memory capped.

use std::process::Command;

use saltern_testkit::{Project, Run, project};

/// Of all that the process may write to, its threads' stacks too.
const MEMORY_KIB: usize = 1 << 20;

#[track_caller]
fn assert_refused(project: &Project, code: &str, words: &str) {
    assert_refused_with(project, &[], code, words);
}

#[track_caller]
fn assert_refused_with(project: &Project, variables: &[(&str, &str)], code: &str, words: &str) {
    let mut capped = Command::new("sh");
    capped.envs(variables.iter().copied());
    capped.args(["-c", &format!(r#"ulimit -d {MEMORY_KIB} && exec "$@""#), "sh"]);
    capped.arg(project.binary()).args(["apply", "main", "--local", "--format", "json"]);
    capped.current_dir(project.folder()).env("HOME", project.path("home"));
    let run = Run::from(capped.env("TOKIO_WORKER_THREADS", "2").output().unwrap());
    let findings = run.exits(2).says(words).findings();
    assert!(findings.iter().all(|found| found.ends_with(code)), "{findings:?}");
}

#[test]
fn a_huge_file_is_refused_unread() {
    let project = project!();
    let grow = |path| {
        let file = std::fs::File::create(project.write(path, "").path(path)).unwrap();
        file.set_len(8 << 30).unwrap();
    };
    grow("states/main.sls");
    assert_refused(&project, "", "MiB");
    project.main("/nowhere/a: {file.managed: [source: salt://big, template: jinja]}");
    grow("states/big");
    assert_refused(&project, "", "MiB");
}

#[test]
fn yaml_that_nests_or_multiplies_is_refused() {
    let project = project!();
    assert_refused(project.main(&format!("#!yaml\na: {}", "[".repeat(100_000))), "bad-yaml", "");
    let level = |n: usize| format!("l{}: &l{0} [{}]\n", n + 1, format!("*l{n}, ").repeat(10));
    let laughs: String = (0..30).map(level).collect();
    assert_refused(project.main(&format!("l0: &l0 [ha]\n{laughs}")), "bad-yaml", "alias");
}

#[test]
fn includes_and_requisites_without_end_are_refused() {
    let project = project!();
    for n in 0..200 {
        project.write(&format!("states/f{n}.sls"), format!("include: [f{}]", n + 1));
    }
    assert_refused(project.main("include: [f0]"), "include-depth", "100");
    let many = |state| format!("{{% for n in range(3200) %}}\n{state}\n{{% endfor %}}");
    project.write("states/lib.sls", many("a{{ n }}: test.nop"));
    let knot = &format!("include: [lib]\n{}", many("b{{ n }}: {test.nop: [require: [sls: lib]]}"));
    assert_refused(project.main(knot), "too-many-requisites", "test.nop");
}

#[test]
fn a_template_without_end_is_refused() {
    let twice = |body| {
        format!(
            "{{% for _ in range(99999) %}}{{% for _ in range(99999) %}}{body}{{% endfor %}}{{% endfor %}}"
        )
    };
    let hoarding = "{% set all = [] %}".to_owned() + &twice("{% do all.append('x' * 9999999) %}");
    let doubling =
        "{% set n = namespace(v='x') %}".to_owned() + &twice("{% set n.v = n.v ~ n.v %}");
    for (template, words) in [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(), "nested too deeply"),
        (twice(""), "still running"),
        (twice("{{ 'x' * 99999 }}"), "32 MiB"),
        (hoarding, ""),
        (doubling, "32 MiB"),
    ] {
        assert_refused(project!().main(&template), "template-limit", words);
    }
}

#[test]
fn what_many_small_steps_add_up_to_is_refused() {
    let project = project!();
    let names = "a:\n  test.nop:\n    - comment: {{ 'a' * 1000000 }}\n    - names: {{ range(5000) | map('string') | list }}";
    assert_refused(project.main(names), "memory-limit", "512 MiB");
    project.write("states/big", "{{ 'a' * 20000000 }}");
    let templates = "{% for n in range(100) %}\n/nowhere/{{ n }}: {file.managed: [source: salt://big, template: jinja]}\n{% endfor %}";
    assert_refused(project.main(templates), "template-limit", "SALTERN_MEMORY_LIMIT");
    let lists =
        "{% set all = [] %}{% for n in range(100) %}{% do all.append([n] * 1000000) %}{% endfor %}";
    // At 512 MiB these run out of steps at about the same time.
    let less = [("SALTERN_MEMORY_LIMIT", "200")];
    assert_refused_with(project.main(lists), &less, "template-limit", "200 MiB");
    let replaced = "{{ ('a' * 100000) | regex_replace('a', 'b' * 100000) | length }}";
    assert_refused(project.main(replaced), "", "MiB");
}

#[test]
fn a_replacement_that_would_fill_the_memory_fails_and_leaves_the_file() {
    let project = project!();
    project
        .write("root/file", "a".repeat(100_000))
        .main("{{ pillar.root }}/file: {file.replace: [pattern: a, repl: {{ 'b' * 100000 }} ]}");
    project.apply().exits(1).says("add more than 32 MiB");
    assert_eq!(project.read("root/file").len(), 100_000);
}
