//! Kernel settings, mounts, alternatives, grains and HTTP checks on a lab host.

use crate::one_host::OneHost;

#[test]
fn a_kernel_parameter_is_set_and_kept_unless_the_kernel_refuses_it() {
    let host = OneHost::with_systemd();
    let range =
        |value| format!("net.ipv4.ip_local_port_range: {{sysctl.present: [value: {value}]}}");
    host.converges(&range("20000 30000"), &["net.ipv4.ip_local_port_range"]);
    host.apply(&range("nonsense")).exits(1).says("could not set");
    assert_eq!(host.sh("cat /proc/sys/net/ipv4/ip_local_port_range"), "20000\t30000");
    assert_eq!(
        host.sh("cat /etc/sysctl.d/99-salt.conf"),
        "net.ipv4.ip_local_port_range = 20000 30000"
    );
    host.refuses("net.no.such: {sysctl.present: [value: 1]}", "check the name");
}

/// Modules belong to the kernel that the lab shares, so this modprobe is a fake.
#[test]
fn modules_are_loaded_and_listed_for_boot() {
    let host = OneHost::plain();
    let modprobe = r#"#!/bin/sh
        case $* in
        '-D -- overlay') echo builtin overlay ;;
        '-D -- lab-only') echo insmod /lib/lab_only.ko.xz; [ ! -e /run/loaded ] || exit 0 ;;
        lab-only) touch /run/loaded ;;
        *) exit 1 ;;
        esac"#;
    let cat = "#!/bin/sh\n[ \"$1\" = /proc/modules ] || exec /bin/cat \"$@\"\n\
        [ ! -e /run/loaded ] || echo lab_only 1 0";
    host.fleet.write("node1", "/usr/local/bin/modprobe", modprobe);
    host.fleet.write("node1", "/usr/local/bin/cat", cat);
    host.sh("chmod +x /usr/local/bin/modprobe /usr/local/bin/cat; : >/etc/modules");
    host.converges("m: {kmod.present: [mods: [overlay, lab-only], persist: true]}", &["m"]);
    assert_eq!(host.sh("cat /etc/modules; ls /run/loaded"), "overlay\nlab-only\n/run/loaded");
    host.refuses("nothing: kmod.present", "no module nothing");
    host.refuses("overlay: kmod.absent", "built into the kernel");
}

#[test]
fn mounts_and_fstab_keep_in_step() {
    let host = OneHost::plain();
    host.sh("echo '# mine' >/etc/fstab");
    let tmpfs = |options| {
        format!(
            "m: {{mount.mounted: [name: /srv/a b, device: tmpfs, fstype: tmpfs, mkmnt: true, opts: '{options}']}}"
        )
    };
    host.converges(&tmpfs("size=1M"), &["m"]);
    host.converges(&tmpfs("size=2M,noexec"), &["m"]);
    host.sh("findmnt -no OPTIONS '/srv/a b' | grep noexec.*size=2048k");
    host.apply("/srv/c: {mount.mounted: [device: x, fstype: no-such, mkmnt: true]}").exits(1);
    assert_eq!(
        host.sh("cat /etc/fstab"),
        "# mine\ntmpfs\t\t/srv/a\\040b\ttmpfs\tsize=2M,noexec\t0 0"
    );

    let bind = |from| {
        format!(
            "/srv/c: {{mount.mounted: [device: {from}, fstype: none, opts: bind, persist: false]}}"
        )
    };
    host.converges(&bind("/home"), &["/srv/c"]);
    host.refuses(&bind("/root"), "unmount it first");
    host.converges("m: {mount.unmounted: [name: /srv/a b, persist: true]}", &["m"]);
    assert_eq!(host.sh("cat /etc/fstab"), "# mine");
}

#[test]
fn alternatives_are_offered_chosen_and_withdrawn() {
    let host = OneHost::plain();
    let offers = "
a: {alternatives.install: [name: demo, link: /usr/bin/demo, path: /bin/true, priority: 10]}
b: {alternatives.install: [name: demo, link: /usr/bin/demo, path: /bin/false, priority: 20]}
c: {alternatives.set: [name: demo, path: /bin/true]}";
    host.converges(offers, &["a", "b", "c"]);
    host.sh("demo");
    host.converges("demo: alternatives.auto", &["demo"]);
    assert_eq!(host.evaluate("salt.alternatives.show_current('demo')"), "/bin/false");
    host.converges("demo: {alternatives.remove: [path: /bin/false]}", &["demo"]);
}

#[test]
fn grains_describe_the_host_and_keep_what_states_set() {
    let host = OneHost::with_systemd();
    host.sh("echo '192.0.2.101 node1.example.test node1' >/etc/hosts");
    let sls = "
site:rack: {grains.present: [value: 'yes']}
minor: {grains.present: [value: 1.30]}
roles: {grains.list_present: [value: [web, etcd]]}
os: grains.exists";
    host.converges(sls, &["site:rack", "minor", "roles"]);
    host.converges("roles: {grains.list_absent: [value: web]}", &["roles"]);
    host.sh("grep -x '.minor.: 1.30' /etc/salt/grains");
    assert_eq!(
        host.evaluate("[grains.site, grains.roles, grains.init, grains.fqdn, grains.ipv4]"),
        "[{'rack': 'yes'}, ['etcd'], 'systemd', 'node1.example.test', ['127.0.0.1', '192.0.2.101']]"
    );
    assert_eq!(host.evaluate("salt.network.ip_addrs6(cidr='2001:db8::/32')"), "['2001:db8::101']");
}

#[test]
fn a_wait_ends_when_the_server_answers_well() {
    let host = OneHost::plain();
    let wait = |seconds| {
        format!(
            "w: {{http.wait_for_successful_query: [name: 'http://127.0.0.1:8080/up', status: 200, match: fine, wait_for: {seconds}]}}"
        )
    };
    host.apply(&wait(1)).exits(1).says("gave up after 1s");
    let serve = "serve: {cmd.run: [name: sleep 1; echo fine >/srv/up; busybox httpd -f -p 8080 -h /srv, bg: true]}\n";
    assert_eq!(host.apply(&(serve.to_owned() + &wait(60))).exits(0).changed(), ["serve"]);
    host.apply("http://127.0.0.1:8080/none: {http.query: [status: 200]}")
        .exits(1)
        .says("status 404");
}

#[test]
fn the_time_zone_and_a_locale_take_effect() {
    let host = OneHost::plain();
    host.sh("echo Etc/UTC >/etc/timezone; printf '0 0 0\\n0\\nLOCAL\\n' >/etc/adjtime");
    let sls = "Asia/Tokyo: timezone.system
nb_NO ISO-8859-1: locale.present
lang: {locale.system: [name: nb_NO]}";
    host.converges(sls, &["Asia/Tokyo", "nb_NO ISO-8859-1", "lang"]);
    let seen = ". /etc/default/locale; export LANG; date -d @0 '+%A %H'; cat /etc/timezone
        tail -n 1 /etc/adjtime; grep ^nb /etc/locale.gen";
    assert_eq!(host.sh(seen), "torsdag 09\nAsia/Tokyo\nUTC\nnb_NO ISO-8859-1");
    host.refuses("Asia: timezone.system", "check the name");
    host.apply("xx_XX.UTF-8: locale.present").exits(1).says("could not generate the locale");
    host.sh("! grep xx_XX /etc/locale.gen");
}

#[test]
fn values_are_compared_by_what_they_mean_to_the_system() {
    let host = OneHost::with_systemd();
    let name = "net.ipv4.ip_local_reserved_ports";
    host.converges(
        &format!("{name}: {{sysctl.present: [value: '30000-32767,10250,10251']}}"),
        &[name],
    );

    let tmpfs = |options| {
        format!(
            "m: {{mount.mounted: [name: /srv/data/, device: tmpfs, fstype: tmpfs, mkmnt: true, opts: '{options}']}}"
        )
    };
    host.converges(&tmpfs("nodev,noexec"), &["m"]);
    host.converges(&tmpfs("nodev"), &["m"]);
    for options in ["nodev,noatime", "nodev,relatime", "nodev,size=1M"] {
        host.converges(&tmpfs(options), &["m"]);
    }
    host.sh("findmnt -no FS-OPTIONS /srv/data | grep size=1024k");
    assert_eq!(host.sh("findmnt -no VFS-OPTIONS /srv/data"), "rw,nodev,relatime");

    host.converges("en_NG: locale.present", &["en_NG"]);
    assert_eq!(host.sh("LC_ALL=en_NG locale charmap"), "UTF-8");
}

#[test]
fn an_alternative_keeps_its_followers() {
    let host = OneHost::plain();
    host.sh("update-alternatives --install /usr/local/bin/kit kit /bin/true 30 --slave /usr/local/bin/kit-keys kit-keys /bin/false");
    host.converges(
        "kit: {alternatives.install: [link: /usr/local/bin/kit, path: /bin/true, priority: 50]}",
        &["kit"],
    );
    assert_eq!(host.sh("readlink /etc/alternatives/kit-keys"), "/bin/false");
}
