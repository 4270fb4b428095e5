use saltern_testkit::Etcd;

use super::Lab;

#[test]
fn a_full_etcd_takes_writes_again() {
    let lab = Lab::start(1);
    let etcd = Etcd::start(&lab.fleet, "3.5", &["node1"]);
    for _ in 0..20 {
        etcd.ctl("node1", &["put", "a", &"a".repeat(100_000)]).exits(0);
    }
    // Raised through the gateway, as etcd raises it when its quota is reached.
    let id = &etcd.members("node1")[0]["ID"];
    let alarm = format!(r#"{{"action": "ACTIVATE", "memberID": "{id}", "alarm": "NOSPACE"}}"#);
    let curl = "curl -fsS --noproxy '*' --cacert ca.crt --cert peer.crt --key peer.key https://127.0.0.1:2379/v3/maintenance/alarm";
    lab.fleet.sh("node1", &format!("cd /etc/kubernetes/pki/etcd && {curl} -d '{alarm}'"));
    etcd.ctl("node1", &["put", "b", "b"]).exits(1).says("database space exceeded");

    let size = || {
        lab.fleet
            .sh("node1", "stat -c %s /var/lib/etcd/member/snap/db")
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let (before, states) = (size(), ["defragmented: []", "alarms_disarmed: []"]);
    assert_eq!(lab.run("node1", &states, &["--dry-run"]).exits(0).changed(), ["s0", "s1"]);
    assert_eq!(size(), before);
    assert_eq!(lab.run("node1", &states, &[]).exits(0).changed(), ["s0", "s1"]);
    assert!(size() < before / 5);
    etcd.ctl("node1", &["put", "b", "b"]).exits(0);
    assert_eq!(lab.run("node1", &states, &[]).exits(0).changed(), [""; 0]);
}
