//! `docker_container.*` against a real dockerd.

use saltern_testkit::{Fleet, project, tool, wait_until};

use crate::one_host::OneHost;

/// With no bridge and plain folders for layers, so that it asks nothing of the machine's kernel.
const DAEMON: &str = "systemd-run --quiet dockerd --data-root=/var/lib/containerd/docker --storage-driver=vfs \
    --bridge=none --iptables=false --ip-forward=false --exec-opt native.cgroupdriver=cgroupfs";

fn import(host: &OneHost, word: &str) {
    host.sh(&format!(
        "echo {word} >/srv/word; tar -ch /srv/word /bin/busybox $(ldd /bin/busybox | grep -o '/[^ ]*') | \
         docker import -c 'ENV FROM=image' -c 'CMD [\"/bin/busybox\", \"sh\", \"-c\", \"trap exit TERM; /bin/busybox sleep 999 & wait\"]' - app:1"
    ));
}

#[test]
#[ignore = "needs dockerd: run tests/slow/docker"]
fn a_container_is_replaced_only_when_it_differs() {
    let host = OneHost { fleet: Fleet::for_containers(1), project: project!() };
    let programs = tool("docker", "dockerd");
    host.sh(&format!(
        "cp -a --remove-destination {}/* /usr/local/bin",
        programs.parent().unwrap().display()
    ));
    let running =
        |more: &str| format!("app: {{docker_container.running: [image: 'app:1', {more}]}}");
    host.refuses(&running(""), "Cannot connect");
    host.sh(DAEMON);
    wait_until("dockerd", || host.fleet.exec("node1", "docker version").status == Some(0));
    import(&host, "one");
    let inside = |command: &str| host.sh(&format!("docker exec app /bin/busybox {command}"));
    let id = || host.sh("docker inspect --format '{{.Id}}' app");

    host.converges(&running(""), &["app"]);
    let first = id();
    host.converges("app: docker_container.stopped", &["app"]);
    host.converges(&running(""), &["app"]);
    assert_eq!(id(), first);

    for setting in [
        "binds: ['/srv:/data:ro']",
        "cap_add: [NET_ADMIN], cap_drop: CHOWN",
        "dns: 192.0.2.1, extra_hosts: ['db:192.0.2.2']",
        "network_mode: host",
        "hostname: app, user: '0:1000', working_dir: /srv",
        "command: /bin/busybox sleep 998",
        "entrypoint: /bin/busybox, command: [sleep, 997]",
        "labels: {tier: web}",
        "port_bindings: ['127.0.0.1:8080:80', '53:53/udp']",
        "restart_policy: 'on-failure:5'",
        "environment: {FROM: state, WORD: 'hunter 2'}",
    ] {
        host.converges(&running(setting), &["app"]);
        host.converges(&running(""), &["app"]);
    }
    host.converges(&running("log_driver: none"), &["app"]);
    let with_variable = running("environment: [WORD=hunter 2]");
    assert!(!host.dry_run(&with_variable).output().contains("hunter"));
    host.converges(&with_variable, &["app"]);
    assert!(inside("env").contains("WORD=hunter 2"));
    import(&host, "two");
    host.converges(&with_variable, &["app"]);
    assert_eq!(inside("cat /srv/word"), "two");

    let last = id();
    host.apply(&running("cap_add: NO_SUCH")).exits(1);
    assert_eq!((id(), inside("cat /srv/word")), (last, "two".into()));
    host.refuses("app: docker_container.absent", "stop it first");
    for _ in ["made", "started"] {
        host.apply(&running("command: /bin/busybox true")).exits(1).says("exited right after");
    }
    host.converges(&running(""), &["app"]);
    host.converges("app: {docker_container.absent: [force: true]}", &["app"]);
    assert_eq!(host.sh("docker ps -aq"), "");
}
