//! What needs no cluster: the preview, the order and the pace, quota, adoption and leftovers.

use saltern_testkit::FakeCloud;
use serde_json::{Value, json};

use super::site::{CREATE_SERVER, DELETE_SERVER, Site, text};

fn nodes(size: usize) -> Value {
    json!({"nodes": {"size": size}})
}

/// Its servers are on debian-12, and the pillar asks for debian-13.
fn outdated(groups: Value) -> Site {
    let site = Site::new(FakeCloud::start(), None);
    site.declare("debian-12", groups.clone());
    site.roll(&[]).exits(0);
    site.declare("debian-13", groups);
    site
}

#[test]
fn the_preview_says_why_each_server_is_stale_and_writes_nothing() {
    let site = outdated(nodes(2));
    site.cloud.set(json!({"page_size": 1}));
    let before = site.cloud.writes();
    site.declare("debian-13", json!({"nodes": {"size": 2, "flavor": "large", "user_data": "new"}}));
    let run = site.run(&["roll", "--fail-on-change"]).exits(3);
    let headings: Vec<_> = run.stdout.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(
        headings,
        ["NAME", "STATUS", "NEEDUPDATE", "READY", "MIN", "TARGET", "MAX", "NODES"]
    );
    run.says("its image is not debian-13; its flavor is small, not large; `user_data` has changed");
    assert_eq!(site.row("nodes", &["--max-surge=50%"]), "NeedsUpdate 2 0 2 2 3 -");

    site.declare("debian-12", nodes(2));
    assert_eq!(site.row("nodes", &[]), "Ready 0 2 1 2 2 -");
    site.roll(&[]).exits(0).says("Nothing to do");
    assert_eq!(site.row("nodes", &["--force"]), "NeedsUpdate 2 0 1 2 2 -");
    site.change(&site.servers("nodes")[0], "", json!({"status": "SHUTOFF"}));
    assert_eq!(site.row("nodes", &[]), "NotReady 0 1 1 2 2 -");
    site.change(&site.servers("nodes")[0], "/vanish", json!({}));
    assert_eq!(site.row("nodes", &[]), "Incomplete 0 1 1 2 2 -");
    assert_eq!(site.run(&["roll", "--format", "json"]).json()["groups"][0]["status"], "Incomplete");
    assert_eq!(site.cloud.writes(), before);
}

#[test]
fn a_mistake_or_a_short_quota_stops_a_roll_before_any_write() {
    let site = outdated(nodes(2));
    let before = site.cloud.writes();
    site.cloud.post("catalog/images", json!({"name": "greedy", "min_ram": 4096}));
    site.project.write("states/hook.sls", "a: test.no_such_state");
    site.project.write("states/nameless.sh", "{{ server.nmae }}");
    for (group, message) in [
        (json!({"flavour": "small"}), "did you mean `flavor`"),
        (json!({"image": "debian-14"}), "no image `debian-14`"),
        (json!({"size": -1}), "no usable `size`"),
        (json!({"max_surge": 0, "max_unavailable": 0}), "nothing can be replaced"),
        (json!({"ssh": {"usr": "a"}}), "did you mean `user`"),
        (json!({"after_join": "hook"}), "test.no_such_state"),
        (json!({"user_data": "salt://nameless.sh"}), "nameless.sh"),
        (json!({"user_data": "salt://join.sh"}), "needs a token"),
        (json!({"role": "control-plane", "size": 3}), "cannot be rolled without the cluster"),
        (json!({"host_key": "supplied"}), "does not install the key"),
        (json!({"metadata": {"k8s.io/role": "a"}}), "no metadata key such as"),
        (json!({"key_name": "amdin"}), "no key pair `amdin`"),
        (json!({"availability_zone": "west"}), "not among those available: nova"),
        (json!({"image": "greedy"}), "needs 4096 MiB"),
        (json!({"size": 11, "server_group": "a"}), "11 needed, 10 allowed"),
    ] {
        let mut groups = nodes(2);
        groups["nodes"].as_object_mut().unwrap().extend(group.as_object().unwrap().clone());
        site.declare("debian-13", groups);
        site.roll(&[]).exits(2).says(message);
    }
    site.declare("debian-13", nodes(2));
    site.roll(&["--instance-group=node"]).exits(2).says("did you mean `nodes`");
    site.roll(&["--replace=nobody"]).exits(2);
    site.roll(&["--target=a"]).exits(2);
    site.change(&site.servers("nodes")[1], "", json!({"locked": true}));
    site.roll(&[]).exits(2).says("openstack server unlock");
    site.change(&site.servers("nodes")[1], "", json!({"locked": false}));
    site.cloud.set(json!({"max_instances": 3, "max_ports": 2}));
    site.roll(&["--max-surge=2"])
        .exits(2)
        .says("servers: 2 more needed, 1 left; ports: 2 more needed, 0 left");
    site.run(&["roll", "--max-surge=2"]).exits(0).says("until then --yes is refused");
    assert_eq!(site.cloud.writes(), before);
    site.roll(&[]).exits(0);
    site.assert_whole("nodes", 2, "debian-13");
}

#[test]
fn groups_go_by_role_and_a_canary_goes_before_each_wave() {
    let plain =
        json!({"role": "control-plane", "size": 1, "etcd": "external", "join": "user_data"});
    let site = outdated(
        json!({"a": {"size": 3, "server_group": "a"}, "b": plain, "c": {"role": "bastion", "size": 1}}),
    );
    let made = |site: &Site| -> String {
        site.cloud.all("servers").iter().map(|it| text(&it["metadata"]["saltern_group"])).collect()
    };
    assert_eq!(made(&site), "cbaaa");
    let skipped = site.cloud.writes().len();
    site.roll(&["--instance-group-roles=control-plane,node", "--max-unavailable=2"]).exits(0);
    assert_eq!(site.story(skipped), ["+-", "-+", "--++"].concat());
    site.assert_whole("a", 3, "debian-13");
    site.assert_whole("c", 1, "debian-12");
    assert_eq!(site.cloud.all("server_groups").len(), 1);

    site.declare("debian-13", json!({"a": {"size": 1, "server_group": "a"}}));
    site.roll(&[]).exits(0).says("no longer declares the group `b`");
    assert_eq!(made(&site), "cba");
}

#[test]
fn a_canary_in_error_stops_the_roll_and_the_next_one_clears_it_away() {
    let site = outdated(nodes(2));
    let (old, skipped) = (site.names("nodes"), site.cloud.writes().len());
    site.cloud.set(json!({"failing_builds": 1}));
    site.roll(&["--max-surge=2"]).exits(1).says("is ERROR (").says("Next: saltern resume");
    assert_eq!((site.story(skipped).as_str(), &site.names("nodes")[..2]), ("+", &old[..]));
    site.run(&["status"]).exits(0).says("roll of nodes: in progress, failed");
    site.run(&["resume"]).exits(0);
    assert_eq!(site.story(skipped), "+-++--");
    site.assert_whole("nodes", 2, "debian-13");
    site.run(&["history"]).exits(0).says("opened again");
}

#[test]
fn a_slow_delete_is_waited_for_and_a_kill_after_it_leads_to_one_replacement() {
    let site = outdated(nodes(1));
    let (old, skipped) = (site.servers("nodes").remove(0), site.cloud.writes().len());
    site.cloud.set(json!({"delete_polls": 5}));
    site.kill(&["roll", "--yes"], json!({"action": "hold-before", "match": CREATE_SERVER}));
    let calls = site.cloud.all("calls");
    let of_old = calls.iter().filter(|call| text(&call["path"]).ends_with(text(&old["id"])));
    let answers: Vec<_> =
        of_old.skip_while(|call| call["method"] != "DELETE").map(|it| &it["status"]).collect();
    assert_eq!(answers, [204, 200, 200, 200, 200, 200, 404]);
    assert_eq!(site.row("nodes", &[]), "Incomplete 0 0 0 1 1 -");
    site.roll(&[]).exits(0);
    assert_eq!(site.story(skipped), "-+");
    site.assert_whole("nodes", 1, "debian-13");
}

#[test]
fn a_forced_roll_that_is_run_again_does_not_start_over_and_two_do_not_run_at_once() {
    let site = outdated(nodes(2));
    site.declare("debian-12", nodes(2));
    let skipped = site.cloud.writes().len();
    let first = site.hold(
        &["roll", "--yes", "--force"],
        json!({"action": "hold-before", "match": DELETE_SERVER, "nth": 2}),
    );
    site.roll(&["--force"]).exits(2).says("holds the lock");
    drop(first);
    site.cloud.post("release", json!({}));
    site.roll(&["--force"]).exits(0);
    assert_eq!(site.story(skipped), "-+-+");

    site.kill(
        &["roll", "--yes", "--force"],
        json!({"action": "hold-before", "match": "metadata$"}),
    );
    site.run(&["abort"]).exits(0).says("Nothing was undone");
    site.roll(&[]).exits(0).says("Nothing to do");
}

#[test]
fn a_port_of_a_server_that_is_gone_is_cleared_and_one_of_a_live_server_is_never_touched() {
    let site = outdated(nodes(1));
    site.declare("debian-12", nodes(1));
    let gone = site.servers("nodes").remove(0);
    site.change(&gone, "/vanish", json!({"keep_ports_bound": true}));
    let stranger = site.cloud.post(
        "servers",
        json!({"name": "lab-nodes-aaaaaa", "metadata": {"saltern_group": "nodes"}}),
    );
    let ours = json!({"name": "lab-nodes-bbbbbb-0", "description": "saltern_owner=lab", "device_id": stranger["id"]});
    let kept = [ours, json!({"name": "lab-nodes-cccccc-0"})]
        .map(|port| site.cloud.post("ports", port)["id"].take());
    let skipped = site.cloud.all("calls").len();
    site.roll(&[]).exits(0);
    let calls = site.cloud.all("calls").split_off(skipped);
    let confirmed = calls
        .iter()
        .position(|it| text(&it["path"]).ends_with(text(&gone["id"])) && it["status"] == 404);
    let deletes: Vec<_> = (0..calls.len()).filter(|at| calls[*at]["method"] == "DELETE").collect();
    assert!(deletes.len() == 1 && confirmed.unwrap() < deletes[0], "{calls:#?}");
    for id in kept.iter().chain([&stranger["id"]]) {
        assert!(calls.iter().all(|call| !text(&call["path"]).contains(text(id))), "{calls:#?}");
    }
    assert_eq!([site.cloud.all("servers").len(), site.cloud.all("ports").len()], [2, 4]);
}

#[test]
fn only_what_is_adopted_is_replaced() {
    let site = Site::new(FakeCloud::start(), None);
    site.declare("debian-12", nodes(2));
    for name in ["w1", "w2", "w3"] {
        site.cloud.post("servers", json!({"name": name}));
    }
    site.run(&["roll", "adopt", "nodes", "w1", "w9"]).exits(2).says("no server `w9`");
    site.run(&["roll", "adopt", "nodes", "w1", "--dry-run"]).exits(0).says("would adopt server w1");
    assert_eq!(site.cloud.writes(), [""; 0]);
    site.run(&["roll", "adopt", "nodes", "w1"]).exits(0);
    site.run(&["roll", "adopt", "nodes", "w2", "--as-current"]).exits(0);
    site.run(&["roll"]).exits(0).says("w1: it was adopted");
    site.roll(&[]).exits(0);
    site.assert_whole("nodes", 2, "debian-12");
    let names: Vec<_> = site.cloud.all("servers").iter().map(|it| it["name"].clone()).collect();
    assert_eq!(names[..2], ["w2", "w3"]);
}

#[test]
fn an_admins_hook_can_stop_a_delete_and_a_copy_that_does_nothing_does_not_loop() {
    let groups = json!({"nodes": {"size": 1, "before_retire": "ask"}});
    let site = Site::new(FakeCloud::start(), None);
    site.project
        .write("states/ask.sls", "'echo {{ pillar.rolling.server.name }}; exit 1': cmd.run");
    site.declare("debian-12", groups);
    site.roll(&[]).exits(0);
    let old = site.names("nodes");
    site.roll(&["--force"]).exits(1).says(&format!("echo {}", old[0]));
    site.project.write("states/roll/retire.sls", "nothing: test.nop");
    site.roll(&["--force"]).exits(1).says("the same operation is still needed");
    assert_eq!(site.names("nodes"), old);
}

#[test]
fn check_reads_the_groups_and_their_files_with_no_cloud() {
    let site = Site::new(FakeCloud::start(), None);
    site.project.write("states/ask.sls", "{{ pillar.rolling.server.name }}: test.nop");
    site.project.write("states/base.sls", "/etc/{{ pillar.rolling.group.name }}: file.directory");
    let group =
        json!({"size": 3, "role": "control-plane", "before_retire": "ask", "states": "base"});
    site.declare("debian-12", json!({"a": group, "b": {"size": 1, "user_data": "salt://join.sh"}}));
    site.run(&["check", "--strict"]).exits(0);
    site.project.write("states/ask.sls", "{{ pillar.rolling.server.nmae }}: test.nop");
    site.run(&["check"]).exits(2).says("ask.sls:1");
    site.declare("debian-12", json!({"a": {"sise": 1}}));
    site.run(&["check"]).exits(2).says("did you mean `size`");
    assert_eq!(site.cloud.all("calls").len(), 0);
}

#[test]
fn a_supplied_host_key_is_in_the_user_data_and_in_no_output() {
    let site = Site::new(FakeCloud::start(), None);
    site.project.write("states/key", "{{ host_key.private }}");
    site.declare(
        "debian-12",
        json!({"nodes": {"size": 1, "host_key": "supplied", "user_data": "salt://key"}}),
    );
    let run = site.roll(&["-vv"]).exits(0);
    let server = site.servers("nodes").remove(0);
    let private = text(&server["user_data"]);
    assert!(!run.output().contains(private.lines().nth(3).unwrap()));
    let public = site.project.write("key", private).sh("chmod 600 key && ssh-keygen -y -f key");
    assert_eq!(server["metadata"]["saltern_host_key"], public.trim());
    assert_eq!(site.row("nodes", &[]), "Ready 0 1 0 1 1 -");
}

#[test]
fn a_server_that_was_made_twice_is_deleted_and_its_twin_stays() {
    let site = outdated(nodes(1));
    site.declare("debian-12", nodes(1));
    let first = site.servers("nodes").remove(0);
    let mut metadata = first["metadata"].clone();
    metadata["saltern_stage"] = "joining".into();
    site.cloud.post("servers", json!({"name": first["name"], "metadata": metadata}));
    site.run(&["roll"]).exits(0).says("it is a duplicate");
    site.roll(&[]).exits(0);
    site.assert_whole("nodes", 1, "debian-12");
    assert_eq!(site.servers("nodes")[0]["id"], first["id"]);
}

#[test]
fn a_new_server_that_fails_after_its_build_stops_the_roll() {
    let site = outdated(nodes(1));
    let skipped = site.cloud.writes().len();
    let running = site.hold(
        &["roll", "--yes", "--max-surge=1"],
        json!({"action": "hold-after", "match": "metadata$"}),
    );
    site.change(
        &site.servers("nodes")[1],
        "",
        json!({"status": "ERROR", "fault": "its host died"}),
    );
    site.cloud.post("release", json!({"proceed": true}));
    running.finish().exits(1).says("stale already: it is ERROR (its host died)");
    assert_eq!(site.story(skipped), "+");
}
