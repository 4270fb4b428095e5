//! Several minors in one command.

use saltern_testkit::Fleet;

use super::simulation::{Simulation, section};

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn control_planes_take_each_minor_and_workers_only_those_that_the_skew_policy_demands() {
    let fleet = Fleet::start(3);
    let simulation = Simulation::start(&fleet, 1, "1.31.2");
    simulation.sh("node3", "$home/make-programs 1.29.9 /usr/bin; report_kubelet 1.29.9");
    simulation.carry_in("1.34.3", "");
    simulation.run("upgrade plan --to 1.34.3").exits(2).says("name one with --via 1.32.PATCH");
    ["1.32.3", "1.32.11", "1.33.4", "1.33.5"].iter().for_each(|it| simulation.carry_in(it, ""));
    simulation
        .run("upgrade plan --to 1.34.3 --via 1.35.1")
        .exits(2)
        .says("is not on the upgrade path");

    // The last minor's problem is found before the first has begun.
    let options = "--to 1.34.3 --via 1.33.4";
    simulation.carry_in("1.34.3", "kube-scheduler");
    let refused =
        simulation.run_without_writing(&format!("upgrade apply {options} --yes")).exits(1);
    assert!(section(&refused, "Failures").contains("kube-scheduler:v1.34.3"));
    simulation.carry_in("1.34.3", "");
    simulation
        .run(&format!("upgrade plan {options} --out plan.json"))
        .exits(0)
        .says("1.31.2 -> 1.32.11 on node1\n")
        .says("1.29.9 -> 1.32.11 on node3\nand then to 1.33.4 on node1\n")
        .says("Then the stages of 1.34.3, on node1, node2, node3");

    simulation
        .run("upgrade apply --plan plan.json --yes --until fetch")
        .exits(0)
        .says("on the way to 1.34.3");
    // It stops between two minors.
    simulation.carry_in("1.33.4", "kube-scheduler");
    simulation.run("resume").exits(1).says("is at 1.32.11, and the next release has not begun");
    assert_eq!(simulation.nodes(), ["node1 v1.32.11", "node2 v1.31.2", "node3 v1.32.11"]);
    simulation.run("status").says("Next: saltern resume");
    simulation.carry_in("1.33.4", "");
    simulation.run("resume").exits(0);

    assert_eq!(simulation.nodes(), ["node1 v1.34.3", "node2 v1.34.3", "node3 v1.34.3"]);
    let (node, last) = ("kubeadm upgrade node", "restart kubelet v1.34.3");
    assert_eq!(simulation.log("node1").len(), 6);
    assert_eq!(simulation.log("node2"), [node, node, node, last]);
    assert_eq!(simulation.log("node3"), [node, "restart kubelet v1.32.11", node, node, last]);
    let cordons = |host: &str| {
        simulation.disruptions().iter().filter(|it| **it == format!("cordon {host}")).count()
    };
    assert_eq!(["node1", "node2", "node3"].map(cordons), [3, 1, 2]);
    simulation
        .run_without_writing("upgrade apply --to 1.34.3 --yes")
        .exits(0)
        .says("Nothing to do");
}
