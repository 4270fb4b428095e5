//! What production Salt trees need of several hosts, a cluster or root.

use std::process::Command;

use saltern_testkit::{ApiServer, Fleet, Run, project, tool};

use crate::kubernetes::cluster::Cluster;
use crate::one_host::OneHost;

#[test]
fn a_ca_on_another_host_signs_by_its_policy_and_no_key_travels() {
    let (project, fleet) = (project!(), Fleet::start(2));
    project.write(
        "states/ca.sls",
        "/etc/ca.key: x509.private_key_managed\n/etc/ca.crt:\n  x509.certificate_managed:\n    \
         [signing_private_key: /etc/ca.key, CN: ca, basicConstraints: 'critical CA:true']",
    );
    project.main(
        "/etc/web.key: x509.private_key_managed\n/etc/web.crt:\n  x509.certificate_managed:\n    \
         [public_key: /etc/web.key, CN: web, ca_server: node1, signing_policy: web, basicConstraints: 'CA:true']",
    );
    let policy = |minions: &str| {
        let text = format!(
            "x509_signing_policies: {{web: [minions: {minions}, signing_private_key: /etc/ca.key, signing_cert: /etc/ca.crt, basicConstraints: 'CA:false', copypath: /srv]}}"
        );
        fleet.sh("node1", "mkdir -p /etc/salt/minion.d");
        fleet.write("node1", "/etc/salt/minion.d/signing_policies.conf", text);
    };
    let apply = |more: &[&str]| {
        fleet.run(&project, &[&["apply", "main", "-t", "node2", "--format", "json"], more].concat())
    };
    policy("db*");
    apply(&[]).exits(2).says("does not allow node2");
    policy("node*");
    apply(&[]).exits(1).says("node1 has no /etc/ca.crt yet");
    fleet.run(&project, &["apply", "ca", "-t", "node1"]).exits(0);
    assert_eq!(apply(&["--dry-run"]).exits(0).changed(), ["/etc/web.crt"]);
    assert_eq!(fleet.sh("node1", "ls /srv"), "");
    apply(&[]).exits(0);
    assert_eq!(apply(&[]).exits(0).changed(), [""; 0]);
    fleet.write("node2", "/tmp/ca.crt", fleet.sh("node1", "cat /etc/ca.crt"));
    let text = fleet.sh(
        "node2",
        "openssl verify -CAfile /tmp/ca.crt /etc/web.crt && openssl x509 -text </etc/web.crt",
    );
    assert!(text.contains("CA:FALSE"));
    assert_eq!(fleet.sh("node1", "cat /srv/*.crt"), fleet.sh("node2", "cat /etc/web.crt"));

    fleet.stop("node1");
    apply(&[]).exits(1).says("no answer from node1");
    let down = fleet.run(&project, &["exec", "saltutil.runner", "manage.down", "-t", "node2"]);
    down.exits(0).says("node1");
}

#[test]
fn grains_are_read_again_and_roster_defaults_apply() {
    let (project, fleet) = (project!(), Fleet::start(1));
    project.write("roster", "node1:").write("master", "roster_defaults: {user: admin, sudo: true}");
    project.main("rack: {grains.present: [value: a7, reload_grains: true]}\n/etc/rack: {file.managed: [contents_grains: rack]}");
    fleet.run(&project, &["apply", "main", "--roster", "roster"]).exits(0);
    assert_eq!(fleet.sh("node1", "cat /etc/rack"), "a7\n");
    assert!(fleet.sshd_log("node1").contains("for admin"));
    fleet.run(&project, &["exec", "grains.delval", "rack", "True"]).exits(0);
    assert_eq!(fleet.sh("node1", "cat /etc/salt/grains"), "");
    for (port, answer) in [("22", "result: true"), ("23", "result: false")] {
        fleet.run(&project, &["exec", "network.connect", "127.0.0.1", port]).exits(0).says(answer);
    }
    fleet.sh("node1", "cp /bin/sleep /tmp/a.b; cp /bin/sleep /tmp/axb; for it in a.b axb; do setsid /tmp/$it 99 >/dev/null 2>&1 & done");
    fleet.run(&project, &["exec", "ps.pkill", "a.b"]).exits(0);
    assert_eq!(
        fleet.sh("node1", "ps -eo stat=,comm= | awk '$1 !~ /Z/ && /a.b$/ { print $2 }'"),
        "axb\n"
    );
}

#[test]
fn a_step_waits_for_a_reboot_that_an_earlier_one_has_begun() {
    let (project, fleet) = (project!(), Fleet::with_systemd(1));
    project.main(
        "begin: {salt.function: [tgt: node1, name: cmd.run, arg: ['touch /run/old; systemd-run --on-active=4 --timer-property=AccuracySec=1 systemctl reboot']]}\n\
         back: {salt.wait_for_event: [name: salt/minion/*/start, id_list: [node1], timeout: 90]}\n\
         after: {salt.function: [tgt: node1, name: cmd.run, arg: ['test ! -e /run/old']]}",
    );
    fleet.run(&project, &["orchestrate", "main"]).exits(0);
    project.main("salt/auth: {salt.wait_for_event: [id_list: [node1]]}");
    fleet.run(&project, &["orchestrate", "main"]).exits(2).says("there is no event bus");
}

/// Swap and SELinux are the machine's kernel's, so scripts stand in for their tools.
const STAND_INS: &str = r#"
cd /usr/local/bin; mkdir -p /etc/selinux /srv/se; echo SELINUX=permissive >/etc/selinux/config
tool() { printf '#!/bin/sh\ncd /srv/se\n%s\n' "$2" >"$1"; chmod +x "$1"; }
echo Filename >/srv/se/swaps; mount --bind /srv/se/swaps /proc/swaps
tool swapon 'echo "$1 file 1024 0 -2" >>swaps'
tool swapoff 'echo Filename >swaps'
tool getenforce 'cat mode 2>/dev/null || echo Permissive'
tool setenforce 'echo "$1" >mode'
tool getsebool 'echo "$1 --> $(cat now 2>/dev/null || echo off)"'
tool setsebool '[ "$1" != -P ] || { shift; echo "$2" >boot; }; echo "$2" >now'
tool semanage 'case $1$2 in boolean*) echo "web_net (on , $(cat boot 2>/dev/null || echo off)) Allow it" ;;
    fcontext--list) cat rules 2>/dev/null || : ;; *) echo "$5 all files system_u:object_r:$4:s0" >>rules ;; esac'
tool selinuxenabled :
tool restorecon 'if [ "$1" = -n ]; then [ -e done ] || echo "Would relabel /srv"; else touch done; fi'
"#;

#[test]
fn disks_acls_swap_and_selinux() {
    let host = OneHost::plain();
    host.sh(&format!(
        "{STAND_INS}\ntruncate -s 8M /srv/disk; touch /srv/swap; setfacl -m u:daemon:r /srv/swap"
    ));
    host.converges("/srv/disk: blockdev.formatted", &["/srv/disk"]);
    host.refuses("/srv/disk: {blockdev.formatted: [fs_type: ext2]}", "/srv/disk holds ext4");
    host.converges("/srv/swap: {acl.absent: [acl_type: user, acl_name: daemon]}", &["/srv/swap"]);
    host.refuses(
        "/srv/swap: {acl.present: [acl_type: user, acl_name: none-such, perms: r]}",
        "could not read the ACL",
    );

    host.converges("/srv/swap: mount.swap", &["/srv/swap"]);
    assert_eq!(host.sh("awk '/swap/ { print $1, $2, $3 }' /etc/fstab"), "/srv/swap none swap");
    assert_eq!(host.evaluate("salt.mount.swaps() | list"), "['/srv/swap']");
    host.apply("stop: {module.run: [mount.swapoff: [/srv/swap]]}").exits(0);
    assert_eq!(host.evaluate("salt.mount.swaps()"), "{}");

    host.converges("enforcing: selinux.mode", &["enforcing"]);
    host.apply("disabled: selinux.mode").exits(0).says("stays enforcing until the host reboots");
    host.converges("web_net: {selinux.boolean: [value: on]}", &["web_net"]);
    host.converges("web_net: {selinux.boolean: [value: on, persist: true]}", &["web_net"]);
    for kind in ["one_t", "two_t"] {
        host.converges(
            &format!("/srv(/.*)?: {{selinux.fcontext_policy_present: [sel_type: {kind}]}}"),
            &["/srv(/.*)?"],
        );
    }
    host.converges("/srv: selinux.fcontext_policy_applied", &["/srv"]);
}

const CHART: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {port: '{{ .Values.port }}'}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {given: '{{ .Values.password }}', drawn: '{{ randAlpha 9 }}'}
";

#[test]
fn helm_and_kustomize_show_real_diffs() {
    let cluster = Cluster::start(ApiServer::NEWEST, &[]);
    let project = &cluster.project;
    let programs = [tool("helm", "helm"), tool("kubectl-1.34.3", "kubectl")];
    let path = programs.iter().fold(std::env::var("PATH").unwrap(), |path, it| {
        format!("{}:{path}", it.parent().unwrap().display())
    });
    let run = |more: &[&str]| {
        let mut command: Command =
            cluster.command(&[&["apply", "main", "--local", "--format", "json"], more].concat());
        Run::from(
            command
                .env("PATH", &path)
                .env("KUBECONFIG", cluster.server.kubeconfig())
                .output()
                .unwrap(),
        )
    };
    let port = |name: &str| {
        cluster.get(&format!("/api/v1/namespaces/default/configmaps/{name}"))["data"]["port"]
            .clone()
    };
    let converges = |sls: &str| {
        project.main(sls);
        let dry = run(&["--dry-run"]).exits(0);
        assert_eq!((dry.changed().len(), run(&[]).exits(0).changed().len()), (1, 1));
        assert_eq!(run(&[]).exits(0).changed(), [""; 0]);
        dry
    };

    project
        .write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        .write("chart/templates/all.yaml", CHART);
    let release = |port| {
        format!(
            "web: {{helm.release_present: [chart: {}, values: {{port: {port}, password: hunter{port}}}]}}",
            project.path("chart").display()
        )
    };
    converges(&release(80));
    let dry = converges(&release(81)).says("-data: {port: '80'}").says("+data: {port: '81'}");
    assert!(!dry.output().contains("hunter") && port("web") == "81");
    run(&[]).says("Secret/web was not compared");
    project.write("chart/templates/all.yaml", CHART.replace("data: {port", "data: {more: x, port"));
    converges(&release(81)).says("+data: {more");
    converges("web: helm.release_absent").says("ConfigMap/web");

    project.write("states/base/kustomization.yaml", "configMapGenerator: [{name: own, literals: [port=1], options: {disableNameSuffixHash: true}}]");
    project.write(
        "states/site/kustomization.yaml",
        "{resources: [../base], namePrefix: site-, namespace: default}",
    );
    let sls = "own: {kubernetes.object_present: [source: 'salt://site']}";
    converges(sls);
    project.sh("sed -i s/port=1/port=2/ states/base/kustomization.yaml");
    converges(sls).says("-  port:");
    assert_eq!(port("site-own"), "2");
    project.run(&["check"]).says("kustomize is not run offline");
}
