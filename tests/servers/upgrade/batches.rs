//! Which workers are drained together.

use saltern_testkit::Fleet;
use serde_json::{Value, json};

use super::simulation::{Simulation, hosts};

fn tainted(simulation: &Simulation) -> Vec<String> {
    let nodes = simulation.cluster.get("/api/v1/nodes");
    let waits =
        |node: &&Value| node["spec"]["taints"].to_string().contains("saltern/awaiting-upgrade");
    let nodes = nodes["items"].as_array().unwrap().iter().filter(waits);
    nodes.map(|node| node["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn a_batch_keeps_to_one_zone_and_never_holds_all_of_a_workload() {
    let fleet = Fleet::start(6);
    let simulation = Simulation::start(&fleet, 1, "1.34.0");
    simulation.carry_in("1.34.3", "");
    for (node, zone) in hosts(2..=6).iter().zip(["a", "b", "a", "b", "a"]) {
        let labels = json!({"metadata": {"labels": {"zone": zone}}});
        simulation.cluster.patch(&format!("/api/v1/nodes/{node}"), labels);
    }
    let owner = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": true}]);
    let safe = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"});
    for node in ["node3", "node5"] {
        let metadata = json!({"ownerReferences": owner, "annotations": safe});
        let spec = json!({"volumes": [{"name": "a", "emptyDir": {}}]});
        simulation.add_pod(
            &format!("on-{node}"),
            node,
            json!({"metadata": metadata, "spec": spec}),
        );
    }
    let options = "--to 1.34.3 --set batch=100% --set batch_by=zone --set soak=1";
    simulation
        .run(&format!("upgrade plan {options}"))
        .exits(0)
        .says("on node2; then node4, node6; then node3; then node5");

    simulation.run(&format!("upgrade apply {options} --yes --until taint-workers")).exits(0);
    assert_eq!(tainted(&simulation), hosts(2..=6));
    simulation.run("abort").exits(0);
    assert!(tainted(&simulation).is_empty());

    // What goes wrong while a batch soaks keeps the next from starting.
    let pressure = |status: &str| {
        let conditions = json!([{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": status}]);
        simulation
            .cluster
            .patch("/api/v1/nodes/node1/status", json!({"status": {"conditions": conditions}}));
    };
    let before = simulation.disruptions().len();
    simulation.run(&format!("upgrade apply {options} --yes --until taint-workers")).exits(0);
    pressure("True");
    simulation.run("resume").exits(1).says("soak for 1s").says("DiskPressure");
    assert_eq!(tainted(&simulation), hosts(3..=6));
    pressure("False");
    simulation.run("resume").exits(0);
    assert!(tainted(&simulation).is_empty());
    let done = &simulation.disruptions()[before..];
    let verbs: Vec<_> = done.iter().map(|it| it.split(' ').next().unwrap()).collect();
    let one_with_a_pod = "cordon evict uncordon";
    assert_eq!(
        verbs.join(" "),
        format!(
            "cordon uncordon cordon cordon uncordon uncordon {one_with_a_pod} {one_with_a_pod}"
        )
    );
}
