//! A forced roll of two nodes with a surge: its journal, and its marks on servers, ports and Nodes.

use saltern_testkit::{ApiServer, FakeCloud, Sample};
use serde_json::{Value, json};

use super::RESUME;
use crate::roll::kubelets::{Kubelets, NODES, api_server, assert_tidy, register};
use crate::roll::site::{CREATE_SERVER, DELETE_SERVER, Site};

const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";

/// Only the roll's own mark keeps `--force` from replacing a new server again.
const ROLL: [&str; 4] = ["roll", "--yes", "--force", "--max-surge=1"];

/// Killed just before its first delete, and again just after its second create.
#[test]
#[ignore = "run by tests/frozen/record"]
fn record() {
    let (api, sample) = (api_server(), Sample::to_record("roll"));
    let site = Site::new(FakeCloud::start(), Some(api.kubeconfig()));
    let group = json!({"size": 2, "user_data": "salt://join.sh", "metadata": {"team": "a"}});
    site.declare("debian-12", json!({"nodes": group}));
    Kubelets::during(&api, &site.cloud, |_| {
        site.roll(&[]).exits(0);
        site.project.write("saltern.yaml", "hooks: {roll: {nodes: {before: a, after: b}}}\n");
        site.project.write("states/a.sls", "echo before >>$HOME/log: cmd.run\n");
        site.project.write("states/b.sls", "echo after >>$HOME/log: cmd.run\n");
        sample.save_files(&site.project, "saltern.yaml states pillar");
        for (name, args, action, call) in [
            ("leaving", &ROLL[..], "hold-before", DELETE_SERVER),
            ("joining", &["resume"], "hold-after", CREATE_SERVER),
        ] {
            site.kill(args, json!({"action": action, "match": call}));
            save(&site, &api, &sample.part(name));
        }
    });
}

fn save(site: &Site, api: &ApiServer, sample: &Sample) {
    let mut servers = site.cloud.all("servers");
    for server in &mut servers {
        // The first is worked out from the ports. The second holds a token, and Nova hides it.
        server.as_object_mut().unwrap().retain(|key, _| key != "addresses" && key != "user_data");
    }
    sample.save_json("servers.json", &servers.into());
    sample.save_json("ports.json", &site.cloud.all("ports").into());
    sample.save_files(&site.project, "home/log");
    sample.save_runner(&site.project);
    sample.save_cluster(api);
    sample.save_objects(api, NODES, "");
    sample.save_objects(api, SECRETS, "bootstrap-token-");
}

fn restore(site: &Site, api: &ApiServer, sample: &Sample) {
    sample.restore_files(&site.project);
    sample.restore_runner(&site.project, None);
    sample.restore_cluster(api);
    api.request("DELETE", NODES, &Value::Null).ok();
    sample.restore_objects(api, NODES);
    sample.restore_objects(api, SECRETS);
    for mut port in sample.list("ports.json") {
        // Its server takes it again.
        port["device_id"] = "".into();
        site.cloud.post("ports", port);
    }
    site.cloud.set(json!({"next_addresses": ["127.0.9.1"]}));
    for mut server in sample.list("servers.json") {
        if server["status"] == "BUILD" {
            server["status"] = "ACTIVE".into();
            register(api, &server);
        }
        site.cloud.post("servers", server);
    }
}

#[test]
fn it_is_finished_and_no_server_is_replaced_twice() {
    let api = api_server();
    for release in Sample::each("roll") {
        for (name, creates_and_deletes) in [("leaving", "-+-"), ("joining", "-")] {
            println!("{release:?}, {name}");
            let (sample, site) =
                (release.part(name), Site::new(FakeCloud::start(), Some(api.kubeconfig())));
            release.restore_files(&site.project);
            restore(&site, &api, &sample);
            Kubelets::during(&api, &site.cloud, |_| drop(site.run(&RESUME).exits(0)));

            assert_eq!(site.story(0), creates_and_deletes);
            let left = site.servers("nodes");
            for id in made_by_last_roll(&sample.list("servers.json")) {
                assert!(left.iter().any(|server| server["id"] == *id), "{id} was replaced again");
            }
            assert_eq!(site.project.read("home/log"), "before\nafter\n");
            site.assert_whole("nodes", 2, "debian-12");
            assert_tidy(&api, &site.cloud);
            assert_eq!(site.row("nodes", &[]), "Ready 0 2 1 2 2 2", "the spec's hash still holds");
        }
    }
}

fn made_by_last_roll(servers: &[Value]) -> Vec<&Value> {
    let roll = |server: &Value| server["metadata"]["saltern_roll"].clone();
    let last = roll(servers.last().unwrap());
    servers.iter().filter(|server| roll(server) == last).map(|server| &server["id"]).collect()
}
