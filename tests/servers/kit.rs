//! The lab itself: other tests rely on what these check.

use saltern_testkit::{ApiServer, Etcd, Fleet};
use serde_json::json;

#[test]
fn an_api_server_keeps_its_objects_over_a_restart() {
    let mut server = ApiServer::start(ApiServer::OLDEST);
    let maps = "/api/v1/namespaces/default/configmaps";
    server.request("POST", maps, &json!({"metadata": {"name": "kept"}})).ok();
    server.stop();
    assert_eq!(server.get("/version").status, 0);
    server.start_again();
    assert_eq!(server.get(maps).ok()["items"][0]["metadata"]["name"], "kept");
}

#[test]
fn an_api_server_on_a_host_is_out_of_the_runners_reach() {
    let fleet = Fleet::start(1);
    let server = ApiServer::on_host(&fleet, "node1", ApiServer::NEWEST);
    assert_eq!(server.get("/version").ok()["minor"], "34");
    fleet.exec("control", "curl --insecure --noproxy '*' https://node1:6443").exits(7);
}

#[test]
fn a_wiped_host_loses_its_member_and_the_others_go_on() {
    let fleet = Fleet::start(3);
    let peers = [("node1", "192.0.2.101"), ("node2", "[2001:db8::102]"), ("node3", "node3-v6")];
    for version in ["3.4", "3.5"] {
        let etcd = Etcd::with_peers(&fleet, version, &peers);
        fleet.wipe("node1");
        fleet.exec("node1", "test -e /var/lib/etcd").exits(1);
        assert_eq!(etcd.members("node3").len(), 3);
        fleet.wipe("node2");
        fleet.wipe("node3");
    }
}
