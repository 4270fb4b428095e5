//! `check` and a dry run say so when they have not seen what the real run does.

use saltern_testkit::{REPOSITORY, project};

use crate::orchestrate::{json, site};

#[test]
fn a_check_of_no_file_fails() {
    let project = site(&[
        (
            "pillar/top.sls",
            "base: {'*': [{% if salt['file.file_exists']('/a') %}extra{% endif %}]}",
        ),
        ("states/main.sls", "a: test.nop"),
    ]);
    project.run(&["check"]).exits(2).says("no SLS file could be checked");
}

#[test]
fn each_mistake_draws_its_one_finding() {
    let roll = std::fs::read_to_string(format!("{REPOSITORY}/playbooks/roll/init.sls")).unwrap()
        + "\nlast: cmd.rnu\n";
    let groups = "roll: {cluster: lab, groups: {workers: {role: node, size: 2, image: os, flavor: small, networks: [inner]}}}";
    let cases: [(&[(&str, &str)], &str); 6] = [
        (&[("pillar/site.sls", "db:\n\u{a0}\u{a0}port: 1\n")], "bad-yaml"),
        (
            &[
                ("saltern.yaml", "secrets: [db.password]"),
                ("pillar/site.sls", "db: {password: abcd}"),
            ],
            "invalid-setting",
        ),
        (
            &[("saltern.yaml", "hooks: {kubernetes: {wrkers: {before_host: [main]}}}")],
            "unknown-stage",
        ),
        (&[("states/roll/init.sls", &roll), ("pillar/site.sls", groups)], "unknown-state-function"),
        (
            &[
                ("states/main.sls", "a: {kubernetes.object_present: [source: salt://a.yaml]}"),
                ("states/a.yaml", "---\n# none\n"),
            ],
            "invalid-manifest",
        ),
        (
            &[
                ("states/top.sls", "base: {'*': [main, app], spare: [match: nodegroup, app]}"),
                ("states/app.sls", "b: {test.nop: [require: [a]]}"),
            ],
            "bad-target",
        ),
    ];
    let base = [
        ("states/top.sls", "base: {'*': [main]}"),
        ("states/main.sls", "a: test.nop"),
        ("pillar/top.sls", "base: {'*': [site]}"),
        ("pillar/site.sls", ""),
    ];
    for (files, code) in cases {
        let run = json(&site(&[&base, files].concat()), &["check", "--strict"]).exits(2);
        let mut findings = run.findings();
        findings.retain(|it| !it.ends_with("not-checked"));
        assert!(findings.len() == 1 && findings[0].ends_with(code), "{code}: {}", run.stdout);
    }
}

#[test]
fn a_variable_named_salt_has_no_functions() {
    let project = project!();
    project.write("states/map.jinja", "{% set salt = {'master': {'port': 1} } %}");
    project.main("{% from 'map.jinja' import salt %}\nport-{{ salt.master.port }}: test.nop");
    project.run(&["check", "--strict"]).exits(0);
}

#[test]
fn a_dry_run_warns_of_a_template_that_knows_of_it() {
    for flag in [
        "opts.test",
        "opts['test']",
        "opts.get('test')",
        "salt['config.get']('test')",
        "salt.config.get('test')",
    ] {
        let project = project!();
        project.main(&format!("a: test.nop\n{{% if not {flag} %}}\nb: test.nop\n{{% endif %}}"));
        assert_eq!(
            project.dry_run().exits(0).findings(),
            ["states/main.sls:2 not-checked"],
            "{flag}"
        );
        assert_eq!(project.apply().exits(0).findings(), [""; 0]);
    }
}

#[test]
fn a_plan_shows_its_commands_and_names_a_changed_file_by_its_place() {
    const STEPS: &str = "releases/1.0.1/states/upgrade.sls";
    let project = site(&[
        (
            "releases/1.0.1/release.yaml",
            "product: thing\nversion: 1.0.1\nfrom: 1.0.0\nobserve: echo 1.0.0\n",
        ),
        (STEPS, "step: {salt.function: [name: cmd.run, tgt: '*', arg: [echo first]]}"),
    ]);
    project
        .run(&["upgrade", "plan", "--to", "1.0.1", "--out", "plan"])
        .exits(0)
        .says("`echo first`");
    project.write(STEPS, project.read(STEPS).replace("first", "second"));
    project
        .run(&["upgrade", "apply", "--plan", "plan", "--yes"])
        .exits(2)
        .says(&format!("{STEPS} has changed"));
}

#[test]
fn a_hook_of_the_shipped_upgrade_is_checked_without_the_rest_of_it() {
    let hooks = "hooks: {kubernetes: {workers: {before_host: [hook]}}}";
    let project = site(&[("saltern.yaml", hooks), ("states/hook.sls", "a: test.nop")]);
    project.run(&["check", "--strict"]).exits(0);
    project
        .write("saltern.yaml", hooks.replace("[hook]", "[absent]"))
        .run(&["check"])
        .exits(2)
        .says("absent");
}
