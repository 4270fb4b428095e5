//! A real API server, a project to run against it, and the server's own record of what was asked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use saltern_testkit::{ApiServer, Fleet, Project, Run, project};
use serde_json::{Value, json};

const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Request, resources: [{resources: [nodes]}]}, {level: Metadata}]";

/// One test for each server version. `tests/slow/compatibility` runs the ignored ones too.
macro_rules! on_each_version {
    ($check:ident) => {
        #[test]
        fn on_1_17() {
            $check(saltern_testkit::ApiServer::OLDEST);
        }

        #[test]
        #[ignore = "run by tests/slow/compatibility"]
        fn on_1_21() {
            $check("1.21.2");
        }

        #[test]
        #[ignore = "run by tests/slow/compatibility"]
        fn on_1_25() {
            $check("1.25.3");
        }

        #[test]
        fn on_1_34() {
            $check(saltern_testkit::ApiServer::NEWEST);
        }
    };
}
pub(crate) use on_each_version;

pub struct Cluster {
    pub server: ApiServer,
    pub project: Project,
}

impl Cluster {
    pub fn start(version: &str, flags: &[&str]) -> Self {
        Self::audited(|audit| ApiServer::with_flags(version, &[audit, flags].concat()))
    }

    pub fn in_fleet(fleet: &Fleet) -> Self {
        Self::audited(|audit| ApiServer::in_fleet_with_flags(fleet, ApiServer::NEWEST, audit))
    }

    fn audited(start: impl FnOnce(&[&str]) -> ApiServer) -> Self {
        let project = project!();
        project.write("audit.yaml", AUDIT_POLICY);
        let policy = format!("--audit-policy-file={}", project.path("audit.yaml").display());
        let log = format!("--audit-log-path={}", project.path("audit.log").display());
        Self { server: start(&[&policy, &log]), project }
    }

    /// Goes on after a failed check, so that one start of the server shows every failure.
    pub fn check(&self, checks: &[fn(&Self)]) {
        let fails = |check: &&fn(&Self)| catch_unwind(AssertUnwindSafe(|| check(self))).is_err();
        assert_eq!(checks.iter().filter(fails).count(), 0, "checks failed");
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        command.args(["--format", "json"]).env("KUBECONFIG", self.server.kubeconfig());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn apply(&self, sls: &str) -> Run {
        self.project.main(sls);
        self.run(&["apply", "main", "-vv"])
    }

    #[track_caller]
    pub fn dry_run(&self, sls: &str) -> Run {
        self.project.main(sls);
        self.writes_nothing(|| self.run(&["apply", "main", "--dry-run", "-vv"]))
    }

    /// A dry run that foretells the apply, and a second apply that writes nothing. Returns the
    /// dry run and the apply.
    #[track_caller]
    pub fn converge(&self, sls: &str, changed: &[&str]) -> (Run, Run) {
        let (dry_run, apply) = (self.dry_run(sls).exits(0), self.apply(sls).exits(0));
        assert_eq!(dry_run.changed(), changed, "{}", dry_run.stdout);
        assert_eq!(apply.changed(), changed, "{}", apply.stdout);
        let again = self.writes_nothing(|| self.apply(sls)).exits(0);
        assert!(again.changed().is_empty(), "{}", again.stdout);
        (dry_run, apply)
    }

    #[track_caller]
    pub fn writes_nothing(&self, run: impl FnOnce() -> Run) -> Run {
        let before = self.writes().len();
        let run = run();
        assert_eq!(self.writes()[before..], [""; 0], "{}", run.stdout);
        run
    }

    /// The audit log's entries for saltern.
    pub fn requests(&self) -> Vec<Value> {
        let log = self.project.read("audit.log");
        let ours = log.lines().filter(|line| line.contains(r#""userAgent":"saltern/"#));
        ours.filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Each request of saltern's that could have changed something, as `VERB PATH STATUS`.
    pub fn writes(&self) -> Vec<String> {
        let write = |event: Value| {
            let (verb, uri) = (event["verb"].as_str()?, event["requestURI"].as_str()?);
            let is_write = !matches!(verb, "get" | "list") && !uri.contains("dryRun=All");
            is_write.then(|| format!("{verb} {uri} {}", event["responseStatus"]["code"]))
        };
        self.requests().into_iter().filter_map(write).collect()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.server.get(path).ok()
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        self.server.request("POST", collection, &object).ok()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) {
        self.server.request("PATCH", path, &patch).ok();
    }

    pub fn add_node(&self, name: &str) {
        self.create("/api/v1/nodes", json!({"metadata": {"name": name}}));
    }
}
