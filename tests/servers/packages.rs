//! `pkg` and `pkgrepo`, with real apt and dnf against signed repositories on the host.

use crate::one_host::OneHost;

const APT_REPOSITORY: &str = "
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
    let host = OneHost::plain();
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
    host.refuses(&pinned("1.3-*"), "the newest on offer: 1.10-1, 1.2-1");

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
    // Debian turns on a plugin that copies each package into a repository with no key.
    host.fleet.write("node1", "/etc/dnf/plugins/local.conf", "[main]\nenabled = false\n");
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
