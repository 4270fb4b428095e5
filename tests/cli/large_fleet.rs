//! More hosts than can stay connected. Each is a local shell behind a stand-in for `ssh`.

use std::process::Command;

use saltern_testkit::{Run, project};

#[test]
fn a_fleet_runs_within_a_low_limit_on_open_files() {
    let project = project!();
    project.copy("tests/bench/simulated", "bin");
    project
        .write("saltern.yaml", format!("journal: {{folder: {}}}", project.path("home").display()));
    project.write("roster", (0..30).map(|number| format!("host{number}:\n")).collect::<String>());
    project.main(&format!(
        "{}/{{{{ grains['id'] }}}}: {{file.managed: [contents: x]}}",
        project.path("root").display()
    ));
    // Thirty connections would take 120 descriptors.
    let limited = r#"ulimit -n 100; PATH=$PWD/bin:$PATH exec "$@""#;
    let mut apply = Command::new("sh");
    apply.args(["-c", limited, "sh"]).arg(project.binary()).current_dir(project.folder());
    apply.args(["apply", "main", "--roster", "roster", "--concurrency", "3", "--format", "json"]);
    let run = Run::from(apply.env("HOME", project.path("home")).output().unwrap()).exits(0);
    assert_eq!((run.changed().len(), project.sh("ls root | wc -l")), (30, "30\n".into()));
}
