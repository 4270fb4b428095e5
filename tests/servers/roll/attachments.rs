//! Boot volumes, floating IPs, pool members and the settings of ports: kept, or else named and refused.

use saltern_testkit::FakeCloud;
use serde_json::{Value, json};

use super::site::{Site, text};

const ADDRESSES: [&str; 2] = ["203.0.113.7", "203.0.113.8"];

/// Two adopted servers that have all of it. Gives the group that keeps it.
fn adopted(site: &Site) -> Value {
    let add = |kind: &str, item| site.cloud.post(&format!("catalog/{kind}"), item)["id"].clone();
    let id = |kind, index: usize| site.cloud.all(kind)[index]["id"].clone();
    add("flavors", json!({"name": "diskless", "vcpus": 1, "ram": 512, "disk": 0}));
    let subnet = add("subnets", json!({"name": "rack2", "network_id": id("networks", 0)}));
    let mut members = Vec::new();
    for (name, address) in ["w1", "w2"].into_iter().zip(ADDRESSES) {
        let ports = [
            json!({
                "fixed_ips": [{"subnet_id": subnet}],
                "allowed_address_pairs": [{"ip_address": "10.244.0.0/16"}],
                "security_groups": [id("security_groups", 1)],
            }),
            json!({"network_id": id("networks", 1), "port_security_enabled": false, "security_groups": []}),
        ];
        let ports = ports.map(|port| site.cloud.post("ports", port));
        add("floating_ips", json!({"floating_ip_address": address, "port_id": ports[0]["id"]}));
        members
            .push(json!({"address": ports[0]["fixed_ips"][0]["ip_address"], "protocol_port": 443}));
        let volume = add("volumes", json!({"size": 20, "volume_type": "ssd"}));
        let networks = ports.map(|port| json!({"port": port["id"]}));
        site.cloud.post(
            "servers",
            json!({"name": name, "image": "", "volumes": [volume], "networks": networks}),
        );
    }
    add("pools", json!({"name": "ingress", "members": members}));
    add("pools", json!({"name": "pool_0_kube_service_lab_default_web", "members": members}));
    site.declare("debian-12", json!({"nodes": {"size": 2, "flavor": "diskless"}}));
    site.run(&["roll", "adopt", "nodes", "w1", "w2"]).exits(0);
    json!({
        "size": 2,
        "flavor": "diskless",
        "boot_volume": 20,
        "boot_volume_type": "ssd",
        "networks": ["cluster", "storage"],
        "security_groups": "nodes",
        "ports": {"cluster": {"subnets": "rack2", "allowed_address_pairs": "10.244.0.0/16"}, "storage": {"port_security": false}},
        "floating_ips": ADDRESSES,
        "pools": {"ingress": 443},
    })
}

#[track_caller]
fn assert_kept(site: &Site, image: &str) {
    let (state, servers) = (site.cloud.get("state"), site.servers("nodes"));
    let find = |kind: &str, is_it: &dyn Fn(&Value) -> bool| -> Vec<Value> {
        state[kind].as_array().unwrap().iter().filter(|it| is_it(it)).cloned().collect()
    };
    let members = state["pools"][0]["members"].as_array().unwrap();
    assert_eq!((servers.len(), members.len()), (2, 2), "{members:?}");
    assert_eq!(find("volumes", &|it| it["image"].is_string()).len(), 2);
    for server in &servers {
        let volume = &find("volumes", &|it| it["id"] == server["volumes"][0])[0];
        assert_eq!(
            json!([volume["image"], volume["size"], volume["volume_type"]]),
            json!([image, 20, "ssd"])
        );
        let ports = find("ports", &|it| it["device_id"] == server["id"]);
        let fixed = &ports[0]["fixed_ips"][0];
        assert_eq!(fixed["subnet_id"], state["subnets"][0]["id"]);
        assert_eq!(ports[0]["allowed_address_pairs"], json!([{"ip_address": "10.244.0.0/16"}]));
        assert_eq!(ports[0]["security_groups"][0], state["security_groups"][1]["id"]);
        assert_eq!(ports[1]["port_security_enabled"], false);
        assert_eq!(find("floating_ips", &|it| it["port_id"] == ports[0]["id"]).len(), 1);
        assert!(
            members
                .iter()
                .any(|it| it["address"] == fixed["ip_address"] && it["protocol_port"] == 443)
        );
    }
}

#[test]
fn what_a_replacement_would_lack_is_named_and_stops_the_roll_unless_it_is_allowed() {
    let site = Site::new(FakeCloud::start(), None);
    adopted(&site);
    let before = site.cloud.writes();
    let (subnet, network) =
        (site.cloud.all("subnets").remove(0), site.cloud.all("networks").remove(1));
    let kinds = [
        ("volumes", "w1, with a boot volume"),
        ("floating-ips", ADDRESSES[0]),
        ("load-balancers", "membership of pool ingress on port 443"),
        ("networks", text(&network["id"])),
        ("subnets", text(&subnet["id"])),
        ("address-pairs", "pair 10.244.0.0/16"),
        ("port-security", "no port security"),
        ("security-groups", "the security group nodes"),
        ("diskless-flavor", "has no disk"),
    ];
    let all = kinds.map(|(kind, _)| kind);
    for (kind, words) in kinds {
        let others: Vec<_> = all.into_iter().filter(|it| *it != kind).collect();
        let run = site.roll(&["--allow", &others.join(",")]).exits(2);
        assert!(
            !run.says(&format!("--allow {kind}")).says(words).output().contains("kube_service")
        );
    }
    site.cloud.post("faults", json!({"action": "fail-before", "match": "lbaas", "status": 403}));
    site.roll(&[]).exits(2).says("load balancer pools, which could not be checked");
    assert_eq!(site.cloud.writes(), before);
    site.roll(&["--allow", &all.join(",")]).exits(0);
    site.assert_whole("nodes", 2, "debian-12");
}

#[test]
fn what_the_group_declares_is_kept_through_rolls_and_kills() {
    let site = Site::new(FakeCloud::start(), None);
    let group = adopted(&site);
    let before = site.cloud.writes();
    site.cloud.post("catalog/images", json!({"name": "large", "min_disk": 30}));
    for (key, value, message) in [
        ("boot_volume", json!(10), "a boot volume of 20 GiB and type ssd"),
        ("boot_volume_type", Value::Null, "a boot volume of 20 GiB and type ssd"),
        ("boot_volume_type", json!("sssd"), "did you mean `ssd`"),
        ("boot_volume", json!(900), "GiB of volumes: 1800 more needed, 960 left"),
        ("image", json!("large"), "its image needs 30 GiB"),
        ("floating_ips", json!([ADDRESSES[0], "203.0.113.9"]), "no floating IP 203.0.113.9"),
        ("pools", json!({"ingres": 443}), "did you mean `ingress`"),
        ("ports", json!({"storage": {"subnets": "rack2"}}), "is not on the network"),
        ("ports", json!({"other": {}}), "none of the group's networks"),
    ] {
        let mut spoilt = group.clone();
        spoilt[key] = value;
        site.declare("debian-12", json!({"nodes": spoilt}));
        site.roll(&[]).exits(2).says(message);
    }
    assert_eq!(site.cloud.writes(), before);

    site.declare("debian-12", json!({"nodes": group}));
    site.cloud.fault("lose-reply", "^POST .*/members$");
    site.roll(&[]).exits(0);
    assert_kept(&site, "debian-12");

    site.declare("debian-13", json!({"nodes": group}));
    for call in
        ["^POST .*/members$", "^DELETE .*/members/", "^DELETE .*/servers/", "^PUT .*/floatingips/"]
    {
        site.kill(
            &["roll", "--yes", "--max-surge=1"],
            json!({"action": "hold-after", "match": call}),
        );
    }
    site.roll(&["--max-surge=1"]).exits(0);
    assert_kept(&site, "debian-13");

    site.change(&site.servers("nodes")[0], "/vanish", json!({}));
    site.run(&["roll"]).exits(0).says("out of pool ingress");
    site.roll(&[]).exits(0);
    assert_kept(&site, "debian-13");
    assert!(site.row("nodes", &[]).starts_with("Ready"));
}

#[test]
fn an_attached_volume_is_named_in_the_preview_and_stops_the_roll() {
    let site = Site::new(FakeCloud::start(), None);
    site.declare("debian-12", json!({"nodes": {"size": 1}}));
    site.cloud.post("servers", json!({"name": "w2", "volumes": ["data"]}));
    site.run(&["roll", "adopt", "nodes", "w2"]).exits(0);
    let before = site.cloud.writes();
    site.run(&["roll"]).exits(0).says("w2, with volumes attached (data)");
    site.roll(&[]).exits(2).says("--allow volumes");
    assert_eq!(site.cloud.writes(), before);
}
