//! Groups of nodes, with a real kube-apiserver: tokens, drains, validation and stale Nodes.

use std::sync::atomic::Ordering;

use saltern_testkit::{ApiServer, FakeCloud};
use serde_json::{Value, json};

use super::kubelets::{Kubelets, NODES, api_server, assert_tidy, names};
use super::site::{DELETE_SERVER, Site, text};

const PODS: &str = "/api/v1/namespaces/default/pods";

fn declare(site: &Site, image: &str) {
    site.declare(image, json!({"nodes": {"size": 2, "user_data": "salt://join.sh"}}));
}

fn node(api: &ApiServer, server: &Value) -> Value {
    api.get(&format!("{NODES}/{}", text(&server["name"]))).ok()
}

fn add_pod(api: &ApiServer, server: &Value) {
    let spec = json!({"nodeName": server["name"], "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]});
    api.request(
        "POST",
        PODS,
        &json!({"metadata": {"name": "app", "labels": {"app": "a"}}, "spec": spec}),
    )
    .ok();
    api.request("PATCH", &format!("{PODS}/app/status"), &json!({"status": {"phase": "Running"}}))
        .ok();
}

#[test]
fn nodes_are_replaced_through_a_real_api_server() {
    let api = api_server();
    let site = Site::new(FakeCloud::start(), Some(api.kubeconfig()));
    Kubelets::during(&api, &site.cloud, |kubelets| {
        declare(&site, "debian-12");
        let run = site.roll(&["-vv"]).exits(0);
        for server in site.servers("nodes") {
            let secret = text(&server["user_data"]).trim().rsplit('.').next().unwrap();
            assert!(secret.len() == 16 && !run.output().contains(secret), "{}", run.output());
        }
        assert_eq!(site.row("nodes", &[]), "Ready 0 2 1 2 2 2");
        an_old_node_is_drained_only_once_the_new_one_is_ready(&site, &api, kubelets);
        a_queued_server_that_vanishes_is_recorded_and_skipped(&site, &api);
        a_budget_or_an_unready_node_stops_the_roll(&site, &api);
        a_cluster_that_knows_none_of_the_servers_is_refused(&site, &api);
    });
}

fn an_old_node_is_drained_only_once_the_new_one_is_ready(
    site: &Site,
    api: &ApiServer,
    kubelets: &Kubelets,
) {
    let (old, skipped) = (site.servers("nodes"), site.cloud.writes().len());
    add_pod(api, &old[0]);
    declare(site, "debian-13");
    kubelets.are_broken.store(true, Ordering::Relaxed);
    site.roll(&["--max-surge=2", "--validation-timeout=500ms"])
        .exits(1)
        .says("last seen: it has no Node");
    assert_eq!((site.story(skipped), names(api, PODS)), ("+".into(), vec!["app".into()]));
    for server in &old {
        let spec = node(api, server)["spec"].take();
        assert!(
            spec["unschedulable"].is_null()
                && spec["taints"].to_string().contains("scheduled-for-update"),
            "{spec}"
        );
    }
    kubelets.are_broken.store(false, Ordering::Relaxed);
    kubelets.boot(api, &site.servers("nodes")[2]);
    site.run(&["resume"]).exits(0);
    assert_eq!((site.story(skipped), names(api, PODS)), ("++--".into(), vec![]));
    site.assert_whole("nodes", 2, "debian-13");
    assert_tidy(api, &site.cloud);
}

fn a_queued_server_that_vanishes_is_recorded_and_skipped(site: &Site, api: &ApiServer) {
    let (old, skipped) = (site.servers("nodes"), site.cloud.writes().len());
    declare(site, "debian-12");
    let running =
        site.hold(&["roll", "--yes"], json!({"action": "hold-before", "match": DELETE_SERVER}));
    let queued = site
        .servers("nodes")
        .into_iter()
        .find(|it| it["metadata"]["saltern_stage"] == "member")
        .unwrap();
    assert!(old.iter().any(|it| it["id"] == queued["id"]));
    site.change(&queued, "/vanish", json!({}));
    site.cloud.post("release", json!({"proceed": true}));
    let name = text(&queued["name"]);
    running.finish().exits(0).says(&format!("server {name} vanished before the roll reached it"));
    site.run(&["status"]).says(&format!("skipped   nodes/retire-{name}: the server vanished"));
    assert_eq!(site.story(skipped), "-++");
    site.assert_whole("nodes", 2, "debian-12");
    assert_tidy(api, &site.cloud);
}

fn a_budget_or_an_unready_node_stops_the_roll(site: &Site, api: &ApiServer) {
    let (old, skipped) = (site.servers("nodes"), site.cloud.writes().len());
    let [first, second] = [0, 1].map(|place| format!("--replace={}", text(&old[place]["name"])));
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": "no network"}]}});
    api.request("PATCH", &format!("{NODES}/{}/status", text(&old[1]["name"])), &status).ok();
    assert_eq!(site.row("nodes", &[]), "NotReady 0 1 1 2 2 2");
    site.roll(&[&first, "--validation-timeout=300ms"])
        .exits(1)
        .says("its Node is not Ready: no network");
    assert_eq!(site.story(skipped), "");

    add_pod(api, &old[0]);
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}});
    api.request("POST", budgets, &json!({"metadata": {"name": "keep"}, "spec": spec})).ok();
    site.roll(&[&first, &second, "--drain-timeout=1s"]).exits(1).says("default/app");
    assert!(site.story(skipped) == "-+" && site.servers("nodes")[0]["id"] == old[0]["id"]);
    api.request("DELETE", &format!("{budgets}/keep"), &Value::Null).ok();
    site.roll(&[]).exits(0);
    assert_eq!(site.story(skipped), "-+-+");
    assert_tidy(api, &site.cloud);
}

fn a_cluster_that_knows_none_of_the_servers_is_refused(site: &Site, api: &ApiServer) {
    let before = site.cloud.writes();
    api.request("DELETE", NODES, &Value::Null).ok();
    site.roll(&["--force"]).exits(2).says("nothing could be drained");
    assert_eq!(site.cloud.writes(), before);
}
