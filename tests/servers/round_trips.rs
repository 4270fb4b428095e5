//! How often the benchmark's job waits for its host.

use saltern_testkit::{Fleet, project};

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

#[test]
fn the_job_of_fifty_steps_takes_a_few_round_trips() {
    let (fleet, project) = (Fleet::start(1), project!());
    project.copy("tests/bench/workload/salt", "states");
    let changes_and_trips = |flags: &[&str]| {
        let args = [&["apply", "main", "--format", "json", "-v"], flags].concat();
        let run = fleet.run(&project, &args).exits(0);
        let counts = run.stderr.lines().filter_map(|line| line.split_once("round_trips="));
        (run.changed().len(), counts.map(|(_, count)| count.parse::<usize>().unwrap()).sum())
    };
    assert_eq!(
        changes_and_trips(&[]),
        (50, TO_OBSERVE + PROBES + AROUND_COMMANDS + WRITE_BATCHES + RECORD)
    );
    assert_eq!(changes_and_trips(&[]), (0, TO_OBSERVE + PROBES));
    assert_eq!(changes_and_trips(&["--dry-run"]), (0, TO_OBSERVE + PROBES));
}
