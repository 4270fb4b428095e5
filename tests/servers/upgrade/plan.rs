//! What `upgrade plan` finds, and that `upgrade apply` refuses the same before any write.

use saltern_testkit::Fleet;
use serde_json::json;

use super::simulation::Simulation;

const TROUBLE_ON_THE_CONTROL_PLANE: &str = r#"
sed -i 's/^    - kube-apiserver$/&\n    - --audit-log-path=\/log\n    - --profiling=false/' /etc/kubernetes/manifests/kube-apiserver.yaml
mkdir /etc/kubernetes/patches
echo '[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--profiling=false"}]' >/etc/kubernetes/patches/kube-apiserver+json.json
. /opt/simulated/common.sh
answer metrics 200 'apiserver_requested_deprecated_apis{group="admissionregistration.k8s.io",removed_release="1.34",resource="validatingadmissionpolicies",subresource="",version="v1beta1"} 1'
echo registry.k8s.io/pause:3.10.1 >>/opt/simulated/images"#;

#[test]
fn every_problem_is_named_at_once() {
    let fleet = Fleet::start(3);
    let mut simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.carry_in("1.34.3", "");
    let fine = simulation.run_without_writing("upgrade plan --to 1.34.3").exits(0);
    fine.says("kubernetes 1.33.4 -> 1.34.3")
        .says("restarts kube-apiserver")
        .says("could not learn");

    simulation.carry_in("1.34.3", "pause");
    simulation.cluster.project.sh("echo >>folder/1.34.3/kubelet");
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
        let failures = run.stdout.split_once("\nFailures\n").unwrap().1;
        for problem in [
            "Node node3 is not Ready: silent",
            "node1: kubeadm.manifests_unedited",
            "kube-apiserver is about to lose the flag --audit-log-path",
            "validatingadmissionpolicies in admissionregistration.k8s.io/v1beta1",
            "node3: kubeadm.images_available",
            "carry in the image registry.k8s.io/pause:3.10.1",
            "folder/1.34.3/kubelet differs from its line in SHA256SUMS",
            "/var/lib/containerd has 9 MiB free",
            "--register-schedulable, in /etc/default/kubelet",
            "default/bare (no controller) would block the drain: nothing would replace it",
            "default/scratch (ReplicaSet scratch) would block the drain: its emptyDir",
            "budget default/single never allows a disruption",
        ] {
            assert!(failures.contains(problem), "no `{problem}` in {failures}");
        }
        assert!(
            !failures.contains("--profiling") && !failures.contains("--cloud-config"),
            "{failures}"
        );
        assert_eq!(failures.contains("workers"), is_plan, "only a plan goes on to the steps");
    }
    let allowing =
        "upgrade plan --to 1.34.3 --set allow=lost-edits,emptydir --set allow=bare-pods -v";
    let run = simulation.run(allowing).exits(1).says("--patches=/etc/kubernetes/patches");
    let (warnings, failures) = run.stdout.split_once("\nFailures\n").unwrap();
    assert!(warnings.contains("--audit-log-path") && !failures.contains("--audit-log-path"));
    assert!(!failures.contains("default/bare") && !failures.contains("default/scratch"));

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
fn each_minor_has_a_folder_and_a_fault_belongs_to_a_pair_of_versions() {
    let fleet = Fleet::start(1);
    let simulation = Simulation::start(&fleet, 1, "1.28.1");
    let pretend = |version: &str| {
        fleet.sh("node1", &format!(
            ". /opt/simulated/common.sh; $home/make-programs {version} /usr/bin; report_kubelet {version}; \
             run_control_plane {version}; store_config {version}; printf 'registry.k8s.io/pause:%s\\n' 3.9 3.10 >$home/images"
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
    assert!(!plain.contains("2957") && !plain.contains("etcd-upgrade"), "{plain}");
    for minor in 29..=33 {
        plan(&format!("1.{}.5", minor - 1), &format!("1.{minor}.17")).exits(0);
    }
    plan("1.31.2", "1.34.3")
        .exits(2)
        .says("the path is 1.31.2 -> 1.32.x -> 1.33.x -> 1.34.3")
        .says("no minor may be skipped");
    plan("1.34.3", "1.34.1").exits(2).says("downgrade");

    plan("1.34.3", "1.35.0").exits(2).says("there is no release for version 1.35.0");
    let project = &simulation.cluster.project;
    project.write(
        "releases/1.35/release.yaml",
        "extends: kubeadm\nversion: 1.35.x\nfrom: '>=1.34.0'\n",
    );
    let notes = "pause: 3.10.1\nconfig_versions: [v1beta4]\nremoved_kubelet_flags: {pod-infra-container-image: remove it}\n";
    project.write("releases/1.35/kubernetes-minor.yaml", notes);
    fleet.write(
        "node1",
        "/var/lib/kubelet/kubeadm-flags.env",
        "KUBELET_KUBEADM_ARGS=\"--pod-infra-container-image=a\"\n",
    );
    plan("1.34.3", "1.35.0")
        .exits(1)
        .says("would not start with --pod-infra-container-image")
        .says("the new kubeadm reads v1beta4");
}
