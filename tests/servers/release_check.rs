//! Mistakes seeded in `examples/beacon`: `release check` names each, and real hosts then show it.

use saltern_testkit::{ApiServer, Fleet, Project, Run, project};

const OLD: &str = "states/beacon/init.sls";
const FRESH: &str = "releases/2.4.2/states/beacon/init.sls";
const SERVER: &str = "releases/2.4.2/states/upgrade/server.sls";
const MODULE: &str = "releases/2.4.2/_modules/beacon-2/module.yaml";

const UPGRADE: [&str; 6] = ["upgrade", "apply", "--to", "2.4.2", "--yes", "--no-cluster"];

const WIPE: &str = "systemctl disable --now beacon-agent 2>/dev/null || :
rm -rf /opt/beacon /var/lib/saltern /usr/local/bin/beaconctl /etc/beacon* /etc/systemd/system/beacon*";

const AGENT: &str = r#"
/etc/systemd/system/beacon-agent.service:
  file.managed:
    - contents: "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target"
beacon-agent:
  service.running:
    - enable: true
"#;

const MARKER: &str = "
lock:
  kubernetes.object_present:
    - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: beacon-migrating, namespace: default}}
";

const SCHEMA: &str = "
/opt/beacon/prepared:
  file.managed: [contents: 'yes']
/opt/beacon/schema:
  file.managed: [contents: '2']
";

struct Lab {
    fleet: Fleet,
    api: ApiServer,
}

/// `node1` gets the old version and is upgraded. `node2` gets a fresh install.
struct Site<'a> {
    lab: &'a Lab,
    project: Project,
}

impl Lab {
    fn start() -> Self {
        let fleet = Fleet::with_systemd(2);
        Self { api: ApiServer::in_fleet(&fleet, ApiServer::NEWEST), fleet }
    }

    /// Each edit replaces a text, or with none adds to the file.
    fn site(&self, edits: &[(&str, &str, &str)]) -> Site<'_> {
        let project = project!();
        project.copy("examples/beacon", "");
        for (file, old, new) in edits {
            let text = project.read(file);
            assert!(text.contains(old), "{file} has no {old}");
            project.write(file, if old.is_empty() { text + new } else { text.replace(old, new) });
        }
        Site { lab: self, project }
    }
}

impl Site<'_> {
    /// `line` is the text of the line that the finding must be at.
    #[track_caller]
    fn check_names(self, code: &str, file: &str, line: &str) -> Self {
        let run =
            self.project.run(&["release", "check", "releases/2.4.2", "--format", "json"]).exits(2);
        let number = self.project.read(file).lines().position(|it| it.contains(line)).unwrap() + 1;
        assert_eq!(
            run.findings().iter().collect::<std::collections::BTreeSet<_>>(),
            [&format!("{file}:{number} {code}")].into(),
            "{}",
            run.output()
        );
        self
    }

    fn on(&self, host: &str, args: &[&str]) -> Run {
        self.lab.fleet.run(
            &self.project,
            &[args, &["--target", host, "--kubeconfig", &self.lab.api.kubeconfig()]].concat(),
        )
    }

    fn sh(&self, host: &str, script: &str) -> String {
        self.lab.fleet.exec(host, script).stdout.trim().into()
    }

    fn install_old(&self) -> &Self {
        self.sh("node1", WIPE);
        self.project.sh("rm -rf home/.local");
        self.on("node1", &["apply"]).exits(0);
        self
    }

    fn upgrade(&self) -> &Self {
        self.install_old().on("node1", &UPGRADE).exits(0);
        self
    }

    /// What `look` finds after a fresh install, and after the upgrade.
    fn fresh_and_upgraded(&self, look: impl Fn(&str) -> String) -> [String; 2] {
        self.sh("node2", WIPE);
        self.on("node2", &["release", "install", "releases/2.4.2"]).exits(0);
        let fresh = look("node2");
        self.upgrade();
        [fresh, look("node1")]
    }

    fn both(&self, script: &str) -> [String; 2] {
        self.fresh_and_upgraded(|host| self.sh(host, script))
    }
}

#[test]
fn what_an_upgrade_leaves_or_forgets_is_named_and_shows_on_real_hosts() {
    let lab = Lab::start();
    let all = "cd /opt/beacon; stat -c '%n %a %U' running wanted /usr/local/bin/beaconctl; cat running wanted /usr/local/bin/beaconctl";
    let site = lab.site(&[]);
    let [fresh, upgraded] = site.both(all);
    assert!(fresh == upgraded && fresh.contains("2.4.2"), "{fresh}\n{upgraded}");
    site.install_old()
        .on("node1", &["release", "install", "releases/2.4.2"])
        .exits(2)
        .says("another version of beacon is on node1");

    let site = lab.site(&[(OLD, "", "/etc/beacon-1.conf: {file.managed: [contents: old]}")]);
    assert_eq!(
        site.check_names("leftover", OLD, "beacon-1.conf").both("cat /etc/beacon-1.conf"),
        ["", "old"]
    );

    let site = lab.site(&[(FRESH, "", "/etc/beacon.conf: {file.managed: [contents: new]}")]);
    assert_eq!(
        site.check_names("not-upgraded", FRESH, "beacon.conf").both("cat /etc/beacon.conf"),
        ["new", ""]
    );

    let site = lab.site(&[(
        FRESH,
        "    - makedirs: true",
        "    - makedirs: true\n    - mode: '0600'\n    - dir_mode: '0755'",
    )]);
    assert_eq!(
        site.check_names("not-upgraded", FRESH, "/opt/beacon/wanted:")
            .both("stat -c %a /opt/beacon/wanted"),
        ["600", "644"]
    );

    let site = lab.site(&[
        (OLD, "", "/etc/beacon.conf: {file.managed: [contents: port 1]}"),
        (FRESH, "", "/etc/beacon.conf: {file.managed: [contents: port 2]}"),
    ]);
    assert_eq!(
        site.check_names("not-upgraded", FRESH, "beacon.conf").both("cat /etc/beacon.conf"),
        ["port 2", "port 1"]
    );

    // The upgrade removes the unit's file, and leaves it running.
    let site = lab.site(&[
        (OLD, "", AGENT),
        (SERVER, "", "/etc/systemd/system/beacon-agent.service: file.absent"),
    ]);
    let found = site.project.run(&["release", "check", "releases/2.4.2"]).exits(2);
    found.says("service beacon-agent is running and enabled after the upgrade");
    assert_eq!(site.both("systemctl is-active beacon-agent"), ["inactive", "active"]);

    let site = lab.site(&[(SERVER, "", MARKER)]).check_names("leftover", SERVER, "lock:");
    let objects = |_: &str| {
        lab.api.get("/api/v1/namespaces/default/configmaps").ok()["items"]
            .as_array()
            .unwrap()
            .len()
            .to_string()
    };
    assert_eq!(site.fresh_and_upgraded(objects), ["0", "1"]);
}

#[test]
#[ignore = "slow: tests/lab/run --ignored release_check::"]
fn what_a_stop_or_an_ordinary_apply_breaks_is_named_and_shows_on_real_hosts() {
    let lab = Lab::start();
    let sound = lab.site(&[]);

    // StarlingX: the host's version is read from a cluster-wide value, which has not moved yet.
    let after_a_restart = |site: &Site| {
        site.install_old().on("node1", &[&UPGRADE[..], &["--until", "servers"]].concat()).exits(0);
        site.on("node1", &["apply"]).exits(0);
        site.sh("node1", "beaconctl start && beaconctl running")
    };
    let site = lab.site(&[
        (OLD, "'{{ version }}'", "'{{ pillar.beacon.version }}'"),
        ("pillar/beacon.sls", "", "  version: 2.4.1"),
    ]);
    let site = site.check_names("upgrade-undone", OLD, "/opt/beacon/wanted:");
    assert_eq!([&sound, &site].map(after_a_restart), ["2.4.2", "2.4.1"]);

    let client = |site: &Site| {
        site.upgrade().on("node1", &["apply"]).exits(0);
        site.sh("node1", "beaconctl --version")
    };
    let site = lab.site(&[(OLD, "    - replace: false\n", "")]).check_names(
        "upgrade-undone",
        OLD,
        "/usr/local/bin/beaconctl:",
    );
    assert_eq!([&sound, &site].map(client), ["beaconctl 2.0.0", "beaconctl 1.0.0"]);

    let migrations = |site: &Site| {
        site.install_old().on("node1", &[&UPGRADE[..], &["--until", "servers"]].concat()).exits(0);
        site.on("node1", &["abort", "--no-cluster"]).exits(0);
        site.on("node1", &UPGRADE).exits(0);
        site.sh("node1", "grep -c migrated /opt/beacon/log")
    };
    let site = lab.site(&[(SERVER, "    - onchanges:\n      - beacon: server\n", "")]).check_names(
        "unguarded-command",
        SERVER,
        "migrate:",
    );
    assert_eq!([&sound, &site].map(migrations), ["1", "2"]);

    // A folder in its place makes the second state fail once.
    let schema = |site: &Site| {
        site.install_old().sh("node1", "mkdir /opt/beacon/schema");
        site.on("node1", &UPGRADE).exits(1);
        site.sh("node1", "rmdir /opt/beacon/schema");
        site.on("node1", &["resume", "--no-cluster"]).exits(0);
        site.sh("node1", "cat /opt/beacon/schema")
    };
    let once = format!(
        "{{% if not salt['file.file_exists']('/opt/beacon/prepared') %}}{SCHEMA}{{% endif %}}"
    );
    let site = lab.site(&[(SERVER, "", &once), (FRESH, "", SCHEMA)]).check_names(
        "resume-differs",
        SERVER,
        "/opt/beacon/schema:",
    );
    assert_eq!([&lab.site(&[(SERVER, "", SCHEMA)]), &site].map(schema), ["2", ""]);

    // MetalK8s: a module that leaves out a client which hosts may have.
    let with_a_later_client = |site: &Site| {
        site.project.sh("sed -i s/2.0.0/2.5.0/ releases/2.4.2/states/upgrade/beaconctl releases/2.4.2/states/upgrade/client.sls");
        site.install_old().on("node1", &UPGRADE).status
    };
    let site = lab.site(&[(MODULE, "'>=2'", "'>=2, <2.5'")]).check_names(
        "unsupported-client",
        MODULE,
        "requires:",
    );
    assert_eq!([&sound, &site].map(with_a_later_client), [Some(0), Some(2)]);
}
