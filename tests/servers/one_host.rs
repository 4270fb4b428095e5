//! Playbooks on a fleet of one, held to the promises that every state makes.

use saltern_testkit::{Fleet, Project, Run, project};

/// Enough of the host to notice a write by any system state.
const SNAPSHOT: &str = "find /etc /home /var/spool /var/lib/dpkg/status /var/lib/apt /var/cache/apt \
    /var/lib/dnf /var/cache/dnf -printf '%p %C@\\n' 2>/dev/null | sort | sha256sum";

pub struct OneHost {
    pub fleet: Fleet,
    pub project: Project,
}

impl OneHost {
    pub fn plain() -> Self {
        Self { fleet: Fleet::start(1), project: project!() }
    }

    pub fn with_systemd() -> Self {
        Self { fleet: Fleet::with_systemd(1), project: project!() }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.fleet.sh("node1", script).trim_end().to_owned()
    }

    pub fn apply(&self, sls: &str) -> Run {
        self.fleet.run(self.project.main(sls), &["apply", "main", "--format", "json"])
    }

    #[track_caller]
    pub fn dry_run(&self, sls: &str) -> Run {
        let before = self.sh(SNAPSHOT);
        let args = ["apply", "main", "--dry-run", "--format", "json"];
        let run = self.fleet.run(self.project.main(sls), &args);
        assert_eq!(self.sh(SNAPSHOT), before, "the dry run wrote:\n{}", run.output());
        run
    }

    /// Exactly these states are predicted to change, then change, and then change no more.
    #[track_caller]
    pub fn converges(&self, sls: &str, changing: &[&str]) -> Run {
        let predicted = self.dry_run(sls).exits(0);
        assert_eq!(predicted.changed(), changing, "{}", predicted.output());
        let first = self.apply(sls).exits(0);
        assert_eq!(first.changed(), changing, "{}", first.output());
        let second = self.apply(sls).exits(0);
        assert!(second.changed().is_empty(), "{}", second.output());
        predicted
    }

    /// Both kinds of run fail, and say this.
    #[track_caller]
    pub fn refuses(&self, sls: &str, reason: &str) {
        self.dry_run(sls).exits(1).says(reason);
        self.apply(sls).exits(1).says(reason);
    }

    /// What a template prints for an expression.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> String {
        let sls = format!(
            "x: {{test.show_notification: [text: {{{{ ({expression}) | string | json }}}}]}}"
        );
        self.apply(&sls).exits(0).state("x")["comment"].as_str().unwrap().to_owned()
    }
}
