//! A minor upgrade with real apt and real dnf, from signed repositories of stand-in programs.

use saltern_testkit::Fleet;

use super::simulation::Simulation;

#[test]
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
    simulation.run(&format!("{apply} --until fetch")).exits(0);
    simulation.run("resume --only workers --set timeout=1").exits(1).says("have to run first");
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
