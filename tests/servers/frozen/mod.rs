//! This binary finishes the runs that released ones left: see `tests/frozen/README.md`.
//! Each `record` test makes the samples that the tests beside it use.

mod facts;
mod kubeadm;
mod orchestration;
mod release;
mod roll;

use saltern_testkit::{Fleet, Running, wait_until};

const RESUME: [&str; 2] = ["resume", "--take-over"];

fn kill(runner: Running) {
    runner.signal("KILL");
    let run = runner.finish();
    assert_eq!(run.status, None, "it had ended by itself: {}", run.output());
}

/// A command that outlives its runner leaves its status on the host.
fn wait_for_commands(fleet: &Fleet, host: &str) {
    let have_ended = "for work in /var/lib/saltern/runs/*/*/work.*; do test -s $work/status; done";
    wait_until("the command to end", || fleet.exec(host, have_ended).status == Some(0));
}
