use saltern_testkit::Etcd;

use super::Lab;

#[test]
fn a_backup_has_the_hosts_files_and_a_snapshot_that_goes_back_to_a_host() {
    let lab = Lab::start(1);
    let etcd = Etcd::start(&lab.fleet, "3.5", &["node1"]);
    etcd.ctl("node1", &["put", "/registry/pods/default/early", "x"]).exits(0);
    lab.converge("node1", "backup: [name: kept.tar, paths: [/etc/kubernetes], exclude: ['/etc/kubernetes/pki/etcd/peer.*']]");
    assert_eq!(
        lab.project.sh("stat -c %a kept.tar; tar tf kept.tar"),
        "600\nbackup.json\netcd.db\nfiles.tar\n"
    );
    let files = lab.project.sh("tar xOf kept.tar files.tar | tar t");
    assert!(files.contains("etcd/server.key") && !files.contains("peer.key"), "{files}");

    let call = |words: &[&str]| {
        lab.fleet.run(&lab.project, &[&["exec", "--format", "json"], words].concat())
    };
    let answer = |words: &[&str]| call(words).exits(0).json()["hosts"]["node1"]["return"].clone();
    let info = answer(&["etcd.backup_info", "kept.tar"]);
    for key in ["pods/default/late", "minions/n1", "example.org/widgets/w"] {
        etcd.ctl("node1", &["put", &format!("/registry/{key}"), "x"]).exits(0);
    }
    let written = answer(&["etcd.written_since", &info["revision"].to_string()]);
    assert_eq!(written, serde_json::json!({"nodes": 1, "pods": 1, "widgets": 1}));
    lab.converge("node1", "key_absent: [name: /registry/minions/n1]");

    lab.converge(
        "node1",
        &format!(
            "snapshot_uploaded: [name: /var/lib/up/etcd.db, backup: kept.tar, sha256: {}]",
            info["sha256"]
        ),
    );
    assert_eq!(
        lab.fleet.sh("node1", "sha256sum </var/lib/up/etcd.db").trim(),
        lab.project.sh("tar xOf kept.tar etcd.db | sha256sum").trim()
    );

    let recipient = lab.project.sh("age-keygen -o key 2>/dev/null; age-keygen -y key");
    lab.converge(
        "node1",
        &format!(
            "backup: [name: kept.age, paths: [/etc/kubernetes], recipients: [{}]]",
            recipient.trim()
        ),
    );
    assert_eq!(lab.project.sh("age -d -i key kept.age | tar t | wc -l"), "3\n");
    call(&["etcd.backup_info", "kept.age"]).exits(1).says("it is encrypted");
    assert_eq!(answer(&["etcd.backup_info", "kept.age", "identity=key"])["format"], 1);
    lab.apply("node1", "backup: [name: no.age, paths: [/etc/kubernetes], recipients: [nobody]]")
        .exits(1);
    assert_eq!(lab.project.sh("ls -A | grep -c 'no.age\\|tmp' || :"), "0\n");
}
