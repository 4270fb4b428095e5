//! The `etcd` module against real etcd, with TLS, over SSH.

mod backups;
mod faults;
mod members;
mod snapshots;
mod space;

use saltern_testkit::{Fleet, Project, Run, project};

/// For a host that has no member of its own to ask.
const OTHERS: &str = "endpoints: ['https://node1:2379', 'https://[2001:db8::102]:2379']";

struct Lab {
    project: Project,
    fleet: Fleet,
}

impl Lab {
    fn start(hosts: usize) -> Self {
        Self { project: project!(), fleet: Fleet::start(hosts) }
    }

    /// Each state is written as `function: [arguments]`, less the module's name.
    fn run(&self, target: &str, states: &[&str], flags: &[&str]) -> Run {
        let numbered = states.iter().enumerate();
        let sls: String = numbered.map(|(n, state)| format!("s{n}:\n  etcd.{state}\n")).collect();
        self.project.main(&sls);
        let args = ["apply", "main", "--format", "json", "--target", target];
        self.fleet.run(&self.project, &[&args, flags].concat())
    }

    fn apply(&self, target: &str, state: &str) -> Run {
        self.run(target, &[state], &[])
    }

    /// A dry run, an apply that it predicted, and an apply that changes nothing.
    #[track_caller]
    fn converge(&self, target: &str, state: &str) -> Run {
        assert_eq!(self.run(target, &[state], &["--dry-run"]).exits(0).changed(), ["s0"]);
        let applied = self.apply(target, state).exits(0);
        assert_eq!(applied.changed(), ["s0"]);
        assert_eq!(self.apply(target, state).exits(0).changed(), [""; 0]);
        applied
    }
}
