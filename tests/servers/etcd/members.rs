use saltern_testkit::{Etcd, Fleet, wait_until};

use super::{Lab, OTHERS};

#[test]
fn a_member_joins_is_replaced_and_leaves_on_3_4() {
    joins_is_replaced_and_leaves("3.4");
}

#[test]
fn a_member_joins_is_replaced_and_leaves_on_3_5() {
    joins_is_replaced_and_leaves("3.5");
}

fn joins_is_replaced_and_leaves(version: &str) {
    let lab = Lab::start(3);
    let mut etcd = Etcd::start(&lab.fleet, version, &["node1", "node2"]);
    joins(&lab, &mut etcd);
    is_wiped_and_replaced(&lab, &mut etcd);

    lab.converge("node1", "member_absent: [peer_url: 'https://192.0.2.103:2380']");
    lab.converge("node1", "member_absent: [member_name: node2]");
    lab.apply("node1", "member_absent: [member_name: node1]").exits(1).says("last voting member");
    assert_eq!(etcd.members("node1").len(), 1);

    let voter = "member_present: [peer_url: 'https://node3:2380', learner: false]";
    lab.apply("node1", voter).exits(1).says("would lose quorum").says("add it as a learner");
}

fn present(url: &str) -> String {
    format!("member_present: [peer_url: '{url}', {OTHERS}]")
}

fn joins(lab: &Lab, etcd: &mut Etcd) {
    let is_member = format!("is_member: [{OTHERS}]");
    lab.apply("node3", &is_member).exits(1).says("this host is not an etcd member");

    lab.converge("node3", &present("https://[2001:DB8:0:0::103]:2380/"));
    // It has no name yet, and is the same member by any of its host's addresses and aliases.
    for url in ["https://192.0.2.103:2380", "https://node3:2380", "https://node3-v6:2380"] {
        assert_eq!(lab.apply("node3", &present(url)).exits(0).changed(), [""; 0]);
    }
    let learners: Vec<_> = etcd.members("node1").into_iter().filter(is_learner).collect();
    assert_eq!(learners.len(), 1);
    assert_eq!(learners[0]["peerURLs"][0], "https://[2001:db8::103]:2380");
    lab.apply("node3", &is_member).exits(0).says("a learner that has not started");
    lab.apply("node1", &present("https://192.0.2.104:2380")).exits(1).says("one learner at a time");
    let impatient = format!("member_promoted: [timeout: 1, {OTHERS}]");
    lab.apply("node3", &impatient).exits(1).says("has never started");

    etcd.join("node3", "[2001:db8::103]");
    lab.converge("node3", &format!("member_promoted: [{OTHERS}]"));
    assert!(!etcd.members("node1").iter().any(is_learner));
    lab.run("*", &["healthy: [timeout: 30]", "is_member: []"], &[]).exits(0).says("3 of 3 voters");
}

fn is_wiped_and_replaced(lab: &Lab, etcd: &mut Etcd) {
    let back = present("https://node3:2380");
    etcd.stop("node3");
    lab.apply("node3", &back).exits(0).says("but it does not answer");

    lab.fleet.wipe("node3");
    etcd.install_certificates("node3");
    settle(lab, "2 of 3 voters up");
    lab.apply("node3", &back).exits(1).says("this host was wiped").says("quorum holds without it");
    let healthy_one = "member_absent: [member_name: node2]";
    lab.apply("node1", healthy_one).exits(1).says("would lose quorum: 1 of 2 voters up");
    assert_eq!(etcd.members("node1").len(), 3);

    // The dry run sees the removal, although the two states ask different endpoints.
    let remove = "member_absent: [member_name: node3, endpoints: 'https://node2:2379']";
    for flags in [&["--dry-run"][..], &[]] {
        assert_eq!(lab.run("node3", &[remove, &back], flags).exits(0).changed(), ["s0", "s1"]);
    }
    assert!(etcd.members("node1").iter().any(is_learner));
}

fn is_learner(member: &serde_json::Value) -> bool {
    member["isLearner"] == true
}

/// Until any election is over.
fn settle(lab: &Lab, votes: &str) {
    wait_until(votes, || lab.apply("node1", "healthy: []").output().contains(votes));
}

#[test]
fn several_hosts_remove_the_leader_once() {
    let lab = Lab::start(3);
    let etcd = Etcd::start(&lab.fleet, "3.5", &["node1", "node2", "node3"]);
    let is_leader = |host: &String| {
        let status = etcd.ctl(host, &["endpoint", "status", "--write-out=json"]).exits(0).json();
        status[0]["Status"]["leader"] == status[0]["Status"]["header"]["member_id"]
    };
    let (leaders, others): (Vec<_>, Vec<_>) = lab.fleet.hosts().into_iter().partition(is_leader);
    let state = format!("member_absent: [peer_url: 'https://{}:2380']", Fleet::ipv4(&leaders[0]));
    let run = lab.apply(&format!("not {}", leaders[0]), &state).exits(0);
    assert_eq!(run.changed(), ["s0"]);
    assert_eq!(etcd.members(&others[0]).len(), 2);
}

#[test]
fn only_a_whole_address_or_an_alias_of_one_counts() {
    let lab = Lab::start(2);
    let _etcd = Etcd::with_peers(&lab.fleet, "3.5", &[("node1", "node1-v6")]);
    let ask = |host, hosts_file: &str| {
        lab.fleet.write(host, "/run/hosts", hosts_file);
        lab.apply(host, "is_member: [hosts_file: /run/hosts, endpoints: 'https://node1:2379']")
    };
    ask("node1", "2001:db8::101 first\n2001:DB8:0::0101 other NODE1-V6\n").exits(0);
    ask("node1", "2001:db8::101 node1-v66 # node1-v6\n2001:db8::1011 node1-v6\n").exits(1);
    ask("node2", "127.0.0.1 node1-v6\n").exits(1);
}
