//! What `upgrade plan` finds, and that `upgrade apply` refuses the same before any write.

use saltern_testkit::Fleet;
use serde_json::json;

use super::simulation::{Simulation, section};

const TROUBLE_ON_THE_CONTROL_PLANE: &str = r#"
sed -i 's/^    - kube-apiserver$/&\n    - --audit-log-path=\/log\n    - --profiling=false/' /etc/kubernetes/manifests/kube-apiserver.yaml
mkdir /etc/kubernetes/patches
echo '[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--profiling=false"}]' >/etc/kubernetes/patches/kube-apiserver+json.json
. /opt/simulated/common.sh
answer metrics 200 'apiserver_requested_deprecated_apis{group="admissionregistration.k8s.io",removed_release="1.34",resource="validatingadmissionpolicies",subresource="",version="v1beta1"} 1'
echo registry.k8s.io/pause:3.10.1 >>/opt/simulated/images"#;

#[test]
fn a_plan_from_saved_facts_equals_the_live_one() {
    let fleet = Fleet::start(2);
    let simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.carry_in("1.34.3", "");
    simulation.add_pod("bare", "node2", json!({"metadata": {"ownerReferences": []}}));
    simulation.run_without_writing("facts save facts --observe --nodes --to 1.34.3").exits(0);
    let plan = "upgrade plan --to 1.34.3 --format json";
    let live = simulation.run(plan).exits(1);
    let line = format!("{plan} --offline --facts facts");
    let offline = simulation.cluster.project.run(&line.split(' ').collect::<Vec<_>>()).exits(1);
    // The time is in the snapshot's name. The address is the roster's, which a review does not read.
    let steady = |run: &saltern_testkit::Run| {
        let lines = run.stdout.lines().filter(|line| {
            !["\"started\"", "\"address\"", "-node1-1.33.4-"].iter().any(|it| line.contains(it))
        });
        lines.map(|line| line.trim_end_matches(',').to_owned()).collect::<Vec<_>>()
    };
    assert!(steady(&offline) == steady(&live), "{}", offline.stdout);
    offline.says("pod default/bare would block the drain of node2");
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn every_problem_is_named_at_once() {
    let fleet = Fleet::start(3);
    let mut simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.carry_in("1.34.3", "");
    let fine = simulation.run_without_writing("upgrade plan --to 1.34.3").exits(0);
    assert!(fine.stdout.starts_with("No check found a problem. Checks: "), "{}", fine.stdout);
    assert!(!fine.stdout.contains("uncertain") && !fine.stdout.contains("snapshot is in"));
    fine.says("kubernetes 1.33.4 -> 1.34.3")
        .says("restarts kube-apiserver")
        .says("node1: /usr/bin/kubeadm upgrade apply v1.34.3 --yes")
        .says("Point of no return");

    simulation.carry_in("1.34.3", "pause");
    simulation.cluster.project.sh("cd folder/1.34.3; echo 0f  kubectl >>SHA256SUMS; touch kubectl");
    fleet.sh("node1", TROUBLE_ON_THE_CONTROL_PLANE);
    fleet.sh("node2", "echo registry.k8s.io/pause:3.10.1 >>/opt/simulated/images; mount -o remount,size=9m /var/lib/containerd");
    fleet.write(
        "node3",
        "/etc/default/kubelet",
        "# --cloud-config=/old\nKUBELET_EXTRA_ARGS=--register-schedulable=false\n",
    );
    simulation.add_pod("bare", "node2", json!({"metadata": {"ownerReferences": []}}));
    simulation.add_pod(
        "scratch",
        "node2",
        json!({"spec": {"volumes": [{"name": "a", "emptyDir": {}}]}}),
    );
    simulation.add_pod("single", "node3", json!({}));
    simulation.block("single", 1);
    let down = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "message": "silent"}]}});
    simulation.cluster.patch("/api/v1/nodes/node3/status", down);

    for (line, is_plan) in
        [("upgrade plan --to 1.34.3", true), ("upgrade apply --to 1.34.3 --yes", false)]
    {
        let run = simulation.run_without_writing(line).exits(1);
        let failures = section(&run, "Failures");
        for problem in [
            "Node node3 is not Ready: silent",
            "node1: kubeadm.manifests_unedited",
            "kube-apiserver is about to lose the flag --audit-log-path",
            "validatingadmissionpolicies in admissionregistration.k8s.io/v1beta1",
            "node3: kubeadm.images_available",
            "the image registry.k8s.io/pause:3.10.1 is missing",
            "folder/1.34.3/kubectl differs from its line in SHA256SUMS",
            "/var/lib/containerd has 9 MiB free",
            "--register-schedulable, in /etc/default/kubelet",
            "pod default/bare would block the drain of node2: nothing would replace it",
            "ReplicaSet default/scratch would block the drain of node2: its emptyDir",
            "budget default/single never allows a disruption",
        ] {
            assert!(failures.contains(problem), "no `{problem}` in {failures}");
        }
        assert!(
            !failures.contains("--profiling") && !failures.contains("--cloud-config"),
            "{failures}"
        );
        assert_eq!(run.stdout.contains("workers"), is_plan, "only a plan goes on to the steps");
    }
    let failures = |allowing: &str| {
        let run = simulation.run(&format!("upgrade plan --to 1.34.3 {allowing}")).exits(1);
        let problems = ["--audit-log-path", "default/bare", "default/scratch", "default/single"];
        assert!(section(&run, "Warnings").contains("allowed: "));
        problems.map(|problem| section(&run, "Failures").contains(problem))
    };
    assert_eq!(failures("--set allow=lost-edits,blocked-drains"), [false, true, true, false]);
    assert_eq!(
        failures(
            "--set allow=bare-pods --set allow_emptydir=app=scratch --set allow_budgets=default/single"
        ),
        [true, false, false, false]
    );

    // Neither a host that does not answer nor a kubelet that cannot be asked hides anything.
    fleet.stop("node3");
    simulation.cluster.project.sh("echo >>folder/1.34.3/kubelet");
    let run = simulation.run("upgrade plan --to 1.34.3").exits(1);
    assert!(section(&run, "Warnings").contains("could not check the flags against kubelet 1.34.3"));
    assert!(
        ["node3: ", "--audit-log-path", "9 MiB"]
            .iter()
            .all(|it| section(&run, "Failures").contains(it))
    );
    let checks = &simulation.run("upgrade plan --to 1.34.3 --format json").json()["checks"];
    assert_eq!(checks["unknown"], 5, "two on each of two hosts, and the third host");

    simulation.etcd.stop("node1");
    simulation.cluster.project.write("roster", "node1: node1\nnode2: {host: node2, user: admin}\n");
    simulation
        .run("upgrade plan --to 1.34.3")
        .exits(1)
        .says("node1: etcd.healthy")
        .says("the login is not root")
        .says("keep their version: node3");
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn each_minor_has_a_folder_and_a_fault_belongs_to_a_pair_of_versions() {
    let fleet = Fleet::start(1);
    let simulation = Simulation::start(&fleet, 1, "1.28.1");
    let pretend = |version: &str| {
        let form = format!(
            "s,kubeadm.k8s.io/v1beta.,kubeadm.k8s.io/v1beta{},",
            if version < "1.31" { 3 } else { 4 }
        );
        fleet.sh("node1", &format!(
            ". /opt/simulated/common.sh; $home/make-programs {version} /usr/bin; report_kubelet {version}; \
             run_control_plane {version}; store_config {version}; \
             api PUT $stored \"$(api GET $stored | sed '{form}')\""
        ))
    };
    let plan = |source: &str, target: &str| {
        pretend(source);
        simulation.carry_in(target, "");
        simulation.run(&format!("upgrade plan --to {target} -v"))
    };
    plan("1.28.1", "1.28.4")
        .exits(0)
        .says("kubeadm#2957")
        .says("apply v1.28.4 --yes --etcd-upgrade=false");
    let plain = plan("1.28.3", "1.28.4").exits(0).output();
    assert!(!plain.contains("#2957") && !plain.contains("etcd-upgrade"), "{plain}");
    plan("1.34.3", "1.34.1").exits(2).says("downgrade");

    // kubeadm has written this flag, and its next minor removes it from its own file alone.
    let pause = "--pod-infra-container-image";
    fleet.sh("node1", &format!("grep -e {pause} /var/lib/kubelet/kubeadm-flags.env"));
    fleet.sh("node1", "mount -t cgroup2 cgroup2 /sys/fs/cgroup");
    plan("1.34.3", "1.35.0").exits(0).says("kubeadm#3279");
    fleet.write("node1", "/etc/default/kubelet", format!("KUBELET_EXTRA_ARGS={pause}=a\n"));
    fleet.sh("node1", "mount -t tmpfs tmpfs /sys/fs/cgroup");
    let runtime =
        json!({"status": {"nodeInfo": {"containerRuntimeVersion": "containerd://1.7.28"}}});
    simulation.cluster.patch("/api/v1/nodes/node1/status", runtime);
    let run = plan("1.38.2", "1.39.1").exits(1);
    for problem in [&format!("{pause}, in /etc/default/kubelet"), "cgroup v1", "containerd 1.7.28"]
    {
        assert!(section(&run, "Failures").contains(problem), "{problem}");
    }
    assert!(section(&run, "Warnings").contains("no upgrade notes for 1.39"));
    simulation
        .run("upgrade plan --to 1.99.0")
        .exits(2)
        .says("there is no release for version 1.99.0");

    // Notes in their first form.
    let project = &simulation.cluster.project;
    project.write(
        "releases/1.35/release.yaml",
        "extends: kubeadm\nversion: 1.35.x\nfrom: '>=1.34.0'\n",
    );
    let notes = "pause: 3.10.1\nconfig_versions: [v1beta5]\nown_flags: {etcd: {a: b}}\n\
        removed_kubelet_flags: {pod-infra-container-image: drop it}\n";
    project.write("releases/1.35/kubernetes-minor.yaml", notes);
    plan("1.34.3", "1.35.0")
        .exits(1)
        .says("kubeadm-flags.env; drop it")
        .says("the new kubeadm reads v1beta5");
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn a_first_control_plane_host_that_is_down_hides_nothing_and_is_not_called_left_out() {
    let fleet = Fleet::start(2);
    let simulation = Simulation::start(&fleet, 2, "1.33.4");
    simulation.carry_in("1.34.3", "");
    fleet.sh("node2", "sed -i s/etcd:3.6.5-0/etcd:3.5.16-0/ /etc/kubernetes/manifests/etcd.yaml");
    fleet.stop("node1");
    let run = simulation.run("upgrade plan --to 1.34.3").exits(1).says("version on node1");
    let failures = section(&run, "Failures");
    assert!(
        failures.contains("node2: etcd.version_at_least") && !failures.contains("left out"),
        "{failures}"
    );
}

#[test]
fn with_no_target_the_plan_says_where_the_cluster_can_go() {
    let fleet = Fleet::start(1);
    let simulation = Simulation::start(&fleet, 1, "1.34.3");
    simulation
        .run_without_writing("upgrade plan")
        .exits(0)
        .says("The API server is at 1.34.3; reached end of life on 2026-10-27")
        .says("kubelet 1.34.3 on node1")
        .says("1.36  2 minors on")
        .says("Next: saltern upgrade plan --to 1.");
    simulation.run("upgrade apply --yes").exits(2).says("no release is named");
    ["1.34.9", "1.34.10"].iter().for_each(|version| simulation.carry_in(version, ""));
    simulation.run("upgrade plan --to 1.34").exits(0).says("upgrade apply --to 1.34.10");
}
