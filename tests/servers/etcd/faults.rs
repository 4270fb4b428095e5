use saltern_testkit::{Etcd, wait_until};

use super::{Lab, OTHERS};

#[test]
fn without_quorum_no_replacement_is_offered() {
    let lab = Lab::start(2);
    let etcd = Etcd::start(&lab.fleet, "3.5", &["node1", "node2"]);
    lab.fleet.wipe("node2");
    etcd.install_certificates("node2");

    let back = format!("member_present: [peer_url: 'https://node2:2380', {OTHERS}]");
    let run = lab.apply("node2", &back).exits(1).says("cannot be replaced without quorum");
    assert!(!run.output().contains("member_absent"));
    lab.apply("node1", "member_absent: [member_name: node2]").exits(1).says("etcd has no quorum");
    lab.apply("node1", "healthy: []").exits(1).says("does not answer at https://192.0.2.102:2379");
}

#[test]
fn two_cluster_ids_are_refused_outright() {
    let lab = Lab::start(2);
    let mut etcd = Etcd::start(&lab.fleet, "3.5", &["node1"]);
    etcd.found_another_cluster("node2");
    let add = "member_present: [peer_url: 'https://192.0.2.103:2380',";
    for state in ["is_member: [", "healthy: [timeout: 60,", add] {
        lab.apply("node1", &format!("{state} {OTHERS}]")).exits(1).says("two etcd clusters");
    }
    assert_eq!(etcd.members("node1").len(), 1);
}

#[test]
fn each_way_of_not_getting_in_names_its_remedy() {
    let lab = Lab::start(1);
    let mut etcd = Etcd::start(&lab.fleet, "3.5", &["node1"]);
    let stranger =
        "openssl req -x509 -noenc -newkey ed25519 -subj /CN=x -keyout /run/k -out /run/c";
    lab.fleet.sh("node1", stranger);
    let refused = |args: &str| lab.apply("node1", &format!("is_member: [{args}]")).exits(1);
    refused("key: /run/none").says("could not read etcd's certificates").says("/run/none");
    refused("key: /run/c").says("no unencrypted key");
    refused("cacert: /run/c").says("check `cacert`");
    refused("cert: /run/c, key: /run/k").says("check `cert` and `key`");

    let verbose = lab.run("node1", &["is_member: []"], &["-vvv"]).exits(0);
    let key = lab.fleet.sh("node1", "sed -n 3p /etc/kubernetes/pki/etcd/healthcheck-client.key");
    assert!(!verbose.output().contains(key.trim()));

    etcd.stop("node1");
    wait_until("etcd to stop", || lab.apply("node1", "is_member: []").status == Some(1));
    refused("").says("start etcd, or list another member");
}
