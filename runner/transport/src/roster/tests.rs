use super::*;

fn read(yaml: &str) -> Result<Roster, Vec<Diagnostic>> {
    let data = serde_yaml::from_str(yaml).unwrap();
    Roster::from_value(&data, &|path| Position::new(path.join("."), 1))
}

fn shown(found: &[Diagnostic]) -> Vec<String> {
    let place = |found: &Diagnostic| found.position.clone().unwrap().file;
    found.iter().map(|found| format!("{} {}", place(found), found.code)).collect()
}

#[test]
fn every_way_to_name_a_host_is_read() {
    let roster = read("{a: 192.0.2.1, b: , c: {user: ops}, 4: {host: '[2001:db8::4]'}, e: ops@e}");
    let roster = roster.unwrap();
    let hosts: Vec<_> =
        roster.hosts.iter().map(|(id, entry)| format!("{id}={}", entry.host)).collect();
    assert_eq!(hosts, ["a=192.0.2.1", "b=b", "c=c", "4=2001:db8::4", "e=ops@e"]);
}

#[test]
fn a_full_entry_is_read_and_its_password_is_never_shown() {
    let roster = read(
        "a: {user: ops, port: '2222', priv: /k, sudo: true, sudo_user: app, passwd: hunter2,
             timeout: 5, ssh_options: [ProxyJump=b], identities_only: true, tty: false,
             grains: {rack: 1}, minion_opts: {grains: {role: db}}, mine_functions: {test.ping: []}}",
    );
    let roster = roster.unwrap();
    let RosterEntry { login, grains, mine_functions, .. } = &roster.hosts["a"];
    assert_eq!(
        (login.user.as_deref(), login.port, login.key.as_deref()),
        (Some("ops"), Some(2222), Some("/k"))
    );
    assert_eq!(login.ssh_options, ["ConnectTimeout=5", "ProxyJump=b", "IdentitiesOnly=yes"]);
    assert!(login.sudo && login.sudo_user.is_some() && login.password.is_some());
    assert_eq!((grains.len(), mine_functions.len(), roster.warnings.len()), (2, 1, 0));
    assert!(!format!("{roster:?}").contains("hunter2"));
}

#[test]
fn keys_with_no_effect_are_warnings() {
    let roster = read("a: {thin_dir: /x, minion_opts: {log_level: info}, passwd: x}").unwrap();
    let expected =
        ["a.thin_dir", "a.minion_opts", "a.passwd"].map(|key| format!("{key} roster-ignored"));
    assert_eq!(shown(&roster.warnings), expected);
}

#[test]
fn all_mistakes_are_reported_at_their_keys() {
    let found = read(
        "{a: {hots: x, port: 70000, sudo: maybe, winrm: true}, -b: x, c: -oProxyCommand=x,
          d: {user: -l, host: 'x;y'}, e: 'x:22', f: [x], 'g h': }",
    );
    let found = found.unwrap_err();
    assert_eq!(found[0].hint.as_deref(), Some("did you mean `host`?"));
    let invalid = |place| format!("{place} roster-invalid");
    let mut expected =
        vec!["a.hots roster-unknown-key".into(), invalid("a.port"), invalid("a.sudo")];
    expected.push("a.winrm roster-unsupported".into());
    expected.extend(["-b", "c", "d.user", "d.host", "e", "f", "g h"].map(invalid));
    assert_eq!(shown(&found), expected);
    for nothing in ["{}", "~", "[a]", "text"] {
        assert_eq!(shown(&read(nothing).unwrap_err()), [" roster-invalid"]);
    }
}
