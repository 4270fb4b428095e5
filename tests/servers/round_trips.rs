//! How often a run waits for its host.

use saltern_testkit::{Fleet, Project, Run, project};

/// The grains, and the facts of all the files.
const TO_OBSERVE: usize = 2;
/// The job's two `unless`.
const PROBES: usize = 2;
/// Each of its five commands, and the facts again before three of the states that follow one.
const AROUND_COMMANDS: usize = 5 + 3;
/// The 40 writes before the commands, and the five after.
const WRITE_BATCHES: usize = 2;
/// The record of the apply, before the first change and after the last.
const RECORD: usize = 2;

fn apply(fleet: &Fleet, project: &Project, flags: &[&str]) -> Run {
    fleet.run(project, &[&["apply", "main", "--format", "json", "-v"], flags].concat())
}

fn changes_and_trips(run: &Run) -> (usize, usize) {
    let counts = run.stderr.lines().filter_map(|line| line.split_once("round_trips="));
    (run.changed().len(), counts.map(|(_, count)| count.parse::<usize>().unwrap()).sum())
}

#[test]
fn the_job_of_fifty_steps_takes_a_few_round_trips() {
    let (fleet, project) = (Fleet::start(1), project!());
    project.copy("tests/bench/workload/salt", "states");
    let changes_and_trips =
        |flags: &[&str]| changes_and_trips(&apply(&fleet, &project, flags).exits(0));
    assert_eq!(
        changes_and_trips(&[]),
        (50, TO_OBSERVE + PROBES + AROUND_COMMANDS + WRITE_BATCHES + RECORD)
    );
    assert_eq!(changes_and_trips(&[]), (0, TO_OBSERVE + PROBES));
    assert_eq!(changes_and_trips(&["--dry-run"]), (0, TO_OBSERVE + PROBES));
}

#[test]
fn edits_of_one_large_file_share_a_write_and_the_one_that_does_not_fit_is_blamed() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.sh("node1", "mount -t tmpfs -o size=1m none /srv && seq 50000 >/srv/list");
    let append =
        |id: &str, text: &str| format!("{id}: {{file.append: [name: /srv/list, text: {text}]}}\n");
    let lines: String =
        (0..100).map(|it| append(&format!("s{it}"), &format!("line{it}"))).collect();
    project.main(&lines);
    let streamed_write = 2;
    let run = apply(&fleet, &project, &[]).exits(0);
    assert_eq!(changes_and_trips(&run), (100, TO_OBSERVE + streamed_write + RECORD));
    fleet.sh("node1", "{ seq 50000; seq -f line%g 0 99; } | cmp - /srv/list");

    project.main(
        &[append("before", "one"), append("huge", &"x".repeat(600_000)), append("after", "two")]
            .concat(),
    );
    let run = apply(&fleet, &project, &[]).exits(1).says("No space left");
    assert_eq!(run.changed(), ["before", "after"]);
    fleet.sh("node1", "{ seq 50000; seq -f line%g 0 99; echo one; echo two; } | cmp - /srv/list");
}
