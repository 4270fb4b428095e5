//! Labels, taints, cordons, lookups and waits.

use std::process::Stdio;

use saltern_testkit::Run;
use serde_json::json;

use super::cluster::Cluster;

const NODE: &str = "/api/v1/nodes/w1";

pub fn labels_and_taints_leave_the_others_alone(cluster: &Cluster) {
    cluster.add_node("w1");
    let theirs = json!([{"key": "gpu", "effect": "PreferNoSchedule"}]);
    cluster.patch(NODE, json!({"metadata": {"labels": {"zone": "a"}}, "spec": {"taints": theirs}}));
    let sls = "
minor: {kubernetes.node_label_present: [node: w1, value: 1.30]}
example.test/role: {kubernetes.node_label_present: [node: w1]}
gpu: {kubernetes.node_taint_present: [node: w1, value: 'yes']}";
    cluster.converge(sls, &["minor", "example.test/role", "gpu"]);
    let node = cluster.get(NODE);
    assert_eq!(
        node["metadata"]["labels"],
        json!({"zone": "a", "minor": "1.30", "example.test/role": ""})
    );
    assert_eq!(
        node["spec"]["taints"][1],
        json!({"key": "gpu", "value": "yes", "effect": "NoSchedule"})
    );

    let sls = "
minor: {kubernetes.node_label_absent: [node: w1]}
gpu: {kubernetes.node_taint_absent: [node: w1, effect: NoSchedule]}";
    cluster.converge(sls, &["minor", "gpu"]);
    assert_eq!(cluster.get(NODE)["spec"]["taints"], theirs);
    cluster.apply(&sls.replace("w1", "w9")).exits(1).says("there is no Node `w9`");
}

pub fn only_our_own_cordon_is_undone(cluster: &Cluster) {
    let (cordon, uncordon) = ("w1: kubernetes.node_cordoned", "w1: kubernetes.node_uncordoned");
    let is_cordoned = || cluster.get(NODE)["spec"]["unschedulable"] == true;
    let by_hand = |on: bool| cluster.patch(NODE, json!({"spec": {"unschedulable": on}}));
    cluster.converge(cordon, &["w1"]);
    assert!(is_cordoned());
    cluster.converge(uncordon, &["w1"]);
    assert!(!is_cordoned());

    // An old server keeps no record of who set a field.
    if cluster.get(NODE)["metadata"]["managedFields"].is_array() {
        cluster.apply(cordon).exits(0);
        by_hand(false);
    }
    by_hand(true);
    cluster.converge(cordon, &[]);
    cluster.converge(uncordon, &[]).1.says("saltern did not cordon it");
    assert!(is_cordoned());
    cluster.converge("w1: {kubernetes.node_uncordoned: [force: true]}", &["w1"]);
    assert!(!is_cordoned());
}

pub fn templates_look_things_up(cluster: &Cluster) {
    let sls = "
seen:
  kubernetes.object_present:
    - manifest:
        kind: ConfigMap
        data:
          nodes: {{ salt['kubernetes.nodes']('zone=a') | join(',') }}
          zone: {{ salt['kubernetes.get']('Node', 'w1').metadata.labels.zone }}
          missing: '{{ salt['kubernetes.get']('Pod', 'none') }}'
          jobs: {{ salt['kubernetes.list']('CronJob') | length }}
          served: {{ salt['kubernetes.api_versions']('Deployment')[0] }}
          version: {{ salt['kubernetes.version']()[:3] }}
";
    cluster.converge(sls, &["seen"]);
    let data = json!({"nodes": "w1", "zone": "a", "missing": "None", "jobs": "1", "served": "apps/v1", "version": "v1."});
    assert_eq!(cluster.get("/api/v1/namespaces/default/configmaps/seen")["data"], data);
}

pub fn a_wait_lasts_through_an_outage(cluster: &mut Cluster) {
    let report = |cluster: &Cluster, ready: &str| {
        let conditions = json!([{"type": "Ready", "status": ready, "message": "no CNI"}]);
        let status = json!({"conditions": conditions, "nodeInfo": {"kubeletVersion": "v9"}});
        cluster.patch(&format!("{NODE}/status"), json!({"status": status}));
    };
    report(cluster, "False");
    let run = cluster.apply("w1: {kubernetes.wait: [timeout: 1]}").exits(1);
    run.says("Node w1 to be Ready").says("Ready=False, no CNI");
    cluster
        .converge("w1: {kubernetes.wait: [fields: {'status:nodeInfo:kubeletVersion': v9}]}", &[]);
    cluster.converge("a: {kubernetes.wait: [kind: Pod, selector: app=none, deleted: true]}", &[]);

    cluster.server.stop();
    cluster
        .apply("a: {kubernetes.object_absent: [kind: Pod]}")
        .exits(1)
        .says("no answer from https://127.0.0.1");
    cluster.project.main("w1: kubernetes.wait");
    let waiting =
        cluster.command(&["apply", "main"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    cluster.server.start_again();
    report(cluster, "True");
    Run::from(waiting.unwrap().wait_with_output().unwrap()).exits(0).says("Node w1 is Ready");
}

/// The Node is simulated, and the host really reboots.
#[test]
fn a_wait_after_a_reboot_needs_a_ready_from_after_it() {
    let fleet = saltern_testkit::Fleet::with_systemd(1);
    let cluster = Cluster::in_fleet(&fleet);
    cluster.add_node("node1");
    let report = || {
        let boot_id = fleet.sh("node1", "cat /proc/sys/kernel/random/boot_id");
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"bootID": boot_id.trim()}});
        cluster.patch("/api/v1/nodes/node1/status", json!({"status": status}));
    };
    let apply = |sls: &str| {
        fleet.run(
            cluster.project.main(sls),
            &["apply", "main", "--kubeconfig", &cluster.server.kubeconfig()],
        )
    };
    let wait = "node1: {kubernetes.wait: [timeout: 2]}";
    report();
    apply(wait).exits(0);
    apply(&format!("boot: {{system.reboot: [timeout: 60]}}\n{wait}"))
        .exits(1)
        .says("from before the restart");
    report();
    apply(wait).exits(0);
}
