use serde_json::json;

use super::*;

fn parse(text: &str) -> Result<Target, Diagnostic> {
    let groups = json!({
        "front": "web* or lb*", "pair": ["web1", "db1"], "outer": "N@front not lb*",
        "loop": "N@loop",
    });
    Target::parse(text, TargetKind::Compound, &groups.into())
}

fn matches_web1(text: &str) -> bool {
    let grains = json!({
        "os": "Debian", "roles": ["web", "etcd"], "site": {"region": "north", "url": "a:b"},
        "ipv4": ["192.0.2.10"], "ipv6": ["2001:DB8:0:0::A"], "cpus": 4,
    });
    let pillar = json!({"app": {"on": true}});
    parse(text).unwrap().matches("web1", Some(&grains.into()), Some(&pillar.into())).unwrap()
}

#[test]
fn every_matcher_takes_its_hosts_and_no_others() {
    let pairs = [
        ("web?", "web"),
        ("E@w.b", "E@eb1"),
        ("L@db1,web1", "L@web10,web"),
        ("G@os:deb*", "G@os:deb"),
        ("G@roles:etcd", "G@roles:db"),
        ("G@site:region:north", "G@site:region:south"),
        ("G@site:region", "G@site:north"),
        ("G@site:*:north", "G@site:*:south"),
        ("G@site:url:a:b", "G@absent:*"),
        ("G|@site|url|a:b", "G|@site|url|a"),
        ("G@cpus:4", "G@cpus:8"),
        ("P@os:(Debian|Ubuntu)", "P@os:ebian"),
        ("I@app:on:true", "J@app:on:f"),
        ("S@192.0.2.0/24", "S@192.0.2.1"),
        ("S@2001:db8::a", "S@2001:db9::/32"),
        ("N@outer", "not N@front"),
        ("N@pair", "N@pair not web*"),
        ("web* or db* and lb*", "( web* or db* ) and lb*"),
    ];
    for (matching, other) in pairs {
        assert!(matches_web1(matching), "{matching}");
        assert!(!matches_web1(other), "{other}");
    }
}

#[test]
fn grains_are_needed_only_where_the_id_does_not_decide() {
    let target = parse("lb* or web* and not G@os:Debian").unwrap();
    let answers = ["lb1", "db1", "web1"].map(|id| target.matches(id, None, None));
    assert_eq!(answers, [Some(true), Some(false), None]);
}

#[test]
fn a_malformed_target_is_an_error_not_a_miss() {
    let deep = "not ".repeat(10_000) + "a";
    let cases = [
        ("", "missing"),
        ("a b", "out of place"),
        ("(a or b)", "touches a parenthesis"),
        ("( a", "never closed"),
        ("G@os", "no value"),
        ("E@(", "regular expression"),
        ("S@10.0.0", "not an address"),
        ("R@x", "not a matcher"),
        ("N@fronts", "did you mean `front`"),
        ("N@loop", "contains itself"),
        (&deep, "too deep"),
    ];
    for (text, expected) in cases {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
