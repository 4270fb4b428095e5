//! Three control-plane hosts and six workers, with the runner killed on the way.

use std::os::unix::process::ExitStatusExt;

use saltern_testkit::{Fleet, Run, Running, wait_until};
use serde_json::json;

use super::simulation::{Simulation, hosts};

const APPLY: &str = "upgrade apply --to 1.34.3 --yes --set batch=2";

fn start(fleet: &Fleet) -> Simulation<'_> {
    let simulation = Simulation::start(fleet, 3, "1.33.4");
    simulation.carry_in("1.34.3", "");
    hosts(1..=9).iter().for_each(|node| simulation.add_pod(&format!("on-{node}"), node, json!({})));
    simulation
}

fn kill(runner: Running) {
    runner.signal("KILL");
    assert_eq!(runner.finish().status, None, "it had ended by itself");
}

/// The one right ending, however the run was broken up.
fn assert_upgraded_once(simulation: &Simulation) {
    let nodes = hosts(1..=9);
    assert_eq!(
        simulation.nodes(),
        nodes.iter().map(|node| format!("{node} v1.34.3")).collect::<Vec<_>>()
    );
    let all = simulation.disruptions();
    let at = |what: String| all.iter().position(|done| *done == what).unwrap();
    for node in &nodes {
        let kubeadm = if node == "node1" {
            "kubeadm upgrade apply v1.34.3 --yes"
        } else {
            "kubeadm upgrade node"
        };
        assert_eq!(simulation.log(node), [kubeadm, "restart kubelet v1.34.3"], "on {node}");
        let own: Vec<_> = all.iter().filter(|done| done.ends_with(node)).collect();
        assert_eq!(
            own,
            [&format!("cordon {node}"), &format!("evict on-{node}"), &format!("uncordon {node}")]
        );
    }
    let mut cordoned = 0;
    for done in &all {
        cordoned += i32::from(done.starts_with("cordon")) - i32::from(done.starts_with("uncordon"));
        assert!(cordoned <= 2, "{all:?}");
    }
    assert!(
        at("uncordon node4".into()) < at("cordon node5".into()),
        "the canary goes alone: {all:?}"
    );
    for (one, other) in [(5, 6), (6, 5), (7, 8), (8, 7)] {
        assert!(at(format!("cordon node{one}")) < at(format!("evict on-node{other}")), "{all:?}");
    }
    assert_eq!(simulation.cluster.project.sh("ls snapshots | wc -l"), "2\n");
    simulation.run_without_writing(APPLY).exits(0).says("Nothing to do");
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn killed_at_each_stage_the_upgrade_ends_the_same() {
    let fleet = Fleet::start(9);
    let simulation = start(&fleet);
    let kill_at = |line: &str, sign: &str| {
        let mut runner = simulation.spawn(line);
        runner.wait_for(sign);
        kill(runner);
    };
    let kill_inside = |host: &str, command: &str| {
        simulation.fault(host, &format!("hold-{command}"));
        let runner = simulation.spawn("resume");
        simulation.wait_until_held(host);
        kill(runner);
    };
    simulation.run(&format!("{APPLY} --until check/config")).exits(0);
    for stage in ["check/hosts", "snapshot", "fetch"] {
        kill_at("resume", &format!("step {stage}\n"));
    }
    kill_inside("node1", "kubeadm");
    simulation
        .run("status")
        .exits(0)
        .says("in progress")
        .says("kubeadm-upgrade in step first-control-plane is still running");
    simulation.fix("node1");
    kill_at("resume", "step kubeadm-config\n");
    for (host, command) in [("node3", "kubeadm"), ("node2", "kubelet"), ("node6", "kubelet")] {
        kill_inside(host, command);
        simulation.fix(host);
    }
    let states =
        simulation.run("exec release.state kubernetes --nodes --format json").exits(0).json();
    let states = ["node4", "node6", "node7"].map(|host| states["hosts"][host]["return"].clone());
    assert_eq!(states, ["upgraded-kubelet", "upgrading-kubelet", "waiting"]);

    simulation.block("on-node7", 2);
    let runner = simulation.spawn("resume --set drain_timeout=60");
    wait_until("the drain", || simulation.disruptions().contains(&"evict on-node8".into()));
    kill(runner);
    simulation.run("upgrade apply --to 1.34.4 --yes").exits(2).says("is in progress");
    simulation.unblock("on-node7");
    kill_at("resume", "step verify\n");
    simulation.run("resume").exits(0);
    assert_upgraded_once(&simulation);
}

/// Each runner gets a little further than it takes to open the journal.
#[test]
#[cfg(debug_assertions)]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn killed_every_few_records_the_upgrade_ends_the_same() {
    let fleet = Fleet::start(9);
    let simulation = start(&fleet);
    simulation.run(&format!("{APPLY} --until check/config")).exits(0);
    for kills in 0.. {
        let failpoint = (24 + kills % 13 + kills / 4).to_string();
        let output =
            simulation.command("resume").env("SALTERN_KILL_AT", failpoint).output().unwrap();
        if output.status.signal().is_none() {
            Run::from(output).exits(0);
            println!("killed {kills} times");
            assert!(kills > 10);
            break;
        }
    }
    assert_upgraded_once(&simulation);
}
