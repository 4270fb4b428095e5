//! Drains against real budgets, which the real disruption controller keeps. There is no kubelet:
//! the tests report the pods as ready, and give them no grace period.

use std::process::Stdio;

use saltern_testkit::{Run, free_port, wait_until};
use serde_json::{Value, json};

use crate::kubernetes::cluster::{Cluster, on_each_version};

const PODS: &str = "/api/v1/namespaces/default/pods";

on_each_version!(check_all);

fn check_all(version: &str) {
    let mut cluster = Cluster::start(version, &[]);
    cluster.server.start_controllers("disruption");
    cluster.check(&[
        budgets_are_waited_for_and_never_bypassed_unasked,
        pods_that_would_be_lost_bar_the_drain_until_allowed,
        an_eviction_that_fails_twice_is_tried_again,
        a_pod_that_a_dead_node_never_ends_is_passed_over_once_it_is_overdue,
    ]);
}

fn budgets_are_waited_for_and_never_bypassed_unasked(cluster: &Cluster) {
    cluster.add_node("w1");
    for app in ["patient", "single", "twice"] {
        add_pod(cluster, app, "w1", Some("ReplicaSet"), json!({}));
        add_budget(cluster, app, app);
    }
    add_budget(cluster, "twice-too", "twice");
    let named = |run: Run| {
        run.says("default/single (ReplicaSet single)")
            .says("budget default/single never allows a disruption")
            .says("budgets default/twice and default/twice-too overlap")
    };
    let sls = "w1: {kubernetes.node_drained: [timeout: 15]}";
    assert_eq!(named(cluster.dry_run(sls).exits(0)).state("w1")["uncertain"], true);
    cluster.run(&["exec", "kubernetes.drain_forecast", "w1"]).exits(0).says("ReplicaSet twice");

    let run = apply_while(cluster, sls, || {
        wait_until("three refusals", || answers(cluster, "patient", 429) >= 3);
        let labels = json!({"metadata": {"labels": {"app": "patient"}}});
        add_pod(cluster, "patient-2", "elsewhere", Some("ReplicaSet"), labels);
    });
    let changes = named(run.exits(1)).says("stays cordoned").state("w1")["changes"].take();
    assert_eq!(changes["evicted so far"], json!(["default/patient"]));
    assert_eq!(pods_on(cluster, "w1"), ["single", "twice"]);
    assert_eq!(answers(cluster, "twice", 500), 1);
    assert!(!cluster.writes().iter().any(|write| write.starts_with("delete")));

    let sls = "w1: {kubernetes.node_drained: [delete_pods: [default/single, default/twice]]}";
    cluster.converge(sls, &["w1"]);
    assert_eq!(pods_on(cluster, "w1"), [""; 0]);
    cluster.converge("w1: kubernetes.node_uncordoned", &["w1"]);
}

fn a_pod_that_a_dead_node_never_ends_is_passed_over_once_it_is_overdue(cluster: &Cluster) {
    cluster.add_node("dead");
    add_pod(cluster, "stuck", "dead", Some("ReplicaSet"), json!({}));
    let sls = "dead: {kubernetes.node_drained: [grace_period: 1, skip_wait_for_delete_timeout: 1, timeout: 30]}";
    assert_eq!(
        cluster.apply(sls).exits(0).state("dead")["changes"]["evicted"],
        json!(["default/stuck"])
    );
    assert_eq!(pods_on(cluster, "dead"), ["stuck"]);
}

fn pods_that_would_be_lost_bar_the_drain_until_allowed(cluster: &Cluster) {
    cluster.add_node("w2");
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}});
    let scratch = json!({"spec": {"volumes": [{"name": "a", "emptyDir": {}}]}});
    add_pod(cluster, "agent", "w2", Some("DaemonSet"), json!({}));
    add_pod(cluster, "bare", "w2", None, json!({}));
    add_pod(cluster, "cache", "w2", Some("ReplicaSet"), scratch);
    add_pod(cluster, "static", "w2", None, mirror);
    let run = cluster.writes_nothing(|| cluster.apply("w2: kubernetes.node_drained")).exits(1);
    run.says("default/bare (no controller): nothing would replace it").says("its emptyDir data");

    let sls =
        "w2: {kubernetes.node_drained: [force: true, delete_emptydir_data: true, timeout: 2]}";
    cluster.converge(sls, &["w2"]);
    assert_eq!(pods_on(cluster, "w2"), ["agent", "static"]);

    add_pod(cluster, "slow", "w2", None, json!({"spec": {"terminationGracePeriodSeconds": 600}}));
    cluster.apply(sls).exits(1).says("default/slow (no controller): still terminating");
}

/// A webhook that nobody listens for makes the real server answer 500.
fn an_eviction_that_fails_twice_is_tried_again(cluster: &Cluster) {
    cluster.add_node("w3");
    add_pod(cluster, "hooked", "w3", Some("ReplicaSet"), json!({}));
    let hooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    let hook = json!({
        "name": "down.example.test", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://127.0.0.1:{}", free_port())},
        "rules": [{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["pods/eviction"]}],
    });
    cluster.create(hooks, json!({"metadata": {"name": "down"}, "webhooks": [hook]}));
    let trial =
        json!({"apiVersion": "policy/v1beta1", "kind": "Eviction", "metadata": {"name": "none"}});
    let eviction = format!("{PODS}/none/eviction");
    wait_until("the webhook", || cluster.server.request("POST", &eviction, &trial).status == 500);
    let run = apply_while(cluster, "w3: kubernetes.node_drained", || {
        wait_until("two failures", || answers(cluster, "hooked", 500) >= 2);
        cluster.server.request("DELETE", &format!("{hooks}/down"), &Value::Null).ok();
    });
    assert_eq!(run.exits(0).state("w3")["changes"]["evicted"], json!(["default/hooked"]));
}

fn apply_while(cluster: &Cluster, sls: &str, meanwhile: impl FnOnce()) -> Run {
    cluster.project.main(sls);
    let running =
        cluster.command(&["apply", "main"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    meanwhile();
    running.unwrap().wait_with_output().unwrap().into()
}

fn answers(cluster: &Cluster, pod: &str, status: u16) -> usize {
    let wanted = format!("create {PODS}/{pod}/eviction {status}");
    cluster.writes().iter().filter(|write| **write == wanted).count()
}

fn pods_on(cluster: &Cluster, node: &str) -> Vec<String> {
    let list = cluster.get(&format!("{PODS}?fieldSelector=spec.nodeName={node}"));
    let name = |pod: &Value| pod["metadata"]["name"].as_str().unwrap().to_owned();
    list["items"].as_array().unwrap().iter().map(name).collect()
}

/// A ready pod, and its controller of the same name. `more` adds to its metadata and spec.
fn add_pod(cluster: &Cluster, name: &str, node: &str, owner: Option<&str>, more: Value) {
    let labels = json!({"app": name});
    let mut pod = json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]},
    });
    if let Some(kind) = owner {
        let collection = format!("/apis/apps/v1/namespaces/default/{}s", kind.to_lowercase());
        let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
        let owner = cluster.create(&collection, json!({"metadata": {"name": name}, "spec": spec}));
        let uid = &owner["metadata"]["uid"];
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true}]);
    }
    for (part, fields) in more.as_object().unwrap() {
        pod[part].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    }
    cluster.create(PODS, pod);
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    cluster.patch(&format!("{PODS}/{name}/status"), json!({"status": status}));
}

/// `minAvailable: 1`, once the controller has counted its pod.
fn add_budget(cluster: &Cluster, name: &str, app: &str) {
    let version = cluster.get("/apis/policy")["preferredVersion"]["version"].take();
    let budgets = format!(
        "/apis/policy/{}/namespaces/default/poddisruptionbudgets",
        version.as_str().unwrap()
    );
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": app}}});
    cluster.create(&budgets, json!({"metadata": {"name": name}, "spec": spec}));
    wait_until("the budget", || {
        cluster.get(&format!("{budgets}/{name}"))["status"]["currentHealthy"] == 1
    });
}
