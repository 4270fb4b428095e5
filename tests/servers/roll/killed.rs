//! A roll is killed before and after each of its cloud calls in turn, and then run again.

use saltern_testkit::{ApiServer, FakeCloud};
use serde_json::{Value, json};

use super::kubelets::{Kubelets, api_server, assert_tidy};
use super::site::Site;
use crate::resume::kill_points;

const IMAGES: [&str; 2] = ["debian-12", "debian-13"];

/// Each round rolls to the other image. `wanted` picks among the points, by their number and call.
fn kill_at_each_call(
    site: &Site,
    api: Option<&ApiServer>,
    group: Value,
    wanted: impl Fn(usize, &Value) -> bool,
) {
    let size = group["size"].as_u64().unwrap() as usize;
    let mut images = IMAGES.into_iter().cycle();
    let mut outdate = || {
        let image = images.next().unwrap();
        site.declare(image, json!({"nodes": group}));
        image
    };
    outdate();
    site.roll(&[]).exits(0);
    outdate();
    let skipped = site.cloud.all("calls").len();
    site.roll(&[]).exits(0);
    let calls = site.cloud.all("calls").split_off(skipped);
    assert!(calls.len() > 20, "{calls:?}");
    println!("the roll makes {} calls", calls.len());
    let points = calls.iter().enumerate().flat_map(|(index, call)| {
        // A wait may take more looks or fewer, so a call is found by its kind and its place among those.
        let same = |other: &&Value| pattern(other) == pattern(call);
        let nth = calls[..=index].iter().filter(same).count();
        ["hold-before", "hold-after"]
            .map(|action| (call, json!({"action": action, "match": pattern(call), "nth": nth})))
    });
    let mut rounds = 0;
    for (_, (_, fault)) in points.enumerate().filter(|(number, (call, _))| wanted(*number, call)) {
        let image = outdate();
        println!("{fault}");
        let was_killed = site.kill_if_reached(&["roll", "--yes"], fault);
        assert!(was_killed || api.is_some(), "only a wait for a Node can differ from run to run");
        rounds += usize::from(was_killed);
        // Every third is taken up by `resume`, unless the kill came before there was a run.
        if rounds % 3 == 0
            && site.run(&["status", "--format", "json"]).json()["run"]["state"] == "interrupted"
        {
            site.run(&["resume"]).exits(0);
        } else {
            site.roll(&[]).exits(0);
        }
        site.assert_whole("nodes", size, image);
        api.into_iter().for_each(|api| assert_tidy(api, &site.cloud));
    }
    println!("{rounds} kills");
}

fn pattern(call: &Value) -> String {
    let parts = call["path"].as_str().unwrap().split('/');
    let parts: Vec<_> =
        parts.map(|part| if part.len() == 36 { "[-0-9a-f]{36}" } else { part }).collect();
    format!("^{} {}$", call["method"].as_str().unwrap(), parts.join("/"))
}

fn without_a_cluster(group: Value, wanted: impl Fn(usize, &Value) -> bool) {
    kill_at_each_call(&Site::new(FakeCloud::start(), None), None, group, wanted);
}

fn with_a_cluster(mut group: Value, wanted: impl Fn(usize, &Value) -> bool) {
    let api = api_server();
    let site = Site::new(FakeCloud::start(), Some(api.kubeconfig()));
    group["user_data"] = "salt://join.sh".into();
    Kubelets::during(&api, &site.cloud, |_| kill_at_each_call(&site, Some(&api), group, wanted));
}

#[test]
fn before_every_call() {
    without_a_cluster(json!({"size": 1}), |number, _| number % 2 == 0);
}

#[test]
#[ignore = "slow: tests/lab/run --ignored after_every_call"]
fn after_every_call() {
    without_a_cluster(json!({"size": 1}), |number, _| number % 2 == 1);
}

#[test]
fn around_each_create_and_the_delete_of_a_surge_with_a_cluster() {
    let is_chosen = |call: &Value| {
        let pattern = pattern(call);
        pattern.contains("DELETE /compute")
            || (call["method"] == "POST"
                && ["/servers$", "/ports$"].iter().any(|end| pattern.ends_with(end)))
    };
    with_a_cluster(json!({"size": 1, "max_surge": 1}), |_, call| is_chosen(call));
}

#[test]
#[ignore = "slow: tests/lab/run --ignored larger_roll"]
fn at_every_call_of_a_larger_roll_with_a_cluster() {
    let group = json!({"size": 3, "max_surge": 1, "max_unavailable": 1, "networks": ["cluster", "storage"], "server_group": "a"});
    with_a_cluster(group, |number, _| kill_points().contains(&(number + 1)));
}
