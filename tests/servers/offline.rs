//! Offline dry runs against live ones, on real hosts and a real API server.

use saltern_testkit::{ApiServer, Etcd, Fleet, Project, REPOSITORY, Run, project};
use serde_json::{Value, json};

/// Saves the facts, and returns the live dry run, which the offline one must equal.
#[track_caller]
fn same_offline(project: &Project, live: impl Fn(&[&str]) -> Run, command: &[&str]) -> Run {
    let sls = &command[1..];
    live(&[&["facts", "save", "facts", "--observe"], sls].concat()).exits(0);
    let dry_run = [command, &["--dry-run", "--format", "json"]].concat();
    let offline = project.run(&[&dry_run[..], &["--offline", "--facts", "facts"]].concat());
    let live = live(&dry_run);
    assert_eq!(
        (offline.status, &offline.stdout),
        (live.status, &live.stdout),
        "{}",
        offline.stdout
    );
    live
}

#[test]
fn the_shipped_playbooks_give_the_same_dry_run_offline() {
    let (project, fleet) = (project!(), Fleet::start(2));
    let _etcd = Etcd::start(&fleet, "3.5", &["node1", "node2"]);
    let server = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    let kubeconfig = server.kubeconfig();
    let live =
        |args: &[&str]| fleet.run(&project, &[args, &["--kubeconfig", &kubeconfig]].concat());
    for sls in ["quickstart", "node"] {
        assert_ne!(same_offline(&project, live, &["apply", sls]).exits(0).changed(), [""; 0]);
        live(&["apply", sls]).exits(0);
        assert_eq!(same_offline(&project, live, &["apply", sls]).exits(0).changed(), [""; 0]);
    }
    same_offline(&project, live, &["orchestrate", "certs"]).exits(0);
}

const SYSTEM: &str = "
app:
  group.present: []
  user.present: [groups: [app], shell: /bin/sh]
/etc/app.conf:
  file.managed: [contents: 'port {{ pillar.get('port', 80) }}', user: app]
/etc/systemd/system/app.service:
  file.managed: [contents: ['[Service]', ExecStart=/bin/sleep 1000, '[Install]', WantedBy=multi-user.target]]
nightly:
  cron.present: [name: /bin/true, hour: 3]
net.ipv4.ip_forward:
  sysctl.present: [value: 1]
bash: pkg.installed
settings:
  kubernetes.object_present:
    - manifest: {kind: ConfigMap, metadata: {name: app, namespace: default}, data: {port: '{{ pillar.get('port', 80) }}'}}
running:
  service.running: [name: app, enable: true, watch: [file: /etc/app.conf]]
";

#[test]
fn a_later_revision_gets_its_diffs_and_restarts_from_the_saved_facts() {
    let (project, fleet) = (project!(), Fleet::with_systemd(1));
    let server = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    let kubeconfig = server.kubeconfig();
    let live =
        |args: &[&str]| fleet.run(&project, &[args, &["--kubeconfig", &kubeconfig]].concat());
    same_offline(project.main(SYSTEM), live, &["apply", "main"]).exits(0);
    live(&["apply", "main"]).exits(0);
    same_offline(&project, live, &["apply", "main"]).exits(0);

    let edited = ["apply", "main", "--dry-run", "--format", "json", "--pillar", "{port: 81}"];
    let offline = project.run(&[&edited[..], &["--offline", "--facts", "facts"]].concat());
    let told = |run: &Run| {
        Vec::from_iter(
            run.states().iter().map(|it| json!([it["id"], it["changed"], it["changes"]])),
        )
    };
    assert_eq!(told(&offline), told(&live(&edited)));
    assert_eq!(offline.changed(), ["/etc/app.conf", "settings", "running"]);
    offline.says("+port 81").says("restart");
}

#[test]
fn an_invented_cluster_serves_the_kinds_of_a_real_one() {
    let server = ApiServer::start(ApiServer::NEWEST);
    let items = |list: &Value| list.as_array().unwrap().clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let groups = items(&server.get("/apis").ok()["groups"]);
    let versions =
        groups.iter().flat_map(|it| items(&it["versions"])).map(|it| text(&it["groupVersion"]));
    let mut lines = String::new();
    for version in ["v1".into()].into_iter().chain(versions) {
        let path = if version == "v1" { "/api/v1".into() } else { format!("/apis/{version}") };
        for it in items(&server.get(&path).ok()["resources"])
            .iter()
            .filter(|it| !text(&it["name"]).contains('/'))
        {
            let scope = if it["namespaced"] == true { "Namespaced" } else { "Cluster" };
            lines += &format!("{version} {} {} {scope}\n", text(&it["kind"]), text(&it["name"]));
        }
    }
    let file = format!("{REPOSITORY}/runner/transport/src/kube/resources.txt");
    if std::env::var_os("SALTERN_UPDATE").is_some() {
        std::fs::write(&file, &lines).unwrap();
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), lines, "SALTERN_UPDATE=1 rewrites it");
}
