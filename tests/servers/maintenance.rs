//! The `saltern cluster` commands on simulated Nodes: killed, and resumed from an empty home folder.

use std::collections::BTreeSet;

use saltern_testkit::{Fleet, Run};
use serde_json::{Value, json};

use crate::upgrade::simulation::{CONFIG_MAPS, Simulation, hosts};

const VERSION: &str = "1.34.3";
const SCHEDULER: &str = "/etc/kubernetes/manifests/kube-scheduler.yaml";

fn start(fleet: &Fleet, control_planes: usize) -> Simulation<'_> {
    let mut simulation = Simulation::start(fleet, control_planes, VERSION);
    let members = hosts(1..=control_planes);
    for host in &members {
        simulation.sh(host, &format!(
            "echo 'controlPlaneEndpoint: 192.0.2.100:6443' >>$home/init.yaml; cd /etc/kubernetes; rm pki/apiserver.*\n\
             for each in sa apiserver; do real_kubeadm certs $each; done; echo shared >pki/sa.pub; reconfigure {VERSION}\n\
             sed -n 's/^ *image: //p' manifests/etcd.yaml >$home/images"
        ));
    }
    simulation.run_static_pods(&members);
    simulation.cluster.project.write("pillar/top.sls", "base: {'*': [kubeadm]}");
    simulation.cluster.project.write("pillar/kubeadm.sls", "");
    simulation
}

fn stored(simulation: &Simulation, name: &str) -> String {
    simulation.cluster.get(&format!("{CONFIG_MAPS}/{name}"))["data"].to_string()
}

#[test]
#[ignore = "slow: tests/lab/run --ignored maintenance::"]
fn a_mistake_in_the_settings_is_refused_and_a_pod_that_does_not_start_gets_its_manifest_back() {
    let fleet = Fleet::start(1);
    let simulation = start(&fleet, 1);
    let (project, before) =
        (&simulation.cluster.project, fleet.sh("node1", &format!("cat {SCHEDULER}")));
    let with = |settings: &str| project.write("pillar/kubeadm.sls", format!("kubeadm: {settings}"));
    let reconfigure = "cluster reconfigure --yes --timeout 3";
    simulation.run(reconfigure).exits(2).says("`saltern cluster adopt` writes one");
    project.write("states/patches/scheduler.yml", "");
    for (settings, status, message) in [
        ("{kublet: {}}", 1, "did you mean `kubelet`"),
        ("{kubelet: {maxPod: 1}}", 1, "unknown field"),
        ("{config: {networking: {serviceSubnet: 10.9.0.0/16}}}", 1, "`networking` would change"),
        ("{config: {etcd: {local: {dataDir: /srv}}}}", 1, "etcd's data is in /var/lib/etcd"),
        ("{patches: 'salt://patches'}", 2, "would ignore the patch patches/scheduler.yml"),
    ] {
        with(settings);
        simulation.run_without_writing(reconfigure).exits(status).says(message);
    }

    with("{extra_args: {scheduler: {config: /no/such}}}");
    simulation
        .run(reconfigure)
        .exits(1)
        .says("The old manifest is back, and kube-scheduler is ready again");
    assert_eq!(fleet.sh("node1", &format!("cat {SCHEDULER}")), before);
    assert!(!stored(&simulation, "kubeadm-config").contains("/no/such"));

    with("{kubelet: {maxPods: 9}}");
    simulation.fault("node1", "mute-kubelet");
    simulation.run("resume --accept-changes").exits(1).says("The old configuration is back");
    assert!(!fleet.sh("node1", "cat /var/lib/kubelet/config.yaml").contains("maxPods"));
}

struct Sweep<'a> {
    simulation: Simulation<'a>,
    is_whole: bool,
}

impl Sweep<'_> {
    fn status(&self) -> Value {
        let status = self.simulation.command("status --nodes --format json").output().unwrap();
        Run::from(status).json()["run"].clone()
    }

    /// Each try is killed a few records further into the step, until it gets through.
    fn run(&self, line: &str, dangerous: &str) {
        let (mut next, mut hit) = (format!("cluster {line} --yes"), BTreeSet::new());
        let steps = match self.is_whole {
            false => vec![dangerous.to_owned()],
            true => {
                let plan = self
                    .simulation
                    .run_without_writing(&format!("cluster {line} --dry-run --format json"));
                let steps = plan.exits(0).json()["steps"].as_array().unwrap().clone();
                steps.iter().map(|step| step["step"].as_str().unwrap().to_owned()).collect()
            }
        };
        for step in &steps {
            // The step's start is stored at point 2, and a host has begun its work at point 7.
            let points = if self.is_whole { (2..999).step_by(7) } else { (7..8).step_by(1) };
            for point in points {
                let mut command = self.simulation.command(&format!("{next} --until {step}"));
                command.env("SALTERN_KILL_IN", step).env("SALTERN_KILL_AT", point.to_string());
                let run = Run::from(command.output().unwrap());
                next = "resume --nodes".into();
                if run.status.is_some_and(|it| it < 128) {
                    run.exits(0);
                    break;
                }
                let steps = self.status()["steps"].as_array().unwrap().clone();
                let running = steps.iter().filter(|it| it["state"] == "started");
                hit.extend(running.map(|it| it["step"].as_str().unwrap().to_owned()));
            }
        }
        if self.status()["state"] != "done" {
            self.simulation.run("resume --nodes").exits(0);
        }
        println!("cluster {line}: killed in {hit:?}");
        assert!(
            hit.contains(dangerous) && steps.iter().all(|step| hit.contains(step)),
            "of {steps:?}"
        );
        assert_eq!(self.status()["state"], "done");
    }

    /// Since the last call.
    fn log(&self, host: &str, word: &str) -> usize {
        let count = self.simulation.log(host).iter().filter(|line| line.contains(word)).count();
        self.simulation.sh(host, &format!("sed -i '/{word}/d' $home/log"));
        count
    }
}

/// Two control-plane hosts and a worker.
fn kill_each_procedure(is_whole: bool) {
    let fleet = Fleet::start(3);
    let sweep = Sweep { simulation: start(&fleet, 2), is_whole };
    let Simulation { cluster, etcd, .. } = &sweep.simulation;
    for host in fleet.hosts() {
        fleet.sh(&host, &format!("mkdir -p /run/systemd/system; WITH_KUBECTL=1 /opt/simulated/make-packages apt {VERSION}"));
    }
    // A kubelet reports its boot id from the start, and a host that needs no reboot keeps it.
    for host in fleet.hosts() {
        let boot = fleet.sh(&host, "cat /proc/sys/kernel/random/boot_id");
        let status = json!({"status": {"nodeInfo": {"bootID": boot.trim()}}});
        sweep.simulation.sh(&host, &format!("api PATCH nodes/$node/status '{status}'"));
    }
    let ca = fleet.sh("node1", "base64 -w 0 /opt/simulated/ca.crt");
    let public = json!({"clusters": [{"cluster": {"server": "https://192.0.2.100:6443", "certificate-authority-data": ca}}]});
    let info =
        json!({"metadata": {"name": "cluster-info"}, "data": {"kubeconfig": public.to_string()}});
    cluster.create("/api/v1/namespaces/kube-public/configmaps", info);
    let whole = sweep.simulation.nodes();

    etcd.ctl("node1", &["put", "key", "saved"]).exits(0);
    sweep.simulation.run("cluster backup --out backup.tar").exits(0);
    etcd.ctl("node1", &["put", "key", "later"]).exits(0);
    sweep.run("restore backup.tar", "swap");
    etcd.ctl("node2", &["get", "key"]).exits(0).says("saved");
    if is_whole {
        sweep.run("defrag", "defragment");
    }

    let settings = "kubeadm: {extra_args: {scheduler: {v: 3}}, kubelet: {maxPods: 9}}";
    cluster.project.write("pillar/kubeadm.sls", settings);
    sweep.run("reconfigure", "control-plane");
    fleet.sh("node2", &format!("grep -e --v=3 {SCHEDULER}"));
    fleet.sh("node3", "grep 'maxPods: 9' /var/lib/kubelet/config.yaml");
    assert!(stored(&sweep.simulation, "kubelet-config").contains("maxPods: 9"));

    cluster
        .project
        .write("saltern.yaml", "hooks: {maintenance.patch: {workers: {after_host: [noted]}}}");
    cluster.project.write("states/noted.sls", "/run/noted: file.touch");
    for due in ["node1", "node3"] {
        fleet.sh(due, "touch /run/reboot-required");
    }
    sweep.run(if is_whole { "patch --reboot" } else { "patch" }, "control-plane");
    let reboots: Vec<_> = fleet.hosts().iter().map(|host| sweep.log(host, "reboot")).collect();
    assert_eq!(reboots, [1, usize::from(is_whole), 1]);
    fleet.sh("node3", "test -e /run/noted");
    assert_eq!(sweep.simulation.nodes(), whole);

    for (host, role) in
        [("node2", " --control-plane"), ("node3", "")].into_iter().take(1 + usize::from(is_whole))
    {
        sweep.run(&format!("remove {host}"), "etcd");
        assert_eq!((sweep.simulation.nodes().len(), sweep.log(host, "reset")), (2, 1));
        assert_eq!(etcd.members("node1").len(), 1 + usize::from(role.is_empty()));
        sweep.run(&format!("add {host}{role}"), "join");
        assert_eq!((sweep.simulation.nodes(), sweep.log(host, "join")), (whole.clone(), 1));
        assert_eq!(etcd.members("node1").len(), 2);
        assert_eq!(cluster.get("/api/v1/namespaces/kube-system/secrets")["items"], json!([]));
    }
}

#[test]
fn each_procedure_is_killed_in_its_most_dangerous_step() {
    kill_each_procedure(false);
}

#[test]
#[ignore = "slow: tests/lab/run --ignored maintenance::"]
fn each_procedure_is_killed_in_every_step() {
    kill_each_procedure(true);
}

#[test]
#[ignore = "slow: tests/lab/run --ignored maintenance::"]
fn an_upgrade_patches_each_host_within_its_one_drain() {
    let fleet = Fleet::start(2);
    let simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.carry_in(VERSION, "");
    for host in fleet.hosts() {
        fleet.sh(&host, "mkdir -p /run/systemd/system; touch /run/reboot-required");
        fleet.sh(&host, &format!("/opt/simulated/make-packages apt {VERSION}"));
    }
    simulation.run(&format!("upgrade apply --to {VERSION} --set os_patch=true --yes")).exits(0);
    for host in fleet.hosts() {
        assert_eq!(simulation.log(&host).iter().filter(|it| it.contains("reboot")).count(), 1);
    }
    let drains = ["cordon node1", "uncordon node1", "cordon node2", "uncordon node2"];
    assert_eq!(simulation.disruptions(), drains);
}
