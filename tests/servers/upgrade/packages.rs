//! A minor upgrade with real apt and real dnf, from signed repositories of stand-in programs.

use saltern_testkit::Fleet;

use super::simulation::Simulation;

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn repositories_are_checked_before_any_write_and_then_moved_to_the_new_minor() {
    let fleet = Fleet::start(3);
    let simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.configure("allow: [images]");
    for (host, manager) in [("node1", "apt"), ("node2", "apt"), ("node3", "dnf")] {
        fleet.sh(host, &format!("/opt/simulated/make-packages {manager} 1.33.4 1.34.3 1.34.30"));
    }
    let repositories = "/srv/core:/stable:";
    fleet.sh(
        "node2",
        &format!("cd {repositories}/v1.34/deb; cp InRelease /srv; sed -i s/Date/date/ InRelease"),
    );
    fleet.sh("node3", &format!("cd {repositories}; mv v1.34 /srv; cp -R v1.33 v1.34"));
    let apply = "upgrade apply --to 1.34.3 --yes";
    let refused = simulation.run_without_writing(apply).exits(1);
    let refused = refused.says("node2: pkg.available").says("could not be refreshed");
    refused.says("node3: pkg.available").says("no repository offers kubelet 1.34.3-*");

    fleet.sh("node2", &format!("cp /srv/InRelease {repositories}/v1.34/deb"));
    fleet.sh("node3", &format!("rm -r {repositories}/v1.34; mv /srv/v1.34 {repositories}"));
    // Each package manager hands over the new programs for a look, and is left as it was.
    let plan = simulation.run_without_writing("upgrade plan --to 1.34.3").exits(0).output();
    assert!(!plan.contains("against kube"), "{plan}");
    simulation.run(&format!("{apply} --until fetch")).exits(0);
    simulation.run("resume --only workers --set timeout=1").exits(1).says("must run first");
    assert!(simulation.disruptions().is_empty() && simulation.log("node2").is_empty());
    // Nothing after that stage needs a repository.
    ["node1", "node2"]
        .iter()
        .for_each(|host| drop(fleet.sh(host, "rm /srv/core:/*/*/deb/InRelease")));
    simulation.run("resume --set timeout=30").exits(0);
    assert_eq!(simulation.nodes(), ["node1 v1.34.3", "node2 v1.34.3", "node3 v1.34.3"]);
    assert_eq!(fleet.sh("node2", "apt-mark showhold"), "kubeadm\nkubelet\n");
    assert_eq!(fleet.sh("node3", "rpm -q kubelet"), "kubelet-1.34.3-150500.1.1.noarch\n");
}

/// The host's copy of the key ran out long ago. The repository offers another.
const EXPIRED_KEY: &str = r#"
old() { gpg --batch --quiet --faked-system-time 20200101T000000 --passphrase '' "$@" 2>/dev/null; }
old --quick-generate-key old@example.test rsa2048 sign 1y
gpg --export old@example.test >/srv/key.gpg
gpg --batch --quick-set-expire "$(gpg --with-colons -k old@example.test | awk -F: '/^fpr/ { print $10 }')" never
cd /srv/core:/stable:/v1.34/deb
gpg --decrypt InRelease 2>/dev/null | gpg --local-user old@example.test --clearsign >new && mv new InRelease
gpg --armor --export lab@example.test >Release.key"#;

#[test]
#[ignore = "slow: tests/lab/run --ignored upgrade::"]
fn an_expired_key_is_renewed_only_as_itself_and_other_sources_do_not_stand_in_the_way() {
    let fleet = Fleet::start(1);
    let simulation = Simulation::start(&fleet, 1, "1.33.4");
    simulation.configure("allow: [images]");
    fleet.sh(
        "node1",
        "/opt/simulated/make-packages apt 1.33.4 1.32.3 1.34.3; cp /srv/key.gpg /srv/older.gpg",
    );
    let others = "deb [signed-by=/srv/older.gpg] copy:/srv/core:/stable:/v1.32/deb/ /\ndeb copy:/srv/gone/ /\n";
    fleet.write("node1", "/etc/apt/sources.list.d/others.list", others);
    fleet.sh("node1", EXPIRED_KEY);
    let apply = "upgrade apply --to 1.34.3 --yes";
    simulation.run_without_writing(apply).exits(1).says("has another fingerprint");

    fleet.sh("node1", "gpg --armor --export >/srv/core:/stable:/v1.34/deb/Release.key");
    simulation
        .run_without_writing("upgrade plan --to 1.34.3")
        .exits(0)
        .says("/srv/key.gpg has expired, and will be renewed")
        .says("a package source that is not needed here cannot be refreshed")
        .says("kubernetes 1.33.4 -> 1.34.3");
    simulation.run(apply).exits(0);
    assert_eq!(simulation.nodes(), ["node1 v1.34.3"]);
    assert_eq!(fleet.sh("node1", "cat /etc/apt/sources.list.d/others.list"), others);
    let keys = fleet.sh("node1", "gpg --show-keys /srv/key.gpg");
    assert!(keys.contains("old@") && !keys.contains("lab@") && !keys.contains("expire"), "{keys}");
}
