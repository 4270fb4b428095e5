//! The shipped upgrade on simulated Nodes: one control-plane host and two workers.

use saltern_testkit::{Fleet, REPOSITORY, Sample};
use serde_json::json;

use super::{RESUME, kill, wait_for_commands};
use crate::upgrade::simulation::Simulation;

const NODES: &str = "/api/v1/nodes";

fn start(fleet: &Fleet) -> Simulation<'_> {
    let simulation = Simulation::start(fleet, 1, "1.33.4");
    simulation.carry_in("1.34.3", "");
    simulation
}

/// Killed in `kubeadm upgrade apply`, and again while the first worker is cordoned.
#[test]
#[ignore = "run by tests/frozen/record"]
fn record() {
    let (fleet, sample) = (Fleet::start(3), Sample::to_record("kubeadm"));
    let simulation = start(&fleet);
    simulation.run("upgrade plan --to 1.34.3 --out plan.json").exits(0);
    sample.save_files(&simulation.cluster.project, "saltern.yaml plan.json");
    for (name, line, host, command) in [
        ("control-plane", "upgrade apply --to 1.34.3 --yes", "node1", "kubeadm"),
        ("worker", "resume", "node2", "kubelet"),
    ] {
        simulation.fault(host, &format!("hold-{command}"));
        let runner = simulation.spawn(line);
        simulation.wait_until_held(host);
        kill(runner);
        simulation.fix(host);
        wait_for_commands(&fleet, host);
        let sample = sample.part(name);
        sample.save_hosts(&fleet, "/opt/simulated/log /opt/simulated/images");
        sample.save_cluster(&simulation.cluster.server);
        sample.save_objects(&simulation.cluster.server, NODES, "");
    }
}

/// The stand-ins are not frozen. They are brought as far as they were by making the calls of
/// their log again, which writes that log anew.
const CATCH_UP: &str = r#"
cd /opt/simulated
./make-programs 1.34.3 new
cp new/kubeadm /usr/bin
mv log calls
touch log
while read -r call; do
    case $call in
    kubeadm*) $call ;;
    *) cp new/kubelet /usr/bin; systemctl restart kubelet ;;
    esac
done <calls
cmp log calls
"#;

fn restore(simulation: &Simulation, sample: &Sample) {
    sample.restore_hosts(simulation.fleet);
    sample.restore_cluster(&simulation.cluster.server);
    for node in sample.objects(NODES) {
        let name = node["metadata"]["name"].as_str().unwrap();
        simulation.fleet.sh(name, CATCH_UP);
        let marks = json!({"metadata": node["metadata"], "spec": node["spec"]});
        simulation.cluster.patch(&format!("{NODES}/{name}"), marks);
    }
}

/// `finish` takes the cluster to the end, and disrupts it just so.
fn ends_upgraded(finish: impl Fn(&Simulation, &Sample), disruptions: &str) {
    for sample in Sample::each("kubeadm") {
        let fleet = Fleet::start(3);
        let simulation = start(&fleet);
        sample.restore_files(&simulation.cluster.project);
        finish(&simulation, &sample);
        assert_eq!(simulation.nodes(), ["node1 v1.34.3", "node2 v1.34.3", "node3 v1.34.3"]);
        for (host, verb) in [("node1", "apply v1.34.3 --yes"), ("node2", "node"), ("node3", "node")]
        {
            let once = [&format!("kubeadm upgrade {verb}"), "restart kubelet v1.34.3"];
            assert_eq!(simulation.log(host), once, "on {host}");
        }
        assert_eq!(simulation.disruptions().join(", "), disruptions);
    }
}

fn resume_from(name: &str) -> impl Fn(&Simulation, &Sample) {
    move |simulation, sample| {
        restore(simulation, &sample.part(name));
        simulation.run(&RESUME.join(" ")).exits(0);
        assert!(!simulation.cluster.project.exists("snapshots"), "etcd was saved again");
    }
}

const EACH_NODE: &str =
    "cordon node1, uncordon node1, cordon node2, uncordon node2, cordon node3, uncordon node3";

#[test]
fn its_saved_plan_is_applied() {
    let apply = "upgrade apply --plan plan.json --yes";
    ends_upgraded(|simulation, _| drop(simulation.run(apply).exits(0)), EACH_NODE);
}

#[test]
fn killed_on_the_control_plane_it_is_finished() {
    ends_upgraded(resume_from("control-plane"), EACH_NODE);
}

#[test]
fn killed_on_a_cordoned_worker_it_is_finished() {
    ends_upgraded(resume_from("worker"), "uncordon node2, cordon node3, uncordon node3");
}

#[test]
fn a_project_that_copied_the_released_playbooks_still_upgrades() {
    let fleet = Fleet::start(2);
    let simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.carry_in("1.34.3", "");
    let copy = format!("cp -R {REPOSITORY}/tests/frozen/playbooks-0.1.0 states");
    simulation.cluster.project.sh(&copy);
    simulation.run("upgrade apply --to 1.34.3 --yes").exits(0);
    assert_eq!(simulation.nodes(), ["node1 v1.34.3", "node2 v1.34.3"]);
}
