//! The example product under `examples/beacon`, upgraded on three hosts and an API server.

use std::process::{Child, Command, Stdio};

use saltern_testkit::{ApiServer, Fleet, Project, Run, project, wait_until};
use serde_json::Value;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/beacon");
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/saltern";
pub const APPLY: [&str; 5] = ["upgrade", "apply", "--to", "2.4.2", "--yes"];

/// What an upgraded host has done, each thing once, and what it keeps of the run.
const UPGRADED: &str = r#"switched to 2.4.2
migrating example
migrated example
announced
2.4.2
{"format":1,"version":"2.4.2","target":null,"state":null,"run":null}
"#;

/// A customer on 2.4.1.
pub struct Site {
    pub api: ApiServer,
    pub fleet: Fleet,
    pub project: Project,
}

impl Site {
    pub fn start() -> Self {
        let (fleet, project) = (Fleet::start(3), project!());
        let copied =
            Command::new("cp").arg("-R").arg(format!("{EXAMPLE}/.")).arg(project.folder()).status();
        assert!(copied.unwrap().success());
        let site = Self { api: ApiServer::in_fleet(&fleet, ApiServer::NEWEST), fleet, project };
        site.run(&["apply"]).exits(0);
        site.on_all(
            "cp -a /opt/beacon /opt/as-installed; cp -a /usr/local/bin/beaconctl /opt/as-installed",
        );
        site
    }

    /// Back to 2.4.1, with no trace of any run.
    pub fn reset(&self) {
        self.on_all("rm -rf /opt/beacon /var/lib/saltern; cp -a /opt/as-installed /opt/beacon; cp -a /opt/beacon/beaconctl /usr/local/bin");
        for path in [
            &format!("{CONFIG_MAPS}?labelSelector=saltern%2Frun"),
            &format!("{CONFIG_MAPS}/saltern-products"),
            LEASE,
        ] {
            self.api.request("DELETE", path, &Value::Null);
        }
    }

    pub fn on_all(&self, script: &str) -> Vec<String> {
        self.fleet.hosts().iter().map(|host| self.fleet.sh(host, script)).collect()
    }

    /// Every command starts from an empty home folder, as on another admin's machine.
    pub fn command(&self, args: &[&str]) -> Command {
        let home = tempfile::tempdir_in(self.project.path("home")).unwrap().keep();
        let mut command = self
            .fleet
            .command(&self.project, &[args, &["--kubeconfig", &self.api.kubeconfig()]].concat());
        command.env("HOME", home);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    /// An upgrade whose canary is in its migration, and stays there until [`Self::end_migration`].
    pub fn start_migration(&self) -> Child {
        self.fleet.sh("node1", "touch /opt/beacon/busy");
        let runner =
            self.command(&APPLY).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the migration", || self.log("node1").contains("migrating"));
        runner
    }

    pub fn end_migration(&self) {
        self.fleet.sh("node1", "rm /opt/beacon/busy");
    }

    pub fn log(&self, host: &str) -> String {
        self.fleet.exec(host, "cat /opt/beacon/log").stdout
    }

    #[track_caller]
    pub fn assert_upgraded(&self, occasion: &str) {
        let hosts =
            self.on_all("cat /opt/beacon/log /opt/beacon/running /var/lib/saltern/products/beacon");
        assert_eq!(hosts, [UPGRADED; 3], "{occasion}");
        assert_eq!(
            self.api.get(&format!("{CONFIG_MAPS}/saltern-products")).ok()["data"]["beacon"],
            "2.4.2",
            "{occasion}"
        );
    }

    fn versions_after_an_ordinary_apply(&self) -> Vec<String> {
        self.run(&["apply"]).exits(0);
        // This is what the product does at boot.
        self.on_all("beaconctl start; printf %s $(beaconctl running)")
    }
}

#[test]
fn the_example_goes_from_plan_to_completion() {
    let site = Site::start();
    site.run(&["upgrade", "plan", "--to", "2.4.2", "--out", "plan.json"])
        .exits(0)
        .says("node1; then node2, node3");
    site.on_all("test ! -e /var/lib/saltern; beaconctl --version | grep 1.0.0");
    assert_eq!(site.api.get(LEASE).status, 404);

    site.run(&["upgrade", "apply", "--plan", "plan.json", "--yes", "--until", "clients"]).exits(0);
    assert_eq!(site.versions_after_an_ordinary_apply(), ["2.4.1"; 3]);
    site.run(&["resume", "--target", "node1"]).exits(0).says("paused in servers");
    assert_eq!(site.versions_after_an_ordinary_apply(), ["2.4.2", "2.4.1", "2.4.1"]);
    site.run(&["status"])
        .exits(0)
        .says("finished: node1")
        .says("not run: node2, node3")
        .says("Cannot be undone: servers");

    site.run(&["resume"]).exits(0);
    assert_eq!(site.versions_after_an_ordinary_apply(), ["2.4.2"; 3]);
    site.run(&APPLY).exits(0).says("Nothing to do");
    site.assert_upgraded("at the end");
    assert_eq!(site.api.get(LEASE).ok()["spec"]["holderIdentity"], "");

    // The journal is not bounded by the 1 MiB of one ConfigMap.
    let steps = "{% for n in range(30) %}\ns{{ n }}:\n  salt.function: [name: test.ping, tgt: node1, irreversible: {{ 'x' * 40000 }}]\n{% endfor %}";
    site.project.write("states/big.sls", steps);
    site.run(&["orchestrate", "big", "--deadline", "0s"]).exits(1).says("paused at the deadline");
    site.on_all("rm -r /var/lib/saltern");
    let status = site.run(&["status", "--format", "json"]).exits(0).json();
    assert_eq!(status["run"]["steps"].as_array().unwrap().len(), 30);
}
