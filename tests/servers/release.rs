//! The example product under `examples/beacon`, upgraded on three hosts and an API server.

use std::process::{Child, Command, Stdio};

use saltern_testkit::{ApiServer, Fleet, Project, Run, Running, project, wait_until};
use serde_json::{Value, json};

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
        Self::on(Fleet::start(3))
    }

    fn on(fleet: Fleet) -> Self {
        let project = project!();
        project.copy("examples/beacon", ".");
        Self::of(project, fleet)
    }

    /// `project` is a copy of the example.
    pub fn of(project: Project, fleet: Fleet) -> Self {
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
    site.on_all("test \"$(ls /var/lib/saltern)\" = applies; beaconctl --version | grep 1.0.0");
    assert_eq!(site.api.get(LEASE).status, 404);

    site.run(&["upgrade", "apply", "--plan", "plan.json", "--yes", "--until", "clients"]).exits(0);
    assert_eq!(site.versions_after_an_ordinary_apply(), ["2.4.1"; 3]);
    let canary = site.run(&["resume", "--target", "node1"]).exits(0).says("paused in servers");
    assert!(!canary.output().contains("warning"), "{}", canary.output());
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
    keeps_the_journal_of_5000_hosts(&site);
}

/// The journal is written here, as three hosts cannot make one. The cluster has only its
/// start, and the next runner copies the rest there.
fn keeps_the_journal_of_5000_hosts(site: &Site) {
    let others = (1..5000).map(|number| format!("worker-{number}.eu-north.example.test"));
    let hosts: Vec<_> = std::iter::once("node1".into()).chain(others).collect();
    let steps = ["clients", "servers"];
    let planned = steps.map(|name| json!({"name": name, "function": "salt.state", "hosts": hosts}));
    let mut entries = vec![
        json!({"entry": "opened", "format": 1, "holder": {"who": "admin@one", "pid": 41}, "has_cluster": true}),
        json!({"entry": "planned", "plan": {"sls": ["big"], "only": [], "steps": planned, "inputs": {}, "salt": "0f"}}),
    ];
    for step in steps {
        for host in &hosts {
            entries.extend(["started", "changed"].map(
                |standing| json!({"entry": "marked", "step": step, "host": host, "standing": standing}),
            ));
        }
    }
    let line = |mut entry: Value| {
        entry["at"] = "2100-01-01T00:00:00Z".into();
        format!("{entry}\n")
    };
    let journal: String = entries.into_iter().map(line).collect();
    assert!(journal.len() > 2 << 20, "it must not fit one ConfigMap");
    let first_page = json!({
        "metadata": {"name": "saltern-big-9-0", "labels": {"saltern/run": "big"}},
        "data": {"epoch": "9", "page": "0", "text": journal.split_inclusive('\n').next()},
    });
    assert_eq!(site.api.request("POST", CONFIG_MAPS, &first_page).status, 201);
    site.fleet.write("node1", "/var/lib/saltern/journal/big.9", journal);
    site.run(&["abort"]).exits(0);

    site.on_all("rm -r /var/lib/saltern");
    let status = site.run(&["status", "--format", "json"]).exits(0).json();
    assert_eq!(status["run"]["state"], "aborted");
    let last = status["run"]["steps"][1]["hosts"].as_object().unwrap();
    assert_eq!(last.values().filter(|standing| *standing == "changed").count(), 5000);
    assert!(site.run(&["status"]).exits(0).stdout.len() < 4000, "the text stays short");
}

#[test]
fn a_reboot_in_the_middle_leaves_each_host_on_its_own_version() {
    let site = Site::on(Fleet::with_systemd(3));
    let unit = "[Service]\nType=oneshot\nExecStart=/usr/local/bin/beaconctl start\n";
    site.on_all(&format!(
        "echo '{unit}' >/etc/systemd/system/beacon.service; systemctl add-wants multi-user.target beacon"
    ));
    site.run(&[&APPLY[..], &["--until", "clients"]].concat()).exits(0);
    site.run(&["resume", "--target", "node1"]).exits(0);
    site.fleet.sh("node2", "touch /opt/beacon/busy");
    let runner = Running::start(&mut site.command(&["resume", "--target", "node2"]));
    wait_until("the migration", || site.log("node2").contains("migrating"));

    // node1 has finished, node2 is in its migration, and node3 waits.
    for host in site.fleet.hosts() {
        site.fleet.sh(&host, "rm /opt/beacon/running; touch /run/old-boot");
        site.fleet.exec(&host, "systemctl reboot --force");
    }
    let is_back = "test ! -e /run/old-boot; test -s /run/sshd.pid; test -s /opt/beacon/running";
    for host in site.fleet.hosts() {
        wait_until("the boot", || site.fleet.exec(&host, is_back).status == Some(0));
    }
    runner.finish().exits(1).says("exit status 143").says("Next: saltern resume");
    assert_eq!(site.versions_after_an_ordinary_apply(), ["2.4.2", "2.4.2", "2.4.1"]);

    site.fleet.sh("node2", "rm /opt/beacon/busy");
    site.run(&["resume"]).exits(0);
    site.fleet.sh("node2", "sed -i 2d /opt/beacon/log");
    site.assert_upgraded("but for the migration that the shutdown ended");
}
