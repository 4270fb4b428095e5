//! Bad input exits 2 before any host changes, and names the author's file and line.

use saltern_testkit::{Project, project};

/// Three lines that would write a file, were the run to start.
const WRITER: &str = "first:\n  file.managed:\n    - name: {{ pillar.root }}/written\n";

fn with_main(rest: &str) -> Project {
    let project = project!();
    project.main(&format!("{WRITER}{rest}"));
    project
}

/// Tries text and JSON, dry and real. `findings` are `file:line code`, and must be all there are.
#[track_caller]
fn refused_with(project: &Project, args: &[&str], findings: &[&str], words: &[&str]) {
    for mode in [&[][..], &["--dry-run"]] {
        let args = [&["apply"], args, mode].concat();
        let json = project.local(&[&args[..], &["--format", "json"]].concat()).exits(2);
        assert_eq!(json.json()["ok"], false);
        let (mut found, mut expected) = (json.findings(), findings.to_vec());
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "{}", json.output());
        let places = findings.iter().filter_map(|finding| finding.split(' ').next());
        let shown = places.filter(|place| !place.starts_with('-')).chain(words.iter().copied());
        shown.fold(project.local(&args).exits(2), |run, text| run.says(text));
        assert!(!project.exists("root/written"));
    }
}

#[track_caller]
fn refused(rest: &str, findings: &[&str], words: &[&str]) {
    refused_with(&with_main(rest), &["main"], findings, words);
}

#[test]
fn the_playbook_that_the_others_spoil_does_write() {
    let project = with_main("");
    project.apply().exits(0);
    assert!(project.exists("root/written"));
}

#[test]
fn yaml_syntax_is_placed_through_jinja() {
    let sls = "{% for n in range(5) %}\ns{{ n }}: test.nop\n{% endfor %}\n\
               b:\n  cmd.run:\n    - name: echo a: b\n";
    refused(sls, &["states/main.sls:9 bad-yaml"], &["quotes"]);
    refused("b:\n\ttest.nop: []\n", &["states/main.sls:5 bad-yaml"], &["tab"]);
}

#[test]
fn jinja_syntax() {
    refused("\n{% if %}\n", &["states/main.sls:5 template-syntax"], &[]);
}

#[test]
fn an_undefined_variable() {
    let sls = "b:\n  test.nop:\n    - name: {{ nowhere }}\n";
    refused(sls, &["states/main.sls:6 undefined-variable"], &["nowhere"]);
}

#[test]
fn a_missing_include_gets_a_suggestion() {
    let project = with_main("include:\n  - ngnix\n");
    project.write("states/nginx/init.sls", "");
    refused_with(&project, &["main"], &["states/main.sls:5 missing-sls"], &["`nginx`"]);
}

#[test]
fn a_top_file_names_a_missing_sls() {
    let project = with_main("");
    project.write("states/top.sls", "base:\n  '*':\n    - main\n    - absent\n");
    refused_with(&project, &[], &["states/top.sls:4 missing-sls"], &[]);
}

#[test]
fn a_broken_pillar_file() {
    let project = with_main("");
    project.write("pillar/top.sls", "base:\n  '*': [app]\n");
    project.write("pillar/app.sls", "port: 80\nname: 'open\n");
    refused_with(&project, &["main"], &["pillar/app.sls:2 bad-yaml"], &["quote"]);
}

#[test]
fn a_duplicate_id_names_both_places() {
    refused("first: test.nop\n", &["states/main.sls:4 duplicate-id"], &["states/main.sls:1"]);
    let project = with_main("include: [other]\n");
    project.write("states/other.sls", "\nfirst: test.nop\n");
    let finding = "states/other.sls:2 duplicate-id";
    refused_with(&project, &["main"], &[finding], &["states/main.sls:1"]);
}

#[test]
fn a_cycle_names_the_whole_loop() {
    let sls = "a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [c]]}\n\
               c: {test.nop: [onchanges: [a]]}\n";
    let whole = "`test: a` (states/main.sls:4) -> `test: b` (states/main.sls:5) -> `test: c`";
    refused(sls, &["states/main.sls:6 requisite-cycle"], &[whole]);
}

#[test]
fn a_requisite_with_the_wrong_module_gets_the_right_one() {
    let sls = "b:\n  test.nop:\n    - require:\n      - file: first\n      - pkg: first\n";
    refused(sls, &["states/main.sls:8 unknown-requisite"], &["`file: first`"]);
}

#[test]
fn an_unknown_function_or_argument() {
    let sls = "b:\n  file.mannaged: []\n";
    refused(sls, &["states/main.sls:5 unknown-state-function"], &["file.managed"]);
    refused("    - mdoe: 644\n", &["states/main.sls:4 unknown-argument"], &["`mode`"]);
}

#[test]
fn a_missing_source() {
    let sls = "    - source: salt://absent.conf\n";
    refused(sls, &["states/main.sls:4 missing-source"], &["absent.conf"]);
}

#[test]
fn a_target_that_matches_no_host() {
    let args = ["main", "--target", "no-such-host"];
    refused_with(&with_main(""), &args, &["-:null no-host-matches"], &["no-such-host"]);
}

#[test]
fn the_python_renderer_points_to_loadable_modules() {
    let project = with_main("include: [code]\n");
    project.write("states/code.sls", "#!py\ndef run(): return {}\n");
    let finding = "states/code.sls:1 unsupported-renderer";
    refused_with(&project, &["main"], &[finding], &["_modules/"]);
}

#[test]
fn all_errors_come_at_once() {
    let sls = "a:\n  test.nop:\nb:\n  test.nop:\n    - require: [c]\n\
               extend:\n  d:\n    test: []\ne:\n  file.mannaged: []\n";
    let findings = [
        "states/main.sls:5 bad-structure",
        "states/main.sls:8 unknown-requisite",
        "states/main.sls:10 unknown-extend",
        "states/main.sls:13 unknown-state-function",
    ];
    refused(sls, &findings, &[]);
}

#[test]
fn what_could_not_be_read_causes_no_further_errors() {
    let project = with_main("    - require: [lost, sls: broken]\ninclude: [broken]\n");
    project.write("states/broken.sls", "lost: 'test.nop\n");
    refused_with(&project, &["main"], &["states/broken.sls:1 bad-yaml"], &[]);
    let sls = "    - require: [cmd: reload]\nlost:\n  cmd.run:\n    name: reload\n";
    refused(sls, &["states/main.sls:6 bad-structure"], &[]);
}
