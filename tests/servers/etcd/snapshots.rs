use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use saltern_testkit::{Etcd, Run, tool};

use super::Lab;

#[test]
fn etcd_restores_what_was_saved() {
    for version in ["3.4", "3.5"] {
        let lab = Lab::start(1);
        let etcd = Etcd::start(&lab.fleet, version, &["node1"]);
        for key in ["a", "b", "c"] {
            etcd.ctl("node1", &["put", key, &key.repeat(100_000)]).exits(0);
        }
        lab.converge("node1", "snapshot: [name: kept/etcd.db]");

        let file = lab.project.path("kept/etcd.db");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(lab.project.path("kept")).unwrap().count(), 1);
        let mut restore = Command::new(tool(&format!("etcd-{version}"), "etcdctl"));
        restore.args(["snapshot", "restore"]).arg(&file).current_dir(lab.project.folder());
        Run::from(restore.output().unwrap()).exits(0);

        let again = lab.apply("node1", "snapshot: [name: kept/etcd.db, max_age: 0]");
        assert_eq!(again.exits(0).changed(), ["s0"]);

        let mut bytes = fs::read(&file).unwrap();
        bytes[200_000] ^= 1;
        fs::write(&file, &bytes).unwrap();
        let damaged = lab.apply("node1", "snapshot: [name: kept/etcd.db]");
        damaged.exits(1).says("its checksum does not match");
        assert!(fs::read(&file).unwrap() == bytes);
    }
}
