//! Commands that exit with 0 and have not done their job.

use saltern_testkit::Fleet;
use serde_json::json;

use super::simulation::Simulation;

const FIVE_DAYS: &str = "cd /etc/kubernetes/pki; openssl req -x509 -CA ca.crt -CAkey ca.key -days 5 \
    -subj /CN=short -key apiserver.key -out apiserver-kubelet-client.crt";

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn a_step_is_done_only_once_that_is_observed() {
    let fleet = Fleet::start(3);
    let simulation = Simulation::start(&fleet, 1, "1.34.0");
    simulation.carry_in("1.34.3", "");
    ["slow-shutdown", "stale-config"].iter().for_each(|name| simulation.fault("node1", name));
    simulation.fault("node2", "mute-kubelet");
    fleet.sh("node1", FIVE_DAYS);
    let on_node1 = |call: &str| fleet.sh("node1", &format!(". /opt/simulated/common.sh; {call}"));

    // The load balancer and /healthz answer throughout.
    let apply = "upgrade apply --to 1.34.3 --yes --set timeout=2 --set ready_times=2";
    simulation
        .run(apply)
        .exits(1)
        .says("https://192.0.2.101:6443 is not ready")
        .says("shutdown failed");
    on_node1(r#"answer readyz 200 ok; answer version 200 '{"gitVersion": "v1.34.0"}'"#);
    simulation.run("resume").exits(1).says("is still at v1.34.0");
    on_node1("run_control_plane 1.34.3");
    simulation.run("resume").exits(1).says("kubeadm-config has v1.34.0, and not 1.34.3");
    assert!(simulation.disruptions().is_empty());
    on_node1("store_config 1.34.3");

    // The controller manager has restarted, and its old lease has not run out.
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    let now = fleet.sh("node1", "date -u +%FT%T.000000Z");
    simulation.cluster.create(
        leases,
        json!({"metadata": {"name": "kube-controller-manager"}, "spec": {"renewTime": now.trim()}}),
    );
    simulation.run("resume").exits(1).says("no kube-controller-manager holds the leader lease");
    simulation
        .cluster
        .server
        .request("DELETE", &format!("{leases}/kube-controller-manager"), &json!(null))
        .ok();

    simulation.run("resume").exits(1).says("it reports 1.34.0").says("a simulated fault");
    assert_eq!(simulation.nodes()[1..], ["node2 v1.34.0 cordoned", "node3 v1.34.0"]);
    assert!(simulation.log("node3").is_empty());
    simulation
        .run("exec release.state kubernetes --nodes -t node2")
        .says("upgrading-kubelet-failed");

    simulation.fix("node2");
    simulation.run("resume").exits(1).says("apiserver-kubelet-client.crt has 4 days left");
    simulation.run("resume --set allow=certificates").exits(0);
    assert_eq!(simulation.nodes(), ["node1 v1.34.3", "node2 v1.34.3", "node3 v1.34.3"]);
}

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn one_node_with_other_names_gets_kubeadm_before_its_drain() {
    let fleet = Fleet::start(2);
    let names = ["w1.example.test".into(), "gone".into()];
    let mut simulation = Simulation::with_names(&fleet, 1, "1.34.0", &names);
    simulation.carry_in("1.34.3", "");
    let node = |method: &str, path: &str, body| {
        simulation.cluster.server.request(method, &format!("/api/v1/nodes{path}"), &body).ok()
    };
    node("DELETE", "/gone", json!(null));
    fleet.sh("node1", "hostname W1");
    let project = &simulation.cluster.project;
    project.write("roster", "w1: node1\nstranger: node2\n");
    let apply = "upgrade apply --to 1.34.3 --yes";
    simulation.run_without_writing(apply).exits(2).says("stranger is not a Node of this cluster");

    project.write("roster", "w1: node1\n");
    let addresses = json!([{"type": "InternalIP", "address": "192.0.2.101"}]);
    node("POST", "", json!({"metadata": {"name": "w1"}, "status": {"addresses": addresses}}));
    simulation
        .run_without_writing(apply)
        .exits(2)
        .says("w1 could be any of the Nodes w1.example.test, w1");
    node("DELETE", "/w1", json!(null));

    simulation.add_pod("web", "w1.example.test", json!({}));
    simulation.block("web", 2);
    simulation.run_without_writing(apply).exits(1).says("and no other Node takes pods");
    simulation.run(&format!("{apply} --set allow=blocked-drains")).exits(1);
    assert_eq!(simulation.log("node1"), ["kubeadm upgrade apply v1.34.3 --yes"]);
    assert_eq!(simulation.disruptions(), ["cordon w1.example.test", "uncordon w1.example.test"]);

    project.sh("rm roster");
    simulation.cluster.server.stop();
    simulation
        .run("status --kube-via node1")
        .says("in progress, failed")
        .says("Next: saltern resume");
    simulation.run("status").exits(1).says("--kube-via HOST");
    let mut waiting = simulation.spawn("resume --set drain=false");
    waiting.wait_for("waiting up to 600s for the API");
    simulation.cluster.server.start_again();
    waiting.finish().exits(0);
    assert_eq!(simulation.nodes(), ["w1.example.test v1.34.3"]);
}

const ODD_BUT_VALID: &str = r#"
sed -i 's/^contexts:$/&\n- {name: shop, context: {cluster: kubernetes, user: nobody}}/' /etc/kubernetes/admin.conf
mkdir -p /opt/bin; rm /usr/bin/kubeadm; ln -s "$(cat $home/real)/kubeadm" /opt/bin"#;

#[test]
fn a_version_1_certificate_a_second_context_and_a_kubeadm_off_the_path_all_work() {
    let fleet = Fleet::start(1);
    let simulation = Simulation::start(&fleet, 1, "1.34.3");
    simulation.sh("node1", ODD_BUT_VALID);
    let (project, server) = (&simulation.cluster.project, &simulation.cluster.server);
    let (ca, key) = (server.credentials().0.cert.display(), server.credentials().0.key.display());
    project.sh(&format!(
        "openssl req -new -newkey rsa:2048 -nodes -keyout own.key -subj /CN=own/O=system:masters >own.csr
        if openssl req -help 2>&1 | grep -q x509v1; then sign='req -x509v1'; else sign='x509 -req'; fi
        openssl $sign -in own.csr -CA {ca} -CAkey {key} -out own.crt
        openssl x509 -in own.crt -text | grep 'Version: 1 '"
    ));
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": {"server": server.url(), "certificate-authority": ca.to_string()}}],
        "users": [{"name": "a", "user": {"client-certificate": "own.crt", "client-key": "own.key"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    });
    project.write("own.conf", kubeconfig.to_string());
    let renew = "kubeadm.certificates_renewed: [{days: 400}, {certificates: [apiserver]}]";
    project.write(
        "states/main.sls",
        format!("gate:\n  kubeadm.api_ready: [{{times: 1}}]\nrenew:\n  {renew}\n"),
    );
    simulation
        .run("apply main --nodes --dry-run --kubeconfig own.conf")
        .exits(0)
        .says("would renew apiserver");
}
