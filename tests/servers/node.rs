//! The shipped `node` playbook, and hosts files on real hosts.

use saltern_testkit::{ApiServer, Etcd, Fleet, project};

const NO_CLUSTER: &str = r#"{"node": {"config_map": false}}"#;

fn block(fleet: &Fleet, host: &str) -> String {
    fleet.sh(host, "sed -n '/^# BEGIN/,/^# END/{/^#/d; s/\t\t/ /; p}' /etc/hosts")
}

fn entries_of_all(fleet: &Fleet) -> String {
    let lines =
        |host: &String| format!("{} {host}\n{} {host}\n", Fleet::ipv4(host), Fleet::ipv6(host));
    fleet.hosts().iter().map(lines).collect()
}

/// `tests/lab/demo` runs this one and shows what it prints.
#[test]
fn dry_run_apply_and_apply_again() {
    let (project, fleet) = (project!(), Fleet::start(3));
    // node3-v6 is an alias of node3's IPv6 address, and all that etcd knows of that host.
    let peers = [("node1", "192.0.2.101"), ("node2", "[2001:db8::102]"), ("node3", "node3-v6")];
    let _etcd = Etcd::with_peers(&fleet, "3.5", &peers);
    let server = ApiServer::in_fleet(&fleet, ApiServer::NEWEST);
    let kubeconfig = server.kubeconfig();
    let run = |args: &[&str]| {
        fleet.run(&project, &[&["apply", "node", "--kubeconfig", &kubeconfig], args].concat())
    };
    let show = |args: &[&str]| {
        let run = run(args);
        println!("\n$ saltern apply node {}\n{}", args.join(" "), run.stdout);
        run
    };
    let config_map = "/api/v1/namespaces/kube-system/configmaps/saltern-nodes";
    let original = fleet.sh("node2", "cat /etc/hosts");

    show(&["--dry-run"]).exits(0).says("+2001:db8::103");
    let predicted = run(&["--dry-run", "--format", "json"]).exits(0);
    assert!(predicted.states().iter().all(|state| state["uncertain"] == false));
    assert_eq!(fleet.sh("node2", "test ! -e /var/backups/hosts; cat /etc/hosts"), original);
    assert_eq!(server.get(config_map).status, 404);

    show(&[]).exits(0);
    for host in fleet.hosts() {
        assert_eq!(block(&fleet, &host), entries_of_all(&fleet));
        assert_eq!(fleet.sh(&host, "cat /var/backups/hosts/*"), original);
    }
    assert_eq!(server.get(config_map).ok()["data"]["hosts"], entries_of_all(&fleet));

    show(&[]).exits(0);
    let again = run(&["--format", "json"]).exits(0);
    assert_eq!(again.changed(), [""; 0]);
    again.says("this host is node1 (").says("this host is node2 (").says("this host is node3 (");
}

#[test]
fn neither_a_partial_target_nor_a_dead_host_drops_a_peer() {
    let (project, fleet) = (project!(), Fleet::start(3));
    // The same bridge address on every host, as Docker makes it, is nobody's name.
    let docker = "ip link add docker0 type bridge; ip addr add 198.51.100.1/24 dev docker0";
    fleet.sh("node3", docker);
    let apply = |target| {
        fleet.run(&project, &["apply", "node", "--pillar", NO_CLUSTER, "--target", target])
    };
    apply("node1").exits(0);
    assert_eq!(block(&fleet, "node1"), entries_of_all(&fleet));
    assert_eq!(block(&fleet, "node2"), "");

    fleet.stop("node3");
    for target in ["node1", "*"] {
        apply(target).exits(1).says("no answer from node3");
        assert_eq!(block(&fleet, "node1"), entries_of_all(&fleet));
        assert_eq!(block(&fleet, "node2"), "");
    }
}

#[test]
fn the_pillar_chooses_networks_and_aliases() {
    let (project, fleet) = (project!(), Fleet::start(1));
    let apply = |settings: &str| {
        let pillar = format!(r#"{{"node": {{"config_map": false, {settings}}}}}"#);
        fleet.run(&project, &["apply", "node", "--pillar", &pillar])
    };
    apply(r#""networks": ["2001:db8::/64"], "aliases": {"node1": ["api"]}"#).exits(0);
    apply(r#""networks": ["203.0.113.0/24"]"#).exits(2).says("node1 has no usable address");
    apply(r#""netwroks": []"#).exits(2).says("node:netwroks is unknown");
    assert_eq!(block(&fleet, "node1"), "2001:db8::101 node1 api\n");
}

#[test]
fn a_bind_mounted_hosts_file_keeps_its_mount_mode_and_owner() {
    let (project, fleet) = (project!(), Fleet::start(1));
    fleet.write("node1", "/run/hosts", "127.0.0.1 localhost\n");
    fleet.sh("node1", "chown admin:adm /run/hosts; chmod 664 /run/hosts");
    fleet.sh("node1", "mount --bind /run/hosts /etc/hosts");
    project.main("api:\n  host.present:\n    - ip: 192.0.2.9\n");

    fleet.run(&project, &["apply", "main"]).exits(0);
    let seen = fleet.sh("node1", "cat /run/hosts; stat -c '%U:%G %a' /etc/hosts");
    assert_eq!(seen, "127.0.0.1 localhost\n192.0.2.9\t\tapi\nadmin:adm 664\n");
    assert_eq!(fleet.sh("node1", "cat /var/backups/hosts/*"), "127.0.0.1 localhost\n");
}
