//! `host.*` and `hosts.*`, on a hosts file in the scratch folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use saltern_testkit::{Project, project};
use serde_json::json;

const BEGIN: &str = "# BEGIN saltern hosts (edits here are overwritten)\n";
const END: &str = "# END saltern hosts\n";

/// Each state is a function and its arguments in flow style.
fn with_states(hosts: impl AsRef<[u8]>, states: &[(&str, &str)]) -> Project {
    let project = project!();
    project.write("root/hosts", hosts);
    write_states(&project, states);
    project
}

fn write_states(project: &Project, states: &[(&str, &str)]) {
    let (file, backups) = (project.path("root/hosts"), project.path("root/var/backups"));
    let mut sls = String::new();
    for (number, (function, args)) in states.iter().enumerate() {
        let key = if *function == "managed" { "name" } else { "path" };
        sls += &format!("s{number}:\n  host.{function}: [{args}, ");
        sls += &format!("{key}: {file:?}, backup_dir: {backups:?}]\n");
    }
    project.main(&sls);
}

/// The dry run is certain, writes nothing and comes true, and a second apply changes nothing.
#[track_caller]
fn converge(project: &Project) -> Vec<u8> {
    let hosts = || fs::read(project.path("root/hosts")).unwrap();
    let before = (hosts(), backups(project));
    let predicted = project.dry_run().exits(0).states();
    assert_eq!((hosts(), backups(project)), before);
    for (predicted, done) in predicted.iter().zip(project.apply().exits(0).states()) {
        assert_eq!(predicted["uncertain"], false);
        assert_eq!(predicted["changes"], done["changes"]);
    }
    assert_eq!(project.apply().exits(0).changed(), [""; 0]);
    hosts()
}

#[track_caller]
fn after(hosts: &str, states: &[(&str, &str)]) -> String {
    String::from_utf8(converge(&with_states(hosts, states))).unwrap()
}

/// Their contents, oldest first.
fn backups(project: &Project) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(project.path("root/var/backups")).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn clean_works_within_one_family() {
    let state = ("present", "name: api, ip: 192.0.2.9, clean: true");
    let hosts = after("192.0.2.5 api\n2001:db8::5 api\n", &[state]);
    assert_eq!(hosts, "2001:db8::5 api\n192.0.2.9\t\tapi\n");
}

#[test]
fn without_clean_a_warning_says_that_the_old_line_wins() {
    let state = ("present", "name: api, ip: 192.0.2.9");
    let project = with_states("192.0.2.5 api\n2001:db8::5 api\n", &[state]);
    for _ in ["with a change", "without"] {
        let run = project.local(&["apply", "main"]).exits(0);
        let run = run.says("warning: api is also at 192.0.2.5, and that earlier line wins");
        assert!(!run.output().contains("also at 2001"));
    }
}

#[test]
fn localhost_gets_both_families_in_either_order_and_each_change_a_backup() {
    for [first, second] in [["127.0.0.1", "::1"], ["::1", "127.0.0.1"]] {
        let args = [first, second].map(|ip| format!("name: localhost, ip: '{ip}', clean: true"));
        let project = with_states("# top\n", &[("present", &args[0]), ("present", &args[1])]);
        let between = format!("# top\n{first}\t\tlocalhost\n");
        assert_eq!(converge(&project), format!("{between}{second}\t\tlocalhost\n").as_bytes());
        assert_eq!(backups(&project), [b"# top\n", between.as_bytes()]);
    }
}

#[test]
fn every_other_byte_the_mode_and_a_link_stay() {
    let states = [("present", "name: new, ip: 192.0.2.1"), ("absent", "name: old, ip: 192.0.2.2")];
    let project = with_states("", &states);
    let real = project.path("root/real");
    fs::write(&real, b"# caf\xe9\r\n\r\n 192.0.2.1\ta  # x\r\n192.0.2.2 b old\r\nnonsense")
        .unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::remove_file(project.path("root/hosts")).unwrap();
    symlink("real", project.path("root/hosts")).unwrap();

    let wanted = b"# caf\xe9\r\n\r\n 192.0.2.1\ta new  # x\r\n192.0.2.2 b\r\nnonsense";
    assert_eq!(converge(&project), wanted);
    assert_eq!(fs::read(&real).unwrap(), wanted);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn addresses_and_names_are_compared_as_the_resolver_does() {
    let hosts = "2001:DB8:0:0::A API\n192.0.2.10 api-1 # api\n";
    assert_eq!(after(hosts, &[("present", "name: api, ip: '2001:db8::a'")]), hosts);
    assert_eq!(after(hosts, &[("absent", "name: api, ip: [192.0.2.1, 192.0.2.10]")]), hosts);
}

#[test]
fn only_replaces_and_removes_and_a_comment_is_set() {
    let states = [
        ("only", "name: 192.0.2.1, hostnames: [x, z]"),
        ("only", "name: 192.0.2.2, hostnames: []"),
        ("present", "name: d, ip: 192.0.2.3, comment: why"),
    ];
    let hosts = after("192.0.2.1 a # kept\n192.0.2.2 b\n192.0.2.1 c\n192.0.2.3 d", &states);
    assert_eq!(hosts, "192.0.2.1 x z # kept\n192.0.2.3 d\t\t# why");
}

#[test]
fn the_block_is_made_rewritten_in_place_and_removed() {
    let both = ("managed", "entries: {192.0.2.1: [a, a.test], '2001:db8::1': a}");
    let made = after("127.0.0.1 localhost", &[both]);
    let block = format!("{BEGIN}192.0.2.1\t\ta a.test\n2001:db8::1\t\ta\n{END}");
    assert_eq!(made, format!("127.0.0.1 localhost\n{block}"));

    let hosts = format!("# above\n{block}# below\n");
    let rewritten = after(&hosts, &[("managed", "entries: {192.0.2.2: [b]}")]);
    assert_eq!(rewritten, format!("# above\n{BEGIN}192.0.2.2\t\tb\n{END}# below\n"));
    assert_eq!(after(&hosts, &[("managed", "entries: {}")]), "# above\n# below\n");
}

#[test]
fn other_states_keep_out_of_the_block() {
    let block = ("managed", "entries: {192.0.2.1: [a]}");
    let hosts = after("", &[block, ("present", "name: b, ip: 192.0.2.1")]);
    assert_eq!(hosts, format!("{BEGIN}192.0.2.1\t\ta\n{END}192.0.2.1\t\tb\n"));

    let project = with_states(&hosts, &[("absent", "name: a, ip: 192.0.2.1")]);
    project.apply().exits(1).says("hosts:2 is in the block that host.managed owns");
    assert_eq!(project.read("root/hosts"), hosts);
}

#[test]
fn a_block_with_no_end_is_not_guessed_at() {
    let hosts = format!("{BEGIN}192.0.2.1 a\n192.0.2.2 theirs\n");
    let project = with_states(&hosts, &[("managed", "entries: {192.0.2.1: [a]}")]);
    project.apply().exits(1).says("markers are damaged");
    assert_eq!(project.read("root/hosts"), hosts);
}

#[test]
fn what_would_mean_something_else_in_the_file_is_invalid() {
    let states = [
        ("present", "name: a, ip: 192.0.2.256"),
        ("present", r#"name: "a\n192.0.2.6 b", ip: 192.0.2.1"#),
        ("present", r#"name: a, ip: 192.0.2.1, comment: "x\n192.0.2.6 b""#),
        ("managed", "entries: {192.0.2.1: ['a#b']}"),
        ("only", "name: 192.0.2.0/24, hostnames: [a]"),
    ];
    let run = with_states("", &states).apply().exits(2);
    assert_eq!(run.findings().len(), states.len(), "{}", run.output());
    assert!(run.findings().iter().all(|finding| finding.ends_with("invalid-argument")));
}

#[test]
fn functions_read_and_edit_the_file() {
    let project = project!();
    project.write("root/hosts", "# top\n192.0.2.1 a b # why\n192.0.2.1 c\n");
    let path = format!("path={}", project.path("root/hosts").display());
    let call = |args: &[&str]| {
        let run = project.local(&[&["exec", "--format", "json"], args, &[&path]].concat());
        let report = run.exits(0).json();
        report["hosts"].as_object().unwrap().values().next().unwrap()["return"].clone()
    };
    assert_eq!(call(&["hosts.get_ip", "c"]), "192.0.2.1");
    assert_eq!(call(&["hosts.get_alias", "192.0.2.1"]), json!(["a", "b", "c"]));
    assert_eq!(call(&["hosts.has_pair", "192.0.2.1", "d"]), false);
    call(&["hosts.rm_host", "192.0.2.1", "a"]);
    let listed = json!({"aliases": ["b", "c"], "comment": "why"});
    assert_eq!(call(&["hosts.list_hosts"]), json!({"comment-0": ["# top"], "192.0.2.1": listed}));
    assert!(project.exists("root/hosts.backups"));
}
