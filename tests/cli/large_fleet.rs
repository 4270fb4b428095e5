//! More hosts than can stay connected. Each is a local shell behind a stand-in for `ssh`.

use std::process::Command;

use saltern_testkit::{Project, Run, project};

fn fleet(size: usize) -> Project {
    let project = project!();
    project.copy("tests/bench/simulated", "bin");
    project
        .write("saltern.yaml", format!("journal: {{folder: {}}}", project.path("home").display()));
    project.write("roster", (0..size).map(|number| format!("host{number}:\n")).collect::<String>());
    project
}

/// `limit` is for `ulimit`.
fn apply(project: &Project, limit: &str, more: &[&str]) -> Run {
    let mut apply = Command::new("sh");
    apply.args(["-c", &format!(r#"ulimit {limit}; PATH=$PWD/bin:$PATH exec "$@""#), "sh"]);
    apply.arg(project.binary()).args(["apply", "main"]).args(more).current_dir(project.folder());
    apply.env("HOME", project.path("home")).output().unwrap().into()
}

fn own_file(project: &Project) -> String {
    let root = project.path("root");
    format!(
        "{}/{{{{ grains.id }}}}: {{file.managed: [contents: of {{{{ grains.id }}}}]}}\n",
        root.display()
    )
}

#[test]
fn a_fleet_runs_within_a_low_limit_on_open_files() {
    let project = fleet(30);
    project.main(&own_file(&project));
    // Thirty connections would take 120 descriptors.
    let run = apply(&project, "-n 100", &["--concurrency", "3", "--format", "json"]).exits(0);
    assert_eq!((run.changed().len(), project.sh("ls root | wc -l")), (30, "30\n".into()));
}

#[test]
fn hosts_that_wait_for_the_mine_finish_within_a_small_address_space() {
    let project = fleet(30);
    project
        .main("peers{{ salt['mine.get']('*', 'test.ping') | length }}: test.succeed_with_changes");
    apply(&project, "-v 1048576", &["--dry-run"]).exits(0).says("peers30");
}

#[test]
fn a_large_fleet_is_summed_up_by_outcome_and_its_json_has_everything() {
    let project = fleet(110);
    let fails = "{% if grains.id.endswith('7') or grains.id.endswith('8') %}\n\
        {{ grains.id }}: {test.fail_without_changes: [comment: {{ grains.id }} is full]}\n{% endif %}";
    project.main(&(own_file(&project) + fails));
    project.write("root/host50", "drifted\n");
    let run = apply(&project, "-c 0", &["--dry-run"]).exits(1);
    let summary = "\
States on each host:
  22 hosts: 1 failed, 1 to change (host7, host8, host17, host18, host27, host28 and 16 more)
  88 hosts: 1 to change (host0, host1, host2, host3, host4, host5 and 82 more)
22 of 110 hosts failed: 22 failed, 110 to change.
";
    let text = run
        .says(summary)
        .says("HOST is full")
        .says("Those of host7 follow")
        .says("-drifted")
        .stdout;
    assert!(text.lines().count() < 50, "{text}");
    let json = apply(&project, "-c 0", &["--format", "json"]).exits(1).json();
    let states = &json["hosts"]["host108"]["states"];
    assert!(states[0]["changes"]["diff"].as_str().unwrap().contains("+of host108"), "{states}");
    assert_eq!(
        [&states[1]["comment"], &states[1]["line"]],
        [&"host108 is full".into(), &serde_json::json!(3)]
    );
}
