//! What an admin can do about a drain that does not end.

use saltern_testkit::Fleet;
use serde_json::json;

use super::simulation::{Simulation, hosts};

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn a_blocked_worker_is_mended_put_last_or_overridden_and_the_others_are_left_alone() {
    let fleet = Fleet::start(7);
    let simulation = Simulation::start(&fleet, 1, "1.34.0");
    simulation.carry_in("1.34.3", "");
    // With no manifest of its own, etcd is external.
    fleet.sh("node1", "rm /etc/kubernetes/manifests/etcd.yaml");
    hosts(2..=7).iter().for_each(|node| simulation.add_pod(&format!("on-{node}"), node, json!({})));
    simulation.cluster.patch("/api/v1/nodes/node3", json!({"spec": {"unschedulable": true}}));
    ["on-node5", "on-node6"].iter().for_each(|pod| simulation.block(pod, 2));

    let stuck = simulation.run("upgrade apply --to 1.34.3 --yes").exits(1);
    stuck
        .says("budget default/on-node5 allows no disruption now")
        .says("--last node5")
        .says("Next: saltern resume");
    assert_eq!(
        simulation.log("node1")[0],
        "kubeadm upgrade apply v1.34.3 --yes --etcd-upgrade=false"
    );
    let expected = ["node3 v1.34.3 cordoned", "node4 v1.34.3", "node5 v1.34.0", "node6 v1.34.0"];
    assert_eq!(simulation.nodes()[2..6], expected);
    let version = "exec release.version kubernetes --nodes -t 'G@roles:worker' --format json";
    let versions = simulation.run(version).exits(0).json();
    assert_eq!(["node4", "node7"].map(|it| &versions["hosts"][it]["return"]), ["1.34.3", "1.34.0"]);

    let before = simulation.disruptions().len();
    simulation.unblock("on-node5");
    simulation.run("resume").exits(1).says("default/on-node6");
    simulation.run("resume --last node6").exits(1).says("default/on-node6");
    assert_eq!(simulation.nodes()[5..], ["node6 v1.34.0", "node7 v1.34.3"]);

    let overriding = "resume --set delete_pods=default/on-node6";
    simulation.run(overriding).exits(2).says("needs a reason");
    simulation.run(&format!("{overriding} --reason 'its owner agreed'")).exits(0);
    simulation
        .run("history")
        .says("--last node6")
        .says("default/on-node6, for this reason: its owner agreed");

    let later = &simulation.disruptions()[before..];
    assert!(later.iter().all(|done| done.ends_with(['5', '6', '7'])), "{later:?}");
    assert_eq!(
        later.iter().filter(|done| done.starts_with("delete")).collect::<Vec<_>>(),
        ["delete on-node6"]
    );
    hosts(2..=7).iter().for_each(|host| assert_eq!(simulation.log(host).len(), 2, "on {host}"));
    let cordoned: Vec<_> =
        simulation.nodes().into_iter().filter(|it| !it.ends_with("v1.34.3")).collect();
    assert_eq!(cordoned, ["node3 v1.34.3 cordoned"]);
}
