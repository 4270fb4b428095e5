//! File states on a real host: owners, mounts, and writes that go wrong.

use saltern_testkit::{Fleet, Project, Run, project};

const HOST: &str = "node1";

fn apply(fleet: &Fleet, project: &Project, flags: &[&str]) -> Run {
    fleet.run(project, &[&["apply", "main", "--format", "json"], flags].concat())
}

#[test]
fn owners_are_set_kept_and_predicted() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.sh(HOST, "cd /srv; echo a >kept; chown 7:8 kept; chmod 4750 kept; mkdir -p tree/sub; ln -s ../kept tree/link");
    project.main(
        "app: {user.present: [createhome: false]}
/srv/app: {file.directory: [user: app, group: daemon, mode: 2750]}
/srv/app/conf: {file.managed: [contents: x, user: app, mode: 640]}
/srv/app/link: {file.symlink: [target: conf, user: daemon]}
/srv/kept: {file.append: [text: b]}
/srv/tree: {file.directory: [user: daemon, recurse: [user]]}",
    );
    let predicted = apply(&fleet, &project, &["--dry-run"]).exits(0).changed();
    assert_eq!(apply(&fleet, &project, &[]).exits(0).changed(), predicted);
    assert!(apply(&fleet, &project, &[]).exits(0).changed().is_empty());
    let found =
        fleet.sh(HOST, "cd /srv; stat -c '%U:%G %a' app app/* tree/*; stat -c '%u:%g %a' kept");
    let owners = "app:daemon 2750\napp:daemon 640\ndaemon:daemon 777\ndaemon:root 777\ndaemon:root 755\n7:8 4750\n";
    assert_eq!(found, owners);
}

#[test]
fn mounts_and_a_full_disk_lose_no_file() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.sh(
        HOST,
        "cd /srv; mkdir small frozen data data/disk
         mount -t tmpfs -o size=64k tmpfs small; echo old >small/f; echo old >small/bound
         mount -t tmpfs tmpfs frozen; echo old >frozen/f; mount -o remount,ro frozen
         mount -t tmpfs tmpfs data/disk; echo old >data/disk/f
         echo old >real; touch bound tight; mount --bind real bound; mount --bind small/bound tight",
    );
    project.write("states/large", "x".repeat(2 << 20)).main(
        "bound: {file.managed: [name: /srv/bound, contents: new]}
full: {file.managed: [name: /srv/small/f, source: 'salt://large']}
tight: {file.managed: [name: /srv/tight, source: 'salt://large']}
frozen: {file.managed: [name: /srv/frozen/f, contents: new]}
data: {file.absent: [name: /srv/data]}",
    );
    apply(&fleet, &project, &["--dry-run"])
        .exits(1)
        .says("read-only")
        .says("unmount /srv/data/disk");
    let run = apply(&fleet, &project, &[]).exits(1);
    assert_eq!(run.changed(), ["bound"]);
    for id in ["full", "tight"] {
        assert!(run.state(id)["comment"].to_string().contains("No space left"), "{}", run.output());
    }
    let found = fleet
        .sh(HOST, "cd /srv; cat real small/f tight frozen/f data/disk/f; find . -name '.saltern*'");
    assert_eq!(found, "new\nold\nold\nold\nold\n");
}

#[test]
fn a_link_that_is_cut_in_mid_write_leaves_the_old_file() {
    let (fleet, project) = (Fleet::start(1), project!());
    fleet.write(HOST, "/srv/f", "old\n");
    project
        .write("states/large", "x".repeat(8 << 20))
        .main("/srv/f: {file.managed: [source: 'salt://large']}");
    let relay = format!(
        r#"bash -c 'exec 3<>/dev/tcp/{}/22; cat <&3 & stdbuf -o0 head -c 2000000 >&3; kill $!'"#,
        Fleet::ipv4(HOST)
    );
    project
        .write("cut", format!("ProxyCommand {relay}\nInclude {}\n", fleet.ssh_config().display()));
    apply(&fleet, &project, &["--ssh-config", "cut"]).exits(1).says("lost");
    let settled = "for _ in $(seq 100); do [ \"$(ls -A /srv)\" = f ] && break; sleep 0.1; done";
    assert_eq!(fleet.sh(HOST, &format!("{settled}; ls -A /srv; cat /srv/f")), "f\nold\n");
    assert_eq!(apply(&fleet, &project, &[]).exits(0).changed(), ["/srv/f"]);
}

#[test]
fn a_full_disk_fails_one_small_file_and_only_what_requires_it() {
    let (fleet, project) = (Fleet::start(3), project!());
    project.write("states/too-much", "x".repeat(60_000)).main(
        "before: {file.managed: [name: /srv/disk/before, contents: new]}
full: {file.managed: [name: /srv/disk/full, source: 'salt://too-much']}
needs: {file.managed: [name: /srv/disk/needs, contents: new, require: [file: full]]}
after: {file.managed: [name: /srv/disk/after, contents: new]}",
    );
    // Each shell's own printf has to notice.
    for (host, shell) in fleet.hosts().iter().zip(["dash", "bash", "busybox"]) {
        let disk = "mkdir /srv/disk; mount -t tmpfs -o size=32k disk /srv/disk";
        fleet.sh(host, &format!("{disk}; echo old >/srv/disk/full; ln -sf {shell} /bin/sh"));
    }
    let run = apply(&fleet, &project, &[]).exits(1).says("No space left");
    assert_eq!(run.changed(), ["before", "after"].repeat(3));
    for host in fleet.hosts() {
        let found = fleet.sh(&host, "cd /srv/disk; ls -A; cat *");
        assert_eq!(found, "after\nbefore\nfull\nnew\nnew\nold\n");
    }
}

#[test]
fn a_default_acl_does_not_open_a_private_file() {
    let (fleet, project) = (Fleet::start(1), project!());
    // As `setfacl -d -m u::rwx,g::rwx,o::rwx`.
    let acl = "02000000 01000700ffffffff 04000700ffffffff 20000700ffffffff";
    let set = format!("os.setxattr('open', 'system.posix_acl_default', bytes.fromhex('{acl}'))");
    fleet.sh(HOST, &format!("cd /tmp; mkdir open; python3 -c \"import os; {set}\"; : >open/any"));
    project.main(
        "/tmp/open/key: {file.managed: [contents: x, mode: 600]}
/tmp/open/shared: {file.managed: [contents: x, mode: 640]}",
    );
    apply(&fleet, &project, &[]).exits(0);
    let modes = fleet.sh(HOST, "cd /tmp/open; stat -c '%n %a' $(ls -A)");
    assert_eq!(modes, "any 666\nkey 600\nshared 640\n");
}

#[test]
fn nothing_old_goes_for_what_does_not_arrive_whole() {
    let host = crate::one_host::OneHost::plain();
    host.sh("cd /srv; mkdir small tree; mount -t tmpfs -o size=64k small small; echo old >small/data
        seq 99999 | tee big >tree/big; tar -czf app.tgz tree; mkdir -p opt/tree; echo old >opt/tree/run
        busybox httpd -p 127.0.0.1:8080 -h /srv >/dev/null 2>&1");
    for state in
        ["rename: [source: /srv/big", "rename: [source: /srv/tree", "copy: [source: /srv/tree"]
    {
        host.apply(&format!("/srv/small/data: {{file.{state}, force: true]}}")).exits(1);
        for _ in 0..2 {
            host.apply(&format!("/srv/small/new: {{file.{state}]}}")).exits(1);
        }
        assert_eq!(
            host.sh("cd /srv; cmp big tree/big; ls -A small; cat small/data"),
            "data\nold",
            "{state}"
        );
    }
    let sls = format!(
        "/srv/opt: {{archive.extracted: [source: 'http://127.0.0.1:8080/app.tgz', source_hash: sha256={}, source_hash_update: true, clean: true]}}",
        "ab".repeat(32)
    );
    host.apply(&sls).exits(1);
    assert_eq!(host.sh("cd /srv/opt; find . -type f; cat tree/run"), "./tree/run\nold");
}

/// The lab's kernel has no SELinux, so its sign and its two tools are fakes.
#[test]
fn an_old_file_keeps_its_label_and_a_new_one_gets_the_default() {
    let host = crate::one_host::OneHost::plain();
    host.sh(r#"mount -t tmpfs none /sys/fs; mkdir /sys/fs/selinux; touch /sys/fs/selinux/enforce /srv/old
        cd /usr/local/bin; printf '#!/bin/sh\necho "${0##*/} $*" >>/run/labels\n' | tee chcon >restorecon; chmod +x chcon restorecon"#);
    host.apply("/srv/old: {file.append: [text: a]}\n/srv/new: {file.managed: [contents: a]}")
        .exits(0);
    assert_eq!(
        host.sh("sed 's/.saltern.*/STAGED/' /run/labels"),
        "chcon --reference=/srv/old /srv/STAGED\nrestorecon -R -- /srv/new"
    );
}
