//! `pkg` and `pkgrepo`, with real apt and dnf against signed repositories on the host.

use saltern_testkit::{Running, wait_until};

use crate::one_host::OneHost;

pub const APT_REPOSITORY: &str = "
repo:
  pkgrepo.managed:
    - name: deb [signed-by=/etc/apt/keyrings/lab.gpg] copy:/srv/deb /
    - file: /etc/apt/sources.list.d/lab.list
    - key_url: /srv/key.asc
";

const DNF_REPOSITORY: &str = "
repo:
  pkgrepo.managed:
    - name: lab
    - humanname: The lab
    - baseurl: file:///srv/rpm
    - gpgcheck: 1
    - gpgkey: file:///srv/key.asc
";

fn host_with(manager: &str) -> OneHost {
    with_repositories(OneHost::plain(), manager)
}

pub fn with_repositories(host: OneHost, manager: &str) -> OneHost {
    host.fleet.write("node1", "/tmp/make", include_str!("../lab/package-repositories"));
    host.sh(&format!("sh /tmp/make {manager}"));
    host
}

fn versions_and_holds(host: &OneHost, repository: &str) {
    let alpha = || host.evaluate("[salt.pkg.version('alpha'), 'alpha' in salt.pkg.list_holds()]");
    let pinned = |version: &str| {
        format!("p: {{pkg.installed: [pkgs: [alpha: '{version}', beta], update_holds: true]}}")
    };
    host.converges(&format!("{repository}{}", pinned("1.0-1")), &["repo", "p"]);
    host.converges("alpha: pkg.held", &["alpha"]);

    host.apply(&pinned("1.2-1")).exits(1).says("could not install alpha");
    assert_eq!(alpha(), "['1.0-1', True]");
    host.converges(&pinned("1.1-*"), &["p"]);
    assert_eq!(alpha(), "['1.1-1', True]");
    host.refuses(&pinned("1.3-*"), "the newest available: 1.10-1, 1.2-1");

    host.converges("alpha: {pkg.installed: [version: '<1.1', hold: false]}", &["alpha"]);
    host.converges("alpha: pkg.latest", &["alpha"]);
    assert_eq!(alpha(), "['1.10-1', False]");
    host.converges("gone: {pkg.removed: [pkgs: [alpha, beta, never-there]]}", &["gone"]);
}

#[test]
fn apt_installs_versions_and_keeps_holds_through_a_failure() {
    versions_and_holds(&host_with("apt"), APT_REPOSITORY);
}

#[test]
fn dnf_installs_versions_and_keeps_holds_through_a_failure() {
    let host = host_with("dnf");
    versions_and_holds(&host, DNF_REPOSITORY);
    host.converges("lab: pkgrepo.absent", &["lab"]);
    assert_eq!(host.sh("ls /etc/yum.repos.d"), "");
}

#[test]
fn apt_downloads_upgrades_and_purges() {
    let host = host_with("apt");
    host.apply(APT_REPOSITORY).exits(0);
    host.converges("beta: pkg.downloaded", &["beta"]);
    host.converges(
        "a: {pkg.installed: [sources: [alpha: /srv/deb/alpha_1.0-1_all.deb], hold: true]}",
        &["a"],
    );
    host.refuses("alpha: pkg.latest", "alpha is held");
    host.converges("alpha: pkg.unheld\nall: {pkg.uptodate: [refresh: true]}", &["alpha", "all"]);
    host.converges("alpha: pkg.removed", &["alpha"]);
    host.converges("alpha: pkg.purged", &["alpha"]);
    host.sh("! test -e /etc/alpha.conf");
    host.refuses("alph.: pkg.installed", "no repository offers alph.");

    host.sh("mv /srv/deb /srv/away");
    host.refuses("bash: {pkg.latest: [refresh: true]}", "could not read the package index");
    host.converges("r: {pkgrepo.absent: [name: 'deb copy:/srv/deb/ /']}", &["r"]);
    assert_eq!(host.sh("ls /etc/apt/sources.list.d"), "");
}

#[test]
fn a_repository_without_its_key_is_not_used() {
    let host = host_with("apt");
    host.apply("r: {pkgrepo.managed: [name: 'deb copy:/srv/deb /']}").exits(1).says("NO_PUBKEY");
    host.apply("alpha: pkg.installed").exits(1);
    host.sh("! test -e /etc/alpha.conf");
}

#[test]
fn apt_sources_lose_only_what_is_named_and_stay_usable() {
    let host = host_with("apt");
    let stanza = "Types: deb\nURIs: copy:/srv/deb\nSuites: /\nSigned-By: /srv/key.asc\n";
    let other =
        "# off\nTypes: deb\nURIs: file:/srv/other\nSuites: stable\nComponents: main\nEnabled: no\n";
    host.fleet.write("node1", "/etc/apt/sources.list.d/lab.sources", format!("{stanza}\n{other}"));
    host.converges(APT_REPOSITORY, &["repo"]);
    host.sh("apt-get -qq update; apt-get -qqs install alpha");

    host.sh("rm -f /etc/apt/sources.list.d/*");
    host.fleet.write("node1", "/etc/apt/sources.list.d/lab.sources", format!("{stanza}\n{other}"));
    host.converges("r: {pkgrepo.absent: [name: deb copy:/srv/deb /]}", &["r"]);
    assert_eq!(host.sh("cat /etc/apt/sources.list.d/*").trim(), other.trim());

    host.sh("echo 'deb file:/srv/mirror stable main contrib non-free' >/etc/apt/sources.list");
    host.apply("r: {pkgrepo.absent: [name: deb file:/srv/mirror stable non-free]}");
    assert_eq!(host.sh("cat /etc/apt/sources.list"), "deb file:/srv/mirror stable main contrib");
}

/// Another program has the lock for three seconds from now.
fn hold_lock(host: &OneHost, file: &str) {
    host.sh(&format!(
        "setsid python3 -c 'import fcntl, time
lock = open(\"{file}\", \"a\"); fcntl.lockf(lock, fcntl.LOCK_EX); open(\"/run/locked\", \"w\"); time.sleep(3)' >/dev/null 2>&1 &
        until rm /run/locked 2>/dev/null; do sleep 0.1; done"
    ));
}

#[test]
fn every_call_of_apt_waits_for_its_lock() {
    let host = host_with("apt");
    let cases = [
        ("/var/lib/apt/lists/lock", format!("{APT_REPOSITORY}alpha: pkg.installed")),
        ("/var/cache/apt/archives/lock", "beta: pkg.installed".into()),
        ("/var/lib/dpkg/lock-frontend", "alpha: pkg.held".into()),
        ("/var/lib/dpkg/lock", "beta: pkg.removed".into()),
    ];
    for (lock, sls) in cases {
        hold_lock(&host, lock);
        assert!(!host.apply(&sls).exits(0).changed().is_empty(), "{lock}");
    }
}

#[test]
fn a_transaction_outlives_the_runner_and_one_that_was_cut_short_is_repaired() {
    let host = host_with("apt");
    host.apply(APT_REPOSITORY).exits(0);
    let status = |name| host.sh(&format!("dpkg-query -W -f '${{db:Status-Status}}' {name}"));
    for signal in ["KILL", "INT"] {
        host.sh("dpkg -P beta; echo 'touch /run/begun; until rm /run/go; do sleep 0.1; done 2>&-; echo still here' >/run/postinst");
        host.project.main("beta: pkg.installed");
        let running = Running::start(&mut host.fleet.command(&host.project, &["apply", "main"]));
        wait_until("dpkg", || host.fleet.exec("node1", "rm /run/begun").status == Some(0));
        running.signal(signal);
        assert_ne!(running.finish().status, Some(0));
        host.sh("touch /run/go");
        wait_until("the transaction to end", || status("beta") == "installed");
        host.sh("while pgrep -x apt-get; do sleep 0.1; done");
    }

    host.sh("echo 'kill -KILL $PPID' >/run/postinst; ! dpkg -i /srv/deb/alpha_1.0-1_all.deb; rm /run/postinst");
    assert_eq!(status("alpha"), "half-configured");
    host.converges("beta: pkg.installed", &["beta"]);
    assert_eq!(status("alpha"), "installed");
}

#[test]
fn dnf_is_asked_which_version_is_best_and_whether_a_reboot_is_due() {
    let host = host_with("dnf");
    host.sh(r#"mkdir -p /srv/best /etc/yum.repos.d; cp /srv/rpm/noarch/alpha-1.1-* /srv/best; createrepo_c --quiet /srv/best
        printf '[%s]\nbaseurl=file:///srv/%s\ngpgcheck=0\npriority=%s\n' best best 10 rpm rpm 99 >/etc/yum.repos.d/lab.repo"#);
    hold_lock(&host, &host.sh("rpm -E %_rpmlock_path"));
    host.converges("alpha: pkg.latest", &["alpha"]);
    assert_eq!(host.sh("rpm -q alpha"), "alpha-1.1-1.noarch");

    let reboot = "boot: {system.reboot: [only_on_pending_reboot: true]}";
    host.sh("rm -f /usr/bin/needs-restarting");
    assert!(host.dry_run(reboot).exits(0).changed().is_empty());
    host.sh("cd /tmp; printf '%s\\n' 'Name: kernel' 'Version: 6.1' 'Release: 1' 'BuildArch: noarch' 'Summary: a test' \
        'License: none' %description %files >spec; rpmbuild --quiet -bb --define '_rpmdir /tmp' spec; rpm -i noarch/*.rpm");
    assert_eq!(host.dry_run(reboot).exits(0).changed(), ["boot"]);
}
