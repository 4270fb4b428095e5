//! A vendor's release: its saved plan, its upgrade half done, and the versions that it leaves.

use saltern_testkit::{Fleet, Running, Sample, project, wait_until};

use super::{RESUME, kill, wait_for_commands};
use crate::release::{APPLY, Site};

const PRODUCT: &str = "/opt/beacon/log /opt/beacon/running /opt/beacon/wanted";
const CLIENT: &str = "/usr/local/bin/beaconctl";

/// node1 has finished, node2 is in its migration, and node3 waits.
#[test]
#[ignore = "run by tests/frozen/record"]
fn record() {
    let (site, sample) = (Site::start(), Sample::to_record("release"));
    site.run(&["upgrade", "plan", "--to", "2.4.2", "--out", "plan.json"]).exits(0);
    sample.save_files(&site.project, "saltern.yaml states pillar releases plan.json");
    let save = |name, paths: &str| {
        sample.part(name).save_hosts(&site.fleet, paths);
        sample.part(name).save_cluster(&site.api);
    };

    site.run(&[&APPLY[..], &["--until", "clients"]].concat()).exits(0);
    site.fleet.sh("node2", "touch /opt/beacon/busy");
    site.run(&["resume", "--target", "node1"]).exits(0);
    let runner = Running::start(&mut site.command(&["resume", "--target", "node2"]));
    wait_until("the migration", || site.log("node2").contains("migrating"));
    kill(runner);
    site.fleet.sh("node2", "rm /opt/beacon/busy");
    wait_for_commands(&site.fleet, "node2");
    save("killed", &format!("{PRODUCT} {CLIENT}"));

    site.run(&["resume"]).exits(0);
    site.assert_upgraded("by the release itself");
    save("finished", "");
}

#[test]
fn its_plan_is_applied_its_upgrade_is_finished_and_its_versions_are_read() {
    for sample in Sample::each("release") {
        let project = project!();
        sample.restore_files(&project);
        let site = Site::of(project, Fleet::start(3));
        let restore = |name| {
            site.reset();
            sample.part(name).restore_hosts(&site.fleet);
            sample.part(name).restore_cluster(&site.api);
        };
        let ask = |function| {
            let run = site.run(&["exec", function, "beacon", "--format", "json"]).exits(0).json();
            ["node1", "node2", "node3"].map(|host| run["hosts"][host]["return"].clone())
        };

        site.run(&["upgrade", "apply", "--plan", "plan.json", "--yes"]).exits(0);
        site.assert_upgraded("from the saved plan");

        restore("killed");
        assert_eq!(ask("release.version"), ["2.4.2", "2.4.2", "2.4.1"]);
        assert_eq!(ask("release.state"), ["upgraded", "upgrading", "waiting"]);
        site.run(&RESUME).exits(0);
        site.assert_upgraded("after the resume");

        // With no release to say how the product is observed, only the records can answer.
        restore("finished");
        std::fs::remove_dir_all(site.project.path("releases")).unwrap();
        assert_eq!(ask("release.version"), ["2.4.2"; 3]);
        site.fleet.sh("node3", "rm /var/lib/saltern/products/beacon");
        assert_eq!(ask("release.version"), ["2.4.2"; 3], "node3 has the cluster's record");
        site.run(&["history"]).exits(0).says("upgrade of beacon to 2.4.2: finished");
    }
}
